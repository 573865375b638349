/* A cache, as a hash table and a ring in order of use. It counts as one holder of each entry. */
#include "util/cache.h"

#include <stdlib.h>

enum { TRIMMED_SHARE = 8 };

void floe_cache_init(floe_cache *cache, size_t capacity, void (*free_value)(void *value)) {
    *cache = (floe_cache){.capacity = capacity, .free_value = free_value};
    cache->ring.newer = cache->ring.older = &cache->ring;
    floe_lock_init(&cache->lock);
}

static void destroy(floe_cache *cache, floe_cached *entry) {
    cache->free_value(entry->value);
    free(entry);
}

void floe_cache_release(floe_cache *cache) {
    FLOE_EACH_VALUE (floe_cached, entry, &cache->map) destroy(cache, entry);
    floe_map_release(&cache->map);
    floe_lock_release(&cache->lock);
}

static void unlink_entry(floe_cached *entry) {
    entry->newer->older = entry->older;
    entry->older->newer = entry->newer;
}

static floe_cached *hold_as_newest(floe_cache *cache, floe_cached *entry) {
    if (entry->newer) unlink_entry(entry);
    entry->newer = &cache->ring;
    entry->older = cache->ring.older;
    entry->older->newer = cache->ring.older = entry;
    entry->holders++;
    return entry;
}

floe_cached *floe_cache_get(floe_cache *cache, uint64_t key) {
    floe_lock_enter(&cache->lock);
    floe_cached *entry = floe_map_get(&cache->map, key);
    if (entry) hold_as_newest(cache, entry);
    floe_lock_leave(&cache->lock);
    return entry;
}

/* Pushes out only what is older than `kept`. */
static void make_room(floe_cache *cache, size_t bytes, const floe_cached *kept) {
    for (floe_cached *oldest = cache->ring.newer, *next;
         oldest != kept && cache->bytes + bytes > cache->capacity; oldest = next) {
        next = oldest->newer;
        unlink_entry(oldest);
        floe_map_remove(&cache->map, oldest->key);
        cache->bytes -= oldest->bytes;
        if (!--oldest->holders) destroy(cache, oldest);
    }
}

void floe_cache_clear(floe_cache *cache) {
    floe_lock_enter(&cache->lock);
    make_room(cache, cache->capacity + 1, &cache->ring);
    floe_lock_leave(&cache->lock);
}

void floe_cache_trim(floe_cache *cache) {
    floe_lock_enter(&cache->lock);
    make_room(cache, cache->capacity - cache->capacity / TRIMMED_SHARE, cache->ring.older);
    floe_lock_leave(&cache->lock);
}

floe_cached *floe_cache_put(floe_cache *cache, uint64_t key, void *value, size_t bytes) {
    floe_cached *fresh = malloc(sizeof *fresh);
    floe_lock_enter(&cache->lock);
    floe_cached *entry = floe_map_get(&cache->map, key);
    if (!entry && fresh) {
        make_room(cache, bytes, &cache->ring);
        *fresh = (floe_cached){.value = value, .key = key, .bytes = bytes, .holders = 1};
        if (floe_map_put(&cache->map, key, fresh)) {
            cache->bytes += bytes;
            entry = fresh;
        }
    }
    if (entry) hold_as_newest(cache, entry);
    floe_lock_leave(&cache->lock);
    if (!entry || entry != fresh) {
        cache->free_value(value);
        free(fresh);
    }
    return entry;
}

void floe_cache_drop(floe_cache *cache, floe_cached *entry) {
    if (!entry) return;
    floe_lock_enter(&cache->lock);
    bool last = !--entry->holders;
    floe_lock_leave(&cache->lock);
    if (last) destroy(cache, entry);
}

bool floe_cache_has_room(floe_cache *cache, size_t bytes) {
    floe_lock_enter(&cache->lock);
    bool room = cache->bytes + bytes <= cache->capacity;
    floe_lock_leave(&cache->lock);
    return room;
}
