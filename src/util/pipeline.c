/* The ordered parallel pipeline: a ring of tasks on a pool. */
#include "util/pipeline.h"

#include "util/bytes.h"
#include "util/error.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    floe_task task;
    const floe_pipeline_options *options;
    void *slot;
    uint64_t weight;
} item;

struct floe_pipeline {
    floe_pipeline_options options;
    floe_pool *pool;
    size_t taken, submitted; /* the items between these positions are pending */
    uint64_t weight;         /* of those */
    floe_error failure;
    uint8_t *slots;
    item ring[];
};

static item *item_at(floe_pipeline *p, size_t position) { return &p->ring[position % p->options.slots]; }

static floe_status run_item(floe_task *task, floe_error *err) {
    const item *it = (item *)task;
    return it->options->work(it->options->context, it->slot, err);
}

floe_status floe_pipeline_new(floe_pool *pool, const floe_pipeline_options *options, floe_pipeline **out,
                              floe_error *err) {
    assert(options->slots && options->slot_size && options->work);
    *out = NULL;
    floe_pipeline *p = calloc(1, sizeof *p + options->slots * sizeof(item));
    if (!p || !(p->slots = calloc(options->slots, options->slot_size))) {
        free(p);
        if (options->owns_pool) floe_pool_free(pool);
        return floe_no_memory(err);
    }
    p->options = *options;
    if (!options->budget) p->options.budget = UINT64_MAX;
    p->pool = pool;
    for (size_t i = 0; i < options->slots; i++)
        p->ring[i] = (item){{.run = run_item}, &p->options, p->slots + i * options->slot_size, 0};
    *out = p;
    return FLOE_OK;
}

/* Newest first, so that the pool starts none of them while an older one is awaited. */
static void cancel_pending(floe_pipeline *p) {
    for (; p->submitted > p->taken; p->submitted--)
        floe_pool_cancel(p->pool, &item_at(p, p->submitted - 1)->task);
}

void floe_pipeline_reset(floe_pipeline *p) {
    cancel_pending(p);
    for (size_t i = 0; p->options.release && i < p->options.slots; i++)
        p->options.release(p->options.context, item_at(p, p->taken + i)->slot);
    p->weight = 0;
    p->failure.status = FLOE_OK;
}

void floe_pipeline_free(floe_pipeline *p) {
    if (!p) return;
    floe_pipeline_reset(p);
    if (p->options.owns_pool) floe_pool_free(p->pool);
    free(p->slots);
    free(p);
}

size_t floe_pipeline_pending(const floe_pipeline *p) { return p->submitted - p->taken; }

void *floe_pipeline_slot(floe_pipeline *p) { return item_at(p, p->submitted)->slot; }

static void take_oldest(floe_pipeline *p) {
    item *it = item_at(p, p->taken);
    floe_status s = floe_pool_wait(p->pool, &it->task, &p->failure);
    if (p->options.take) s = p->options.take(p->options.context, it->slot, s, &p->failure);
    if ((p->failure.status = s)) {
        cancel_pending(p); /* this item stays the oldest, and so is released first */
    } else {
        p->weight -= it->weight;
        p->taken++;
    }
}

floe_status floe_pipeline_submit(floe_pipeline *p, uint64_t weight, floe_error *err) {
    assert(floe_pipeline_pending(p) < p->options.slots);
    while (floe_pipeline_pending(p) && !floe_fits(p->weight, weight, p->options.budget)) take_oldest(p);
    FLOE_TRY(floe_error_copy(err, &p->failure));
    item *it = item_at(p, p->submitted++);
    p->weight += it->weight = weight;
    floe_pool_submit(p->pool, &it->task);
    if (floe_pipeline_pending(p) == p->options.slots) take_oldest(p);
    return floe_error_copy(err, &p->failure);
}

floe_status floe_pipeline_take(floe_pipeline *p, floe_error *err) {
    if (floe_pipeline_pending(p)) take_oldest(p);
    return floe_error_copy(err, &p->failure);
}

floe_status floe_pipeline_drain(floe_pipeline *p, floe_error *err) {
    while (floe_pipeline_pending(p)) take_oldest(p);
    return floe_error_copy(err, &p->failure);
}

floe_status floe_pipeline_poll(floe_pipeline *p, floe_error *err) {
    while (floe_pipeline_pending(p) && floe_pool_done(p->pool, &item_at(p, p->taken)->task)) take_oldest(p);
    return floe_error_copy(err, &p->failure);
}
