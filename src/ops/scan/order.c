/* Lines all items up, cuts the line into shards, parts and windows, and mixes each window. */
#include "ops/scan/order.h"

#include "util/bytes.h"
#include "util/error.h"

enum {
    BLOCK_BYTES = 1 << 20,
    MOST_BLOCK_ITEMS = 1024,
    WINDOW_BLOCKS = 96, /* two windows fit the default budget */
    MOST_WINDOW_BLOCKS = 1 << 16,
    UNMIXED_WINDOW_ITEMS = 4096,
    LEAST_BLOCKS = 32, /* in a shard or a part. With fewer, whole classes would be missing from it */
    ROUNDS = 8,
    LEAST_BITS = 6
};

/* ---- Permutations ---- */

/* The last step of SplitMix64. */
static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static uint64_t derive(uint64_t key, uint64_t use) {
    return scramble(key + (use + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* A Feistel network on the numbers below a power of two. It is applied until the result is below `count`. */
typedef struct {
    uint64_t count, keys[ROUNDS];
    unsigned low_bits, high_bits;
} permutation;

static permutation permutation_of(uint64_t count, uint64_t key) {
    /* More numbers than `count`, since the network itself makes even permutations only. */
    unsigned bits = (unsigned)floe_max(64 - (unsigned)__builtin_clzll(count | 1), LEAST_BITS);
    permutation p = {.count = count, .low_bits = bits / 2, .high_bits = bits - bits / 2};
    for (size_t i = 0; i < ROUNDS; i++) p.keys[i] = derive(key, i);
    return p;
}

static uint64_t round_bits(uint64_t half, uint64_t key, unsigned bits) {
    uint64_t x = (half ^ key) * UINT64_C(0xbf58476d1ce4e5b9);
    return (x ^ x >> 32) * UINT64_C(0x94d049bb133111eb) >> (64 - bits);
}

static uint64_t permute(const permutation *p, uint64_t x) {
    do {
        uint64_t high = x >> p->low_bits, low = x ^ high << p->low_bits;
        for (size_t i = 0; i < ROUNDS; i += 2) {
            high ^= round_bits(low, p->keys[i], p->high_bits);
            low ^= round_bits(high, p->keys[i + 1], p->low_bits);
        }
        x = high << p->low_bits | low;
    } while (x >= p->count);
    return x;
}

/* ---- Cuts ---- */

static uint64_t divide_up(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }

/* Where piece `index` starts, if `total` is cut into `pieces` with the longer ones first. */
static uint64_t cut(uint64_t total, uint64_t pieces, uint64_t index) {
    return total / pieces * index + floe_min(index, total % pieces);
}

static uint64_t window_of(const floe_order_plan *plan, uint64_t index) {
    uint64_t shorter = plan->length / plan->windows, longer_ones = plan->length % plan->windows;
    return index < longer_ones * (shorter + 1) ? index / (shorter + 1) : (index - longer_ones) / shorter;
}

uint64_t floe_order_window_end(const floe_order_plan *plan, uint64_t index) {
    return cut(plan->length, plan->windows, window_of(plan, index) + 1);
}

/* Rounded up to three binary digits, so that stores of the same files agree although their suffixes differ in
 * length by a little. */
static uint64_t block_items_for(uint64_t items, uint64_t bytes) {
    uint64_t item_bytes = floe_max(bytes / floe_max(items, 1), 1), step = 1;
    uint64_t least = floe_min(divide_up(BLOCK_BYTES, item_bytes), MOST_BLOCK_ITEMS);
    while (least > 8 * step) step *= 2;
    return divide_up(least, step) * step;
}

static uint64_t block_items_within(uint64_t block_items, uint64_t share) {
    return floe_min(block_items, floe_max(share / LEAST_BLOCKS, 1));
}

static floe_status check_cut(const char *what, uint64_t index, uint64_t count, floe_error *err) {
    if (index < count) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "there is no %s %" PRIu64 " of %" PRIu64 ": they count from 0", what,
                     index, count);
}

static void cut_part(floe_order_plan *plan, const floe_scan_options *o, uint64_t shards, uint64_t parts) {
    uint64_t first = cut(plan->items, shards, o->shard);
    uint64_t length =
        o->flags & FLOE_SCAN_EVEN ? plan->items / shards : cut(plan->items, shards, o->shard + 1) - first;
    if (o->limit) length = floe_min(length, o->limit);
    /* What is left over goes to the part whose turn is next, so that a short batch comes last. */
    uint64_t multiple = floe_max(o->part_multiple, 1), whole = length / multiple, odd_part = whole % parts;
    uint64_t start = cut(whole, parts, o->part) * multiple + (o->part > odd_part ? length % multiple : 0);
    uint64_t end = cut(whole, parts, o->part + 1) * multiple + (o->part >= odd_part ? length % multiple : 0);
    plan->shard_first = first;
    plan->shard_length = length;
    plan->first = first + start;
    plan->length = end - start;
}

floe_status floe_order_plan_init(floe_order_plan *plan, const floe_scan_options *o, uint64_t items,
                                 uint64_t bytes, floe_error *err) {
    uint64_t shards = floe_max(o->shards, 1), parts = floe_max(o->parts, 1);
    if (o->order > FLOE_SCAN_BY_PATH)
        return floe_fail(err, FLOE_INVALID, "there is no scan order %" PRIu64, o->order);
    if (o->window_blocks > MOST_WINDOW_BLOCKS)
        return floe_fail(err, FLOE_INVALID, "a window of %" PRIu64 " blocks is past the limit of %d",
                         o->window_blocks, MOST_WINDOW_BLOCKS);
    FLOE_TRY(check_cut("shard", o->shard, shards, err));
    FLOE_TRY(check_cut("part", o->part, parts, err));
    uint64_t usual = block_items_for(items, bytes);
    *plan = (floe_order_plan){.kind = (floe_scan_order)o->order,
                              .items = items,
                              .key = derive(derive(0, o->seed), o->epoch),
                              .block_items = block_items_within(usual, items / shards)};
    cut_part(plan, o, shards, parts);
    plan->piece_items =
        parts > 1 ? block_items_within(plan->block_items, plan->shard_length / parts) : plan->block_items;
    uint64_t window_items = usual * (o->window_blocks ? o->window_blocks : WINDOW_BLOCKS);
    if (plan->kind != FLOE_SCAN_SHUFFLE) window_items = floe_min(window_items, UNMIXED_WINDOW_ITEMS);
    plan->windows = divide_up(plan->length, floe_max(window_items, 1));
    return FLOE_OK;
}

/* ---- Positions ---- */

enum { FOR_LINE, FOR_ROTATION, FOR_WINDOWS, FOR_PIECES };

/* Permutes runs of `run_items` neighbours. What is left over stays last. */
static uint64_t permute_runs(const permutation *runs, uint64_t run_items, uint64_t at) {
    uint64_t run = at / run_items;
    return run < runs->count ? at + (permute(runs, run) - run) * run_items : at;
}

/* Blocks start at a random item, and wrap around, so the short one is random too. Pieces are dealt within
 * the shard, since its items must not depend on the number of parts: ranks may differ in that. */
static void mix_window(const floe_order_plan *plan, uint64_t index, size_t count, uint64_t *out) {
    uint64_t start = cut(plan->length, plan->windows, window_of(plan, index));
    uint64_t rotation = derive(plan->key, FOR_ROTATION) % plan->items;
    permutation blocks = permutation_of(plan->items / plan->block_items, derive(plan->key, FOR_LINE));
    permutation pieces = permutation_of(plan->shard_length / plan->piece_items,
                                        derive(derive(plan->key, FOR_PIECES), plan->shard_first));
    permutation window = permutation_of(floe_order_window_end(plan, index) - start,
                                        derive(derive(plan->key, FOR_WINDOWS), plan->first + start));
    for (size_t i = 0; i < count; i++) {
        uint64_t at = plan->first + start + permute(&window, index + i - start);
        if (plan->piece_items < plan->block_items)
            at = plan->shard_first + permute_runs(&pieces, plan->piece_items, at - plan->shard_first);
        at = permute_runs(&blocks, plan->block_items, at) + rotation;
        out[i] = at < plan->items ? at : at - plan->items;
    }
}

void floe_order_positions(const floe_order_plan *plan, uint64_t index, size_t count, uint64_t *out) {
    if (plan->kind == FLOE_SCAN_SHUFFLE) {
        for (size_t done = 0, step; done < count; done += step) {
            step = (size_t)floe_min(count - done, floe_order_window_end(plan, index + done) - (index + done));
            mix_window(plan, index + done, step, out + done);
        }
        return;
    }
    permutation line = permutation_of(plan->items, derive(plan->key, FOR_LINE));
    for (size_t i = 0; i < count; i++) {
        uint64_t at = plan->first + index + i;
        out[i] = plan->kind == FLOE_SCAN_FULL_SHUFFLE ? permute(&line, at) : at;
    }
}
