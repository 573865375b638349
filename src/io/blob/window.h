/* A stretch of a blob that is buffered or on its way: segments in order, without gaps. Only checked
 * bytes leave it. */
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

/* Requests the next `length` bytes, which are whole units, into `data`, or if that is NULL into new memory,
 * for which the caller has charged `charged` bytes. That is one request for each piece. A failure refunds
 * what it leaves unused. */
floe_status floe_window_extend(floe_window *window, uint64_t length, uint8_t *data, uint64_t charged,
                               floe_error *err);

/* Lends the bytes at `position` that lie in one segment and before `to`, once they have arrived and their
 * units have matched. After a failure the window must be reset. */
floe_status floe_window_lend(floe_window *window, uint64_t position, uint64_t to, floe_view *out,
                             floe_error *err);

/* Frees all but the unit that has the byte before `position`, which has been lent. If the budget has no room
 * for that unit, keeps only a part of it. */
void floe_window_shrink(floe_window *window, uint64_t position);

/* Frees the segments that end at or before `position`. */
void floe_window_trim(floe_window *window, uint64_t position);

/* Frees all segments, and starts again at `position`. */
void floe_window_reset(floe_window *window, uint64_t position);

#endif
