/* Clearing a hot tier for an erasure, where a failure matters. */
#ifndef FLOE_IO_CACHE_PRUNE_H
#define FLOE_IO_CACHE_PRUNE_H

#include <floeberg/backend.h>

typedef bool (*floe_hot_keeper)(void *context, floe_view object);

/* Removes the key's files from earlier epochs, its unfinished ones, and those of objects that `keep` refuses.
 * Does nothing for a backend that is not a hot tier. */
floe_status floe_hot_tier_prune(floe_backend *backend, floe_hot_keeper keep, void *context, floe_error *err);

#endif
