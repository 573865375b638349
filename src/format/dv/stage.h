/* Gathers ascending positions of one container, to hand them to CRoaring whole. Adding them one by one
 * would find the container and check its kind and its room each time. */
#ifndef FLOE_FORMAT_DV_STAGE_H
#define FLOE_FORMAT_DV_STAGE_H

#include "format/dv/bitmap.h"
#include "format/dv/roaring_layout.h"

/* Starts as {0}. */
typedef struct {
    int64_t next, end; /* it takes positions from `next` to before `end` */
    roaring_bitmap_t *target;
    size_t count;
    uint16_t values[FLOE_ROARING_SPAN];
} floe_stage;

static inline bool floe_stage_takes(const floe_stage *stage, int64_t position) {
    return position >= stage->next && position < stage->end;
}

static inline void floe_stage_push(floe_stage *stage, int64_t position) {
    stage->values[stage->count++] = (uint16_t)position;
    stage->next = position + 1;
}

/* Adds what it holds to its bitmap. It then takes nothing. */
void floe_stage_drain(floe_stage *stage);
/* Drains, and then takes `position`, which was prepared in `bitmap`, and those after it in its container. */
void floe_stage_move(floe_stage *stage, floe_bitmap *bitmap, int64_t position);

#endif
