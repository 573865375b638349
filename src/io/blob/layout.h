/* For the library's own blobs: those that lie in several ranges of their object, have block checksums in it,
 * or are compressed. */
#ifndef FLOE_IO_BLOB_LAYOUT_H
#define FLOE_IO_BLOB_LAYOUT_H

#include <floeberg/blob.h>

/* A stretch of a blob. */
typedef struct {
    uint64_t start, end;
} floe_extent;

/* A stretch of a raw blob that lies in one range of the object. It starts with a unit. */
typedef struct {
    floe_extent extent;
    uint64_t offset;    /* in the object, as are the others */
    uint64_t checksums; /* that of each of its units in turn, in 8 little-endian bytes */
    floe_extent table;  /* holds those, and maybe others that are worth fetching with them */
} floe_blob_piece;

/* Each call gets the `context` of the blob's options. Their `offset` is not used. */
typedef struct {
    /* A raw blob, whose units have `chunk_bytes`, has these two. */
    floe_blob_piece (*piece_at)(void *context, uint64_t position);
    uint64_t checksum_mask; /* what a stored checksum is XORed with */

    /* A compressed blob has the rest. Its units and checksums are those that its options give, and these
     * calls come only after `load_chunks`. The first gives the one range of the object that holds whole
     * units. */
    floe_extent (*locate)(void *context, floe_extent units);
    /* FLOE_CORRUPT if `stored`, the range of one unit, is damaged. */
    floe_status (*unpack)(void *context, floe_extent unit, floe_view stored, void *data, floe_error *err);
    /* For a blob of one unit: gives all of it, checked, if that takes no request. May be NULL. */
    bool (*recall)(void *context, void *data);
    /* Likewise: stands in for floe_blob_copy of more than one request's worth, without holding the unit. */
    floe_status (*copy)(void *context, floe_extent wanted, floe_sink sink, floe_error *err);
} floe_blob_layout;

/* As floe_backend_open_blob. Copies `layout`. */
floe_status floe_backend_open_blob_in(floe_backend *backend, const char *object,
                                      const floe_blob_options *options, const floe_blob_layout *layout,
                                      floe_blob **out, floe_error *err);

#endif
