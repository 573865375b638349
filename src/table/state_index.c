/* Loads the index of a version, and rebuilds it from the listings if it is missing or damaged. */
#include "table/rows.h"

/* Threads may make an index at the same time. The first one's is kept. */
static floe_index *publish(_Atomic(floe_index *) *slot, floe_index *index) {
    floe_index *first = NULL;
    if (atomic_compare_exchange_strong(slot, &first, index)) return index;
    floe_index_free(index);
    return first;
}

static floe_status load_index(floe_index_io *io, const floe_state *state, floe_index **out, floe_error *err) {
    const char *root = NULL;
    FLOE_TRY(floe_state_check_schema(state, err));
    if (state->snapshot) FLOE_TRY(floe_snapshot_summary(state->snapshot, FLOE_SUMMARY_INDEX, &root, err));
    if (state->snapshot && !root) return floe_fail(err, FLOE_NOT_FOUND, "another engine wrote this version");
    return floe_index_load(io, root, out, err);
}

floe_status floe_state_read_index_through(
    floe_store *store, const floe_state *state, floe_backend *backend, floe_progress *done,
    floe_status (*visit)(void *context, floe_index *index, floe_error *err), void *context, floe_error *err) {
    floe_index_io io;
    floe_index *index = NULL;
    floe_index_io_init(&io, floe_store_env(store), floe_store_tuning(store)->index);
    io.backend = backend;
    floe_status s = load_index(&io, state, &index, err);
    if (!s) s = floe_index_read_through(index, done, err);
    if (!s && visit) s = visit(context, index, err);
    floe_index_free(index);
    floe_index_io_release(&io);
    return s;
}

floe_status floe_state_stored_index(floe_store *store, floe_state *state, floe_index **out, floe_error *err) {
    if ((*out = state->stored_index)) return FLOE_OK;
    FLOE_TRY(load_index(floe_store_index_io(store), state, out, err));
    *out = publish(&state->stored_index, *out);
    return FLOE_OK;
}

floe_status floe_state_heal(floe_store *store, floe_state *state, floe_index **index,
                            const floe_error *failure, floe_error *err) {
    if (failure->status == FLOE_DENIED) FLOE_TRY(floe_state_check_kept(store, state, err));
    if (!floe_is_damage(failure->status) || (*index && *index == state->rebuilt_index))
        return floe_error_copy(err, failure);
    floe_index *rebuilt = state->rebuilt_index;
    if (!rebuilt) {
        FLOE_TRY(floe_state_check_kept(store, state, err));
        floe_store_warn(store, "rebuilding the index of version %" PRIu64 " from its rows: %s",
                        floe_state_version(state), failure->message);
        floe_status s = floe_rows_build_index(store, state, NULL, &rebuilt, err);
        /* FLOE_NOT_FOUND would tell the caller that its file does not exist. */
        if (s) return floe_wrap(err, s == FLOE_NOT_FOUND ? FLOE_CORRUPT : s, "cannot rebuild the index");
        rebuilt = publish(&state->rebuilt_index, rebuilt);
    }
    *index = rebuilt;
    return FLOE_OK;
}

floe_status floe_state_index(floe_store *store, floe_state *state, floe_index **out, floe_error *err) {
    floe_error failure;
    if ((*out = state->rebuilt_index) || !floe_state_stored_index(store, state, out, &failure))
        return FLOE_OK;
    return floe_state_heal(store, state, out, &failure, err);
}
