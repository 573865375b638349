/* The order of scans as arithmetic: what it covers, how well it mixes, and that it never changes. */
#include "ops/scan/order.h"
#include "support/check.h"
#include "util/hash.h"

enum { CLASSES = 10, BATCH = 64 };

typedef struct {
    uint64_t *at;
    size_t count;
} sequence;

static sequence order_of(floe_scan_options options, uint64_t items, uint64_t item_bytes) {
    floe_order_plan plan;
    assert_ok(floe_order_plan_init(&plan, &options, items, items * item_bytes, &test_error));
    sequence s = {calloc(plan.length + 1, sizeof *s.at), plan.length};
    require(s.at);
    floe_order_positions(&plan, 0, s.count, s.at);
    return s;
}

static size_t mark(sequence s, bool *seen, uint64_t items) {
    for (size_t i = 0; i < s.count; i++) {
        require(s.at[i] < items && !seen[s.at[i]]);
        seen[s.at[i]] = true;
    }
    free(s.at);
    return s.count;
}

/* Returns the shard's length. */
static uint64_t mark_shard(floe_scan_options o, uint64_t items, uint64_t item_bytes, bool *seen) {
    uint64_t length = 0, odd_parts = 0;
    for (o.part = 0; o.part < o.parts; o.part++) {
        size_t count = mark(order_of(o, items, item_bytes), seen, items);
        length += count;
        odd_parts += count % o.part_multiple != 0;
    }
    require(odd_parts <= 1);
    return length;
}

static void test_shards_and_parts_cover_each_item_once(void **state) {
    (void)state;
    for (uint64_t seed = 0, random = 1; seed < 1500; seed++) {
        uint64_t items = test_below(&random, seed % 3 ? 3000 : 40), bytes = 1 << test_below(&random, 21);
        floe_scan_options o = {.order = seed % 4 ? FLOE_SCAN_SHUFFLE : test_below(&random, 4),
                               .flags = seed % 5 ? 0 : FLOE_SCAN_EVEN,
                               .seed = seed,
                               .shards = 1 + test_below(&random, 9),
                               .limit = seed % 7 ? 0 : test_below(&random, 300),
                               .part_multiple = 1 + test_below(&random, 20),
                               .window_blocks = test_below(&random, 9)};
        bool seen[3000] = {0};
        for (; o.shard < o.shards; o.shard++) {
            uint64_t expected = items / o.shards + (!o.flags && o.shard < items % o.shards);
            o.parts = 1 + test_below(&random, 5); /* ranks may have different numbers of workers */
            if (mark_shard(o, items, bytes, seen) != (o.limit ? floe_min(expected, o.limit) : expected))
                test_fail("seed %" PRIu64 ": shard %" PRIu64 " has the wrong length", seed, o.shard);
        }
    }
}

static void test_any_stretch_can_be_computed_alone(void **state) {
    (void)state;
    floe_scan_options o = {.seed = 3, .shard = 1, .shards = 2, .part = 2, .parts = 3, .window_blocks = 4};
    for (uint64_t random = 1; o.order <= FLOE_SCAN_FULL_SHUFFLE; o.order++) {
        floe_order_plan plan;
        sequence all = order_of(o, 9001, 8192);
        assert_ok(floe_order_plan_init(&plan, &o, 9001, UINT64_C(9001) * 8192, &test_error));
        for (int i = 0; i < 100; i++) {
            uint64_t part[500], from = test_below(&random, all.count - FLOE_COUNT(part));
            floe_order_positions(&plan, from, FLOE_COUNT(part), part);
            assert_memory_equal(part, all.at + from, sizeof part);
        }
        free(all.at);
    }
}

/* Checkpoints count items of these orders. The values were recorded from this code. */
static void test_orders_never_change(void **state) {
    (void)state;
    static const struct {
        floe_scan_options options;
        uint64_t items, item_bytes, hash;
    } cases[] = {{{.order = FLOE_SCAN_SHUFFLE}, 10000, 16384, 0x297f3c599865d165},
                 {{.order = FLOE_SCAN_SHUFFLE, .seed = 7, .epoch = 2, .shard = 2, .shards = 3},
                  200000,
                  100,
                  0xe15c8ed3707bbf95},
                 {{.order = FLOE_SCAN_SHUFFLE, .shards = 2, .part = 1, .parts = 4, .part_multiple = 32},
                  1797,
                  150,
                  0xd8dd37de2de60479},
                 {{.order = FLOE_SCAN_SHUFFLE, .seed = UINT64_MAX, .window_blocks = 16},
                  500,
                  1 << 30,
                  0x3036462201d518d5},
                 {{.order = FLOE_SCAN_FULL_SHUFFLE, .seed = 7, .shard = 1, .shards = 2},
                  10000,
                  16384,
                  0x2be425e1d70d225b}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        sequence s = order_of(cases[i].options, cases[i].items, cases[i].item_bytes);
        floe_buf bytes = {0};
        for (size_t k = 0; k < s.count; k++) floe_buf_le(&bytes, s.at[k], 8);
        assert_int_equal(floe_hash(floe_buf_view(&bytes)), cases[i].hash);
        floe_buf_release(&bytes);
        free(s.at);
    }
}

/* The classes in a batch, on average and at least, where the items are stored class by class. */
typedef struct {
    double mean;
    int least;
} variety;

