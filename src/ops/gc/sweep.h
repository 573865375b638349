/* Removes the objects of an inventory that no kept snapshot needs. */
#ifndef FLOE_OPS_GC_SWEEP_H
#define FLOE_OPS_GC_SWEEP_H

#include "ops/gc/expiry.h"

/* Whether an item is not kept, and is either expired or from before `cutoff_s`. */
bool floe_item_is_garbage(const floe_inventory *inventory, const floe_item *item, uint64_t cutoff_s);

/* Removes that garbage from both tiers, and counts it in `done`. The listing must be older than a commit that
 * tells writers of the removal, and all snapshots of that commit must have been marked. An object goes before
 * those that refer to it, so that a later run can still find what a killed one left. */
floe_status floe_sweep(floe_store *store, const floe_inventory *inventory, uint64_t cutoff_s,
                       floe_progress *done, floe_error *err);

/* Removes the manifests and lists of other engines, after a commit that has replaced them all. */
floe_status floe_sweep_foreign(floe_store *store, const floe_inventory *inventory, floe_progress *done,
                               floe_error *err);

/* Commits the newest metadata once more, and then replaces the files before `head` with stubs. So two whole
 * files stay, and either will do for a repair. Call it after the sweep: a stub tells that its dropped
 * snapshots have no objects left. */
floe_status floe_retire_metadata(floe_store *store, const floe_metadata_files *listed,
                                 floe_releases *releases, const floe_metadata *head, floe_error *err);

#endif
