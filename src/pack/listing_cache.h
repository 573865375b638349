/* A cache of the footers and row groups of listings, which loads what it lacks side by side. Threads may
 * share it. */
#ifndef FLOE_PACK_LISTING_CACHE_H
#define FLOE_PACK_LISTING_CACHE_H

#include "pack/listing.h"
#include "util/cache.h"
#include "util/env.h"

typedef struct {
    floe_backend *backend;
    const floe_env *env;
    unsigned threads; /* that load at once */
    floe_cache footers, in_memory;
    floe_cache spilled; /* to temporary files, which are mapped */
} floe_listings;

/* With `bytes` 0 it keeps nothing: a way to read many listings from any backend. */
void floe_listings_init(floe_listings *listings, floe_backend *backend, const floe_env *env, size_t bytes,
                        unsigned threads);
void floe_listings_release(floe_listings *listings);
/* Drops all that it holds. */
void floe_listings_forget(floe_listings *listings);

#define FLOE_TO_LAST_ROW UINT32_MAX

typedef struct {
    uint64_t listing;
    uint32_t first, end;  /* at least one row. A row that the listing lacks is FLOE_CORRUPT */
    uint64_t rows, bytes; /* as for floe_listing_footer_load */
} floe_wanted_rows;

/* A row group that has some of the rows of wanted[index]. All of it is lent for the call. */
typedef struct {
    size_t index;
    uint32_t first, end;               /* the wanted rows that it has */
    const floe_listing_footer *footer; /* NULL if that is damaged or missing: then the rows are all wanted */
    const floe_listing_group *group;   /* NULL if that is damaged */
    const floe_error *damage;          /* NULL unless one of them is */
} floe_found_rows;

typedef floe_status (*floe_found_rows_visitor)(void *context, const floe_found_rows *found, floe_error *err);

typedef enum {
    FLOE_ROWS_IN_ORDER, /* the row groups are kept for as long as memory allows */
    /* Only a few rows of each are read, and others will be later. If memory is full, they go to temporary
     * files. */
    FLOE_ROWS_AT_RANDOM,
    FLOE_ROWS_ONCE /* only footers are kept */
} floe_rows_access;

typedef struct {
    floe_columns columns; /* with none, only footers are read */
    floe_rows_access access;
    /* The visitor is told of a damaged or missing listing, which is otherwise FLOE_CORRUPT. */
    bool past_damage;
    floe_found_rows_visitor visit;
    void *context;
    uint64_t *loads;       /* if not NULL, grows by the number of row groups that the cache lacked */
    const floe_keys *keys; /* of the attributes */
    /* If not NULL, says which row groups to load and visit. The wanted rows of each listing must then ascend.
     */
    bool (*wants)(void *context, const floe_listing_footer *footer, size_t group);
} floe_listings_visitor;

/* Visits the wanted rows in the given order, on this thread, while the next ones load in bounded memory.
 * Wanted rows that follow each other in one listing, and ascend, share their requests, so sort them if any
 * order will do. Without a miss it starts no thread. The visitor may use the cache too. */
floe_status floe_listings_visit(floe_listings *listings, const floe_wanted_rows *wanted, size_t count,
                                floe_listings_visitor visitor, floe_error *err);

#endif
