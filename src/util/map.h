/* A hash table from well-mixed 64-bit keys, such as ids and hashes, to pointers. */
#ifndef FLOE_UTIL_MAP_H
#define FLOE_UTIL_MAP_H

#include <floeberg/base.h>

typedef struct {
    uint64_t key;
    void *value; /* NULL in a free slot */
} floe_map_slot;

/* Starts as {0}. To visit everything, walk the `cap` slots. */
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

#endif
