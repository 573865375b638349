/* Which files differ between two versions. */
#ifndef FLOE_OPS_HISTORY_DIFF_H
#define FLOE_OPS_HISTORY_DIFF_H

#include "ops/history/label_diff.h"
#include "ops/history/moves.h"

#include <floeberg/history.h>

/* Fills `out`. `relabelled`, unless it is NULL, is told of each difference that is FLOE_ALL_BUT_LABELS, with
 * what those `flags` of floe_diff_options ask for. */
floe_status floe_differences_find(const floe_comparison *comparison, uint64_t flags,
                                  floe_label_diff_visitor relabelled, void *context, floe_differences *out,
                                  floe_error *err);
/* floe_state_explain, for both versions. */
floe_status floe_comparison_explain(const floe_comparison *comparison, floe_status s, floe_error *err);

/* Visits the differences in byte order. No visit comes before all reading is done. */
floe_status floe_compare(const floe_comparison *comparison, floe_difference_visitor visit, void *context,
                         floe_error *err);

/* The same from `from` to `to`, among the files and folders in `paths`, of which "" is everything. A move is
 * a removal and an addition. */
floe_status floe_states_diff(floe_store *store, floe_state *from, floe_state *to, const char *const *paths,
                             size_t count, floe_change_visitor visit, void *context, floe_error *err);

/* A visitor that adds to the counts of the floe_commit_result in `context`. */
floe_status floe_change_count(void *context, floe_change_kind kind, const char *path, floe_error *err);

#endif
