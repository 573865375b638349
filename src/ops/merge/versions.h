/* Reads, from each version that takes part in a merge, the files at the paths that matter. */
#ifndef FLOE_OPS_MERGE_VERSIONS_H
#define FLOE_OPS_MERGE_VERSIONS_H

#include "ops/merge/file.h"

enum { FLOE_MOST_VERSIONS = 16 };

/* The first three are in the order of their roles, and the others are more bases. */
typedef struct {
    floe_store *store;
    size_t count;
    floe_state *states[FLOE_MOST_VERSIONS];
    floe_merge_files files[FLOE_MOST_VERSIONS]; /* by path */
} floe_merge_versions;

void floe_merge_versions_release(floe_merge_versions *versions);

/* Fills `files` for the paths at which any two versions differ. With `only_theirs`, just for those at which
 * theirs differs from the base. That is set to false, and nothing is filled, if it turns out that we have
 * removed, replaced or added a file at one of them. */
floe_status floe_merge_versions_read(floe_merge_versions *versions, bool *only_theirs, floe_error *err);

#endif
