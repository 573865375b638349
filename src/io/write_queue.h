/* The new objects of a commit: they finish side by side, and can be taken back together. */
#ifndef FLOE_IO_WRITE_QUEUE_H
#define FLOE_IO_WRITE_QUEUE_H

#include "util/pool.h"

#include <floeberg/backend.h>

/* Serves one thread at a time. */
typedef struct floe_write_queue floe_write_queue;

/* Borrows both. A NULL backend makes a dry run: bytes are counted and dropped. */
floe_status floe_write_queue_new(floe_backend *backend, floe_pool *pool, floe_write_queue **out,
                                 floe_error *err);
/* Waits for what is finishing, and removes nothing. */
void floe_write_queue_free(floe_write_queue *queue);

/* Starts an object. The caller hands it to floe_write_queue_finish, or frees it. */
floe_status floe_write_queue_create(floe_write_queue *queue, const char *name, floe_upload **out,
                                    floe_error *err);
/* Takes over `upload`, even on failure, and finishes it in the background. May report an earlier one. */
floe_status floe_write_queue_finish(floe_write_queue *queue, floe_upload *upload, floe_error *err);
/* Writes an object that is all metadata, and finishes it in the background. */
floe_status floe_write_queue_put(floe_write_queue *queue, const char *name, floe_view bytes, floe_error *err);

/* Returns once every object is durable, or with the first failure. */
floe_status floe_write_queue_wait(floe_write_queue *queue, floe_error *err);
/* Removes every object, as far as the storage lets it, and starts afresh. */
void floe_write_queue_discard(floe_write_queue *queue);

/* The length of all objects handed over since the last discard. */
uint64_t floe_write_queue_bytes(const floe_write_queue *queue);

#endif
