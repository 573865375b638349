/* A hash table from well-mixed 64-bit keys, such as ids and hashes, to pointers. */
#ifndef FLOE_UTIL_MAP_H
#define FLOE_UTIL_MAP_H

#include <floeberg/base.h>

typedef struct {
    uint64_t key;
    void *value; /* NULL in a free slot */
} floe_map_slot;

/* Starts as {0}. To visit the keys, walk the `cap` slots. */
typedef struct {
    floe_map_slot *slots;
    size_t count, cap;
} floe_map;

/* NULL if the key is absent. */
void *floe_map_get(const floe_map *map, uint64_t key);
/* Adds or replaces. `value` is not NULL. False without memory. */
bool floe_map_put(floe_map *map, uint64_t key, void *value);
/* Adds `size` zeroed bytes from malloc under a key that is absent, and returns them. NULL without memory. */
void *floe_map_put_new(floe_map *map, uint64_t key, size_t size);
void floe_map_remove(floe_map *map, uint64_t key);
/* Frees the table, not the values. */
void floe_map_release(floe_map *map);
/* Frees the values too, with `free`. */
void floe_map_release_all(floe_map *map);

/* A loop over the values, in no particular order, as `type *name`. Its body must not add or remove a key. */
#define FLOE_EACH_VALUE(type, name, map)                                                                     \
    for (size_t name##_at = 0; name##_at != SIZE_MAX; name##_at = SIZE_MAX)                                  \
        for (__typeof__(type) *(name); ((name) = floe_map_next(map, &name##_at));)
static inline void *floe_map_next(const floe_map *map, size_t *at) {
    while (*at < map->cap && !map->slots[*at].value) ++*at;
    return *at < map->cap ? map->slots[(*at)++].value : NULL;
}

#endif
