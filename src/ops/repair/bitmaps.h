/* Sets of rows or items. NULL is the empty set. */
#ifndef FLOE_OPS_REPAIR_BITMAPS_H
#define FLOE_OPS_REPAIR_BITMAPS_H

#include <floeberg/dv.h>

floe_status floe_set_add(floe_bitmap **set, uint64_t member, floe_error *err);
floe_status floe_set_add_all(floe_bitmap **set, const floe_bitmap *other, floe_error *err);
/* Keeps the members that `other` has too. */
floe_status floe_set_intersect(floe_bitmap **set, const floe_bitmap *other, floe_error *err);
floe_status floe_set_subtract(floe_bitmap **set, const floe_bitmap *other, floe_error *err);
/* Adds the numbers below `end` that `other` lacks. */
floe_status floe_set_add_others(floe_bitmap **set, const floe_bitmap *other, uint64_t end, floe_error *err);

static inline bool floe_set_has(const floe_bitmap *set, uint64_t member) {
    return floe_bitmap_contains(set, (int64_t)member);
}
static inline uint64_t floe_set_count(const floe_bitmap *set) {
    return (uint64_t)floe_bitmap_cardinality(set);
}
static inline void floe_set_clear(floe_bitmap **set) {
    floe_bitmap_free(*set);
    *set = NULL;
}

#endif
