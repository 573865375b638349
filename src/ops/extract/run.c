/* floe_extraction_run: deals the selected files out to jobs, and keeps a ring of them going. */
#include "io/backend.h"
#include "ops/extract/job.h"
#include "ops/extract/selection.h"

#include <stdlib.h>

enum { MOST_JOBS = 64 };

/* How much one job reads, and how many jobs are under way at most. */
typedef struct {
    size_t bytes, files, jobs;
} limits;

static const limits on_disk = {2 << 20, 256, MOST_JOBS};
/* What the planner makes one request of. */
static const limits on_s3 = {8 << 20, 4096, 16};

typedef struct {
    floe_store *store;
    floe_destination destination;
    floe_pool *pool;
    limits limits;
    uint64_t merge_gap;
    /* The jobs from `head` to before `tail` are under way, and the one at `tail` is being filled. */
    floe_extract_job ring[MOST_JOBS + 1], large;
    size_t head, tail;
    uint64_t filled; /* the memory that this last one needs */
    floe_progress progress;
    uint64_t damaged;
} run;

static floe_extract_job *job_at(run *r, size_t position) { return &r->ring[position % (r->limits.jobs + 1)]; }

/* Takes in what a job did, whether or not it got to its end. */
static void collect(run *r, floe_extract_job *job) {
    r->progress.files += job->files;
    r->progress.bytes += job->bytes;
    for (size_t at = 0; at < job->damage.len; r->damaged++) {
        const char *message = (const char *)job->damage.data + at;
        floe_store_warn(r->store, "left out: %s", message);
        at += strlen(message) + 1;
    }
    floe_extract_job_clear(job);
}

static floe_status await(run *r, floe_extract_job *job, floe_error *err) {
    floe_status s = floe_pool_wait(r->pool, &job->task, err);
    collect(r, job);
    return s ? s : floe_store_report(r->store, &r->progress, err);
}

static void equip(run *r, floe_extract_job *job) {
    job->task.run = floe_extract_job_run;
    job->store = r->store;
    job->destination = &r->destination;
}

static floe_status start_job(run *r, floe_error *err) {
    floe_extract_job *job = job_at(r, r->tail);
    if (!job->count) return FLOE_OK;
    if (r->tail - r->head == r->limits.jobs) FLOE_TRY(await(r, job_at(r, r->head++), err));
    equip(r, job);
    floe_pool_submit(r->pool, &job->task);
    r->tail++;
    r->filled = 0;
    return FLOE_OK;
}

/* Only this thread may report progress, so it writes what takes long. */
static floe_status write_large(run *r, const floe_entry *entry, floe_error *err) {
    floe_error failure;
    equip(r, &r->large);
    r->large.progress = &r->progress;
    FLOE_TRY(floe_extract_job_add(&r->large, entry, err));
    failure.status = floe_extract_job_run(&r->large.task, &failure);
    collect(r, &r->large);
    return floe_error_copy(err, &failure);
}

/* The memory that `entry` adds to a job, with the gap before it that would be read too. */
static uint64_t cost_of(const run *r, const floe_extract_job *job, const floe_entry *entry) {
    const floe_entry *last = job->count ? &job->entries[job->count - 1] : NULL;
    uint64_t gap = last && last->pack == entry->pack ? entry->offset - last->offset - last->size : 0;
    return entry->size + strlen(entry->path) + (gap <= r->merge_gap ? gap : 0);
}

static floe_status deal(run *r, const floe_entry *entry, floe_error *err) {
    if (entry->size > FLOE_LARGE_FILE_ABOVE) return write_large(r, entry, err);
    floe_extract_job *job = job_at(r, r->tail);
    if (job->count == r->limits.files || r->filled + cost_of(r, job, entry) > r->limits.bytes) {
        FLOE_TRY(start_job(r, err));
        job = job_at(r, r->tail);
    }
    /* A file that is streamed is past the limit by itself, so it stays alone. */
    r->filled += cost_of(r, job, entry);
    return floe_extract_job_add(job, entry, err);
}

static floe_status add_to_totals(run *r, const floe_entry *entry, floe_error *err) {
    r->progress.total_bytes += entry->size;
    return ++r->progress.total_files % 65536 ? FLOE_OK
                                             : floe_check_interrupt(floe_store_world(r->store), err);
}

static floe_status for_each_file(run *r, floe_extraction *extraction,
                                 floe_status (*visit)(run *, const floe_entry *, floe_error *),
                                 floe_error *err) {
    FLOE_TRY(floe_selection_rewind(extraction, err));
    for (;;) {
        const floe_entry *entry;
        FLOE_TRY(floe_selection_next(extraction, &entry, err));
        if (!entry) return FLOE_OK;
        FLOE_TRY(visit(r, entry, err));
    }
}

static floe_status write_all(run *r, floe_extraction *extraction, const char *folder, floe_error *err) {
    floe_store *store = r->store;
    unsigned threads;
    r->limits = floe_store_is_remote(store) ? on_s3 : on_disk;
    FLOE_TRY(floe_destination_open(&r->destination, folder, err));
    FLOE_TRY(floe_store_pool(store, floe_store_is_remote(store), &r->pool, &threads, err));
    r->limits.jobs = (size_t)floe_min(r->limits.jobs, 2 * threads);
    r->merge_gap = floe_content_merge_gap(floe_store_content(store));

    FLOE_TRY(for_each_file(r, extraction, add_to_totals, err));
    FLOE_TRY(floe_store_report(store, &r->progress, err));
    FLOE_TRY(for_each_file(r, extraction, deal, err));
    FLOE_TRY(start_job(r, err));
    while (r->head < r->tail) FLOE_TRY(await(r, job_at(r, r->head++), err));
    return floe_store_report(store, &r->progress, err);
}

floe_status floe_extraction_run(floe_extraction *extraction, const char *folder, floe_progress *done,
                                floe_error *err) {
    if (done) *done = (floe_progress){0};
    run *r = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    r->store = extraction->store;
    floe_status s = write_all(r, extraction, folder, err);
    /* Backwards, so that the pool starts none of them meanwhile. */
    for (size_t at = r->tail; at > r->head; at--) floe_pool_cancel(r->pool, &job_at(r, at - 1)->task);
    while (r->head < r->tail) collect(r, job_at(r, r->head++));

    if (r->destination.lost_detail)
        floe_store_warn(r->store, "the file system of %s does not keep all modes and times",
                        floe_quote(folder));
    if (!s) s = floe_selection_check_whole(extraction, err);
    if (!s && r->damaged)
        s = floe_fail(err, FLOE_CORRUPT, "%" PRIu64 " of %" PRIu64 " files %s damaged and left out",
                      r->damaged, r->progress.total_files, r->damaged == 1 ? "was" : "were");
    if (done) *done = r->progress;
    for (size_t i = 0; i < FLOE_COUNT(r->ring); i++) floe_extract_job_release(&r->ring[i]);
    floe_extract_job_release(&r->large);
    floe_pool_free(r->pool);
    floe_destination_close(&r->destination);
    free(r);
    return s;
}
