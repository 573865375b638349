/* The files `state` and `pending` in `.floeberg/`: a header, and then a record for each path, in byte order.
 * docs/sync.md gives the layout. Both are streamed, so their length costs no memory. */
#ifndef FLOE_OPS_SYNC_STATE_FILE_H
#define FLOE_OPS_SYNC_STATE_FILE_H

#include "util/buf.h"
#include "util/cursor.h"

#include <floeberg/store.h>

#define FLOE_SYNC_MAGIC "floeberg folder 1\n"
#define FLOE_SYNC_START_OVER                                                                                 \
    "Remove the folder's .floeberg to start over: no file is lost by that, but files that the store has "    \
    "deleted then count as new, so see status before a push"
enum { FLOE_SYNC_MAX_BLOCK = 16 << 20 };

typedef enum { FLOE_SYNC_STATE, FLOE_SYNC_PENDING_PULL, FLOE_SYNC_PENDING_PUSH } floe_sync_file_kind;

/* Starts as {0}. */
typedef struct {
    floe_sync_file_kind kind;
    uint64_t id;           /* random, and new for each state. A pending file has that of its state */
    uint64_t last_version; /* the newest of any branch when the run began */
    floe_buf uuid, location, branch;
    floe_buf identity; /* of the version that the folder last met */
    floe_buf filter, parameters;
    floe_buf paths; /* see scope.h */
} floe_sync_header;

void floe_sync_header_release(floe_sync_header *header);

/* What a file is, as far as pull and push care. Its time and its labels do not count. */
typedef struct {
    uint64_t size, checksum;
    uint32_t mode; /* 0 for no file */
} floe_file_facts;

enum {
    FLOE_RECORD_OWN = 1,      /* it came from the folder, so it stays there even outside the selection */
    FLOE_RECORD_IN_DOUBT = 2, /* nobody knows whether an interrupted run changed it */
    FLOE_RECORD_MOUNTED = 4,  /* it was last seen on another file system than the folder */
    FLOE_RECORD_REVIVED = 8   /* another reason for doubt: see revivals.h */
};

typedef struct {
    floe_file_facts agreed; /* what both sides had, or are to have if it is pending */
    uint32_t flags;
    /* The local file that stood for it. Its file system may not have kept the mode. */
    uint32_t local_mode;
    int64_t local_modified_us;
    uint64_t stamp; /* a local file with this floe_file_stamp has the agreed content. 0 if unknown */
    floe_file_facts displaced; /* in a pending pull: the local file that is to go */
} floe_sync_record;

/* ---- Writing ---- */

typedef struct {
    int fd; /* borrowed */
    const char *name;
    uint64_t offset;
    floe_buf block, last_path;
} floe_sync_writer;

/* `fd` is a new file, which messages call `name`. Release the writer after a failure too. */
floe_status floe_sync_writer_begin(floe_sync_writer *writer, int fd, const char *name,
                                   const floe_sync_header *header, floe_error *err);
/* Paths ascend. */
floe_status floe_sync_writer_add(floe_sync_writer *writer, floe_view path, const floe_sync_record *record,
                                 floe_error *err);
/* Writes `block` with its length and checksum, and empties it. */
floe_status floe_sync_writer_flush(floe_sync_writer *writer, floe_error *err);
floe_status floe_sync_writer_finish(floe_sync_writer *writer, floe_error *err);
void floe_sync_writer_release(floe_sync_writer *writer);

/* ---- Reading ---- */

typedef struct {
    int fd; /* borrowed */
    const char *name;
    uint64_t offset; /* of the next block */
    floe_buf block;
    floe_cursor records;

    bool has_record; /* false at the end */
    floe_sync_record record;
    floe_view path; /* a NUL follows it */
    char text[FLOE_MAX_PATH + 1];
} floe_sync_reader;

/* Moves to the first record. A negative `fd` is a file without any. `header` may be NULL. Release both after
 * a failure too, which is FLOE_CORRUPT for damage. */
floe_status floe_sync_reader_begin(floe_sync_reader *reader, int fd, const char *name,
                                   floe_sync_header *header, floe_error *err);
floe_status floe_sync_reader_step(floe_sync_reader *reader, floe_error *err);
void floe_sync_reader_release(floe_sync_reader *reader);

#endif
