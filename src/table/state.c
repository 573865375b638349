/* Makes and frees states. */
#include "table/state.h"

#include "iceberg/schema.h"
#include "pack/schema.h"
#include "table/resolve.h"

#include <stdlib.h>

floe_status floe_state_of(floe_metadata *metadata, const floe_snapshot *snapshot, floe_state **out,
                          floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_state){.references = 1, .metadata = floe_metadata_retain(metadata), .snapshot = snapshot};
    return FLOE_OK;
}

static floe_status check_schema(const floe_metadata *metadata, floe_error *err) {
    return floe_metadata_check_schema(
        metadata, metadata->format == 1 ? &floe_format1_schema : &floe_listing_schema, err);
}

floe_status floe_state_new(floe_metadata *metadata, const char *at, bool *is_branch, floe_state **out,
                           floe_error *err) {
    const floe_snapshot *snapshot;
    bool branch;
    *out = NULL;
    FLOE_TRY(floe_ref_resolve(metadata, at, &branch, &snapshot, err));
    FLOE_TRY(floe_state_of(metadata, snapshot, out, err));
    (*out)->refused_schema = branch && check_schema(metadata, NULL);
    if (is_branch) *is_branch = branch;
    return FLOE_OK;
}

floe_status floe_ref_state(floe_metadata *metadata, const char *ref, floe_state **out, floe_error *err) {
    const floe_snapshot *snapshot;
    bool unused;
    *out = NULL;
    FLOE_TRY(floe_ref_resolve(metadata, ref, &unused, &snapshot, err));
    return floe_state_of(metadata, snapshot, out, err);
}

floe_status floe_state_check_schema(const floe_state *state, floe_error *err) {
    return state->refused_schema ? check_schema(state->metadata, err) : FLOE_OK;
}

floe_state *floe_state_retain(floe_state *state) {
    state->references++;
    return state;
}

void floe_state_release(floe_state *state) {
    if (!state || --state->references) return;
    floe_index_free(state->stored_index);
    floe_index_free(state->rebuilt_index);
    floe_files_free(state->files);
    free(state->packs);
    floe_metadata_release(state->metadata);
    free(state);
}
