/* A hash table, by open addressing with linear probing. */
#include "util/map.h"

#include <stdlib.h>

static size_t first_slot(const floe_map *map, uint64_t key) {
    return (size_t)(key * 0x9e3779b97f4a7c15 >> 32) & (map->cap - 1);
}

static floe_map_slot *slot_for(const floe_map *map, uint64_t key) {
    size_t at = first_slot(map, key);
    while (map->slots[at].value && map->slots[at].key != key) at = (at + 1) & (map->cap - 1);
    return &map->slots[at];
}

void *floe_map_get(const floe_map *map, uint64_t key) { return map->cap ? slot_for(map, key)->value : NULL; }

bool floe_map_put(floe_map *map, uint64_t key, void *value) {
    if (map->count >= map->cap / 2) {
        floe_map grown = {.count = map->count, .cap = map->cap ? map->cap * 2 : 16};
        if (!(grown.slots = calloc(grown.cap, sizeof *grown.slots))) return false;
        for (size_t i = 0; i < map->cap; i++)
            if (map->slots[i].value) *slot_for(&grown, map->slots[i].key) = map->slots[i];
        free(map->slots);
        *map = grown;
    }
    floe_map_slot *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (floe_map_slot){key, value};
    return true;
}

void *floe_map_put_new(floe_map *map, uint64_t key, size_t size) {
    void *value = calloc(1, size);
    if (!value || floe_map_put(map, key, value)) return value;
    free(value);
    return NULL;
}

void floe_map_remove(floe_map *map, uint64_t key) {
    if (!floe_map_get(map, key)) return;
    size_t mask = map->cap - 1, hole = (size_t)(slot_for(map, key) - map->slots);
    /* Close the hole with each later entry whose probe passes through it. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - first_slot(map, map->slots[at].key)) & mask) < ((at - hole) & mask)) continue;
        map->slots[hole] = map->slots[at];
        hole = at;
    }
    map->slots[hole].value = NULL;
    map->count--;
}

void floe_map_release(floe_map *map) {
    free(map->slots);
    *map = (floe_map){0};
}

void floe_map_release_all(floe_map *map) {
    FLOE_EACH_VALUE (void, value, map) free(value);
    floe_map_release(map);
}
