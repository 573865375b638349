/* The hot tier: a backend that keeps a local copy of the metadata in another, cold one.
 *
 * It keeps what writers mark with floe_upload_mark_suffix and what readers flag with FLOE_READ_METADATA, and
 * answers any read of those bytes. It is only ever a copy: when it is lost, damaged, full or read-only, reads
 * go to cold storage and no error shows. It does not notice an object that changes behind its back, so mark
 * and flag only objects whose names are never reused. Threads and processes may share a directory. */
#ifndef FLOEBERG_HOT_TIER_H
#define FLOEBERG_HOT_TIER_H

#include <floeberg/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t size;
    const char *directory; /* made at the first write, private to the user */
    uint64_t capacity;     /* in bytes, for all keys in the directory together. Default: 10 GiB */
    floe_backend *storage; /* borrowed: holds the hot files in place of `directory` */
} floe_hot_tier_options;
#define FLOE_HOT_TIER_OPTIONS_INIT FLOE_SIZED(floe_hot_tier_options)

/* Borrows `cold`, whose location and statistics become the tier's. `key` says whose objects these are, such
 * as a table's UUID: 1 to 64 ASCII letters, digits, `-` and `_`. Hot files of the key from before `epoch` are
 * removed. Fails only for bad arguments or lack of memory: without a usable directory or storage, the tier
 * keeps nothing. */
FLOE_API floe_status floe_backend_open_hot_tier(floe_backend *cold, const char *key, uint64_t epoch,
                                                const floe_hot_tier_options *options, floe_backend **out,
                                                floe_error *err);

/* Moves an open tier on to a later epoch, while other threads use it. Does nothing for an epoch that is not
 * later, or a backend that is not a hot tier. */
FLOE_API void floe_hot_tier_advance(floe_backend *backend, uint64_t epoch);

/* Keeps `bytes`, which the caller has read and checked, as the object from `offset` to its end. Does nothing
 * if the tier holds that much already, or if `backend` is not a hot tier. */
FLOE_API void floe_hot_tier_keep_suffix(floe_backend *backend, const char *name, uint64_t offset,
                                        floe_view bytes);

#ifdef __cplusplus
}
#endif
#endif
