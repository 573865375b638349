/* The inside of a bitmap: a 32-bit Roaring bitmap for each value of a position's upper half. */
#ifndef FLOE_FORMAT_DV_BITMAP_H
#define FLOE_FORMAT_DV_BITMAP_H

#include <floeberg/dv.h>

#include <roaring/roaring.h>

typedef struct {
    uint32_t key;
    roaring_bitmap_t *lows; /* may be empty */
} floe_bitmap_part;

struct floe_bitmap {
    floe_bitmap_part *parts; /* by ascending key */
    size_t count, cap;
};

/* Adds a part above all others. Takes over `lows`, where NULL stands for a failed allocation. */
floe_status floe_bitmap_append(floe_bitmap *bitmap, uint32_t key, roaring_bitmap_t *lows, floe_error *err);

/* Checks that all positions lie from 0 to `most`, and makes their parts, so that adding them cannot fail. */
floe_status floe_bitmap_prepare(floe_bitmap *bitmap, const int64_t *positions, size_t count, int64_t most,
                                floe_error *err);
/* The part of a position that was prepared. */
roaring_bitmap_t *floe_bitmap_lows(const floe_bitmap *bitmap, int64_t position);

/* ---- For the rows of one data file, which are fewer than 2^32 ---- */

/* The rows below `rows` that `bitmap` lacks. */
floe_status floe_bitmap_complement(const floe_bitmap *bitmap, uint32_t rows, floe_bitmap **out,
                                   floe_error *err);
/* The set row that has `n` set ones below it, or -1. */
int64_t floe_bitmap_nth_set(const floe_bitmap *bitmap, uint32_t n);

#endif
