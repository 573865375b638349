/* The size cap. */
#ifndef FLOE_IO_HOT_TIER_EVICT_H
#define FLOE_IO_HOT_TIER_EVICT_H

#include "io/hot_tier/shelf.h"

/* Counts files that have just been written, and evicts if they bring the shelf over its capacity. */
void floe_hot_charge(floe_shelf *shelf, uint64_t cost);

#endif
