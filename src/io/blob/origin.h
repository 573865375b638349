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
    uint64_t unit_bytes; /* 0 if the blob has no checksum */
    uint64_t *chunks;    /* once loaded */
} floe_origin;

/* Ties the reads at the cursor to one state of the object, as floe_read does. Borrows `tag`. */
void floe_blob_require_tag(floe_blob *blob, const char *tag);

/* Whether the blob has `bytes` at `offset`. Whole units are compared by their checksums, and are not fetched.
 * Bytes that pass the end do not match. */
floe_status floe_blob_matches(floe_blob *blob, uint64_t offset, floe_view bytes, bool *same, floe_error *err);

/* A stretch of a blob. */
typedef struct {
    uint64_t start, end;
} floe_extent;

/* A unit is what one checksum covers. These two round a position to the edge of its unit, and are all that
 * readers know of units' sizes. The blob's end is an edge, and so is every position of a blob that has no
 * checksum. */
uint64_t floe_origin_round_down(const floe_origin *origin, uint64_t position);
uint64_t floe_origin_round_up(const floe_origin *origin, uint64_t position);

static inline floe_extent floe_origin_widen(const floe_origin *origin, uint64_t start, uint64_t end) {
    return (floe_extent){floe_origin_round_down(origin, start), floe_origin_round_up(origin, end)};
}

/* A read of the blob's bytes, not yet started. */
floe_read floe_origin_read(const floe_origin *origin, uint64_t offset, size_t length, void *data);

/* Loads the chunk checksums, unless there are none or they are there. */
floe_status floe_origin_load(floe_origin *origin, floe_error *err);

/* Checks whole units, which lie at `data`. One that does not match is read once more into its place, from
 * cold storage. */
floe_status floe_origin_check(floe_origin *origin, floe_extent units, uint8_t *data, floe_error *err);

/* FLOE_CORRUPT, for a unit that does not match. */
floe_status floe_origin_damaged(const floe_origin *origin, floe_extent unit, floe_error *err);

#endif
