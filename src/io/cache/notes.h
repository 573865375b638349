/* The newest version that was seen of a store, kept by location, since its key is not known before it is
 * open. */
#ifndef FLOE_IO_CACHE_NOTES_H
#define FLOE_IO_CACHE_NOTES_H

#include <floeberg/hot_tier.h>

/* A note is a hint: it may be stale, evicted or never written. Options with neither a directory nor storage
 * keep none. */
void floe_hot_tier_remember(const floe_hot_tier_options *options, const char *location, uint64_t version);
bool floe_hot_tier_recall(const floe_hot_tier_options *options, const char *location, uint64_t *version);

#endif
