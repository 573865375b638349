/* Loads the suffixes that the cache lacks, in parallel. */
#include "store/suffixes.h"

enum { ROUND_PACKS = 16, ROUND_ROWS = 1 << 20 };

floe_status floe_suffix_get(floe_store *store, uint64_t pack, floe_cached **out, floe_error *err) {
    if ((*out = floe_cache_get(&store->suffixes, pack))) return FLOE_OK;
    floe_pack_suffix *suffix;
    FLOE_TRY(floe_pack_suffix_load(store->backend, pack, 0, &suffix, err));
    *out = floe_cache_put(&store->suffixes, pack, suffix, floe_pack_suffix_footprint(suffix));
    return *out ? FLOE_OK : floe_no_memory(err);
}

typedef struct {
    floe_task task;
    floe_store *store;
    uint64_t pack;
    floe_cached **out;
} loading;

static floe_status run_loading(floe_task *task, floe_error *err) {
    loading *l = (loading *)task;
    return floe_suffix_get(l->store, l->pack, l->out, err);
}

/* The pool ends with the call, so that nothing is left for a fork to break. */
static floe_status load_all(floe_store *store, loading *missing, size_t count, floe_error *err) {
    floe_pool *pool;
    unsigned threads;
    FLOE_TRY(floe_check_interrupt(&store->tuning.world, err));
    if (count == 1) return run_loading(&missing->task, err);
    FLOE_TRY(floe_store_pool(store, store->remote, &pool, &threads, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count; i++) floe_pool_submit(pool, &missing[i].task);
    for (size_t i = 0; i < count; i++) {
        if (s)
            floe_pool_cancel(pool, &missing[i].task);
        else
            s = floe_pool_wait(pool, &missing[i].task, err);
    }
    floe_pool_free(pool);
    return s;
}

floe_status floe_suffixes_visit(floe_store *store, const floe_wanted_suffix *wanted, size_t count,
                                floe_suffix_visitor visit, void *context, uint64_t *loads, floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t done = 0, round; !s && done < count; done += round) {
        floe_cached *held[ROUND_PACKS];
        loading missing[ROUND_PACKS];
        size_t misses = 0;
        uint64_t rows = 0;
        for (round = 0; round < ROUND_PACKS && done + round < count && rows < ROUND_ROWS; round++) {
            uint64_t pack = wanted[done + round].pack;
            rows += wanted[done + round].rows;
            if (!(held[round] = floe_cache_get(&store->suffixes, pack)))
                missing[misses++] = (loading){{.run = run_loading}, store, pack, &held[round]};
        }
        if (loads) *loads += misses;
        if (misses) s = load_all(store, missing, misses, err);
        if (s == FLOE_NOT_FOUND) s = floe_wrap(err, FLOE_CORRUPT, "a pack is missing");
        for (size_t i = 0; i < round; i++) {
            if (!s) s = visit(context, done + i, held[i]->value, err);
            floe_cache_drop(&store->suffixes, held[i]);
        }
    }
    return s;
}
