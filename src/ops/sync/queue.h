/* Works on a run's items in batches on its pool, and hands them back in order. */
#ifndef FLOE_OPS_SYNC_QUEUE_H
#define FLOE_OPS_SYNC_QUEUE_H

#include "ops/sync/run.h"

typedef struct {
    floe_sync_item item;
    const char *source;       /* another path, or NULL */
    floe_sync_record pending; /* for settling */
    unsigned marks;           /* the user's own */
} floe_queued;

typedef struct {
    floe_sync_run *run;
    void *context;
    /* On the caller's thread, before a batch is started. May be NULL. */
    floe_status (*prepare)(void *context, floe_queued *batch, size_t count, floe_error *err);
    /* On any thread. `way` starts at the user's folder. */
    floe_status (*work)(void *context, floe_queued *item, floe_descent *way, floe_error *err);
    floe_status (*take)(void *context, floe_queued *item, floe_error *err);
    floe_pipeline *batches; /* NULL at first */
} floe_sync_queue;

/* Copies the item with its paths. `bytes` is how much the work may have to read. */
floe_status floe_sync_queue_add(floe_sync_queue *queue, const floe_queued *queued, uint64_t bytes,
                                floe_error *err);
/* Takes all items back if `so_far` is FLOE_OK, frees the queue, and returns the first failure. */
floe_status floe_sync_queue_end(floe_sync_queue *queue, floe_status so_far, floe_error *err);

/* Examines the file at `path`, which has no mode if its folder is missing or is a link. Otherwise it is then
 * `*name` in `way->fd`. Gives an errno value, or 0. */
int floe_sync_examine(floe_descent *way, const char *path, const char **name, floe_local_file *out);
/* For such a value, and for that of floe_local_file_read. */
floe_status floe_sync_unreadable(const floe_sync_run *run, int number, const char *path, floe_error *err);

#endif
