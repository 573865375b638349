/* Gathers ascending positions of one container, to hand them to CRoaring whole. Adding them one by one
 * would find the container and check its kind and its room each time. */
#ifndef FLOE_FORMAT_DV_PENDING_H
#define FLOE_FORMAT_DV_PENDING_H

#include "format/dv/bitmap.h"
#include "format/dv/roaring_layout.h"

/* Starts as {0}. */
typedef struct {
    int64_t next, end; /* it takes positions from `next` to before `end` */
    roaring_bitmap_t *target;
    size_t count;
    uint16_t values[FLOE_ROARING_SPAN];
} floe_dv_pending;

static inline bool floe_dv_pending_takes(const floe_dv_pending *pending, int64_t position) {
    return position >= pending->next && position < pending->end;
}

static inline void floe_dv_pending_push(floe_dv_pending *pending, int64_t position) {
    pending->values[pending->count++] = (uint16_t)position;
    pending->next = position + 1;
}

/* Adds what it holds to its bitmap. It then takes nothing. */
void floe_dv_pending_drain(floe_dv_pending *pending);
/* Drains, and then takes `position`, which was prepared in `bitmap`, and those after it in its container. */
void floe_dv_pending_move(floe_dv_pending *pending, floe_bitmap *bitmap, int64_t position);

#endif
