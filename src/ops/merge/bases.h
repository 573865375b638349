/* The base of a merge: one version, or several that are merged into one. */
#ifndef FLOE_OPS_MERGE_BASES_H
#define FLOE_OPS_MERGE_BASES_H

#include "ops/merge/versions.h"
#include "table/ancestry.h"

/* A number below FLOE_MOST_VERSIONS is one of the versions, and the others count the steps from there. */
enum { FLOE_NO_BASE = -1 };
typedef struct {
    int steps[FLOE_MOST_VERSIONS][FLOE_ROLES]; /* each merges two, of which the base may be FLOE_NO_BASE */
    size_t step_count;
    int result;
} floe_base_plan;

/* Adds `bases`, of ours and theirs, to `versions`, with those that it takes to merge them. */
floe_status floe_base_plan_make(const floe_ancestry *ancestry, const floe_bases *bases,
                                floe_merge_versions *versions, floe_base_plan *out, floe_error *err);

/* Leaves the merged base in the files of the first version, and releases those of the other bases. */
floe_status floe_base_plan_run(const floe_base_plan *plan, floe_merge_versions *versions, floe_error *err);

#endif
