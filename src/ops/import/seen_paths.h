/* The paths that sources have given, in any order and in bounded memory. It does for archives what
 * discovery's sorted order does for other sources. */
#ifndef FLOE_OPS_IMPORT_SEEN_PATHS_H
#define FLOE_OPS_IMPORT_SEEN_PATHS_H

#include "txn/changes.h"

typedef struct floe_seen_paths floe_seen_paths;

floe_status floe_seen_new(floe_txn *txn, floe_seen_paths **out, floe_error *err);
void floe_seen_free(floe_seen_paths *seen);

/* A number above 0 for the source whose name is `root` and `rest`. */
floe_status floe_seen_add_source(floe_seen_paths *seen, const char *root, floe_view rest, uint64_t *out,
                                 floe_error *err);

typedef struct {
    uint64_t source, size;
    const uint64_t *checksum; /* NULL if a dry run has not read it */
    bool link;
    bool kept;   /* the store has it already */
    bool is_row; /* of Parquet: then `labels_hash` counts as a part of its content */
    uint64_t labels_hash;
} floe_seen_file;

/* A file or a folder replaces an earlier file of the same source, unless that is a row. */
floe_status floe_seen_add_file(floe_seen_paths *seen, floe_view path, const floe_seen_file *file,
                               floe_error *err);
floe_status floe_seen_add_folder(floe_seen_paths *seen, floe_view path, uint64_t source, floe_error *err);

/* A member of an excluded archive. It clashes with nothing, and is only visited. */
floe_status floe_seen_add_excluded(floe_seen_paths *seen, floe_view path, floe_error *err);

/* Fails if two sources have given different files at one path so far. */
floe_status floe_seen_check(floe_seen_paths *seen, floe_error *err);
/* The same, and fails for a file below another. Removes the files that folders replaced, and visits the rest
 * in byte order. */
floe_status floe_seen_finish(floe_seen_paths *seen,
                             floe_status (*visit)(void *context, floe_view path, floe_error *err),
                             void *context, floe_error *err);

#endif
