/* Which snapshots gc lets go. */
#ifndef FLOE_OPS_GC_EXPIRY_H
#define FLOE_OPS_GC_EXPIRY_H

#include "iceberg/draft.h"
#include "table/inventory.h"

/* When another engine took a tag or a branch off a snapshot. Starts as {0}. The caller releases `times`. */
typedef struct {
    floe_map times;         /* by snapshot id: when a ref last left it, in milliseconds */
    uint64_t examined;      /* the files up to this number */
    uint64_t first_witness; /* the first file that tells of one, or 0 */
} floe_releases;

/* Brings `releases` up to the metadata file `last`. */
floe_status floe_releases_find(floe_releases *releases, floe_store *store, const floe_metadata_files *listed,
                               uint64_t last, floe_error *err);

/* Notes a floe_releases in the properties. */
floe_status floe_releases_note(void *context, floe_draft *draft, floe_error *err);

/* Adds to `out`, by id, the snapshots that no ref needs and that were superseded before `before_ms`. */
floe_status floe_expiry_choose(const floe_metadata *metadata, const floe_releases *releases,
                               int64_t before_ms, floe_map *out, floe_error *err);

#endif
