/* The inside of an open store: for open.c and store.c alone. */
#ifndef FLOE_TABLE_STORE_PRIVATE_H
#define FLOE_TABLE_STORE_PRIVATE_H

#include "table/finder.h"

struct floe_store {
    floe_store_options options;
    floe_tuning tuning;
    char *branch;                     /* NULL if the store is pinned to a version or a tag */
    char author[FLOE_MAX_AUTHOR + 1]; /* that of the options */
    floe_storage storage;
    bool pretends; /* the storage is memory, whose traffic does not count */
    floe_backend *backend;
    floe_content *content;
    floe_listings listings;
    floe_index_io index_io;
    atomic_uint_fast64_t other_requests, other_bytes;

    floe_lock lock; /* guards the rest */
    floe_state *state;
    floe_finder *idle_finders; /* all of `state` */
};

#endif
