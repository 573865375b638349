/* Shards that are not on a local disk. They are fetched in units of 64 KiB, and units that have been checked
 * stay in a cache that all indexes of a store share. */
#ifndef FLOE_INDEX_REMOTE_H
#define FLOE_INDEX_REMOTE_H

#include "index/shard.h"

/* Opens those that are not open yet: from a local disk if they lie there, and the rest in one round trip. */
floe_status floe_shards_open(floe_shard *const *shards, size_t count, floe_error *err);

typedef struct {
    floe_shard *shard;
    uint64_t start, end;
} floe_shard_range;

/* Brings the ranges into the cache, in one round trip. For a shard that is not open, the range must do for
 * floe_shard_open_remote; the shard is then opened. */
floe_status floe_shards_fetch(const floe_shard_range *ranges, size_t count, floe_error *err);

#endif
