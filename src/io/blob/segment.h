/* One request of a blob handle, and the bytes that it brings. */
#ifndef FLOE_IO_BLOB_SEGMENT_H
#define FLOE_IO_BLOB_SEGMENT_H

#include "io/blob/origin.h"

#include <stdlib.h>

typedef struct floe_segment {
    struct floe_segment *next;
    floe_backend *backend;
    floe_read read;
    uint64_t start, end; /* in the blob */
    floe_extent checked; /* the part of it that has matched its checksums */
    uint64_t charged;    /* to the budget */
    uint8_t *data;       /* `own`, or the caller's memory */
    uint8_t *stored;     /* what the read brings, if that is compressed, until all of it is unpacked */
    bool in_flight;
    bool early; /* requested before anyone needed it */
    uint8_t own[];
} floe_segment;

/* Cancels and frees a list. */
static inline void floe_segments_free(floe_segment *segment) {
    while (segment) {
        floe_segment *next = segment->next;
        if (segment->in_flight) floe_backend_read_cancel(segment->backend, &segment->read);
        free(segment->stored);
        free(segment);
        segment = next;
    }
}

#endif
