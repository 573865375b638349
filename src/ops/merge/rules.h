/* What becomes of one file, given what the base and the two sides have of it. */
#ifndef FLOE_OPS_MERGE_RULES_H
#define FLOE_OPS_MERGE_RULES_H

#include "ops/merge/conflicts.h"
#include "ops/merge/past_columns.h"

/* Set the first group of fields, and leave the rest zero. */
typedef struct {
    floe_store *store;
    floe_role preferred;
    /* NULL when bases are merged into one. A conflict then leaves the file, or the label, in doubt. */
    floe_conflicts *conflicts;
    bool base_is_lost;      /* only then: all that differs is a conflict */
    floe_past_columns past; /* its table */

    bool theirs_changed; /* some file of theirs is not as in the base */
    struct floe_label *labels;
    size_t label_count, label_cap;
    floe_buf keys, merged;
} floe_merge_rules;

void floe_merge_rules_release(floe_merge_rules *rules);

/* Adds the merged file to `out`, by path, unless it is deleted. Any two of `files` may be NULL. */
floe_status floe_merge_one_file(floe_merge_rules *rules, const floe_merge_file *const files[FLOE_ROLES],
                                floe_merge_files *out, floe_error *err);

#endif
