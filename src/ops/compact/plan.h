/* Chooses what compact rewrites. */
#ifndef FLOE_OPS_COMPACT_PLAN_H
#define FLOE_OPS_COMPACT_PLAN_H

#include "table/packs.h"

typedef struct {
    const floe_packs *packs; /* lent by the state */
    bool *moved;             /* for each of them: whether its live items go to new packs */
    floe_files listings;     /* whose live rows go to new listings. Their strings are lent by the state */

    uint64_t moved_packs, moved_files, moved_bytes;
    uint64_t stored_bytes; /* of the moved packs, and of the listings and their vectors */
    uint64_t dead_bytes;   /* about how much of that no live row needs */
} floe_compaction;

/* Reads the references of all rows, the vectors, and the suffixes of packs with unused items. Release `out`
 * on failure too. */
floe_status floe_compaction_plan(floe_store *store, floe_state *state, floe_compaction *out, floe_error *err);
void floe_compaction_release(floe_compaction *plan);

#endif
