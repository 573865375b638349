/* Orders ranges and merges neighbours. */
#include "io/plan.h"

#include "util/source.h"

#include <stdlib.h>

enum { DEFAULT_CAP = 8 << 20 };

static int compare_items(const void *left, const void *right) {
    const floe_plan_item *a = left, *b = right;
    if (a->source_rank != b->source_rank) return floe_order(a->source_rank, b->source_rank);
    return a->offset != b->offset ? floe_order(a->offset, b->offset) : floe_order(a->index, b->index);
}

static void sort_items(floe_plan_item *items, size_t count) {
    size_t sorted = 1;
    while (sorted < count && compare_items(&items[sorted - 1], &items[sorted]) < 0) sorted++;
    if (sorted < count) qsort(items, count, sizeof *items, compare_items);
}

/* Ranks each source by where it first appears, so that the order of requests does not hang on addresses. */
static void rank_sources(floe_plan_item *items, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t rank = items[first].index;
        for (; end < count && items[end].source_rank == items[first].source_rank; end++)
            rank = (size_t)floe_min(rank, items[end].index);
        for (size_t i = first; i < end; i++) items[i].source_rank = rank;
    }
}

floe_status floe_plan_init(floe_plan *plan, const floe_wanted *wanted, size_t count,
                           const floe_plan_options *options, floe_error *err) {
    *plan = (floe_plan){.wanted = wanted, .count = count};
    floe_sized_copy(&plan->options, options);
    if (!plan->options.merge_cap) plan->options.merge_cap = DEFAULT_CAP;
    for (size_t i = 0; i < count; i++)
        FLOE_TRY(floe_source_check(wanted[i].source, wanted[i].range.offset, wanted[i].range.length, err));
    if (!(plan->items = calloc(count + 1, sizeof *plan->items))) return floe_no_memory(err);
    for (size_t i = 0; i < count; i++)
        plan->items[i] = (floe_plan_item){(uintptr_t)wanted[i].source, wanted[i].range.offset, i};
    sort_items(plan->items, count);
    rank_sources(plan->items, count);
    sort_items(plan->items, count);
    return FLOE_OK;
}

void floe_plan_release(floe_plan *plan) { free(plan->items); }

static uint64_t gap_of(const floe_plan *plan, const floe_source *source) {
    if (plan->options.merge_gap) return plan->options.merge_gap == FLOE_NO_GAP ? 0 : plan->options.merge_gap;
    return source->ops.merge_gap ? source->ops.merge_gap(source->self) : 0;
}

static bool take_in(floe_span *span, const floe_range *range, uint64_t gap, uint64_t cap) {
    if (!range->length) return true;
    if (!span->length) {
        span->offset = range->offset;
        span->length = range->length;
        return true;
    }
    uint64_t start = range->offset - span->offset, end = start + range->length;
    if (end <= span->length) return true; /* it costs nothing, even past the cap */
    if (end > cap || (start > span->length && start - span->length > gap)) return false;
    span->length = (size_t)end;
    return true;
}

bool floe_plan_next(floe_plan *plan, floe_span *out) {
    if (plan->planned == plan->count) return false;
    *out =
        (floe_span){.source = plan->wanted[plan->items[plan->planned].index].source, .first = plan->planned};
    uint64_t gap = gap_of(plan, out->source);
    for (; plan->planned < plan->count; plan->planned++) {
        const floe_wanted *next = &plan->wanted[plan->items[plan->planned].index];
        if (next->source != out->source || !take_in(out, &next->range, gap, plan->options.merge_cap)) break;
    }
    out->end = plan->planned;
    return true;
}
