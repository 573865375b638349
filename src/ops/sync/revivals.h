/* Finds the files that the folder has moved, and that the store no longer has at their old paths.
 *
 * Path by path, that looks like a deletion on both sides and a new file. A push would then bring back what a
 * colleague has deleted or purged. Such a file is known as push knows any move (ops/import/moves.h). */
#ifndef FLOE_OPS_SYNC_REVIVALS_H
#define FLOE_OPS_SYNC_REVIVALS_H

#include "ops/sync/run.h"

#include <floeberg/dv.h>

/* Set `run` and `memory`, and leave the rest zero. */
typedef struct {
    floe_sync_run *run;
    size_t memory; /* for each sorter */
    floe_bitmap *sizes;
    floe_sorter *arrivals, *contents;
    floe_sorter *found; /* by their new paths, with the records of the old ones. NULL if there is none */
    const floe_sorted *next;
} floe_revivals;

void floe_revivals_release(floe_revivals *revivals);

/* For the record of a file that neither side has. */
floe_status floe_revivals_note_gone(floe_revivals *revivals, const floe_sync_record *record, floe_error *err);
/* For a local file that a push would send. */
floe_status floe_revivals_note_arrival(floe_revivals *revivals, const floe_sync_item *item, floe_error *err);
/* Once all are noted. It reads the arrivals that have the size of a file that is gone. */
floe_status floe_revivals_find(floe_revivals *revivals, floe_error *err);

/* Puts the item's record in doubt if it was found. Paths ascend. */
floe_status floe_revivals_mark(floe_revivals *revivals, floe_sync_item *item, floe_error *err);

#endif
