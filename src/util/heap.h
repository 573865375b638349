/* A binary heap of pointers, least first, for merging sorted streams. */
#ifndef FLOE_UTIL_HEAP_H
#define FLOE_UTIL_HEAP_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void **items; /* the caller's */
    size_t count;
    bool (*before)(const void *a, const void *b);
} floe_heap;

/* Restores the order after the item at `at` has grown. */
static inline void floe_heap_sink(floe_heap *heap, size_t at) {
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && heap->before(heap->items[child + 1], heap->items[child])) child++;
        if (!heap->before(heap->items[child], heap->items[at])) break;
        void *moved = heap->items[at];
        heap->items[at] = heap->items[child];
        heap->items[child] = moved;
    }
}

static inline void floe_heap_build(floe_heap *heap) {
    for (size_t at = heap->count / 2; at--;) floe_heap_sink(heap, at);
}

/* The least stream has moved on to its next item, or has ended. */
static inline void floe_heap_advance(floe_heap *heap, bool ended) {
    if (ended) heap->items[0] = heap->items[--heap->count];
    floe_heap_sink(heap, 0);
}

#endif
