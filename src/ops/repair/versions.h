/* Checks every version of a store, and mends the damaged ones in a draft. */
#ifndef FLOE_OPS_REPAIR_VERSIONS_H
#define FLOE_OPS_REPAIR_VERSIONS_H

#include "iceberg/draft.h"
#include "ops/repair/history.h"

/* Set the first group of fields, and leave the others zero. */
typedef struct {
    floe_evidence *evidence;
    floe_history *history;
    const char *branch;       /* whose head the counts are of */
    floe_write_queue *copies; /* for packs and listings, which outlast a lost try */
    floe_write_queue *write_queue;
    floe_findings *notes;
    bool dry_run;
    bool has_other_damage; /* than the evidence has */

    floe_draft draft;
    floe_metadata *mended; /* if not NULL, the draft's base, which is never stored */
    floe_repair_result counts;
    bool changes;     /* the draft is to be committed */
    bool guessed;     /* objects that no version was known to hold may now be in use */
    bool needs_index; /* some version's is missing or damaged */
} floe_mending;

/* Release it on failure too. */
floe_status floe_mend_versions(floe_mending *mending, floe_error *err);
void floe_mending_release(floe_mending *mending);

#endif
