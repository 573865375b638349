/* A cache of pack suffixes, which threads share. */
#ifndef FLOE_CONTENT_SUFFIXES_H
#define FLOE_CONTENT_SUFFIXES_H

#include "pack/format1/pack1.h"
#include "util/cache.h"
#include "util/env.h"

typedef struct {
    floe_backend *backend;
    const floe_env *env;
    unsigned threads; /* that load at once */
    floe_cache in_memory;
    floe_cache spilled; /* to temporary files, which are mapped */
} floe_suffixes;

void floe_suffixes_init(floe_suffixes *suffixes, floe_backend *backend, const floe_env *env, size_t bytes,
                        unsigned threads);
void floe_suffixes_release(floe_suffixes *suffixes);

/* The caller drops `*out`, whose value is a floe_pack1_suffix. */
floe_status floe_suffix_get(floe_suffixes *suffixes, uint64_t pack, floe_cached **out, floe_error *err);
static inline void floe_suffix_drop(floe_suffixes *suffixes, floe_cached *suffix) {
    floe_cache_drop(&suffixes->in_memory, suffix);
}

typedef struct {
    uint64_t pack;
    uint64_t rows, bytes; /* of the pack, as far as is known. Rows bound how many suffixes load at once */
    /* Only a few rows are read, and others will be later. If memory is full, it goes to a temporary file. */
    bool at_random;
} floe_wanted_suffix;

typedef floe_status (*floe_suffix_visitor)(void *context, size_t index, const floe_pack1_suffix *suffix,
                                           floe_error *err);

/* Visits the suffixes in order, on this thread, and loads several at a time. A missing pack is FLOE_CORRUPT.
 * `*loads`, if not NULL, grows by the number that the cache lacked. */
floe_status floe_suffixes_visit(floe_suffixes *suffixes, const floe_wanted_suffix *wanted, size_t count,
                                floe_suffix_visitor visit, void *context, uint64_t *loads, floe_error *err);

#endif