static variety classes_per_batch(floe_scan_options o, uint64_t items, uint64_t item_bytes) {
    variety v = {.least = CLASSES};
    size_t batches = 0;
    for (uint64_t n = 0; n < o.shards * o.parts; n++) {
        o.shard = n / o.parts;
        o.part = n % o.parts;
        sequence s = order_of(o, items, item_bytes);
        for (size_t first = 0; first + BATCH <= s.count; first += BATCH, batches++) {
            unsigned classes = 0;
            for (size_t i = first; i < first + BATCH; i++) classes |= 1u << s.at[i] * CLASSES / items;
            v.mean += __builtin_popcount(classes);
            v.least = (int)floe_min(v.least, __builtin_popcount(classes));
        }
        free(s.at);
    }
    v.mean /= (double)batches;
    return v;
}

/* A true permutation puts 9.99 of 10 classes into a batch of 64. */
static void test_batches_are_mixed_though_classes_lie_together(void **state) {
    (void)state;
    static const struct {
        uint64_t items, item_bytes, shards, parts;
        double mean;
    } cases[] = {{10000, 16384, 1, 1, 9.9}, {100000, 110000, 8, 4, 9.9}, {500000, 100, 1, 1, 9.9},
                 {10000, 16384, 2, 4, 9.5}, {60000, 300, 2, 4, 9.0},     {1797, 150, 2, 2, 9.0}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_scan_options o = {
            .order = FLOE_SCAN_SHUFFLE, .shards = cases[i].shards, .parts = cases[i].parts};
        variety v = classes_per_batch(o, cases[i].items, cases[i].item_bytes);
        if (v.mean < cases[i].mean || v.least < 6)
            test_fail("case %zu: %.2f classes in a batch, and at least %d", i, v.mean, v.least);
    }
}

static double chi_square(const unsigned *counts, size_t cells, double expected) {
    double sum = 0;
    for (size_t i = 0; i < cells; i++) sum += (counts[i] - expected) * (counts[i] - expected) / expected;
    return sum;
}

/* The bounds below are exceeded by chance about once in a thousand. */
static void test_every_permutation_is_as_likely(void **state) {
    (void)state;
    for (uint64_t order = FLOE_SCAN_SHUFFLE; order <= FLOE_SCAN_FULL_SHUFFLE; order++) {
        unsigned counts[120] = {0};
        for (uint64_t seed = 0; seed < 12000; seed++) {
            sequence s = order_of((floe_scan_options){.order = order, .seed = seed}, 5, 1000);
            size_t rank = 0;
            for (size_t i = 0; i < 5; i++) {
                rank *= 5 - i;
                for (size_t k = i + 1; k < 5; k++) rank += s.at[k] < s.at[i];
            }
            counts[rank]++;
            free(s.at);
        }
        require(chi_square(counts, FLOE_COUNT(counts), 100) < 173);
    }
}

static void test_any_item_may_come_first_or_last_and_in_any_shard(void **state) {
    (void)state;
    enum { ITEMS = 10010, CELLS = 35, EPOCHS = 100 * CELLS };
    for (uint64_t shard = 0; shard < 2; shard++) {
        unsigned counts[CELLS] = {0};
        for (uint64_t epoch = 0, position; epoch < EPOCHS; epoch++) {
            floe_scan_options o = {.order = FLOE_SCAN_SHUFFLE, .epoch = epoch, .shard = shard, .shards = 2};
            floe_order_plan plan;
            assert_ok(floe_order_plan_init(&plan, &o, ITEMS, UINT64_C(16384) * ITEMS, &test_error));
            floe_order_positions(&plan, shard ? plan.length - 1 : 0, 1, &position);
            counts[position * CELLS / ITEMS]++;
        }
        require(chi_square(counts, CELLS, 100) < 66);
    }
}

static void test_seeds_and_epochs_give_unrelated_orders(void **state) {
    (void)state;
    sequence s[4];
    for (uint64_t i = 0; i < 4; i++)
        s[i] = order_of((floe_scan_options){.order = FLOE_SCAN_SHUFFLE, .seed = i / 2, .epoch = i % 2}, 10000,
                        16384);
    for (size_t a = 0; a < 4; a++) {
        size_t same = 0, neighbours = 0;
        for (size_t i = 1; i < s[a].count; i++) {
            neighbours += s[a].at[i] == s[a].at[i - 1] + 1;
            for (size_t b = 0; b < a; b++) same += s[a].at[i] == s[b].at[i];
        }
        require(same < 20 && neighbours < 20);
    }
    for (size_t i = 0; i < 4; i++) free(s[i].at);
}

static void test_extreme_options_do_not_overflow(void **state) {
    (void)state;
    const uint64_t items = UINT64_C(1) << 50;
    floe_scan_options o = {.order = FLOE_SCAN_SHUFFLE, .shard = 5, .shards = 7, .part = 2, .parts = 3};
    floe_order_plan plan;
    uint64_t last[2];
    assert_ok(floe_order_plan_init(&plan, &o, items, UINT64_MAX, &test_error));
    floe_order_positions(&plan, plan.length - 2, 2, last);
    require(last[0] < items && last[1] < items && last[0] != last[1]);

    o.shards = o.parts = o.limit = o.part_multiple = UINT64_MAX;
    o.part = 0;
    assert_int_equal(mark(order_of(o, 10, 10), (bool[10]){0}, 10), 1);
    o.shard = o.part = UINT64_MAX - 1;
    assert_int_equal(mark(order_of(o, 10, 10), (bool[10]){0}, 10), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shards_and_parts_cover_each_item_once),
        cmocka_unit_test(test_any_stretch_can_be_computed_alone),
        cmocka_unit_test(test_orders_never_change),
        cmocka_unit_test(test_batches_are_mixed_though_classes_lie_together),
        cmocka_unit_test(test_every_permutation_is_as_likely),
        cmocka_unit_test(test_any_item_may_come_first_or_last_and_in_any_shard),
        cmocka_unit_test(test_seeds_and_epochs_give_unrelated_orders),
        cmocka_unit_test(test_extreme_options_do_not_overflow)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
