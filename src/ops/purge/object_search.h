/* Searches one object for selected paths, without the help of any other. */
#ifndef FLOE_OPS_PURGE_OBJECT_SEARCH_H
#define FLOE_OPS_PURGE_OBJECT_SEARCH_H

#include "ops/purge/selection.h"
#include "table/inventory.h"

typedef struct {
    const floe_selection *selection;
    const floe_map *packs; /* by id: those that exist, and so are searched themselves */
    floe_backend *backend;
    const char *name;
    floe_buf found; /* paths, each with a NUL */
} floe_object_search;

/* For a pack, an index file or a manifest. The caller releases `found`. */
floe_status floe_object_search_run(floe_object_search *search, floe_item item, floe_error *err);

#endif
