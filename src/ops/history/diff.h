/* Which files differ between two versions. */
#ifndef FLOE_OPS_HISTORY_DIFF_H
#define FLOE_OPS_HISTORY_DIFF_H

#include "ops/history/moves.h"

#include <floeberg/history.h>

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
