/* Searches one object for selected paths, or a pack for items that no row names. */
#ifndef FLOE_OPS_PURGE_OBJECT_SEARCH_H
#define FLOE_OPS_PURGE_OBJECT_SEARCH_H

#include "ops/purge/selection.h"
#include "table/inventory.h"

#include <floeberg/dv.h>

typedef struct {
    const floe_selection *selection;
    const floe_map *listings; /* for a manifest, by id: those that exist, and so are searched themselves */
    const floe_bitmap *named; /* for a pack: the items that rows refer to */
    bool by_checksum;         /* for a pack: another item counts only if it may have erased bytes */
    floe_backend *backend;
    const char *name;

    floe_buf found;      /* paths, each with a NUL */
    floe_map references; /* of a listing, by pack id: a floe_bitmap of items */
    uint64_t nameless_bytes;
} floe_object_search;

/* For a listing, a pack, an index file or a manifest. Release `search` on failure too. */
floe_status floe_object_search_run(floe_object_search *search, floe_item item, floe_error *err);
void floe_object_search_release(floe_object_search *search);

/* For a map such as `references`. The first gives NULL without memory. */
floe_bitmap *floe_named_items_of(floe_map *references, uint64_t pack);
void floe_named_items_release(floe_map *references);

#endif
