/* Removing hot files that must not stay. These go by listings, so they also find files that no record lists.
 */
#ifndef FLOE_IO_CACHE_STALE_H
#define FLOE_IO_CACHE_STALE_H

#include "io/cache/prune.h"
#include "io/cache/storage.h"

void floe_hot_remove_objects(floe_hot_storage *storage, const char *key, uint64_t epoch,
                             const char *const *objects, size_t count);
/* Cheap where there is nothing to remove. */
void floe_hot_remove_epochs_before(floe_hot_storage *storage, const char *key, uint64_t epoch);
/* As floe_hot_tier_prune. */
floe_status floe_hot_remove_unwanted(floe_hot_storage *storage, const char *key, uint64_t epoch,
                                     floe_hot_keeper keep, void *context, floe_error *err);

#endif
