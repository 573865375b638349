/* Loads the suffixes that the cache lacks, in parallel, and looks entries up in them. */
#include "content/suffix_cache.h"

#include "util/buf.h"
#include "util/pipeline.h"

#include <stdlib.h>

enum {
    SPILL_FACTOR = 16,
    ROUND_PACKS = 16,
    ROUND_ITEMS = 1 << 20,
    /* A suffix under this share of the cache is quick to load again, and not worth a mapping. */
    LEAST_SPILLED_SHARE = 384
};

static const floe_suffix_options default_options;

static void free_suffix(void *suffix) { floe_pack_suffix_free(suffix); }

void floe_suffix_cache_init(floe_suffix_cache *cache, floe_backend *backend, const floe_env *env,
                            size_t bytes, unsigned threads) {
    *cache = (floe_suffix_cache){.backend = backend, .env = env, .threads = threads};
    floe_cache_init(&cache->in_memory, bytes, free_suffix);
    floe_cache_init(&cache->spilled, bytes * SPILL_FACTOR, free_suffix);
}

void floe_suffix_cache_release(floe_suffix_cache *cache) {
    floe_cache_release(&cache->in_memory);
    floe_cache_release(&cache->spilled);
}

void floe_suffix_cache_clear(floe_suffix_cache *cache) {
    floe_cache_clear(&cache->in_memory);
    floe_cache_clear(&cache->spilled);
}

/* ---- Loading ---- */

typedef struct {
    floe_pack_wanted pack;
    bool at_random;
    floe_cache *holder;
    floe_cached *entry; /* NULL until it is found or loaded */
    floe_error damage;  /* why it stays so */
} lookup;

static uint64_t key_of(const lookup *l) { return floe_pack_key(l->pack.id, l->pack.format_1); }

static bool find(floe_suffix_cache *cache, floe_pack_wanted pack, bool at_random, lookup *l) {
    l->pack = pack;
    l->at_random = at_random;
    l->entry = floe_cache_get(l->holder = &cache->in_memory, key_of(l));
    if (!l->entry && at_random) l->entry = floe_cache_get(l->holder = &cache->spilled, key_of(l));
    return l->entry;
}

