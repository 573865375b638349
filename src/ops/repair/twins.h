/* A join in bounded memory between what is lost and whatever else has the same key. */
#ifndef FLOE_OPS_REPAIR_TWINS_H
#define FLOE_OPS_REPAIR_TWINS_H

#include "ops/repair/bitmaps.h"
#include "util/buf.h"
#include "util/sorter.h"

/* Starts as {0}. All that is wanted comes before all that is offered. */
typedef struct {
    floe_sorter *sorter;
    floe_bitmap *wanted; /* some bits of the keys' hashes, so that most offers need no sorting */
    floe_buf key, value;
} floe_twins;

void floe_twins_release(floe_twins *twins);

/* A key is a file's size and checksum, and `more`. */
typedef struct {
    uint64_t size, checksum;
    floe_view more;
} floe_twin_key;

floe_status floe_twins_want(floe_twins *twins, floe_twin_key key, floe_view who, floe_error *err);
floe_status floe_twins_offer(floe_twins *twins, floe_twin_key key, uint64_t rank, floe_view what,
                             floe_error *err);

/* Adds a record from `who` to `what` to `out` for each wish that has an offer, with that of the highest rank.
 */
floe_status floe_twins_join(floe_twins *twins, floe_sorter *out, floe_error *err);

#endif
