/* Works on items in parallel, and hands them back in the order in which they came, in bounded memory.
 *
 * A pipeline has a ring of slots. The caller describes an item in the free slot, and submits it. A thread of
 * the pool then does the item's `work`. Whenever no slot is free, or the next item does not fit into the
 * budget, the caller waits for the oldest item and `take`s its result, which frees its slot and its weight.
 * Only the items and their weights decide when that happens, never timing.
 *
 * The first failure cancels the other items, and every later call returns it again. An interruption reaches
 * the item that is being awaited (see floe_pool_new), and so becomes such a failure. */
#ifndef FLOE_UTIL_PIPELINE_H
#define FLOE_UTIL_PIPELINE_H

#include "util/pool.h"

/* Serves one thread at a time. */
typedef struct floe_pipeline floe_pipeline;

typedef struct {
    size_t slots;     /* the most items under way; at least 1 */
    size_t slot_size; /* A slot starts as zeros. It is never cleared, so it can keep buffers for reuse. */
    uint64_t budget;  /* the most that the items under way weigh, or 0. A heavier item runs alone */
    void *context;
    /* On any thread, beside other items. */
    floe_status (*work)(void *context, void *slot, floe_error *err);
    /* On the caller's thread, in order. `worked` is what `work` returned, and `err`, which is never NULL, has
     * its message. May be NULL: then `worked` is the item's result. */
    floe_status (*take)(void *context, void *slot, floe_status worked, floe_error *err);
    /* At a reset, for every slot, used or not. The items that failed or were cancelled come first, in order,
     * so one of them may refer to what a later one owns. May be NULL. */
    void (*release)(void *context, void *slot);
    bool owns_pool; /* the pipeline frees it, even if it cannot be made */
} floe_pipeline_options;

/* `*out` is NULL on failure. */
floe_status floe_pipeline_new(floe_pool *pool, const floe_pipeline_options *options, floe_pipeline **out,
                              floe_error *err);
/* Cancels the items that were not taken, releases the slots and forgets a failure. */
void floe_pipeline_reset(floe_pipeline *pipeline);
/* Resets it first. Accepts NULL. */
void floe_pipeline_free(floe_pipeline *pipeline);

/* The free slot. It stays the same until it is submitted, so an item can be built up bit by bit. */
void *floe_pipeline_slot(floe_pipeline *pipeline);
/* Starts the item in the free slot, and takes the results that make room for it and free the next slot.
 * `weight` is the memory that the item needs, in the unit of the budget. */
floe_status floe_pipeline_submit(floe_pipeline *pipeline, uint64_t weight, floe_error *err);
/* Takes all results. More items may follow. */
floe_status floe_pipeline_drain(floe_pipeline *pipeline, floe_error *err);

/* How many items were submitted and not yet taken. */
size_t floe_pipeline_pending(const floe_pipeline *pipeline);
/* Takes the oldest result, if an item is pending. */
floe_status floe_pipeline_take(floe_pipeline *pipeline, floe_error *err);
/* Takes the results that need no waiting, to learn of a failure early. This alone depends on timing. */
floe_status floe_pipeline_poll(floe_pipeline *pipeline, floe_error *err);

#endif
