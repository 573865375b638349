/* The range planner: which requests it makes, and that every caller gets its own bytes. */
#include "io/planner.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"

#define MIB FLOE_MIB
enum { OBJECT_SIZE = 20 << 20 };

static uint8_t *content;
static floe_backend *memory;
static faulty *counter;
static floe_source *first, *second;

static int set_up(void **state) {
    (void)state;
    uint64_t seed = 1;
    require((content = malloc(OBJECT_SIZE)));
    test_fill(&seed, content, OBJECT_SIZE);
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    assert_ok(floe_backend_put(memory, "1", 0, floe_view_at(content, OBJECT_SIZE), &test_error));
    assert_ok(floe_backend_put(memory, "2", 0, floe_view_at(content, MIB), &test_error));
    counter = faulty_new(memory);
    counter->merge_gap = 100;
    assert_ok(floe_backend_open_source(counter->backend, "1", OBJECT_SIZE, 0, &first, &test_error));
    assert_ok(floe_backend_open_source(counter->backend, "2", MIB, 0, &second, &test_error));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_source_close(first);
    floe_source_close(second);
    faulty_free(counter);
    floe_backend_close(memory);
    free(content);
    return 0;
}

static void read_and_compare(floe_source *source, floe_range *ranges, size_t count,
                             const floe_plan_options *options) {
    for (size_t i = 0; i < count; i++) require((ranges[i].data = malloc(ranges[i].length + 1)));
    assert_ok(floe_source_read_ranges(source, ranges, count, options, &test_error));
    for (size_t i = 0; i < count; i++) {
        require(!memcmp(ranges[i].data, content + ranges[i].offset, ranges[i].length));
        free(ranges[i].data);
    }
}

static void merges_by_gap_and_cap(void **state) {
    (void)state;
    static const struct {
        uint64_t gap, cap, ranges[3][2];
        const char *requests;
    } rows[] = {
        {0, 0, {{10, 5}, {0, 10}}, "0+15 "},
        {0, 0, {{0, 10}, {5, 10}, {7, 1}}, "0+15 "},
        {0, 0, {{3, 4}, {3, 4}}, "3+4 "},
        {0, 0, {{0, 10}, {110, 10}}, "0+120 "}, /* the backend's gap, and one byte more */
        {0, 0, {{0, 10}, {111, 10}}, "0+10 111+10 "},
        {7, 0, {{0, 10}, {17, 10}}, "0+27 "},
        {7, 0, {{0, 10}, {18, 10}}, "0+10 18+10 "},
        {FLOE_NO_GAP, 0, {{0, 10}, {10, 1}, {12, 1}}, "0+11 12+1 "},
        {0, 0, {{0, 4 * MIB}, {4 * MIB, 4 * MIB}}, "0+8388608 "}, /* the default cap, and one byte more */
        {0, 0, {{0, 4 * MIB}, {4 * MIB, 4 * MIB + 1}}, "0+4194304 4194304+4194305 "},
        {0, 0, {{1, 9 * MIB}, {5, 5}}, "1+9437184 "},
        {0, 20, {{0, 10}, {10, 10}, {20, 10}}, "0+20 20+10 "},
        {0, 20, {{0, 5}, {15, 5}}, "0+20 "}, /* a gap counts towards the cap */
        {0, 20, {{0, 5}, {16, 5}}, "0+5 16+5 "},
        {0,
         20,
         {{0, 5}, {5, 30}, {35, 5}},
         "0+5 5+30 35+5 "}, /* a lone range past the cap takes in no neighbour */
        {0, 0, {{0, 3}, {90, 0}, {180, 5}}, "0+3 180+5 "}, /* an empty range bridges nothing */
        {0, 0, {{5, 0}, {OBJECT_SIZE, 0}}, ""},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_range ranges[3];
        for (size_t j = 0; j < 3; j++)
            ranges[j] = (floe_range){rows[i].ranges[j][0], rows[i].ranges[j][1], NULL};
        faulty_reset(counter, 0, FAIL_ONCE);
        read_and_compare(first, ranges, 3,
                         &(floe_plan_options){sizeof(floe_plan_options), rows[i].gap, rows[i].cap});
        floe_buf requests = {0};
        for (size_t j = 0; j < counter->calls; j++)
            floe_buf_printf(&requests, "%" PRIu64 "+%" PRIu64 " ", counter->log[j].offset,
                            counter->log[j].length);
        assert_string_equal(floe_buf_string(&requests), rows[i].requests);
        floe_buf_release(&requests);
    }
}

static void checks_every_range_before_any_read(void **state) {
    (void)state;
    uint8_t data[8];
    const floe_range bad[] = {{OBJECT_SIZE - 1, 2, data}, {UINT64_MAX, 2, data}, {OBJECT_SIZE + 1, 0, data}};
    faulty_reset(counter, 0, FAIL_ONCE);
    for (size_t i = 0; i < FLOE_COUNT(bad); i++)
        assert_fails(
            floe_source_read_ranges(first, (floe_range[]){{0, 1, data}, bad[i]}, 2, NULL, &test_error),
            FLOE_CORRUPT, "store/1");
    assert_fails(
        floe_source_read_ranges(first, (floe_range[]){{0, 1, data}, {9, 1, NULL}}, 2, NULL, &test_error),
        FLOE_INVALID, "byte 9");
    assert_int_equal(counter->calls, 0);
}

