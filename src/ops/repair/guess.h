/* Working out a version's rows where its manifests or vectors fail. */
#ifndef FLOE_OPS_REPAIR_GUESS_H
#define FLOE_OPS_REPAIR_GUESS_H

#include "ops/repair/contents.h"

/* Gives each part whose deletions are not known those of the newest vector that was written for its listing.
 */
floe_status floe_guess_deletions(floe_evidence *evidence, floe_contents *contents, floe_error *err);

/* Gets the one row that a path is left with, which has no place yet. `sure` if the version is known to have
 * had it. */
typedef floe_status (*floe_choice_visitor)(void *context, const floe_entry *file, bool sure, floe_error *err);

typedef struct {
    const floe_row_set *likely; /* rows that were live lately. May be empty */
    floe_choice_visitor visit;  /* may be NULL */
    void *context;
    floe_findings *notes;
    const char *branch; /* a row that was written on it goes before others. May be NULL */
    bool with_deleted;  /* no vector is heeded */
} floe_choosing;

/* Leaves each path one live row, the likeliest, and deletes the others. Afterwards no path is both a file and
 * a folder. Every part's vector must have been loaded, and its rows gathered. */
floe_status floe_guess_rows(floe_evidence *evidence, floe_contents *contents, const floe_choosing *choosing,
                            floe_error *err);

#endif
