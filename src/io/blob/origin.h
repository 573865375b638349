/* Where a blob's bytes lie, and what they must hash to. */
#ifndef FLOE_IO_BLOB_ORIGIN_H
#define FLOE_IO_BLOB_ORIGIN_H

#include "io/blob/block_checksums.h"

typedef struct {
    floe_backend *backend;
    const char *object;
    const char *tag;           /* or NULL */
    floe_blob_options options; /* its `checksum` points at the field below, or is NULL */
    floe_blob_layout layout;   /* zero for a blob that is one plain range */
    uint64_t checksum;
    uint64_t unit_bytes; /* 0 if the blob has no checksum */
    uint64_t *chunks;    /* once loaded */
    floe_block_checksums blocks;
    floe_blob_piece piece; /* the one that was used last */
} floe_origin;

void floe_origin_release(floe_origin *origin);

static inline bool floe_origin_is_compressed(const floe_origin *origin) { return origin->layout.unpack; }

/* Ties the reads at the cursor to one state of the object, as floe_read does. Borrows `tag`. */
void floe_blob_require_tag(floe_blob *blob, const char *tag);

/* Whether the blob has `bytes` at `offset`. Whole units are compared by their checksums, and are not fetched.
 * Bytes that pass the end do not match. */
floe_status floe_blob_matches(floe_blob *blob, uint64_t offset, floe_view bytes, bool *same, floe_error *err);

/* A unit is what one checksum covers. These two round a position to the edge of its unit, and are all that
 * readers know of units' sizes. The blob's end is an edge, and so is every position of a blob that has no
 * checksum. */
uint64_t floe_origin_round_down(const floe_origin *origin, uint64_t position);
uint64_t floe_origin_round_up(const floe_origin *origin, uint64_t position);

static inline floe_extent floe_origin_widen(const floe_origin *origin, uint64_t start, uint64_t end) {
    return (floe_extent){floe_origin_round_down(origin, start), floe_origin_round_up(origin, end)};
}

/* One request can hold the units from `position` up to this. */
uint64_t floe_origin_piece_end(floe_origin *origin, uint64_t position);
/* The range of the object that holds such units. A compressed blob must have been loaded. */
floe_range floe_origin_locate(floe_origin *origin, floe_extent units);
/* A read of a range of the object, not yet started. */
floe_read floe_origin_read(const floe_origin *origin, floe_range range);

/* Loads the chunk checksums, unless there are none or they are there. */
floe_status floe_origin_load(floe_origin *origin, floe_error *err);
/* Asks for the block checksums of units that are being fetched, so that both take one round trip. */
void floe_origin_expect(floe_origin *origin, floe_extent units);
/* Or else they lie right behind the units, and a request that is longer by this much brings them. 0 if not.
 * Once it has arrived, floe_origin_take_table gets them from it. */
size_t floe_origin_table_behind(floe_origin *origin, floe_extent units);
void floe_origin_take_table(floe_origin *origin, floe_extent units, floe_range arrived);
/* The checksum of the unit that holds `position`. `flags` are those of the read, if it needs one. */
floe_status floe_origin_checksum(floe_origin *origin, uint64_t position, unsigned flags, uint64_t *out,
                                 floe_error *err);

/* True if `units` are all of a blob with block checksums, and match its own checksum. So a blob that one
 * request brings needs no second. */
bool floe_origin_check_at_once(const floe_origin *origin, floe_extent units, const uint8_t *data);
/* Checks whole units, whose stored bytes are among those that have `arrived`. Raw units lie at `data`
 * already, and compressed ones are unpacked to there. One that does not match is read once more into its
 * place, from cold storage. */
floe_status floe_origin_check(floe_origin *origin, floe_extent units, floe_range arrived, uint8_t *data,
                              floe_error *err);

/* FLOE_CORRUPT, for a unit that does not match. */
floe_status floe_origin_damaged(floe_origin *origin, floe_extent unit, floe_error *err);

#endif
