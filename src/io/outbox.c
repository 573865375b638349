/* Finishes uploads on a pool, and remembers their names. */
#include "io/outbox.h"

#include "io/backend.h"

#include <stdlib.h>

enum { MOST_FINISHING = 16 };

typedef struct {
    floe_task task;
    floe_upload *upload;
} finishing;

struct floe_outbox {
    floe_backend *backend, *dry_run;
    floe_pool *pool;
    finishing ring[MOST_FINISHING];
    size_t head, tail;
    char **names;
    size_t name_count, name_cap;
    uint64_t bytes;
    floe_error failure;
};

floe_status floe_outbox_new(floe_backend *backend, floe_pool *pool, floe_outbox **out, floe_error *err) {
    *out = NULL;
    floe_outbox *outbox = calloc(1, sizeof *outbox);
    if (!outbox) return floe_no_memory(err);
    floe_status s = backend ? FLOE_OK : floe_backend_open_void(&outbox->dry_run, err);
    if (s) {
        free(outbox);
        return s;
    }
    outbox->backend = backend ? backend : outbox->dry_run;
    outbox->pool = pool;
    *out = outbox;
    return FLOE_OK;
}

static finishing *oldest(floe_outbox *outbox) { return &outbox->ring[outbox->head % MOST_FINISHING]; }

static void retire_oldest(floe_outbox *outbox) {
    floe_pool_wait(outbox->pool, &oldest(outbox)->task, outbox->failure.status ? NULL : &outbox->failure);
    outbox->head++;
}

static void reset(floe_outbox *outbox, bool remove) {
    for (; outbox->head < outbox->tail; outbox->head++) {
        floe_pool_cancel(outbox->pool, &oldest(outbox)->task);
        floe_upload_free(oldest(outbox)->upload);
    }
    /* What cannot be removed is unreachable, and is collected with the other garbage. */
    if (remove)
        floe_backend_remove(outbox->backend, (const char *const *)outbox->names, outbox->name_count, NULL);
    while (outbox->name_count) free(outbox->names[--outbox->name_count]);
    outbox->bytes = 0;
    outbox->failure.status = FLOE_OK;
}

void floe_outbox_discard(floe_outbox *outbox) { reset(outbox, true); }

void floe_outbox_free(floe_outbox *outbox) {
    if (!outbox) return;
    reset(outbox, false);
    floe_backend_close(outbox->dry_run);
    free(outbox->names);
    free(outbox);
}

floe_status floe_outbox_create(floe_outbox *outbox, const char *name, floe_upload **out, floe_error *err) {
    *out = NULL;
    if (!floe_array_reserve(outbox->names, outbox->name_cap, outbox->name_count + 1) ||
        !(outbox->names[outbox->name_count] = strdup(name)))
        return floe_no_memory(err);
    outbox->name_count++;
    return floe_backend_create(outbox->backend, name, 0, out, err);
}

static floe_status finish_upload(floe_task *task, floe_error *err) {
    finishing *f = (finishing *)task;
    floe_status s = floe_upload_finish(f->upload, err);
    floe_upload_free(f->upload);
    f->upload = NULL;
    return s;
}

floe_status floe_outbox_finish(floe_outbox *outbox, floe_upload *upload, floe_error *err) {
    while (outbox->head < outbox->tail && (outbox->tail - outbox->head == MOST_FINISHING ||
                                           floe_pool_done(outbox->pool, &oldest(outbox)->task)))
        retire_oldest(outbox);
    outbox->bytes += floe_upload_length(upload);
    finishing *f = &outbox->ring[outbox->tail++ % MOST_FINISHING];
    f->task.run = finish_upload;
    f->upload = upload;
    floe_pool_submit(outbox->pool, &f->task);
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
    while (outbox->head < outbox->tail) retire_oldest(outbox);
    return floe_error_copy(err, &outbox->failure);
}

uint64_t floe_outbox_bytes(const floe_outbox *outbox) { return outbox->bytes; }
