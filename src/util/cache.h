/* A cache of immutable values, which drops the least recently used. Threads may share it. */
#ifndef FLOE_UTIL_CACHE_H
#define FLOE_UTIL_CACHE_H

#include "os/lock.h"
#include "util/map.h"

typedef struct floe_cached {
    void *value;
    uint64_t key;
    size_t bytes, holders;
    struct floe_cached *newer, *older;
} floe_cached;

typedef struct {
    floe_lock lock;
    floe_map map;
    floe_cached ring; /* `older` is the newest entry, `newer` the oldest */
    size_t bytes, capacity;
    void (*free_value)(void *value);
} floe_cache;

/* The newest value is kept even if it is larger than `capacity`. */
void floe_cache_init(floe_cache *cache, size_t capacity, void (*free_value)(void *value));
void floe_cache_release(floe_cache *cache);
/* Entries that are held last until they are dropped. */
void floe_cache_clear(floe_cache *cache);
/* Keeps only the latest values, in a small part of the capacity. It is for a pass over more values than the
 * cache holds, none of which would last until the next pass. */
void floe_cache_trim(floe_cache *cache);

/* An entry that the caller holds until it drops it, or NULL. */
floe_cached *floe_cache_get(floe_cache *cache, uint64_t key);
/* Takes over `value`, and returns the held entry for `key`. NULL without memory. */
floe_cached *floe_cache_put(floe_cache *cache, uint64_t key, void *value, size_t bytes);
void floe_cache_drop(floe_cache *cache, floe_cached *entry);
/* Whether a value of that size would push no other out, as of now. */
bool floe_cache_has_room(floe_cache *cache, size_t bytes);

#endif
