/* The paths that sources have given, in any order and in bounded memory. It does for archives what the
 * survey's order does for other sources. */
#ifndef FLOE_OPS_IMPORT_CENSUS_H
#define FLOE_OPS_IMPORT_CENSUS_H

#include "txn/changes.h"

typedef struct floe_census floe_census;

floe_status floe_census_new(floe_txn *txn, floe_census **out, floe_error *err);
void floe_census_free(floe_census *census);

/* A number above 0 for the source whose name is `root` and `rest`. */
floe_status floe_census_source(floe_census *census, const char *root, floe_view rest, uint64_t *out,
                               floe_error *err);

typedef struct {
    uint64_t source, size;
    const uint64_t *checksum; /* NULL if a dry run has not read it */
    bool link;
    bool kept; /* the store has it already */
} floe_census_file;

/* A file or a folder replaces an earlier file of the same source. */
floe_status floe_census_add_file(floe_census *census, floe_view path, const floe_census_file *file,
                                 floe_error *err);
floe_status floe_census_add_folder(floe_census *census, floe_view path, uint64_t source, floe_error *err);

/* A member of an excluded archive. It clashes with nothing, and is only visited. */
floe_status floe_census_add_excluded(floe_census *census, floe_view path, floe_error *err);

/* Fails if two sources have given different files at one path so far. */
floe_status floe_census_check(floe_census *census, floe_error *err);
/* The same, and fails for a file below another. Removes the files that folders replaced, and visits the rest
 * in byte order. */
floe_status floe_census_finish(floe_census *census,
                               floe_status (*visit)(void *context, floe_view path, floe_error *err),
                               void *context, floe_error *err);

#endif
