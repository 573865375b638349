/* A set of rows of listings. */
#ifndef FLOE_TXN_ROW_SET_H
#define FLOE_TXN_ROW_SET_H

#include "util/map.h"

#include <floeberg/dv.h>
#include <floeberg/store.h>

/* Starts as {0}. */
typedef struct {
    floe_map by_listing; /* a floe_bitmap for each listing id */
} floe_row_set;

void floe_row_set_release(floe_row_set *set);
floe_status floe_row_set_add(floe_row_set *set, const floe_entry *file, floe_error *err);
/* Makes `rows` the rows of that listing. Takes over the bitmap, on failure too. */
floe_status floe_row_set_put(floe_row_set *set, uint64_t listing, floe_bitmap *rows, floe_error *err);
bool floe_row_set_contains(const floe_row_set *set, const floe_entry *file);
/* NULL if it has none of that listing's rows. */
static inline floe_bitmap *floe_row_set_of(const floe_row_set *set, uint64_t listing) {
    return floe_map_get(&set->by_listing, listing);
}

#endif
