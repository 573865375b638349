/* The order of a scan, as arithmetic: no I/O, and no memory for each item. Checkpoints count items of it, so
 * it must never change for the same subset and options. docs/scans.md describes it. */
#ifndef FLOE_OPS_SCAN_ORDER_H
#define FLOE_OPS_SCAN_ORDER_H

#include <floeberg/view.h>

typedef struct {
    floe_scan_order kind;
    uint64_t items, key;
    /* Neighbours that go to one shard, and to one part. A piece is a block, unless parts are short. */
    uint64_t block_items, piece_items;
    uint64_t shard_first, shard_length; /* in the sequence of all items */
    uint64_t first, length;             /* the part, likewise */
    uint64_t windows;                   /* of the part. They differ in length by at most one */
} floe_order_plan;

/* Checks the options. `bytes` is what the items take, roughly. */
floe_status floe_order_plan_init(floe_order_plan *plan, const floe_scan_options *options, uint64_t items,
                                 uint64_t bytes, floe_error *err);

/* An index counts the part's items as the scan gives them. This is the one past the window of `index`. */
uint64_t floe_order_window_end(const floe_order_plan *plan, uint64_t index);
/* The positions of `count` items from `index` on. For a scan by path, their ranks. */
void floe_order_positions(const floe_order_plan *plan, uint64_t index, size_t count, uint64_t *out);

#endif
