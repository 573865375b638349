/* A share of an extraction: some neighbouring files, or one big one. */
#ifndef FLOE_OPS_EXTRACT_JOB_H
#define FLOE_OPS_EXTRACT_JOB_H

#include "ops/extract/output.h"
#include "table/store.h"

typedef struct {
    floe_store *store;
    floe_destination *destination;
    /* If not NULL, the job runs on the caller's thread, and reports from here as a big file goes by. */
    const floe_progress *progress;

    floe_entry *entries; /* by pack and offset */
    size_t count, cap;
    floe_buf paths; /* theirs, each with its NUL */

    uint64_t files, bytes; /* written */
    floe_buf damage;       /* a message, with its NUL, for each file that was left out */
} floe_extract_job;

/* Such a file has a job to itself. */
static inline bool floe_extract_streams(const floe_entry *entry) { return entry->size > FLOE_CHUNKED_ABOVE; }

/* Copies the entry and its path. */
floe_status floe_extract_job_add(floe_extract_job *job, const floe_entry *entry, floe_error *err);
/* Writes the job's files. Damage is noted, and is no failure. */
floe_status floe_extract_job_run(floe_extract_job *job, floe_error *err);
/* Empties the job and keeps its memory. */
void floe_extract_job_clear(floe_extract_job *job);
void floe_extract_job_release(floe_extract_job *job);

#endif
