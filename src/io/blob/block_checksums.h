/* The block checksums that one handle has fetched or asked for. It holds a bounded number, and a hot tier
 * keeps the rest. */
#ifndef FLOE_IO_BLOB_BLOCK_CHECKSUMS_H
#define FLOE_IO_BLOB_BLOCK_CHECKSUMS_H

#include "io/blob/layout.h"

enum {
    FLOE_STORED_CHECKSUM_BYTES = 8,
    FLOE_CHECKSUM_REQUESTS = 192 /* under way at once. One more cancels the oldest */
};

/* Set the first two fields, and leave the others zero. All offsets are those of the object. */
typedef struct {
    floe_backend *backend;
    const char *object;

    struct floe_checksum_run *runs; /* the latest first */
    size_t under_way;
} floe_block_checksums;

void floe_block_checksums_release(floe_block_checksums *held);
/* Takes back the requests that nobody has waited for. */
void floe_block_checksums_cancel(floe_block_checksums *held);

/* Whether the checksum at `offset` is there or on its way. */
bool floe_block_checksums_has(const floe_block_checksums *held, uint64_t offset);
/* Asks for what is missing of `wanted`, which lies in `table`. A failure shows when a checksum is needed. */
void floe_block_checksums_request(floe_block_checksums *held, floe_extent table, floe_extent wanted);
/* Keeps a copy of checksums that came along with other bytes. */
void floe_block_checksums_add(floe_block_checksums *held, uint64_t offset, floe_view bytes);

/* The checksum at `offset` of `table`. With FLOE_READ_COLD, it is fetched anew. */
floe_status floe_block_checksums_get(floe_block_checksums *held, floe_extent table, uint64_t offset,
                                     unsigned flags, uint64_t *out, floe_error *err);

#endif
