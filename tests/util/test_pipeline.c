/* The ordered pipeline, with and without threads. */
#include "support/check.h"
#include "util/pipeline.h"

#include <unistd.h>

enum { ITEMS = 200, NONE = ITEMS };

typedef struct {
    size_t number, square, uses;
    uint64_t weight;
    bool pending;
} slot;

typedef struct {
    size_t work_fails_at, take_fails_at;
    bool tolerant;
    atomic_size_t worked;
    size_t taken, released, uses, last_released;
    uint64_t weight;
} record;

static floe_status square(void *context, void *item, floe_error *err) {
    record *r = context;
    slot *s = item;
    s->square = s->number * s->number;
    r->worked++;
    return s->number == r->work_fails_at ? floe_fail(err, FLOE_IO, "work failed") : FLOE_OK;
}

static floe_status take(void *context, void *item, floe_status worked, floe_error *err) {
    record *r = context;
    slot *s = item;
    assert_int_equal(s->number, r->taken++);
    assert_int_equal(s->square, s->number * s->number);
    if (worked) assert_string_equal(err->message, "work failed");
    if (worked && !r->tolerant) return worked;
    if (s->number == r->take_fails_at) return floe_fail(err, FLOE_INVALID, "take failed");
    s->pending = false;
    r->weight -= s->weight;
    return FLOE_OK;
}

static void release(void *context, void *item) {
    record *r = context;
    const slot *s = item;
    r->released++;
    r->uses += s->uses;
    if (!s->pending) return;
    require(s->number > r->last_released);
    r->last_released = s->number;
}

static void results_come_in_order_within_the_limits_until_one_fails(void **state) {
    (void)state;
    static const struct {
        size_t slots;
        uint64_t budget;
        size_t work_fails_at, take_fails_at;
        bool tolerant;
        floe_status status;
        size_t taken, most_pending;
    } rows[] = {
        {1, 0, NONE, NONE, false, FLOE_OK, ITEMS, 0},
        {8, 0, NONE, NONE, false, FLOE_OK, ITEMS, 7},
        {64, 10, NONE, NONE, false, FLOE_OK, ITEMS, 5},
        {8, 1, NONE, NONE, false, FLOE_OK, ITEMS, 2},
        {64, 10, 20, NONE, false, FLOE_IO, 21, 5},
        {8, 0, 20, NONE, false, FLOE_IO, 21, 7},
        {8, 0, 20, NONE, true, FLOE_OK, ITEMS, 7},
        {8, 0, NONE, 30, false, FLOE_INVALID, 31, 7},
        {8, 0, ITEMS - 2, NONE, false, FLOE_IO, ITEMS - 1, 7},
    };
    for (size_t i = 0; i < 2 * FLOE_COUNT(rows); i++) {
        __typeof__(rows[0]) row = rows[i / 2];
        unsigned threads = i % 2 ? 4 : 0;
        record r = {row.work_fails_at, row.take_fails_at, .tolerant = row.tolerant};
        floe_pipeline_options options = {row.slots, sizeof(slot), row.budget, .context = &r,
                                         square,    take,         release};
        floe_pool *pool;
        floe_pipeline *p;
        assert_ok(floe_pool_new(threads, NULL, &pool, &test_error));
        assert_ok(floe_pipeline_new(pool, &options, &p, &test_error));
        size_t submitted = 0, most_pending = 0;
        for (floe_status s = FLOE_OK; !s && submitted < ITEMS; submitted++) {
            slot *next = floe_pipeline_slot(p);
            require(!next->pending);
            *next = (slot){submitted, 0, next->uses + 1, submitted % 7, true};
            r.weight += next->weight;
            s = floe_pipeline_submit(p, next->weight, NULL);
            require(s || !row.budget || r.weight <= row.budget || floe_pipeline_pending(p) == 1);
            most_pending = (size_t)floe_max(most_pending, floe_pipeline_pending(p));
        }
        assert_int_equal(floe_pipeline_drain(p, &test_error), row.status);
        if (row.status) assert_fails(floe_pipeline_submit(p, 0, &test_error), row.status, "failed");
        assert_int_equal(floe_pipeline_pending(p), 0);
        floe_pipeline_free(p);
        floe_pool_free(pool);
        assert_int_equal(r.taken, row.taken);
        assert_int_equal(most_pending, row.most_pending);
        assert_int_equal(r.released, row.slots);
        assert_int_equal(r.uses, submitted);
        require(threads || r.worked == r.taken);
    }
}

static void polling_never_waits_and_freeing_cancels(void **state) {
    (void)state;
    record r = {.work_fails_at = NONE};
    floe_pipeline_options options = {8, sizeof(slot), .context = &r, .work = square, .owns_pool = true};
    floe_pool *pool;
    floe_pipeline *p;
    assert_ok(floe_pool_new(0, NULL, &pool, &test_error));
    assert_ok(floe_pipeline_new(pool, &options, &p, &test_error));
    assert_ok(floe_pipeline_take(p, &test_error));
    for (int i = 0; i < 3; i++) assert_ok(floe_pipeline_submit(p, 0, &test_error));
    assert_ok(floe_pipeline_poll(p, &test_error));
    assert_int_equal(floe_pipeline_pending(p), 3);
    assert_ok(floe_pipeline_take(p, &test_error));
    assert_int_equal(floe_pipeline_pending(p), 2);
    floe_pipeline_reset(p);
    assert_int_equal(floe_pipeline_pending(p), 0);
    assert_ok(floe_pipeline_submit(p, 0, &test_error));
    floe_pipeline_free(p);
    assert_int_equal(r.worked, 1);
}

static bool is_the_waiter(void *waiter) { return pthread_equal(*(pthread_t *)waiter, pthread_self()); }

static floe_status sleep_until_stopped(void *context, void *item, floe_error *err) {
    (void)item;
    ++*(atomic_size_t *)context;
    return floe_sleep_us(NULL, 600000000, err);
}

static void an_interruption_stops_every_item(void **state) {
    (void)state;
    pthread_t self = pthread_self();
    floe_env env = {.interrupted = is_the_waiter, .interrupted_context = &self};
    atomic_size_t begun = 0;
    floe_pipeline_options options = {8, 1, .context = &begun, .work = sleep_until_stopped};
    floe_pool *pool;
    floe_pipeline *p;
    assert_ok(floe_pool_new(3, &env, &pool, &test_error));
    assert_ok(floe_pipeline_new(pool, &options, &p, &test_error));
    for (int i = 0; i < 6; i++) assert_ok(floe_pipeline_submit(p, 0, &test_error));
    while (begun < 3) usleep(1000);
    assert_fails(floe_pipeline_drain(p, &test_error), FLOE_INTERRUPTED, "interrupted");
    floe_pipeline_free(p);
    floe_pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_come_in_order_within_the_limits_until_one_fails),
        cmocka_unit_test(polling_never_waits_and_freeing_cancels),
        cmocka_unit_test(an_interruption_stops_every_item),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
