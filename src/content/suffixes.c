/* Loads the suffixes that the cache lacks, in parallel. */
#include "content/suffixes.h"

#include "util/error.h"
#include "util/pipeline.h"

enum {
    SPILL_FACTOR = 16,
    ROUND_PACKS = 16,
    ROUND_ROWS = 1 << 20,
    /* A suffix under this share of the cache is quick to load again, and not worth a mapping. */
    LEAST_SPILLED_SHARE = 384
};

static void free_suffix(void *suffix) { floe_pack1_suffix_free(suffix); }

void floe_suffixes_init(floe_suffixes *suffixes, floe_backend *backend, const floe_env *env, size_t bytes,
                        unsigned threads) {
    *suffixes = (floe_suffixes){.backend = backend, .env = env, .threads = threads};
    floe_cache_init(&suffixes->in_memory, bytes, free_suffix);
    floe_cache_init(&suffixes->spilled, bytes * SPILL_FACTOR, free_suffix);
}

void floe_suffixes_release(floe_suffixes *suffixes) {
    floe_cache_release(&suffixes->in_memory);
    floe_cache_release(&suffixes->spilled);
}

typedef struct {
    floe_cache *cache;
    floe_cached *entry;
} held_suffix;

static bool find(floe_suffixes *suffixes, const floe_wanted_suffix *wanted, held_suffix *out) {
    out->entry = floe_cache_get(out->cache = &suffixes->in_memory, wanted->pack);
    if (!out->entry && wanted->at_random)
        out->entry = floe_cache_get(out->cache = &suffixes->spilled, wanted->pack);
    return out->entry;
}

static floe_status load(floe_suffixes *suffixes, const floe_wanted_suffix *wanted, held_suffix *out,
                        floe_error *err) {
    floe_pack1_suffix *suffix;
    FLOE_TRY(floe_pack1_suffix_load_known(suffixes->backend, wanted->pack, 0, wanted->rows, wanted->bytes,
                                          &suffix, err));
    size_t bytes = floe_pack1_suffix_footprint(suffix);
    bool spilled = wanted->at_random && bytes >= suffixes->in_memory.capacity / LEAST_SPILLED_SHARE &&
                   !floe_cache_has_room(&suffixes->in_memory, bytes) && floe_pack1_suffix_spill(suffix);
    out->cache = spilled ? &suffixes->spilled : &suffixes->in_memory;
    out->entry = floe_cache_put(out->cache, wanted->pack, suffix, bytes);
    return out->entry ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_suffix_get(floe_suffixes *suffixes, uint64_t pack, floe_cached **out, floe_error *err) {
    floe_wanted_suffix wanted = {.pack = pack};
    held_suffix held;
    floe_status s = find(suffixes, &wanted, &held) ? FLOE_OK : load(suffixes, &wanted, &held, err);
    *out = held.entry;
    return s;
}

typedef struct {
    const floe_wanted_suffix *wanted;
    held_suffix *out;
} loading;

static floe_status run_loading(void *suffixes, void *slot, floe_error *err) {
    const loading *l = slot;
    return load(suffixes, l->wanted, l->out, err);
}

/* The pool ends with the call, so that nothing is left for a fork to break. */
static floe_status load_all(floe_suffixes *suffixes, loading *missing, size_t count, floe_error *err) {
    floe_pool *pool;
    FLOE_TRY(floe_check_interrupt(suffixes->env, err));
    if (count == 1) return run_loading(suffixes, missing, err);
    FLOE_TRY(floe_pool_new(suffixes->threads, suffixes->env, &pool, err));
    floe_pipeline_options options = {count, sizeof(loading), .context = suffixes, run_loading,
                                     .owns_pool = true};
    floe_pipeline *loads;
    floe_status s = floe_pipeline_new(pool, &options, &loads, err);
    for (size_t i = 0; !s && i < count; i++) {
        *(loading *)floe_pipeline_slot(loads) = missing[i];
        s = floe_pipeline_submit(loads, 0, err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    return s;
}

floe_status floe_suffixes_visit(floe_suffixes *suffixes, const floe_wanted_suffix *wanted, size_t count,
                                floe_suffix_visitor visit, void *context, uint64_t *loads, floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t done = 0, round; !s && done < count; done += round) {
        held_suffix held[ROUND_PACKS];
        loading missing[ROUND_PACKS];
        size_t misses = 0;
        uint64_t rows = 0;
        for (round = 0; round < ROUND_PACKS && done + round < count && rows < ROUND_ROWS; round++) {
            const floe_wanted_suffix *next = &wanted[done + round];
            rows += next->rows;
            if (!find(suffixes, next, &held[round])) missing[misses++] = (loading){next, &held[round]};
        }
        if (loads) *loads += misses;
        if (misses) s = load_all(suffixes, missing, misses, err);
        if (s == FLOE_NOT_FOUND) s = floe_wrap(err, FLOE_CORRUPT, "a pack is missing");
        for (size_t i = 0; i < round; i++) {
            if (!s) s = visit(context, done + i, held[i].entry->value, err);
            floe_cache_drop(held[i].cache, held[i].entry);
        }
    }
    return s;
}
