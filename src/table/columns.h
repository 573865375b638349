/* The typed columns of a version. */
#ifndef FLOE_TABLE_COLUMNS_H
#define FLOE_TABLE_COLUMNS_H

#include "iceberg/schema.h"
#include "table/store.h"

/* The table's for the head of the store's branch, and else those that the version was written with. The
 * caller releases them. */
static inline floe_status floe_state_typed(const floe_store *store, const floe_state *state,
                                           floe_typed_columns **out, floe_error *err) {
    const char *branch = floe_store_branch(store);
    if (!branch || floe_metadata_ref(state->metadata, branch, NULL) != state->snapshot)
        return floe_snapshot_typed(state->metadata, state->snapshot, out, err);
    *out = floe_typed_retain(state->metadata->typed);
    return FLOE_OK;
}

#endif
