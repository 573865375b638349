/* A cache of packs' suffixes, which threads share. It gives entries the places of their bytes. */
#ifndef FLOE_CONTENT_SUFFIX_CACHE_H
#define FLOE_CONTENT_SUFFIX_CACHE_H

#include "pack/suffix.h"
#include "util/cache.h"
#include "util/env.h"

typedef struct {
    floe_backend *backend;
    const floe_env *env;
    unsigned threads; /* that load at once */
    floe_cache in_memory;
    floe_cache spilled; /* to temporary files, which are mapped */
} floe_suffix_cache;

void floe_suffix_cache_init(floe_suffix_cache *cache, floe_backend *backend, const floe_env *env,
                            size_t bytes, unsigned threads);
void floe_suffix_cache_release(floe_suffix_cache *cache);
void floe_suffix_cache_clear(floe_suffix_cache *cache);

/* The caller drops `*out`, whose value is a floe_pack_suffix. A missing pack is FLOE_NOT_FOUND. */
floe_status floe_suffix_cache_get(floe_suffix_cache *cache, floe_pack_wanted pack, floe_cached **out,
                                  floe_error *err);
static inline void floe_suffix_cache_drop(floe_suffix_cache *cache, floe_cached *suffix) {
    floe_cache_drop(&cache->in_memory, suffix);
}

/* Zero is each field's default, and so is NULL for all of them. */
typedef struct {
    /* Only a few items of each pack are wanted, and others will be later. If memory is full, a suffix goes to
     * a temporary file. */
    bool at_random;
    uint64_t *loads; /* grows by the number of suffixes that the cache lacked */
    void *context;
    /* For floe_entries_place. Fills in what is known of a pack whose suffix has to be loaded. */
    void (*describe)(void *context, floe_pack_wanted *pack);
    /* Gets the index of each pack or entry that meets damage, and the call goes on unless this fails. */
    floe_status (*damaged)(void *context, size_t index, const floe_error *damage, floe_error *err);
} floe_suffix_options;

/* Visits the suffixes in order, on this thread, and loads several at a time. A missing pack is FLOE_CORRUPT.
 */
floe_status floe_suffix_cache_visit(floe_suffix_cache *cache, const floe_pack_wanted *packs, size_t count,
                                    const floe_suffix_options *options,
                                    floe_status (*visit)(void *context, size_t index,
                                                         const floe_pack_suffix *suffix, floe_error *err),
                                    void *context, floe_error *err);

/* Completes an entry that has its pack, item, size, checksum and FLOE_ENTRY_FORMAT_1. An item that the pack
 * lacks, or that has other bytes, is FLOE_CORRUPT. The path is for that message, and may be NULL. */
floe_status floe_entry_place(floe_entry *entry, const floe_pack_suffix *suffix, floe_error *err);
/* The same for entries of any packs, in any order. So is a pack that is missing. */
floe_status floe_entries_place(floe_suffix_cache *cache, floe_entry *entries, size_t count,
                               const floe_suffix_options *options, floe_error *err);

#endif
