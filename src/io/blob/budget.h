/* The memory budget, as blob handles see it. */
#ifndef FLOE_IO_BLOB_BUDGET_H
#define FLOE_IO_BLOB_BUDGET_H

#include "io/blob/segment.h"
#include "util/env.h"

#include <floeberg/blob.h>

#include <stdatomic.h>
#include <sys/queue.h>

enum { FLOE_DEFAULT_BUDGET = 256 << 20 };

/* A holder that has not been used for this long may lose its segments to one that needs the memory. */
enum { FLOE_IDLE_US = 1000000 };

/* Starts as zero but for `budget`, which may be NULL, and is then entered. */
typedef struct floe_holder {
    floe_budget *budget;
    floe_segment *segments;
    uint64_t charged;
    /* The rest is the budget's. */
    TAILQ_ENTRY(floe_holder) link;
    atomic_int state;
    int64_t left_us;
    bool emptied, ever_emptied;
} floe_holder;

/* A budget whose clock is that of `env`, which it borrows. */
floe_status floe_budget_new_in(const floe_env *env, uint64_t bytes, floe_budget **out, floe_error *err);

/* The owner touches a holder only between enter and leave. Entering says whether the segments were taken. */
bool floe_holder_enter(floe_holder *holder);
void floe_holder_leave(floe_holder *holder);

/* Charges as much of `most` as it can and returns that, or 0 if it cannot charge `least`. Never waits. */
uint64_t floe_holder_charge(floe_holder *holder, uint64_t least, uint64_t most);
void floe_holder_refund(floe_holder *holder, uint64_t bytes);

/* For an entered holder with nothing charged: returns once no other thread uses what it ever held. */
void floe_holder_release(floe_holder *holder);

#endif
