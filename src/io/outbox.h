/* The new objects of a commit: they finish side by side, and can be taken back together. */
#ifndef FLOE_IO_OUTBOX_H
#define FLOE_IO_OUTBOX_H

#include "util/pool.h"

#include <floeberg/backend.h>

/* Serves one thread at a time. */
typedef struct floe_outbox floe_outbox;

/* Borrows both. A NULL backend makes a dry run: bytes are counted and dropped. */
floe_status floe_outbox_new(floe_backend *backend, floe_pool *pool, floe_outbox **out, floe_error *err);
/* Waits for what is finishing, and removes nothing. */
void floe_outbox_free(floe_outbox *outbox);

/* Starts an object. The caller hands it to floe_outbox_finish, or frees it. */
floe_status floe_outbox_create(floe_outbox *outbox, const char *name, floe_upload **out, floe_error *err);
/* Takes over `upload`, even on failure, and finishes it in the background. May report an earlier one. */
floe_status floe_outbox_finish(floe_outbox *outbox, floe_upload *upload, floe_error *err);
/* Writes an object that is all metadata, and finishes it in the background. */
floe_status floe_outbox_put(floe_outbox *outbox, const char *name, floe_view bytes, floe_error *err);

/* Returns once every object is durable, or with the first failure. */
floe_status floe_outbox_wait(floe_outbox *outbox, floe_error *err);
/* Removes every object, as far as the storage lets it, and starts afresh. */
void floe_outbox_discard(floe_outbox *outbox);

/* The length of all objects handed over since the last discard. */
uint64_t floe_outbox_bytes(const floe_outbox *outbox);

#endif
