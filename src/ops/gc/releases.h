/* When another engine took a tag or a branch off a snapshot.
 *
 * A version's age counts from then. floeberg notes that time in a property, but another engine leaves no
 * word. So its metadata files are compared with the ones before them, and the result is noted before they
 * become stubs. */
#ifndef FLOE_OPS_GC_RELEASES_H
#define FLOE_OPS_GC_RELEASES_H

#include "iceberg/draft.h"
#include "table/inventory.h"

/* Starts as {0}. The caller releases `times`. */
typedef struct {
    floe_map times;         /* by snapshot id: when a ref last left it, in milliseconds */
    uint64_t examined;      /* the files up to this number */
    uint64_t first_witness; /* the first file that tells of one, or 0 */
} floe_releases;

/* Brings `releases` up to the metadata file `last`. */
floe_status floe_releases_find(floe_releases *releases, floe_store *store, const floe_metadata_files *listed,
                               uint64_t last, floe_error *err);

/* When a ref last left `snapshot`, by these files or by the property in `metadata`. 0 if none is known to
 * have. */
uint64_t floe_released_ms(const floe_releases *releases, const floe_metadata *metadata,
                          const floe_snapshot *snapshot);

/* Notes a floe_releases in the properties. */
floe_status floe_releases_note(void *context, floe_draft *draft, floe_error *err);

#endif
