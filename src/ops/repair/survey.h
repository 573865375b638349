/* Settles which rows each version has, before anything is written.
 *
 * A version is exact if its manifests or its index tell which rows it had. Otherwise it is guessed if it
 * heads a branch, and given up if not. */
#ifndef FLOE_OPS_REPAIR_SURVEY_H
#define FLOE_OPS_REPAIR_SURVEY_H

#include "ops/repair/contents.h"
#include "ops/repair/history.h"

typedef struct {
    const char *index;  /* its root, or NULL unless that is sound */
    const char *branch; /* one that it heads, or NULL */
    bool has_ref, foreign, exact;
    bool unfiltered;        /* it is a guess that heeds no vector */
    floe_contents *guessed; /* if not NULL: what it has, in place of what its manifests say */
} floe_surveyed_version;

/* Set the first group of fields, and leave the others zero. */
typedef struct {
    floe_evidence *evidence;
    floe_history *history;
    const char *branch; /* whose head the counts are of */
    floe_findings *notes;

    const floe_metadata *base;
    const floe_snapshot *head;
    floe_surveyed_version *versions; /* for each snapshot of `base` */
    bool content_is_whole;
    bool guessed;     /* listings and packs that no version was known to hold may now be in use */
    bool needs_index; /* some version's is missing or damaged */
} floe_survey;

/* Afterwards the listings know their live rows. Release it on failure too. */
floe_status floe_survey_take(floe_survey *survey, floe_error *err);
void floe_survey_release(floe_survey *survey);

static inline floe_surveyed_version *floe_survey_of(const floe_survey *survey,
                                                    const floe_snapshot *snapshot) {
    return &survey->versions[snapshot - survey->base->snapshots];
}

/* Fills in inspected contents from the manifests, and from the index where those do not suffice. */
floe_status floe_survey_load(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *contents,
                             bool all_vectors, floe_error *err);
/* Inspects a version, and loads it with all of its vectors. */
floe_status floe_survey_read(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *out,
                             floe_error *err);

/* Leaves each path of `contents` its likeliest row, and makes that what the version has. Takes over what
 * `contents` holds. */
floe_status floe_survey_decide(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *contents,
                               const floe_row_set *likely, floe_error *err);

#endif
