/* Where a blob's bytes lie, and what they must hash to. */
#ifndef FLOE_IO_BLOB_ORIGIN_H
#define FLOE_IO_BLOB_ORIGIN_H

#include <floeberg/blob.h>

typedef struct {
    floe_backend *backend;
    const char *object;
    const char *tag;           /* or NULL */
    floe_blob_options options; /* its `checksum` points at the field below, or is NULL */
    uint64_t checksum;
    uint64_t *chunks; /* once loaded */
} floe_origin;

/* Ties the reads at the cursor to one state of the object, as floe_read does. Borrows `tag`. */
void floe_blob_require_tag(floe_blob *blob, const char *tag);

/* What one checksum covers: a chunk, or the whole of a blob without chunk checksums. */
typedef struct {
    uint64_t start, end;
} floe_unit;

static inline bool floe_origin_checked(const floe_origin *origin) {
    return origin->options.load_chunks || origin->options.checksum;
}

/* A blob without any checksum is divided into chunks. */
floe_unit floe_origin_unit(const floe_origin *origin, uint64_t position);

/* The unit's checksum. Loads the chunk checksums the first time. */
floe_status floe_origin_expected(floe_origin *origin, floe_unit unit, uint64_t *out, floe_error *err);

/* A read of the blob's bytes, not yet started. */
floe_read floe_origin_read(const floe_origin *origin, uint64_t offset, size_t length, void *data);

/* Gives a unit that did not match a second chance: reads it from cold storage into `data`, and checks it. */
floe_status floe_origin_refetch(floe_origin *origin, floe_unit unit, uint8_t *data, floe_error *err);

/* Checks each unit that `range` covers whole, and mends it in place if a second read matches. */
floe_status floe_origin_check(floe_origin *origin, floe_range range, floe_error *err);

/* FLOE_CORRUPT, for a unit that does not match. */
floe_status floe_origin_damaged(const floe_origin *origin, floe_unit unit, floe_error *err);

#endif
