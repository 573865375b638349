/* Finishes uploads on a pool, and remembers their names. */
#include "io/write_queue.h"

#include "io/backend.h"
#include "util/pipeline.h"

#include <stdlib.h>

/* The next upload can begin once fewer than this are finishing. */
enum { MOST_FINISHING = 17 };

struct floe_write_queue {
    floe_backend *backend;
    floe_pipeline *finishing; /* a slot holds an upload */
    char **names;
    size_t name_count, name_cap;
    uint64_t bytes;
    floe_error failure;
};

static void free_upload(void *queue, void *slot) {
    floe_upload **upload = slot;
    (void)queue;
    floe_upload_free(*upload);
    *upload = NULL;
}

static floe_status finish_upload(void *queue, void *slot, floe_error *err) {
    floe_status s = floe_upload_finish(*(floe_upload **)slot, err);
    free_upload(queue, slot);
    return s;
}

/* A failure does not cancel the other uploads: one that is cut off might arrive after the clean-up. */
static floe_status keep_failure(void *context, void *slot, floe_status finished, floe_error *err) {
    floe_write_queue *queue = context;
    (void)slot;
    if (finished && !queue->failure.status) queue->failure = *err;
    return FLOE_OK;
}

floe_status floe_write_queue_new(floe_backend *backend, floe_pool *pool, floe_write_queue **out,
                                 floe_error *err) {
    floe_write_queue *queue = *out = calloc(1, sizeof *queue);
    if (!queue) return floe_no_memory(err);
    queue->backend = backend;
    floe_pipeline_options options = {MOST_FINISHING, sizeof(floe_upload *), .context = queue,
                                     finish_upload,  keep_failure,          free_upload};
    floe_status s = floe_pipeline_new(pool, &options, &queue->finishing, err);
    if (!s) return FLOE_OK;
    free(queue);
    *out = NULL;
    return s;
}

void floe_write_queue_discard(floe_write_queue *queue) {
    floe_pipeline_reset(queue->finishing);
    /* What cannot be removed is unreachable, and is collected with the other garbage. */
    if (queue->backend)
        floe_backend_remove(queue->backend, (const char *const *)queue->names, queue->name_count, NULL);
    while (queue->name_count) free(queue->names[--queue->name_count]);
    queue->bytes = 0;
    queue->failure.status = FLOE_OK;
}

void floe_write_queue_free(floe_write_queue *queue) {
    if (!queue) return;
    floe_pipeline_free(queue->finishing);
    while (queue->name_count) free(queue->names[--queue->name_count]);
    free(queue->names);
    free(queue);
}

floe_status floe_write_queue_create(floe_write_queue *queue, const char *name, floe_upload **out,
                                    floe_error *err) {
    if (!queue->backend) return floe_upload_to_nowhere(out, err);
    *out = NULL;
    if (!floe_array_reserve(queue->names, queue->name_cap, queue->name_count + 1) ||
        !(queue->names[queue->name_count] = strdup(name)))
        return floe_no_memory(err);
    queue->name_count++;
    return floe_backend_create(queue->backend, name, 0, out, err);
}

floe_status floe_write_queue_finish(floe_write_queue *queue, floe_upload *upload, floe_error *err) {
    floe_pipeline_poll(queue->finishing, NULL);
    queue->bytes += floe_upload_length(upload);
    *(floe_upload **)floe_pipeline_slot(queue->finishing) = upload;
    floe_pipeline_submit(queue->finishing, 0, NULL);
    return floe_error_copy(err, &queue->failure);
}

floe_status floe_write_queue_put(floe_write_queue *queue, const char *name, floe_view bytes,
                                 floe_error *err) {
    floe_upload *upload;
    FLOE_TRY(floe_write_queue_create(queue, name, &upload, err));
    floe_upload_mark_suffix(upload);
    floe_status s = floe_upload_write(upload, bytes, err);
    if (!s) return floe_write_queue_finish(queue, upload, err);
    floe_upload_free(upload);
    return s;
}

floe_status floe_write_queue_wait(floe_write_queue *queue, floe_error *err) {
    floe_pipeline_drain(queue->finishing, NULL);
    return floe_error_copy(err, &queue->failure);
}

uint64_t floe_write_queue_bytes(const floe_write_queue *queue) { return queue->bytes; }
