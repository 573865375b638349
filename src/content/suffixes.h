/* Pack suffixes, through the store's cache of them. */
#ifndef FLOE_CONTENT_SUFFIXES_H
#define FLOE_CONTENT_SUFFIXES_H

#include "table/store.h"

/* The caller drops `*out` from `store->suffixes`. */
floe_status floe_suffix_get(floe_store *store, uint64_t pack, floe_cached **out, floe_error *err);

typedef struct {
    uint64_t pack;
    uint64_t rows, bytes; /* of the pack, as far as is known. Rows bound how many suffixes load at once */
    /* Only a few rows are read, and others will be later. If memory is full, it goes to a temporary file. */
    bool at_random;
} floe_wanted_suffix;

typedef floe_status (*floe_suffix_visitor)(void *context, size_t index, const floe_pack_suffix *suffix,
                                           floe_error *err);

/* Visits the suffixes in order, on this thread, and loads several at a time. A missing pack is FLOE_CORRUPT.
 * `*loads`, if not NULL, grows by the number that the cache lacked. */
floe_status floe_suffixes_visit(floe_store *store, const floe_wanted_suffix *wanted, size_t count,
                                floe_suffix_visitor visit, void *context, uint64_t *loads, floe_error *err);

#endif
