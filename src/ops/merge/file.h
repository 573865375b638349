/* A file as a merge sees it, and as it lies in a sorter. */
#ifndef FLOE_OPS_MERGE_FILE_H
#define FLOE_OPS_MERGE_FILE_H

#include "table/store.h"
#include "util/sorter.h"

typedef enum { FLOE_BASE, FLOE_OURS, FLOE_THEIRS, FLOE_ROLES } floe_role;

enum {
    /* Only in a base that was merged from several, where they conflict. The file then equals no other. */
    FLOE_FILE_IN_DOUBT = 1,
    FLOE_FILE_HAS_THEIR_ID = 2, /* only in a result: our file had another row id, or there was none */
    FLOE_FILE_MAPPED = 4        /* its row id has told which file of the base it is */
};

typedef struct {
    floe_entry entry; /* without a path */
    int64_t row_id;   /* negative if it has none */
    uint8_t flags;
    floe_role role;
    floe_view path;
    floe_view labels; /* spelled for the table's columns */
    floe_view home;   /* only in a result: the path at which the preferred side has it, or empty */
} floe_merge_file;

/* A sorter of files. Set `memory`, and leave the rest zero. */
typedef struct {
    size_t memory;
    floe_sorter *sorter; /* NULL while there is no file */
    floe_buf encoded;

    /* During a pass: lent until the next step, and NULL at the end. A NUL follows the key. */
    const floe_merge_file *at;
    floe_view key;
    floe_merge_file current;
} floe_merge_files;

/* Leaves them empty, and ready for use. */
void floe_merge_files_release(floe_merge_files *files);

/* Files of one key come back in the order of their roles. */
floe_status floe_merge_files_add(floe_merge_files *files, floe_view key, const floe_merge_file *file,
                                 floe_error *err);
static inline floe_status floe_merge_files_put(floe_merge_files *files, const floe_merge_file *file,
                                               floe_error *err) {
    return floe_merge_files_add(files, file->path, file, err);
}

/* Moves to the first file. */
floe_status floe_merge_files_rewind(floe_merge_files *files, floe_error *err);
floe_status floe_merge_files_step(floe_merge_files *files, floe_error *err);

/* Copies a file, with its texts in `room`. */
floe_status floe_merge_file_copy(const floe_merge_file *file, floe_buf *room, floe_merge_file *out,
                                 floe_error *err);

#endif
