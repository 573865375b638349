/* Removing hot files that must not stay. These go by listings, so they also find files that no record lists.
 */
#ifndef FLOE_IO_CACHE_FORGET_H
#define FLOE_IO_CACHE_FORGET_H

#include "io/cache/shelf.h"

void floe_hot_forget_objects(floe_shelf *shelf, const char *key, uint64_t epoch, const char *const *objects,
                             size_t count);
/* Cheap where there is nothing to remove. */
void floe_hot_forget_epochs_before(floe_shelf *shelf, const char *key, uint64_t epoch);

#endif
