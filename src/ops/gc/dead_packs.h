/* What gc does about the content snapshot: it drops the packs that no live row of a kept version refers to.
 */
#ifndef FLOE_OPS_GC_DEAD_PACKS_H
#define FLOE_OPS_GC_DEAD_PACKS_H

#include "iceberg/draft.h"
#include "io/write_queue.h"
#include "ops/gc/references.h"
#include "table/inventory.h"

/* Set `references.store`, and leave the rest zero. */
typedef struct {
    floe_references references;
    floe_map ids;
    floe_map manifests; /* the ids of those that list them */
} floe_dead_packs;

/* Leaves it as it started. */
void floe_dead_packs_release(floe_dead_packs *dead);

/* Finds them, for the versions of `head` that are not in `going`. FLOE_CORRUPT if a live row refers to a pack
 * that the content snapshot lacks, which nothing would then keep. */
floe_status floe_dead_packs_find(floe_dead_packs *dead, const floe_metadata *head, const floe_map *going,
                                 floe_error *err);
/* Changes the marks of the head to what they will be once these packs are dropped. */
void floe_dead_packs_mark(const floe_dead_packs *dead, floe_inventory *inventory);
/* Drops those that are still dead in the draft, whose versions in `going` go. `*count` is how many. */
floe_status floe_dead_packs_drop(floe_dead_packs *dead, const floe_map *going, floe_write_queue *write_queue,
                                 floe_draft *draft, size_t *count, floe_error *err);

/* Keeps the manifests of the content snapshot that was the newest at the cutoff, for queries that began on it
 * or on a later one. What the later ones have besides is newer than the cutoff. */
floe_status floe_keep_recent_content(floe_store *store, floe_inventory *inventory, uint64_t cutoff_s,
                                     floe_error *err);

#endif
