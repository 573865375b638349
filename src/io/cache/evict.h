/* The size cap. */
#ifndef FLOE_IO_CACHE_EVICT_H
#define FLOE_IO_CACHE_EVICT_H

#include "io/cache/shelf.h"

/* Counts files that have just been written, and evicts if they bring the shelf over its capacity. */
void floe_hot_charge(floe_shelf *shelf, uint64_t cost);

#endif
