/* A share of an extraction: some neighbouring files, or one big one. */
#ifndef FLOE_OPS_EXTRACT_JOB_H
#define FLOE_OPS_EXTRACT_JOB_H

#include "ops/extract/output.h"
#include "table/store.h"

typedef struct {
    floe_entry *entries; /* by pack and offset */
    size_t count, cap;
    floe_buf paths; /* theirs, each with its NUL */

    uint64_t files, bytes; /* written */
    floe_buf damage;       /* a message, with its NUL, for each file that was left out */
} floe_extract_job;

/* Copies the entry and its path. */
floe_status floe_extract_job_add(floe_extract_job *job, const floe_entry *entry, floe_error *err);
/* Writes the job's files. Damage is noted, and is no failure. `progress` is NULL except on the caller's
 * thread, where the job reports from there on as a big file goes by. `err` is not NULL. */
floe_status floe_extract_job_run(floe_extract_job *job, floe_store *store, floe_destination *destination,
                                 const floe_progress *progress, floe_error *err);
void floe_extract_job_release(floe_extract_job *job);

#endif