static floe_status note_index(void *context, size_t index, floe_view bytes, floe_error *err) {
    floe_buf_printf(context, "%zu:%zu ", index, bytes.len);
    return floe_buf_status(context, err);
}

static void overlaps_sources_and_cancels_after_a_failure(void **state) {
    (void)state;
    const floe_wanted wanted[] = {
        {second, {5000, 1, NULL}}, {first, {9000, 2, NULL}}, {second, {0, 3, NULL}}, {first, {0, 4, NULL}}};
    floe_buf order = {0};
    faulty_reset(counter, 0, FAIL_ONCE);
    assert_ok(floe_planner_read(wanted, 4, NULL, note_index, &order, &test_error));
    assert_string_equal(floe_buf_string(&order), "2:3 0:1 3:4 1:2 ");
    assert_int_equal(counter->most_reads_in_flight, 4);
    floe_buf_release(&order);

    for (size_t n = 0; n < 8; n++) {
        faulty_reset(counter, n / 2 + 1, n % 2 ? FAIL_ONCE : FAIL_LOST_REPLY);
        assert_fails(floe_planner_read(wanted, 4, NULL, NULL, NULL, &test_error), FLOE_IO, "injected");
        assert_int_equal(counter->reads_in_flight, 0);
    }
}

static void requests_in_flight_are_many_but_bounded(void **state) {
    (void)state;
    floe_range ranges[300];
    for (size_t i = 0; i < FLOE_COUNT(ranges); i++)
        ranges[i] = (floe_range){(FLOE_COUNT(ranges) - i) * 1000, 10, NULL};
    faulty_reset(counter, 0, FAIL_ONCE);
    read_and_compare(first, ranges, FLOE_COUNT(ranges), NULL);
    require(counter->calls == 300 && counter->most_reads_in_flight == 128);

    /* Ranges without memory of their own: 8 MiB each, of which 64 MiB are held at a time. */
    floe_wanted wanted[12];
    for (size_t i = 0; i < FLOE_COUNT(wanted); i++) wanted[i] = (floe_wanted){first, {i, 8 * MIB, NULL}};
    faulty_reset(counter, 0, FAIL_ONCE);
    assert_ok(floe_planner_read(wanted, FLOE_COUNT(wanted), NULL, NULL, NULL, &test_error));
    require(counter->calls == 12 && counter->most_reads_in_flight == 8);
}

static void a_failed_allocation_leaves_nothing_in_flight(void **state) {
    (void)state;
    uint8_t data[4];
    const floe_range ranges[] = {{0, 1, data}, {2, 1, data + 1}, {5000, 1, data + 2}, {5002, 1, data + 3}};
    bool armed = false;
    faulty_reset(counter, 0, FAIL_ONCE);
    for (uint64_t nth = 1; !armed; nth++) {
        test_fail_allocation(nth);
        floe_status s = floe_source_read_ranges(first, ranges, FLOE_COUNT(ranges), NULL, &test_error);
        armed = test_fail_allocation(0);
        require(s == (armed ? FLOE_OK : FLOE_NO_MEMORY) && !counter->reads_in_flight);
    }
}

static floe_status read_plainly(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    (void)err;
    ++*(size_t *)self;
    for (size_t i = 0; i < count; i++) memcpy(ranges[i].data, content + ranges[i].offset, ranges[i].length);
    return FLOE_OK;
}

static void random_batches_come_back_right_from_every_kind_of_source(void **state) {
    (void)state;
    size_t batches = 0;
    floe_source *sources[3] = {first};
    floe_source_ops ops = {.size = sizeof ops, .read = read_plainly};
    assert_ok(floe_source_open(&ops, &batches, "plain", OBJECT_SIZE, &sources[1], &test_error));
    assert_ok(floe_source_open_memory(floe_view_at(content, OBJECT_SIZE), "lent", &sources[2], &test_error));
    faulty_reset(counter, 0, FAIL_ONCE);
    for (uint64_t round = 0, seed = 7; round < 90; round++) {
        floe_range ranges[400];
        size_t count = test_below(&seed, FLOE_COUNT(ranges));
        for (size_t i = 0; i < count; i++)
            ranges[i] =
                (floe_range){test_below(&seed, 100000), test_below(&seed, round % 2 ? 200 : 20), NULL};
        floe_plan_options options = {sizeof options, test_below(&seed, 300), test_below(&seed, 2000)};
        read_and_compare(sources[round % 3], ranges, count, &options);
    }
    assert_in_range(batches, 1, 30 * 4); /* a plain source gets a window's requests in one call */
    floe_source_close(sources[1]);
    floe_source_close(sources[2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merges_by_gap_and_cap),
        cmocka_unit_test(checks_every_range_before_any_read),
        cmocka_unit_test(overlaps_sources_and_cancels_after_a_failure),
        cmocka_unit_test(requests_in_flight_are_many_but_bounded),
        cmocka_unit_test(a_failed_allocation_leaves_nothing_in_flight),
        cmocka_unit_test(random_batches_come_back_right_from_every_kind_of_source),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
