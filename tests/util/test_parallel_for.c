/* How threads share a run of steps. */
#include "support/check.h"
#include "util/parallel_for.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { STEPS = 5000, NONE = STEPS };

typedef struct {
    size_t failing[2];
    atomic_int taken[STEPS];
    pthread_t caller;
    atomic_bool helped;
    bool wants_help; /* the caller's first slice lasts until another thread has taken one */
} record;

static size_t take(void *context, size_t first, size_t count) {
    record *r = context;
    if (!pthread_equal(pthread_self(), r->caller)) r->helped = true;
    while (r->wants_help && !r->helped) sched_yield();
    size_t at = first;
    for (; at < first + count && at != r->failing[0] && at != r->failing[1]; at++) r->taken[at]++;
    return at - first;
}

static void every_step_before_the_first_failure_is_taken_once(void **state) {
    (void)state;
    static record r;
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        r = (record){{NONE, NONE}, .caller = pthread_self(), .wants_help = round < 2};
        if (round >= 2) r.failing[0] = test_below(&seed, STEPS);
        if (round >= 2 && round % 2) r.failing[1] = r.failing[0] + test_below(&seed, 100);
        assert_int_equal(floe_parallel_for(4, STEPS, 1 + test_below(&seed, STEPS / 2), take, &r),
                         r.failing[0]);
        for (size_t i = 0; i < STEPS; i++) require(r.taken[i] == 1 || (!r.taken[i] && i >= r.failing[0]));
    }
}

static size_t count_call(void *calls, size_t first, size_t count) {
    require(!first);
    ++*(int *)calls;
    return count;
}

static void little_work_or_one_thread_is_one_call(void **state) {
    (void)state;
    int calls = 0;
    assert_int_equal(floe_parallel_for(4, 199, 100, count_call, &calls), 199);
    assert_int_equal(floe_parallel_for(1, STEPS, 100, count_call, &calls), STEPS);
    assert_int_equal(calls, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_step_before_the_first_failure_is_taken_once),
                                       cmocka_unit_test(little_work_or_one_thread_is_one_call)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
