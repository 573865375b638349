/* Gives the versions of an upgraded store their new indexes. It converts shard by shard, so the runs keep
 * their shape, and versions go on sharing them. */
#ifndef FLOE_OPS_UPGRADE_INDEXES_H
#define FLOE_OPS_UPGRADE_INDEXES_H

#include "ops/upgrade/convert.h"

/* Its shards outlast a lost try. Make a new one after a commit of gc or purge, and after a failure. */
typedef struct floe_index_converter floe_index_converter;

/* Borrows both. `packs` has the converted packs, by id. */
floe_status floe_index_converter_new(floe_store *store, const floe_map *packs, floe_index_converter **out,
                                     floe_error *err);
/* With `discard` it removes the shards that it has written, as far as the storage lets it. */
void floe_index_converter_free(floe_index_converter *converter, bool discard);

/* Puts new roots in `write_queue`, and names them in `draft`. An index that is missing or damaged is rebuilt
 * if a branch or a tag names its version. `*lacking` counts the other versions that are left without one. */
floe_status floe_indexes_convert(floe_index_converter *converter, floe_draft *draft,
                                 floe_write_queue *write_queue, uint64_t *lacking, floe_error *err);

/* The bytes of its shards. */
uint64_t floe_index_converter_bytes(const floe_index_converter *converter);

#endif
