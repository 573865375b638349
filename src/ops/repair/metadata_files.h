/* What the numbered metadata files still tell. */
#ifndef FLOE_OPS_REPAIR_METADATA_FILES_H
#define FLOE_OPS_REPAIR_METADATA_FILES_H

#include "ops/repair/evidence.h"

/* Starts as {0}. */
typedef struct {
    uint64_t highest;     /* the highest number that was ever taken, as far as is known */
    floe_metadata *whole; /* the newest file that passes its checksum, or NULL */
    int64_t whole_us;     /* when it was stored */
    bool mended;          /* it passes only once a bit is flipped back */
    bool spare_damaged;   /* the file before it is missing or damaged */

    /* What can be parsed of the newest damaged file above `whole`. No checksum vouches for any of it. */
    uint64_t damaged_number;
    json_t *lines;   /* an array of snapshots */
    json_t *members; /* an object with some of "refs", "table-uuid" and "last-sequence-number" */
} floe_metadata_remains;

/* Release `out` on failure too. */
floe_status floe_metadata_remains_read(floe_evidence *evidence, floe_metadata_remains *out, floe_error *err);
void floe_metadata_remains_release(floe_metadata_remains *remains);

/* Whether the file `number` is there now, whatever the inventory said. */
floe_status floe_metadata_file_exists(floe_evidence *evidence, uint64_t number, bool *out, floe_error *err);

/* Notes each missing number up to `highest` as damage. With `fill`, puts a stub there, so that searches get
 * past it and no stalled writer can take it. FLOE_CONFLICT if another process was quicker. */
floe_status floe_metadata_gaps(floe_evidence *evidence, uint64_t highest, bool fill, floe_error *err);

#endif
