/* floe_extraction_run: writes the selected files into a folder in parallel, and leaves damaged ones out. */
#include "content/pack_window.h"
#include "ops/extract/output.h"
#include "ops/extract/selection.h"
#include "os/folder.h"
#include "pack/path.h"

#include <stdlib.h>

/* How much one job reads, and how many jobs are under way at most. */
typedef struct {
    size_t bytes, files, jobs;
} limits;

static const limits on_disk = {2 << 20, 256, 64};
/* What the planner makes one request of. */
static const limits remote = {8 << 20, 4096, 16};

enum {
    MOST_PAGE_FILES = 8192,     /* a job takes this many more rather than end within a page */
    UNPACKING_BYTES = 128 << 20 /* for the jobs that each hold the page of a long file */
};

typedef struct {
    floe_store *store;
    floe_destination destination;
    limits limits;
    uint64_t merge_gap;
    floe_pipeline *jobs;
    uint64_t filled; /* the memory that the job in the free slot needs */
    floe_progress progress;
    uint64_t damaged;
    bool was_empty, has_sync_state; /* the destination */
} run;

/* Some neighbouring files, or one big one. */
typedef struct {
    floe_entry *entries; /* by pack and offset */
    size_t count, cap;
    floe_buf paths; /* theirs, each with its NUL */

    uint64_t files, bytes; /* written */
    uint64_t skipped_files, skipped_bytes;
    floe_buf damage; /* a message, with its NUL, for each file that was left out */
} file_job;

/* ---- One job ---- */

typedef struct {
    file_job *job;
    run *run;
    bool reports; /* progress, which only the caller's thread may */
    floe_output output;
    size_t next;       /* the first entry that is neither written nor left out */
    uint64_t streamed; /* bytes */
} worker;

/* Moves on from an entry that was written, or that is damaged. `err` has the cause, and is not NULL. */
static floe_status conclude(worker *w, floe_status s, floe_error *err) {
    file_job *job = w->job;
    if (s == FLOE_CORRUPT) {
        floe_buf_append(&job->damage, err->message, strlen(err->message) + 1);
    } else if (s) {
        return s;
    } else {
        job->files++;
        job->bytes += job->entries[w->next].size;
    }
    w->next++;
    return floe_buf_status(&job->damage, err);
}

static floe_status on_content(void *context, size_t index, floe_view bytes, floe_error *err) {
    worker *w = context;
    (void)index;
    return conclude(w, floe_output_put(&w->output, &w->job->entries[w->next], bytes, err), err);
}

/* A failed batch does not tell which files are hit, so after one the batches start again from a single file.
 * They grow quickly: a little damage costs few requests, and much damage few bytes. */
static floe_status write_batches(worker *w, floe_error *err) {
    file_job *job = w->job;
    for (size_t batch = job->count; w->next < job->count;) {
        batch = (size_t)floe_min(batch, job->count - w->next);
        floe_status s = floe_content_read(floe_store_content(w->run->store), job->entries + w->next, batch,
                                          NULL, on_content, w, err);
        if (s && s != FLOE_CORRUPT) return s;
        if (s && batch == 1) FLOE_TRY(conclude(w, s, err));
        batch = s ? 1 : 8 * batch;
    }
    return FLOE_OK;
}

static floe_status on_piece(void *self, floe_view piece, floe_error *err) {
    worker *w = self;
    FLOE_TRY(floe_output_write(&w->output, piece, err));
    w->streamed += piece.len;
    if (!w->reports) return floe_check_interrupt(floe_store_env(w->run->store), err);
    floe_progress progress = w->run->progress;
    progress.bytes += w->streamed;
    return floe_store_report(w->run->store, &progress, err);
}

/* The damage may be to the pack's suffix or block checksums alone. Without those, the file is checked only at
 * its end, and it has a temporary name until then. `err` has the damage that was met. */
