/* Gathers items into batches for a pipeline, and looks at the folder's files for their work. */
#include "ops/sync/queue.h"

#include <errno.h>

enum { BATCH_ITEMS = FLOE_PREFETCH_PATHS, BATCH_BYTES = 32 << 20, MOST_BATCHES = 32 };

typedef struct {
    floe_queued items[BATCH_ITEMS];
    size_t count;
    uint64_t bytes;
    floe_buf paths;
} batch;

static floe_status work_on_batch(void *context, void *slot, floe_error *err) {
    const floe_sync_queue *q = context;
    batch *b = slot;
    floe_descent way = floe_descent_from(q->run->folder.root);
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < b->count; i++) s = q->work(q->context, &b->items[i], &way, err);
    floe_descent_release(&way);
    return s;
}

static floe_status take_batch(void *context, void *slot, floe_status s, floe_error *err) {
    const floe_sync_queue *q = context;
    batch *b = slot;
    for (size_t i = 0; !s && i < b->count; i++) s = q->take(q->context, &b->items[i], err);
    b->count = b->bytes = b->paths.len = 0;
    return s ? s : floe_check_interrupt(floe_store_env(q->run->store), err);
}

static void release_batch(void *context, void *slot) {
    (void)context;
    floe_buf_release(&((batch *)slot)->paths);
}

static floe_status start_batch(floe_sync_queue *q, floe_error *err) {
    batch *b = floe_pipeline_slot(q->batches);
    const char *text = (const char *)b->paths.data;
    for (floe_queued *queued = b->items; queued < b->items + b->count; queued++) {
        queued->item.path = queued->item.stored.path = text;
        text += strlen(text) + 1;
        if (!queued->source) continue;
        queued->source = text;
        text += strlen(text) + 1;
    }
    if (q->prepare) FLOE_TRY(q->prepare(q->context, b->items, b->count, err));
    return b->count ? floe_pipeline_submit(q->batches, 0, err) : FLOE_OK;
}

floe_status floe_sync_queue_add(floe_sync_queue *q, const floe_queued *queued, uint64_t bytes,
                                floe_error *err) {
    if (!q->batches) {
        floe_pipeline_options options = {(size_t)floe_min(q->run->import.threads + 1, MOST_BATCHES),
                                         sizeof(batch),
                                         .context = q,
                                         work_on_batch,
                                         take_batch,
                                         release_batch};
        FLOE_TRY(floe_pipeline_new(q->run->import.pool, &options, &q->batches, err));
    }
    batch *b = floe_pipeline_slot(q->batches);
    floe_buf_append(&b->paths, queued->item.path, strlen(queued->item.path) + 1);
    if (queued->source) floe_buf_append(&b->paths, queued->source, strlen(queued->source) + 1);
    FLOE_TRY(floe_buf_status(&b->paths, err));
    b->items[b->count++] = *queued;
    b->bytes += floe_min(bytes, BATCH_BYTES);
    return b->count == BATCH_ITEMS || b->bytes >= BATCH_BYTES ? start_batch(q, err) : FLOE_OK;
}

floe_status floe_sync_queue_end(floe_sync_queue *q, floe_status s, floe_error *err) {
    if (!s && q->batches) s = start_batch(q, err);
    if (!s && q->batches) s = floe_pipeline_drain(q->batches, err);
    floe_pipeline_free(q->batches);
    q->batches = NULL;
    return s;
}

int floe_sync_examine(floe_descent *way, const char *path, const char **name, floe_local_file *out) {
    size_t reached;
    *out = (floe_local_file){0};
    int failure = floe_descent_enter(way, floe_view_of(path), false, &reached);
    *name = path + reached;
    if (!failure) failure = floe_local_file_examine(way->fd, *name, out);
    return failure == ENOENT || failure == ENOTDIR || failure == ELOOP ? 0 : failure;
}

floe_status floe_sync_unreadable(const floe_sync_run *run, int number, const char *path, floe_error *err) {
    if (!number) return FLOE_OK;
    if (number == EINTR) return floe_fail(err, FLOE_INTERRUPTED, "interrupted");
    return floe_fail_errno(err, number, "cannot read %s in the folder %s", floe_quote(path),
                           floe_quote(run->folder.name));
}
