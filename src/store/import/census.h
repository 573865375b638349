/* The paths that sources have given, in any order and in bounded memory. It does for archives what the
 * survey's order does for other sources. */
#ifndef FLOE_STORE_IMPORT_CENSUS_H
#define FLOE_STORE_IMPORT_CENSUS_H

#include "store/txn/changes.h"

typedef struct floe_census floe_census;

floe_status floe_census_new(floe_txn *txn, floe_census **out, floe_error *err);
void floe_census_free(floe_census *census);

/* A number above 0 for the source whose name is `root` and `rest`. */
floe_status floe_census_source(floe_census *census, const char *root, floe_view rest, uint64_t *out,
                               floe_error *err);
/* A file, or a folder, which replaces an earlier file of the same source. */
floe_status floe_census_add(floe_census *census, floe_view path, uint64_t source, bool folder,
                            floe_error *err);

/* Fails if two sources have given one file so far. */
floe_status floe_census_check(floe_census *census, floe_error *err);
/* The same, and fails for a file below another. Removes the files that folders replaced, and visits the rest
 * in byte order. */
floe_status floe_census_finish(floe_census *census,
                               floe_status (*visit)(void *context, floe_view path, floe_error *err),
                               void *context, floe_error *err);

#endif