static floe_status write_despite_damage(worker *w, const floe_entry *entry, floe_error *err) {
    floe_pack_window window = {.backend = floe_store_backend(w->run->store)};
    floe_error failure;
    bool intact;
    FLOE_TRY(floe_output_begin(&w->output, entry, err));
    w->streamed = 0;
    floe_status s = floe_pack_window_stream(&window, entry, FLOE_UNKNOWN_LENGTH, (floe_sink){on_piece, w},
                                            &intact, &failure);
    floe_pack_window_release(&window);
    if (s && !floe_is_damage(s)) *err = failure;
    return floe_output_end(&w->output, intact ? FLOE_OK : err->status, err);
}

static floe_status write_stream(worker *w, const floe_entry *entry, floe_error *err) {
    FLOE_TRY(floe_output_begin(&w->output, entry, err));
    floe_status s = floe_content_copy(floe_store_content(w->run->store), entry, entry->size,
                                      (floe_sink){on_piece, w}, err);
    floe_status ended = floe_output_end(&w->output, s, err);
    return s == FLOE_CORRUPT && !floe_content_is_in_page(entry) ? write_despite_damage(w, entry, err) : ended;
}

/* Takes the files that are right already out of the job. */
static floe_status skip_files(worker *w, floe_error *err) {
    file_job *job = w->job;
    size_t left = 0;
    for (size_t i = 0; i < job->count; i++) {
        const floe_entry *entry = &job->entries[i];
        bool kept;
        FLOE_TRY(floe_output_keep(&w->output, entry, floe_store_env(w->run->store), &kept, err));
        if (kept) {
            job->skipped_files++;
            job->skipped_bytes += entry->size;
        } else {
            job->entries[left++] = *entry;
        }
    }
    job->count = left;
    return FLOE_OK;
}

/* Damage is noted, and is no failure. `err` is not NULL. */
static floe_status write_files(run *r, file_job *job, bool reports, floe_error *err) {
    const char *path = (const char *)job->paths.data;
    for (size_t i = 0; i < job->count; i++, path += strlen(path) + 1) job->entries[i].path = path;
    worker w = {job, r, reports, floe_output_in(&r->destination), 0, 0};
    floe_status s = r->was_empty ? FLOE_OK : skip_files(&w, err);
    if (!s && job->count)
        s = job->entries->size > FLOE_STREAMED_ABOVE ? conclude(&w, write_stream(&w, job->entries, err), err)
                                                     : write_batches(&w, err);
    floe_output_release(&w.output);
    return s;
}

/* ---- All jobs ---- */

/* Copies the entry and its path. */
static floe_status add_entry(file_job *job, const floe_entry *entry, floe_error *err) {
    floe_buf_append(&job->paths, entry->path, strlen(entry->path) + 1);
    if (job->paths.failed || !floe_array_reserve(job->entries, job->cap, job->count + 1))
        return floe_no_memory(err);
    job->entries[job->count++] = *entry;
    return FLOE_OK;
}

/* Takes in what a job did, whether or not it got to its end, and empties it. */
static void collect(run *r, file_job *job) {
    r->progress.files += job->files + job->skipped_files;
    r->progress.bytes += job->bytes + job->skipped_bytes;
    r->progress.skipped_files += job->skipped_files;
    r->progress.skipped_bytes += job->skipped_bytes;
    job->skipped_files = job->skipped_bytes = 0;
    FLOE_EACH_STRING (message, &job->damage) {
        floe_store_warn(r->store, "left out: %s", message);
        r->damaged++;
    }
    job->count = job->files = job->bytes = job->paths.len = job->damage.len = 0;
}

static floe_status run_job(void *context, void *job, floe_error *err) {
    return write_files(context, job, false, err);
}

static floe_status take_job(void *context, void *job, floe_status s, floe_error *err) {
    run *r = context;
    collect(r, job);
    return s ? s : floe_store_report(r->store, &r->progress, err);
}

static void release_job(void *context, void *slot) {
    file_job *job = slot;
    collect(context, job);
    free(job->entries);
    floe_buf_release(&job->paths);
    floe_buf_release(&job->damage);
}

