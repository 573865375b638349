/* Fills the hot tier, by reading all of a version's metadata through it. */
#include "table/rows.h"

typedef struct {
    floe_store *store;
    floe_progress done;
} warming;

static floe_status count_pack(void *context, const floe_loaded_pack *pack, floe_error *err) {
    warming *w = context;
    w->done.files++;
    w->done.bytes += pack->file->size - floe_pack1_suffix_start(pack->suffix) + pack->file->vector.length;
    return floe_store_report(w->store, &w->done, err);
}

static floe_status warm_index(warming *w, const floe_state *state, floe_error *err) {
    floe_error failure;
    floe_status s = floe_state_read_index_through(w->store, state, floe_store_backend(w->store), &w->done,
                                                  NULL, NULL, &failure);
    if (!floe_is_damage(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    floe_store_warn(w->store, "every reader will have to rebuild the index: %s", failure.message);
    return FLOE_OK;
}

floe_status floe_store_warm(floe_store *store, floe_progress *done, floe_error *err) {
    if (floe_store_tiered(store) == floe_store_cold(store))
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "the store has no hot tier: name a folder for it in FLOEBERG_CACHE_DIR");
    warming w = {.store = store};
    floe_state *state = floe_store_state(store);
    floe_files *files;
    floe_status s = floe_files_load(floe_store_backend(store), state->metadata, state->snapshot, &files, err);
    if (!s) s = floe_packs_visit(store, floe_store_backend(store), files, false, count_pack, &w, err);
    /* Last, so that the index is what stays if the tier is too small for everything. */
    if (!s) s = warm_index(&w, state, err);
    floe_files_free(files);
    floe_state_release(state);
    if (done) *done = w.done;
    return s;
}