static floe_status load(floe_suffix_cache *cache, lookup *l, floe_error *err) {
    floe_pack_suffix *suffix;
    FLOE_TRY(floe_pack_suffix_load(cache->backend, l->pack, 0, &suffix, err));
    size_t bytes = floe_pack_suffix_footprint(suffix);
    bool spilled = l->at_random && bytes >= cache->in_memory.capacity / LEAST_SPILLED_SHARE &&
                   !floe_cache_has_room(&cache->in_memory, bytes) && floe_pack_suffix_spill(suffix);
    l->holder = spilled ? &cache->spilled : &cache->in_memory;
    l->entry = floe_cache_put(l->holder, key_of(l), suffix, bytes);
    return l->entry ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_suffix_cache_get(floe_suffix_cache *cache, floe_pack_wanted pack, floe_cached **out,
                                  floe_error *err) {
    lookup l;
    floe_status s = find(cache, pack, false, &l) ? FLOE_OK : load(cache, &l, err);
    *out = l.entry;
    return s;
}

/* Damage is told when the pack's turn comes. */
static floe_status run_load(void *cache, void *slot, floe_error *err) {
    lookup *l = *(lookup **)slot;
    floe_status s = load(cache, l, &l->damage);
    if (s == FLOE_NOT_FOUND) floe_error_prefix(&l->damage, FLOE_CORRUPT, "a pack is missing");
    return !s || floe_is_damage(s) ? FLOE_OK : floe_error_copy(err, &l->damage);
}

/* The pool ends with the call, so that nothing is left for a fork to break. */
static floe_status load_all(floe_suffix_cache *cache, lookup **missing, size_t count, floe_error *err) {
    floe_pool *pool;
    FLOE_TRY(floe_check_interrupt(cache->env, err));
    if (count == 1) return run_load(cache, (void *)missing, err);
    FLOE_TRY(floe_pool_new(cache->threads, cache->env, &pool, err));
    floe_pipeline_options options = {count, sizeof(lookup *), .context = cache, run_load, .owns_pool = true};
    floe_pipeline *loads;
    floe_status s = floe_pipeline_new(pool, &options, &loads, err);
    for (size_t i = 0; !s && i < count; i++) {
        *(lookup **)floe_pipeline_slot(loads) = missing[i];
        s = floe_pipeline_submit(loads, 0, err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    return s;
}

static floe_status report(const floe_suffix_options *options, size_t index, const floe_error *damage,
                          floe_error *err) {
    return options->damaged ? options->damaged(options->context, index, damage, err)
                            : floe_error_copy(err, damage);
}

floe_status floe_suffix_cache_visit(floe_suffix_cache *cache, const floe_pack_wanted *packs, size_t count,
                                    const floe_suffix_options *options,
                                    floe_status (*visit)(void *context, size_t index,
                                                         const floe_pack_suffix *suffix, floe_error *err),
                                    void *context, floe_error *err) {
    floe_status s = FLOE_OK;
    if (!options) options = &default_options;
    for (size_t done = 0, round; !s && done < count; done += round) {
        lookup lookups[ROUND_PACKS], *missing[ROUND_PACKS];
        size_t misses = 0;
        uint64_t items = 0;
        for (round = 0; round < ROUND_PACKS && done + round < count && items < ROUND_ITEMS; round++) {
            items += packs[done + round].items;
            if (!find(cache, packs[done + round], options->at_random, &lookups[round]))
                missing[misses++] = &lookups[round];
        }
        if (options->loads) *options->loads += misses;
        if (misses) s = load_all(cache, missing, misses, err);
        for (size_t i = 0; i < round; i++) {
            lookup *l = &lookups[i];
            if (!s)
                s = l->entry ? visit(context, done + i, l->entry->value, err)
                             : report(options, done + i, &l->damage, err);
            floe_cache_drop(l->holder, l->entry);
        }
    }
    return s;
}

/* ---- Placing entries ---- */

static floe_status leads_astray(const floe_entry *entry, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    return floe_wrap(err, FLOE_CORRUPT, "%s refers to item %" PRIu32 " of %s",
                     entry->path ? floe_quote(entry->path) : "a row", entry->item,
                     floe_pack_name(entry->pack, entry->flags & FLOE_ENTRY_FORMAT_1, name));
}

floe_status floe_entry_place(floe_entry *entry, const floe_pack_suffix *suffix, floe_error *err) {
    uint64_t items = floe_pack_suffix_items(suffix);
    if (entry->item >= items) {
        floe_error_set(err, FLOE_CORRUPT, "that pack has only %" PRIu64, items);
        return leads_astray(entry, err);
    }
    floe_pack_item item = floe_pack_suffix_item(suffix, entry->item);
    if (item.size != entry->size || item.checksum != entry->checksum) {
        floe_error_set(err, FLOE_CORRUPT, "that item has other bytes");
        return leads_astray(entry, err);
    }
    floe_entry_set_item(entry, &item);
    return FLOE_OK;
}

/* The entries of each pack form a chain, which ends at `count`. */
typedef struct {
    size_t first, last;
} chain;

typedef struct {
    floe_entry *entries;
    size_t count, *next;
    const floe_suffix_options *options;
    floe_pack_wanted *packs;
    chain *chains;
    size_t pack_count, pack_cap, chain_cap;
} placing;

static bool add_pack(placing *p, size_t entry) {
    if (!floe_array_reserve(p->packs, p->pack_cap, p->pack_count + 1) ||
        !floe_array_reserve(p->chains, p->chain_cap, p->pack_count + 1))
        return false;
    floe_pack_wanted *pack = &p->packs[p->pack_count];
    *pack =
        (floe_pack_wanted){p->entries[entry].pack, .format_1 = p->entries[entry].flags & FLOE_ENTRY_FORMAT_1};
    if (p->options->describe) p->options->describe(p->options->context, pack);
    p->chains[p->pack_count++] = (chain){entry, entry};
    return true;
}

static bool link_chains(placing *p) {
    floe_map numbers = {0}; /* of the packs, by their keys */
    size_t i = 0;
    for (; i < p->count; i++) {
        uint64_t key = floe_pack_key(p->entries[i].pack, p->entries[i].flags & FLOE_ENTRY_FORMAT_1);
        size_t *number = p->pack_count ? floe_map_get(&numbers, key) : NULL;
        p->next[i] = p->count;
        if (number) {
            p->next[p->chains[*number].last] = i;
            p->chains[*number].last = i;
        } else if ((number = floe_map_put_new(&numbers, key, sizeof *number)) && add_pack(p, i)) {
            *number = p->pack_count - 1;
        } else {
            break;
        }
    }
    floe_map_release_all(&numbers);
    return i == p->count;
}

static floe_status place_chain(void *context, size_t pack, const floe_pack_suffix *suffix, floe_error *err) {
    const placing *p = context;
    floe_error damage;
    for (size_t i = p->chains[pack].first; i < p->count; i = p->next[i])
        if (floe_entry_place(&p->entries[i], suffix, &damage)) FLOE_TRY(report(p->options, i, &damage, err));
    return FLOE_OK;
}

static floe_status report_chain(void *context, size_t pack, const floe_error *cause, floe_error *err) {
    const placing *p = context;
    for (size_t i = p->chains[pack].first; i < p->count; i = p->next[i]) {
        floe_error damage = *cause;
        leads_astray(&p->entries[i], &damage);
        FLOE_TRY(report(p->options, i, &damage, err));
    }
    return FLOE_OK;
}

floe_status floe_entries_place(floe_suffix_cache *cache, floe_entry *entries, size_t count,
                               const floe_suffix_options *options, floe_error *err) {
    if (!count) return FLOE_OK;
    placing p = {entries, count, calloc(count, sizeof *p.next),
                 .options = options ? options : &default_options};
    floe_suffix_options by_pack = {p.options->at_random, p.options->loads, &p, .damaged = report_chain};
    floe_status s = p.next && link_chains(&p) ? FLOE_OK : floe_no_memory(err);
    if (!s) s = floe_suffix_cache_visit(cache, p.packs, p.pack_count, &by_pack, place_chain, &p, err);
    free(p.chains);
    free(p.packs);
    free(p.next);
    return s;
}