static floe_status start_job(run *r, floe_error *err) {
    const file_job *job = floe_pipeline_slot(r->jobs);
    r->filled = 0;
    if (!job->count) return FLOE_OK;
    const floe_entry *first = job->entries;
    bool heavy = first->size > FLOE_STREAMED_ABOVE && floe_content_is_in_page(first);
    return floe_pipeline_submit(r->jobs, heavy ? floe_content_stored(first) : 0, err);
}

/* Only this thread may report progress, so it writes what takes long. */
static floe_status write_large(run *r, const floe_entry *entry, floe_error *err) {
    floe_error failure;
    file_job job = {0};
    failure.status = add_entry(&job, entry, &failure);
    if (!failure.status) failure.status = write_files(r, &job, true, &failure);
    release_job(r, &job);
    return floe_error_copy(err, &failure);
}

/* The memory that `entry` adds to a job, with the gap before it that would be read too. */
static uint64_t cost_of(const run *r, const file_job *job, const floe_entry *entry) {
    const floe_entry *last = job->count ? &job->entries[job->count - 1] : NULL;
    uint64_t gap = last ? floe_content_gap(last, entry) : 0;
    uint64_t stored = last && floe_content_shares_page(last, entry) ? 0 : floe_content_stored(entry);
    return floe_max(entry->size, stored) + strlen(entry->path) + (gap <= r->merge_gap ? gap : 0);
}

static bool has_room(const run *r, const file_job *job, const floe_entry *entry) {
    if (job->count && entry->size < FLOE_PACK_MAX_SHARED_PAGE &&
        floe_content_shares_page(&job->entries[job->count - 1], entry))
        return job->count < r->limits.files + MOST_PAGE_FILES;
    return job->count < r->limits.files && r->filled + cost_of(r, job, entry) <= r->limits.bytes;
}

static bool is_left_out(const run *r, const floe_entry *entry) {
    return r->has_sync_state && floe_path_is_sync_state(floe_view_of(entry->path));
}

static floe_status add_to_job(void *context, const floe_entry *entry, floe_error *err) {
    run *r = context;
    if (is_left_out(r, entry)) {
        floe_store_warn(r->store, "left out: %s, since pull and push keep their state there",
                        floe_quote(entry->path));
        return FLOE_OK;
    }
    if (entry->size > FLOE_LARGE_FILE_ABOVE) return write_large(r, entry, err);
    file_job *job = floe_pipeline_slot(r->jobs);
    if (!has_room(r, job, entry)) {
        FLOE_TRY(start_job(r, err));
        job = floe_pipeline_slot(r->jobs);
    }
    /* A file that is streamed is past the limit by itself, so it stays alone. */
    r->filled += cost_of(r, job, entry);
    return add_entry(job, entry, err);
}

static floe_status add_to_totals(void *context, const floe_entry *entry, floe_error *err) {
    run *r = context;
    if (is_left_out(r, entry)) return FLOE_OK;
    r->progress.total_bytes += entry->size;
    return ++r->progress.total_files % 65536 ? FLOE_OK : floe_check_interrupt(floe_store_env(r->store), err);
}

static bool is_empty(int folder) {
    floe_folder entries = floe_folder_open(folder, ".");
    bool has_entry = floe_folder_next(&entries);
    return !floe_folder_close(&entries) && !has_entry;
}

static floe_status write_all(run *r, floe_extraction *extraction, const char *folder, floe_error *err) {
    floe_store *store = r->store;
    r->limits = floe_store_is_remote(store) ? remote : on_disk;
    FLOE_TRY(floe_destination_open(&r->destination, folder, err));
    r->destination.place = extraction->place;
    r->was_empty = is_empty(r->destination.fd);
    r->has_sync_state = floe_has_sync_state(r->destination.fd);
    size_t jobs =
        (size_t)floe_min(r->limits.jobs, 2 * floe_store_threads(store, floe_store_is_remote(store)));
    floe_pipeline_options options = {jobs,    sizeof(file_job), UNPACKING_BYTES, .context = r,
                                     run_job, take_job,         release_job};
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
