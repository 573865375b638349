/* The read-ahead policy: how much to request, and when. It does no I/O. */
#ifndef FLOE_IO_BLOB_POLICY_H
#define FLOE_IO_BLOB_POLICY_H

#include <floeberg/blob.h>

enum {
    FLOE_BUFFER_BYTES = 64 << 20, /* the default buffer size */
    FLOE_REQUEST_MAX = 8 << 20    /* no request is longer, and up to this much is never split */
};

/* Where a reader stands. */
typedef struct {
    uint64_t size;      /* of the blob */
    uint64_t cap;       /* the buffer size */
    uint64_t run;       /* bytes read since the last seek out of the buffer, without the present read */
    uint64_t needed;    /* where the present read ends */
    uint64_t requested; /* where the bytes that are buffered or in flight end */
} floe_reading;

/* Whether what the present read still lacks should go straight to the caller's memory. */
bool floe_policy_direct(const floe_reading *reading);

/* The length of the next request into the buffer. It covers what the present read lacks, if that is not to be
 * read directly. 0 when enough is on its way. */
uint64_t floe_policy_buffered(const floe_reading *reading);

/* The length of the next request, at `offset`, of a transfer of `total` bytes that ends at `end`. Several
 * such requests fit in `cap`. */
uint64_t floe_policy_split(uint64_t total, uint64_t offset, uint64_t end, uint64_t cap);

/* Bytes before this offset are released once the cursor is at `position`. */
uint64_t floe_policy_keep_from(uint64_t position, uint64_t size);

#endif
