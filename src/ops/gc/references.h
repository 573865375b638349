/* Finds the packs that live rows refer to, in any of many versions. */
#ifndef FLOE_OPS_GC_REFERENCES_H
#define FLOE_OPS_GC_REFERENCES_H

#include "table/store.h"

/* Set `store`, and leave the rest zero. */
typedef struct {
    floe_store *store;
    floe_map packs; /* by id */
    bool in_doubt;  /* another engine wrote a data file, which may refer to any pack */

    floe_map lists, manifests, listings; /* that have been read, by the hashes of their paths */
} floe_references;

/* Adds the versions of `metadata` but for those in `except`, a map by snapshot id. It reads no manifest or
 * vector twice, so a later call costs what is new. After a failure it can only be released. */
floe_status floe_references_add(floe_references *references, const floe_metadata *metadata,
                                const floe_map *except, floe_error *err);
/* Leaves it as it started. */
void floe_references_release(floe_references *references);

#endif
