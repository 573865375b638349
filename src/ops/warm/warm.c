/* Fills the hot tier, by reading all of a version's metadata through it. */
#include "table/packs.h"
#include "table/rows.h"

#include <stdlib.h>

typedef struct {
    floe_store *store;
    floe_progress done;
} warming;

static floe_status count(warming *w, uint64_t bytes, floe_error *err) {
    w->done.files++;
    w->done.bytes += bytes;
    return floe_store_report(w->store, &w->done, err);
}

static floe_status count_listing(void *context, const floe_loaded_rows *rows, floe_error *err) {
    if (rows->end < rows->file->rows) return FLOE_OK;
    return count(context, floe_listing_bytes(rows->footer) + rows->file->vector.length, err);
}

static floe_status count_pack(void *context, size_t index, const floe_pack_suffix *suffix, floe_error *err) {
    const floe_pack_facts *facts = floe_pack_suffix_facts(suffix);
    (void)index;
    return count(context, facts->file_size - facts->start, err);
}

/* With a cache of its own, since what the store has in memory may have left the tier. */
static floe_status warm_suffixes(warming *w, const floe_packs *packs, const floe_map *used, floe_error *err) {
    floe_pack_wanted *wanted = calloc(packs->count + 1, sizeof *wanted);
    floe_suffix_cache cache;
    size_t count = 0;
    if (!wanted) return floe_no_memory(err);
    for (const floe_stored_pack *pack = packs->packs; pack && pack < packs->packs + packs->count; pack++)
        if (floe_map_get(used, pack->id))
            wanted[count++] = (floe_pack_wanted){pack->id, false, pack->items, pack->size};
    floe_suffix_cache_init(&cache, floe_store_backend(w->store), floe_store_env(w->store), 0,
                           floe_store_listings(w->store)->threads);
    floe_status s = floe_suffix_cache_visit(&cache, wanted, count, NULL, count_pack, w, err);
    floe_suffix_cache_release(&cache);
    free(wanted);
    return s;
}

static floe_status warm_rows(warming *w, floe_state *state, floe_error *err) {
    const floe_files *files;
    const floe_packs *packs;
    floe_map used = {0};
    FLOE_TRY(floe_state_files_and_packs(w->store, state, &files, &packs, err));
    /* The footer of a format 1 pack is all of its metadata. */
    floe_rows_walk walk = {packs->format_1 ? 0 : FLOE_WITH_ALL, floe_store_backend(w->store),
                           .visit = count_listing, .context = w};
    FLOE_TRY(floe_files_walk(w->store, files, walk, err));
    if (packs->format_1) return FLOE_OK;
    floe_status s = floe_files_used_packs(w->store, files, &used, err);
    if (!s) s = warm_suffixes(w, packs, &used, err);
    floe_map_release(&used);
    return s;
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
    /* A state reads its manifests once, and the store's may have done so long ago. */
    floe_state *fresh = NULL;
    floe_status s = floe_state_of(state->metadata, state->snapshot, &fresh, err);
    if (!s) s = warm_rows(&w, fresh, err);
    /* Last, so that the index is what stays if the tier is too small for everything. */
    if (!s) s = warm_index(&w, state, err);
    floe_state_release(fresh);
    floe_state_release(state);
    if (done) *done = w.done;
    return s;
}
