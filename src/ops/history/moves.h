/* Tells which of the files that left a path have come to another. */
#ifndef FLOE_OPS_HISTORY_MOVES_H
#define FLOE_OPS_HISTORY_MOVES_H

#include "ops/history/differences.h"

typedef struct {
    floe_store *store;
    floe_state *states[FLOE_SIDES];
    floe_scope *scope; /* NULL for everything */
    bool finds_moves;
    /* With a scope, whose later version descends from the earlier: at most so many files were removed or
     * replaced in the whole store. If the scope has fewer, some may have moved into it from outside. */
    uint64_t most_removed;
} floe_comparison;

/* Adds the moves to `differences`, which has all differences of the scope, with their files. */
floe_status floe_moves_find(const floe_comparison *comparison, floe_differences *differences,
                            floe_error *err);

#endif
