/* Blob handles: a byte range of an object, read like a file, with read-ahead and checksums.
 *
 * A unit is what one checksum covers: a chunk, or all of a blob without chunk checksums. Every read fetches
 * whole units and checks them before it hands on any byte. A damaged unit is FLOE_CORRUPT for the reads that
 * touch it. A blob without any checksum is read exactly as asked, and unchecked.
 *
 * A blob serves one thread at a time, and goes on working in the child of a fork. */
#ifndef FLOEBERG_BLOB_H
#define FLOEBERG_BLOB_H

#include <floeberg/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The memory budget ---- */

/* A limit on the read-ahead of many blobs together. Nobody waits for it: a blob that finds it spent takes
 * the buffers of blobs that have been idle for a second, or reads without read-ahead. Threads may share it.
 */
typedef struct floe_budget floe_budget;

/* 0 bytes means the default, 256 MiB. */
FLOE_API floe_status floe_budget_new(uint64_t bytes, floe_budget **out, floe_error *err);
/* Close its blobs first. */
FLOE_API void floe_budget_free(floe_budget *budget);
/* The bytes that its blobs hold now. */
FLOE_API uint64_t floe_budget_used(floe_budget *budget);

/* ---- Opening ---- */

typedef struct floe_blob floe_blob;

/* What one chunk checksum covers by default. A blob's last chunk may be shorter. */
#define FLOE_BLOB_CHUNK_BYTES ((uint64_t)1 << 20)

/* Buffer sizes: 64 MiB, and no read-ahead (for options, where 0 means the default). */
#define FLOE_BLOB_DEFAULT_BUFFER UINT64_MAX
#define FLOE_BLOB_NO_BUFFER ((uint64_t)1)

typedef struct {
    size_t size;
    uint64_t offset;      /* where the blob starts in the object */
    uint64_t length;      /* of the blob. 0 is an empty one */
    const char *name;     /* for messages; copied. Default: the object's */
    floe_budget *budget;  /* borrowed. Default: none, so only the buffer size limits memory */
    uint64_t buffer_size; /* see floe_blob_set_buffer_size */
    /* The XXH3-64 of the whole blob; copied. Default: unknown. If a blob of over 8 MiB has only this, its
     * first read fetches all of it once more to check it. */
    const uint64_t *checksum;
    /* Only for a blob that has chunk checksums, which then stand in for `checksum`: fills in the XXH3-64 of
     * all `count` chunks. Called by the first read.
     * A failure fails that read, and a later one calls again. */
    floe_status (*load_chunks)(void *context, uint64_t *checksums, size_t count, floe_error *err);
    /* Called once: last of all when the blob is closed, or when opening fails. */
    void (*on_close)(void *context);
    void *context;
    uint64_t chunk_bytes; /* any size. Default: FLOE_BLOB_CHUNK_BYTES */
} floe_blob_options;
#define FLOE_BLOB_OPTIONS_INIT FLOE_SIZED(floe_blob_options)

/* Makes no request and allocates no buffer. Copies `object`, and borrows `backend`. */
FLOE_API floe_status floe_backend_open_blob(floe_backend *backend, const char *object,
                                            const floe_blob_options *options, floe_blob **out,
                                            floe_error *err);
FLOE_API void floe_blob_close(floe_blob *blob);

FLOE_API uint64_t floe_blob_size(const floe_blob *blob);

/* Caps the memory that this blob reads ahead into. 0 turns read-ahead off, and FLOE_BLOB_DEFAULT_BUFFER goes
 * back to the default. What is already buffered is still used, and the unit at the cursor is kept at any
 * size. */
FLOE_API void floe_blob_set_buffer_size(floe_blob *blob, uint64_t bytes);

/* ---- Reading at the cursor ---- */

/* Reads up to `length` bytes and moves the cursor. `*got` is short only at the end of the blob. After a
 * failure it is 0, the cursor has not moved, and `data` holds nothing of use. */
FLOE_API floe_status floe_blob_read(floe_blob *blob, void *data, size_t length, size_t *got, floe_error *err);

/* The values of SEEK_SET, SEEK_CUR and SEEK_END. */
typedef enum { FLOE_SEEK_START, FLOE_SEEK_CURRENT, FLOE_SEEK_END } floe_whence;

/* Does no I/O. The cursor may pass the end. A position below 0 or above INT64_MAX is FLOE_INVALID, and leaves
 * the cursor where it was. */
FLOE_API floe_status floe_blob_seek(floe_blob *blob, int64_t offset, floe_whence whence, floe_error *err);
FLOE_API uint64_t floe_blob_tell(const floe_blob *blob);

/* ---- Reading by range ----
 *
 * These leave the cursor and its buffer alone. A range that passes the end is FLOE_INVALID. A unit that was
 * read only in part is kept for the next such call. */

FLOE_API floe_status floe_blob_read_range(floe_blob *blob, uint64_t offset, size_t length, void *data,
                                          floe_error *err);
/* Reads ranges as floe_source_read_ranges does. */
FLOE_API floe_status floe_blob_read_ranges(floe_blob *blob, const floe_range *ranges, size_t count,
                                           const floe_plan_options *options, floe_error *err);
/* Streams a range to `sink`, reading as far ahead as the buffer size allows from the start. Up to 8 MiB take
 * one request. The sink must not use the blob. */
FLOE_API floe_status floe_blob_copy(floe_blob *blob, uint64_t offset, uint64_t length, floe_sink sink,
                                    floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
