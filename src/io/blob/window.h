/* A stretch of a blob that is buffered or on its way: segments in order, without gaps. */
#ifndef FLOE_IO_BLOB_WINDOW_H
#define FLOE_IO_BLOB_WINDOW_H

#include "io/blob/budget.h"
#include "io/blob/origin.h"

typedef struct {
    floe_origin *origin;
    floe_holder holder; /* has the segments */
    floe_segment *last;
    uint64_t start, end; /* equal when it is empty */
    uint64_t held;       /* bytes in segments with memory of their own */
} floe_window;

/* Requests the next `length` bytes into `data`, or if that is NULL into new memory, for which the caller has
 * charged `charged` bytes. A failure refunds them. */
floe_status floe_window_extend(floe_window *window, uint64_t length, uint8_t *data, uint64_t charged,
                               floe_error *err);

/* Waits for the bytes from `from` to `to`. After a failure the window must be reset. */
floe_status floe_window_wait(floe_window *window, uint64_t from, uint64_t to, floe_error *err);

/* The segment that has the byte at `position`. */
floe_segment *floe_window_segment(const floe_window *window, uint64_t position);

/* The bytes at `position` that lie in one segment, and before `to`. */
floe_view floe_window_view(const floe_window *window, uint64_t position, uint64_t to);

/* Overwrites what the window has of `bytes`, which belong at `offset` and have been waited for. */
void floe_window_mend(floe_window *window, uint64_t offset, floe_view bytes);

/* Frees the segments that end at or before `position`. */
void floe_window_trim(floe_window *window, uint64_t position);

/* Frees all segments, and starts again at `position`. */
void floe_window_reset(floe_window *window, uint64_t position);

#endif
