/* The planner's policy: which ranges are read together. No I/O. */
#ifndef FLOE_IO_PLAN_H
#define FLOE_IO_PLAN_H

#include "io/planner.h"

typedef struct {
    uint64_t source_rank, offset;
    size_t index; /* in `wanted` */
} floe_plan_item;

/* One request, which serves items[first] up to items[end]. Its length is 0 if they are all empty. */
typedef struct {
    floe_source *source;
    uint64_t offset;
    size_t length, first, end;
} floe_span;

typedef struct {
    const floe_wanted *wanted;
    floe_plan_options options;
    floe_plan_item *items; /* in reading order */
    size_t count, planned;
} floe_plan;

/* Checks and orders the ranges. Borrows `wanted`. */
floe_status floe_plan_init(floe_plan *plan, const floe_wanted *wanted, size_t count,
                           const floe_plan_options *options, floe_error *err);
void floe_plan_release(floe_plan *plan);

/* The next request. False at the end. */
bool floe_plan_next(floe_plan *plan, floe_span *out);

#endif
