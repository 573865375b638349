/* Keeps the hot tier within its capacity. */
#ifndef FLOE_IO_CACHE_EVICT_H
#define FLOE_IO_CACHE_EVICT_H

#include "io/cache/storage.h"

/* Counts files that have just been written, and evicts if they bring the storage over its capacity. */
void floe_hot_add_usage(floe_hot_storage *storage, uint64_t cost);

#endif
