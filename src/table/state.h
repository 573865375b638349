/* One version of a table, as readers and writers hold it. Threads may share one. */
#ifndef FLOE_TABLE_STATE_H
#define FLOE_TABLE_STATE_H

#include "iceberg/files.h"
#include "index/index.h"

/* It never changes, except that its parts come to be loaded, and its index rebuilt. */
typedef struct {
    atomic_size_t references;
    floe_metadata *metadata;
    const floe_snapshot *snapshot; /* NULL at version 0 */
    bool refused_schema;           /* it heads a branch, and another engine has changed the columns */
    _Atomic(floe_index *) stored_index, rebuilt_index;
    _Atomic(floe_files *) files;
    _Atomic(struct floe_packs *) packs; /* one allocation */
} floe_state;

/* The version that `at` names in `metadata`. `is_branch` may be NULL. */
floe_status floe_state_new(floe_metadata *metadata, const char *at, bool *is_branch, floe_state **out,
                           floe_error *err);
/* These two are read whatever the table's schema is by now. */
floe_status floe_ref_state(floe_metadata *metadata, const char *ref, floe_state **out, floe_error *err);
floe_status floe_state_of(floe_metadata *metadata, const floe_snapshot *snapshot, floe_state **out,
                          floe_error *err);
floe_state *floe_state_retain(floe_state *state);
void floe_state_release(floe_state *state);

static inline uint64_t floe_state_version(const floe_state *state) {
    return floe_snapshot_version(state->snapshot);
}
/* FLOE_UNSUPPORTED for a refused schema. Such a store opens all the same, for log and restore. */
floe_status floe_state_check_schema(const floe_state *state, floe_error *err);

#endif
