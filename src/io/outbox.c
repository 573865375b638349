/* Finishes uploads on a pool, and remembers their names. */
#include "io/outbox.h"

#include "io/backend.h"
#include "util/pipeline.h"

#include <stdlib.h>

/* The next upload can begin once fewer than this are finishing. */
enum { MOST_FINISHING = 17 };

struct floe_outbox {
    floe_backend *backend;
    floe_pipeline *finishing; /* a slot holds an upload */
    char **names;
    size_t name_count, name_cap;
    uint64_t bytes;
    floe_error failure;
};

static void free_upload(void *outbox, void *slot) {
    floe_upload **upload = slot;
    (void)outbox;
    floe_upload_free(*upload);
    *upload = NULL;
}

static floe_status finish_upload(void *outbox, void *slot, floe_error *err) {
    floe_status s = floe_upload_finish(*(floe_upload **)slot, err);
    free_upload(outbox, slot);
    return s;
}

/* A failure does not cancel the other uploads: one that is cut off might arrive after the clean-up. */
static floe_status keep_failure(void *context, void *slot, floe_status finished, floe_error *err) {
    floe_outbox *outbox = context;
    (void)slot;
    if (finished && !outbox->failure.status) outbox->failure = *err;
    return FLOE_OK;
}

floe_status floe_outbox_new(floe_backend *backend, floe_pool *pool, floe_outbox **out, floe_error *err) {
    floe_outbox *outbox = *out = calloc(1, sizeof *outbox);
    if (!outbox) return floe_no_memory(err);
    outbox->backend = backend;
    floe_pipeline_options options = {MOST_FINISHING, sizeof(floe_upload *), .context = outbox,
                                     finish_upload,  keep_failure,          free_upload};
    floe_status s = floe_pipeline_new(pool, &options, &outbox->finishing, err);
    if (!s) return FLOE_OK;
    free(outbox);
    *out = NULL;
    return s;
}

void floe_outbox_discard(floe_outbox *outbox) {
    floe_pipeline_reset(outbox->finishing);
    /* What cannot be removed is unreachable, and is collected with the other garbage. */
    if (outbox->backend)
        floe_backend_remove(outbox->backend, (const char *const *)outbox->names, outbox->name_count, NULL);
    while (outbox->name_count) free(outbox->names[--outbox->name_count]);
    outbox->bytes = 0;
    outbox->failure.status = FLOE_OK;
}

void floe_outbox_free(floe_outbox *outbox) {
    if (!outbox) return;
    floe_pipeline_free(outbox->finishing);
    while (outbox->name_count) free(outbox->names[--outbox->name_count]);
    free(outbox->names);
    free(outbox);
}

floe_status floe_outbox_create(floe_outbox *outbox, const char *name, floe_upload **out, floe_error *err) {
    if (!outbox->backend) return floe_upload_to_nowhere(out, err);
    *out = NULL;
    if (!floe_array_reserve(outbox->names, outbox->name_cap, outbox->name_count + 1) ||
        !(outbox->names[outbox->name_count] = strdup(name)))
        return floe_no_memory(err);
    outbox->name_count++;
    return floe_backend_create(outbox->backend, name, 0, out, err);
}

floe_status floe_outbox_finish(floe_outbox *outbox, floe_upload *upload, floe_error *err) {
    floe_pipeline_poll(outbox->finishing, NULL);
    outbox->bytes += floe_upload_length(upload);
    *(floe_upload **)floe_pipeline_slot(outbox->finishing) = upload;
    floe_pipeline_submit(outbox->finishing, 0, NULL);
    return floe_error_copy(err, &outbox->failure);
}

floe_status floe_outbox_put(floe_outbox *outbox, const char *name, floe_view bytes, floe_error *err) {
    floe_upload *upload;
    FLOE_TRY(floe_outbox_create(outbox, name, &upload, err));
    floe_upload_mark_suffix(upload);
    floe_status s = floe_upload_write(upload, bytes, err);
    if (!s) return floe_outbox_finish(outbox, upload, err);
    floe_upload_free(upload);
    return s;
}

floe_status floe_outbox_wait(floe_outbox *outbox, floe_error *err) {
    floe_pipeline_drain(outbox->finishing, NULL);
    return floe_error_copy(err, &outbox->failure);
}

uint64_t floe_outbox_bytes(const floe_outbox *outbox) { return outbox->bytes; }
