/* Reads one archive into batches of members, a task for each batch. */
#ifndef FLOE_OPS_IMPORT_MEMBERS_H
#define FLOE_OPS_IMPORT_MEMBERS_H

#include "ops/import/archive_file.h"
#include "ops/import/member_names.h"
#include "ops/import/row_files.h"

typedef enum {
    FLOE_UNPACKED_FILE,      /* with all its content */
    FLOE_UNPACKED_BIG_FILE,  /* with its first piece. A piece is whole MiBs, unless it is the last */
    FLOE_UNPACKED_PIECE,     /* the next of that file */
    FLOE_UNPACKED_HARD_LINK, /* its content is the path that it is the same as */
    FLOE_UNPACKED_FOLDER,
    FLOE_UNPACKED_EXCLUDED, /* of an excluded archive: only its path, which is not checked */
    FLOE_UNPACKED_SPECIAL
} floe_unpacked_kind;

/* Its path has been checked, and passes the filter. */
typedef struct {
    floe_unpacked_kind kind;
    uint32_t mode;
    uint64_t size, checksum; /* a big file's size may be FLOE_UNKNOWN_LENGTH */
    int64_t modified_us;
    size_t path_at, path_length; /* in the batch's bytes; a NUL follows it */
    size_t content_at, content_length;
    uint64_t row;                    /* of Parquet, from 1. Otherwise 0 */
    size_t labels_at, labels_length; /* of that row */
    bool goes_on;                    /* a piece follows */
} floe_unpacked;

typedef struct {
    floe_unpacked items[FLOE_PREFETCH_PATHS];
    size_t count;
    floe_buf bytes;
    size_t macos_members; /* that were left out */
    bool last;
} floe_unpacked_batch;

/* Set `file` and `batch`, and leave the rest zero. Between tasks the caller may look at `archive` and
 * `rows`. */
typedef struct {
    floe_task task;
    const floe_found *file;
    floe_unpacked_batch *batch; /* the one to fill next */

    floe_archive_file archive;
    const floe_unpacker *unpacker;
    void *reader;
    floe_row_files *rows; /* the reader, if it is one of Parquet */
    bool covered;         /* an inclusion covers the archive, and so all its members */
    floe_buf folder;      /* in the store, where the members go */
    floe_name_decoder decoder;
    floe_member member;
    floe_buf name; /* of the last member, decoded if it can be */
    bool name_is_valid;
    floe_buf target;  /* of a link, decoded */
    bool in_member;   /* it has been begun and not ended */
    uint64_t content; /* its bytes so far */
} floe_members;

void floe_members_start_batch(floe_members *members);
/* Ends the task too. */
void floe_members_release(floe_members *members);

#endif
