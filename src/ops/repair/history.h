/* The versions, tags and branches of a store, from the best evidence there is. */
#ifndef FLOE_OPS_REPAIR_HISTORY_H
#define FLOE_OPS_REPAIR_HISTORY_H

#include "ops/repair/evidence.h"

/* Starts as {0}. */
typedef struct {
    floe_metadata *metadata; /* its number is the highest that was taken, and may be 0 */
    bool rebuilt;            /* no stored file holds it */
    bool lacks_commits;      /* later metadata files than the newest whole one were made */
    bool spare_damaged;      /* the file before the head is missing or damaged */
    /* Commits may be missing from it. Their listings would have been stored after `complete_until_us`. */
    bool incomplete;
    int64_t complete_until_us;
    bool format_unknown; /* no whole metadata file tells it */
    bool bare;           /* no version is known, and the data files are all there is */
} floe_history;

/* FLOE_NOT_FOUND if nothing shows that there was a store. Its guesses go to `notes`. */
floe_status floe_history_recover(floe_evidence *evidence, floe_findings *notes, floe_history *out,
                                 floe_error *err);

/* Gives main a new head whose manifest list does not exist, so that its files have to be guessed. */
floe_status floe_history_add_unknown(floe_history *history, const floe_env *env, const char *message,
                                     floe_error *err);

#endif
