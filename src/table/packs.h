/* The listings of a version, and the packs that their rows may refer to. A state loads each once. */
#ifndef FLOE_TABLE_PACKS_H
#define FLOE_TABLE_PACKS_H

#include "table/store.h"

typedef struct {
    uint64_t id, items, size;
    /* What it counts for when a scan sizes its blocks: its plain bytes. A pack that was of format 1 keeps the
     * size that it had then, so that a seed keeps its order. */
    uint64_t weight;
} floe_stored_pack;

/* Those of the content snapshot, which serve all versions. In format 1, the version's own. */
typedef struct floe_packs {
    bool format_1;
    size_t count;
    const floe_stored_pack **by_id;
    floe_stored_pack packs[]; /* in the order in which they were added, which is that of positions */
} floe_packs;

/* NULL if there is none. */
const floe_stored_pack *floe_packs_find(const floe_packs *packs, uint64_t id);

/* These lend until the state is released, and explain damage as floe_state_explain does. */
floe_status floe_state_files(floe_store *store, floe_state *state, const floe_files **out, floe_error *err);
floe_status floe_state_packs(floe_store *store, floe_state *state, const floe_packs **out, floe_error *err);
/* Both, in the round trips of one. */
floe_status floe_state_files_and_packs(floe_store *store, floe_state *state, const floe_files **files,
                                       const floe_packs **packs, floe_error *err);

#endif
