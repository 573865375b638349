/* floe_extraction_run: splits the selected files into jobs, which run on a pipeline. */
#include "ops/extract/job.h"
#include "ops/extract/selection.h"

/* How much one job reads, and how many jobs are under way at most. */
typedef struct {
    size_t bytes, files, jobs;
} limits;

static const limits on_disk = {2 << 20, 256, 64};
/* What the planner makes one request of. */
static const limits remote = {8 << 20, 4096, 16};

typedef struct {
    floe_store *store;
    floe_destination destination;
    limits limits;
    uint64_t merge_gap;
    floe_pipeline *jobs;
    uint64_t filled; /* the memory that the job in the free slot needs */
    floe_progress progress;
    uint64_t damaged;
} run;

/* Takes in what a job did, whether or not it got to its end, and empties it. */
static void collect(run *r, floe_extract_job *job) {
    r->progress.files += job->files;
    r->progress.bytes += job->bytes;
    for (size_t at = 0; at < job->damage.len; r->damaged++) {
        const char *message = (const char *)job->damage.data + at;
        floe_store_warn(r->store, "left out: %s", message);
        at += strlen(message) + 1;
    }
    job->count = job->files = job->bytes = job->paths.len = job->damage.len = 0;
}

static floe_status run_job(void *context, void *job, floe_error *err) {
    run *r = context;
    return floe_extract_job_run(job, r->store, &r->destination, NULL, err);
}

static floe_status take_job(void *context, void *job, floe_status s, floe_error *err) {
    run *r = context;
    collect(r, job);
    return s ? s : floe_store_report(r->store, &r->progress, err);
}

static void release_job(void *context, void *job) {
    collect(context, job);
    floe_extract_job_release(job);
}

static floe_status start_job(run *r, floe_error *err) {
    const floe_extract_job *job = floe_pipeline_slot(r->jobs);
    r->filled = 0;
    return job->count ? floe_pipeline_submit(r->jobs, 0, err) : FLOE_OK;
}

/* Only this thread may report progress, so it writes what takes long. */
static floe_status write_large(run *r, const floe_entry *entry, floe_error *err) {
    floe_error failure;
    floe_extract_job job = {0};
    failure.status = floe_extract_job_add(&job, entry, &failure);
    if (!failure.status)
        failure.status = floe_extract_job_run(&job, r->store, &r->destination, &r->progress, &failure);
    release_job(r, &job);
    return floe_error_copy(err, &failure);
}

/* The memory that `entry` adds to a job, with the gap before it that would be read too. */
static uint64_t cost_of(const run *r, const floe_extract_job *job, const floe_entry *entry) {
    uint64_t gap = job->count ? floe_content_gap(&job->entries[job->count - 1], entry) : 0;
    return entry->size + strlen(entry->path) + (gap <= r->merge_gap ? gap : 0);
}

static floe_status add_to_job(void *context, const floe_entry *entry, floe_error *err) {
    run *r = context;
    if (entry->size > FLOE_LARGE_FILE_ABOVE) return write_large(r, entry, err);
    floe_extract_job *job = floe_pipeline_slot(r->jobs);
    if (job->count == r->limits.files || r->filled + cost_of(r, job, entry) > r->limits.bytes) {
        FLOE_TRY(start_job(r, err));
        job = floe_pipeline_slot(r->jobs);
    }
    /* A file that is streamed is past the limit by itself, so it stays alone. */
    r->filled += cost_of(r, job, entry);
    return floe_extract_job_add(job, entry, err);
}

static floe_status add_to_totals(void *context, const floe_entry *entry, floe_error *err) {
    run *r = context;
    r->progress.total_bytes += entry->size;
    return ++r->progress.total_files % 65536 ? FLOE_OK
                                             : floe_check_interrupt(floe_store_world(r->store), err);
}

static floe_status write_all(run *r, floe_extraction *extraction, const char *folder, floe_error *err) {
    floe_store *store = r->store;
    r->limits = floe_store_is_remote(store) ? remote : on_disk;
    FLOE_TRY(floe_destination_open(&r->destination, folder, err));
    size_t jobs =
        (size_t)floe_min(r->limits.jobs, 2 * floe_store_threads(store, floe_store_is_remote(store)));
    floe_pipeline_options options = {jobs,       sizeof(floe_extract_job), .context = r, run_job, take_job,
                                     release_job};
    FLOE_TRY(floe_store_pipeline(store, options, &r->jobs, err));
    r->merge_gap = floe_content_merge_gap(floe_store_content(store));

    FLOE_TRY(floe_selection_visit(extraction, add_to_totals, r, err));
    FLOE_TRY(floe_store_report(store, &r->progress, err));
    FLOE_TRY(floe_selection_visit(extraction, add_to_job, r, err));
    FLOE_TRY(start_job(r, err));
    FLOE_TRY(floe_pipeline_drain(r->jobs, err));
    return floe_store_report(store, &r->progress, err);
}

floe_status floe_extraction_run(floe_extraction *extraction, const char *folder, floe_progress *done,
                                floe_error *err) {
    run *r = &(run){.store = extraction->store};
    floe_status s = write_all(r, extraction, folder, err);
    floe_pipeline_free(r->jobs);
    if (r->destination.lost_detail)
        floe_store_warn(r->store, "the file system of %s does not keep all modes and times",
                        floe_quote(folder));
    if (!s) s = floe_selection_check_whole(extraction, err);
    if (!s && r->damaged)
        s = floe_fail(err, FLOE_CORRUPT, "%" PRIu64 " of %" PRIu64 " files %s damaged and left out",
                      r->damaged, r->progress.total_files, r->damaged == 1 ? "was" : "were");
    if (done) *done = r->progress;
    floe_destination_close(&r->destination);
    return s;
}
