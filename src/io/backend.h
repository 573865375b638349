/* What the library itself needs of a backend, beyond the public calls. */
#ifndef FLOE_IO_BACKEND_H
#define FLOE_IO_BACKEND_H

#include "util/buf.h"
#include "util/env.h"

#include <floeberg/backend.h>

/* What a backend states about its storage. Code above asks for these, and never looks at a location. */
typedef struct {
    bool remote;         /* round trips count for more than bytes */
    bool wants_hot_tier; /* a store keeps metadata on the local disk without being asked to */
    bool hides_absence;  /* a read of a missing object may be denied, as S3 does to those who may not list */
    bool folder; /* the location is a path here, where an object can be read back before it is durable */
} floe_abilities;

/* As floe_backend_open. A wrapper passes on the abilities and the location of what it wraps. */
floe_status floe_backend_new(const floe_backend_ops *ops, void *self, const char *location,
                             floe_abilities abilities, floe_backend **out, floe_error *err);
/* A cache in front of `cold`, which it borrows. `ops` has only reads, uploads, `remove` and `close`. All
 * other calls go straight to `cold`. */
floe_status floe_backend_new_cache(const floe_backend_ops *ops, void *self, floe_backend *cold,
                                   floe_backend **out, floe_error *err);
floe_abilities floe_backend_abilities(const floe_backend *backend);
/* Has each call traced from now on. It is for a backend that has no requests of its own to trace. */
void floe_backend_trace(floe_backend *backend);

/* Reads a whole object of at most `limit` bytes into `out`, whose content it replaces. */
floe_status floe_backend_get(floe_backend *backend, const char *name, unsigned flags, size_t limit,
                             floe_buf *out, floe_error *err);

/* "<location>/<name>" from malloc, or NULL. */
char *floe_backend_url(const floe_backend *backend, const char *name);

/* Says how long the object will be, before its first megabytes are written. The length may prove wrong. On S3
 * an object of over 60 GiB needs this to get equal parts. Wrappers pass it on. */
void floe_upload_expect(floe_upload *upload, uint64_t length);

/* Told that a read found no object, or was denied, which is how S3 says so to those who may not list. Returns
 * the status that the read then has, and may rewrite `err`. */
typedef floe_status (*floe_missing_hook)(void *context, floe_status failure, floe_error *err);
/* Another handle on `original`, which it borrows. They differ only in the hook. */
floe_status floe_backend_open_alias(floe_backend *original, floe_missing_hook explain, void *context,
                                    floe_backend **out, floe_error *err);

/* Another handle, which reads the old version `id` of whatever object it is asked for. Borrows both. */
floe_status floe_backend_open_version(floe_backend *original, const char *id, floe_backend **out,
                                      floe_error *err);

/* As the entries of floe_backend_ops, with a default for a backend that lacks them. */
uint64_t floe_backend_merge_gap(floe_backend *backend);
floe_status floe_backend_open_mappable(floe_backend *backend, const char *name, int *descriptor,
                                       floe_error *err);

/* The `self` that `backend` was opened with, if `ops` were its calls too. Otherwise NULL. */
void *floe_backend_self(const floe_backend *backend, const floe_backend_ops *ops);

/* For backends that learn an object's size before they read it: checks `read` against that size, settles
 * its offset and length, and allocates for a whole read. `url` names the object in messages. */
floe_status floe_read_resolve(floe_read *read, uint64_t object_size, const char *url, floe_error *err);

/* For backends: the failure of an upload that someone else has removed. */
static inline floe_status floe_upload_aborted(const char *url, floe_error *err) {
    return floe_fail(err, FLOE_CONFLICT, "the upload of %s was aborted, as purge and gc may do: try again",
                     floe_quote(url));
}

/* A memory backend whose clock is that of `env`, which it borrows. */
floe_status floe_backend_open_memory_in(const floe_env *env, floe_backend **out, floe_error *err);
/* An upload that counts its bytes and drops them, for dry runs. */
floe_status floe_upload_to_nowhere(floe_upload **out, floe_error *err);

#endif
