/* Reads a job's files and writes them, and works its way around damage. */
#include "ops/extract/job.h"

#include "content/content.h"
#include "content/pack_window.h"

#include <stdlib.h>

floe_status floe_extract_job_add(floe_extract_job *job, const floe_entry *entry, floe_error *err) {
    floe_buf_append(&job->paths, entry->path, strlen(entry->path) + 1);
    if (job->paths.failed || !floe_array_reserve(job->entries, job->cap, job->count + 1))
        return floe_no_memory(err);
    job->entries[job->count++] = *entry;
    return FLOE_OK;
}

void floe_extract_job_release(floe_extract_job *job) {
    free(job->entries);
    floe_buf_release(&job->paths);
    floe_buf_release(&job->damage);
}

typedef struct {
    floe_extract_job *job;
    floe_store *store;
    const floe_progress *progress;
    floe_output output;
    size_t next;       /* the first entry that is neither written nor left out */
    uint64_t streamed; /* bytes */
} worker;

/* Moves on from an entry that was written, or that is damaged. `err` has the cause, and is not NULL. */
static floe_status conclude(worker *w, floe_status s, floe_error *err) {
    floe_extract_job *job = w->job;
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

/* The planner visits by pack and offset, as the entries are ordered. */
static floe_status on_content(void *context, size_t index, floe_view bytes, floe_error *err) {
    worker *w = context;
    (void)index;
    return conclude(w, floe_output_put(&w->output, &w->job->entries[w->next], bytes, err), err);
}

/* A failed batch does not tell which files are hit, so after one the batches start again from a single file.
 * They grow quickly: a little damage costs few requests, and much damage few bytes. */
static floe_status write_batches(worker *w, floe_error *err) {
    floe_extract_job *job = w->job;
    for (size_t batch = job->count; w->next < job->count;) {
        batch = (size_t)floe_min(batch, job->count - w->next);
        floe_status s = floe_content_read(floe_store_content(w->store), job->entries + w->next, batch, NULL,
                                          on_content, w, err);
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
    if (!w->progress) return floe_check_interrupt(floe_store_world(w->store), err);
    floe_progress progress = *w->progress;
    progress.bytes += w->streamed;
    return floe_store_report(w->store, &progress, err);
}

static floe_status write_stream(worker *w, const floe_entry *entry, floe_error *err) {
    FLOE_TRY(floe_output_begin(&w->output, entry, err));
    floe_status s =
        floe_content_copy(floe_store_content(w->store), entry, entry->size, (floe_sink){on_piece, w}, err);
    /* The damage may be to the pack's suffix alone. Without that, the file is checked only at its end, and it
     * has a temporary name until then. */
    if (s == FLOE_CORRUPT && !w->streamed) {
        floe_pack_window window = {.backend = floe_store_backend(w->store)};
        floe_error failure;
        bool intact;
        floe_status again = floe_pack_window_stream(&window, floe_content_ref_of(entry), FLOE_UNKNOWN_LENGTH,
                                                    (floe_sink){on_piece, w}, &intact, &failure);
        floe_pack_window_release(&window);
        if (intact) s = FLOE_OK;
        if (again && !floe_is_damage(again)) s = (*err = failure).status;
    }
    return floe_output_end(&w->output, s, err);
}

floe_status floe_extract_job_run(floe_extract_job *job, floe_store *store, floe_destination *destination,
                                 const floe_progress *progress, floe_error *err) {
    const char *path = (const char *)job->paths.data;
    for (size_t i = 0; i < job->count; i++, path += strlen(path) + 1) job->entries[i].path = path;
    worker w = {job, store, progress, floe_output_in(destination), 0, 0};
    floe_status s = job->entries->size > FLOE_CHUNKED_ABOVE
                        ? conclude(&w, write_stream(&w, job->entries, err), err)
                        : write_batches(&w, err);
    floe_output_release(&w.output);
    return s;
}
