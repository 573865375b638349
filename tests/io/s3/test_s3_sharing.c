/* A backend under threads, forks, cancellations and failing allocations. The S3 backend has most to lose. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/places.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LENGTH = 9 << 20, BATCH = 12, MOST_READ = 100000, THREADS = 3 };

static place here;
static uint8_t content[LENGTH];

static int set_up(void **state) {
    (void)state;
    test_fill(&(uint64_t){1}, content, LENGTH);
    here = place_new(current_place);
    return floe_backend_put(here.backend, "a", 0, floe_view_at(content, LENGTH), NULL);
}

static int tear_down(void **state) {
    (void)state;
    place_free(&here);
    return 0;
}

typedef struct {
    floe_read reads[BATCH];
    uint8_t data[BATCH][MOST_READ];
} batch;

static bool start_batch(batch *b, uint64_t *seed) {
    for (size_t i = 0; i < BATCH; i++) {
        b->reads[i] = (floe_read){"a", .offset = test_below(seed, LENGTH - MOST_READ),
                                  .length = 1 + test_below(seed, MOST_READ), .data = b->data[i]};
        if (floe_backend_read_start(here.backend, &b->reads[i], NULL)) return false;
    }
    return true;
}

/* Cancels some reads, and checks the others. */
static bool end_batch(batch *b, uint64_t *seed) {
    bool right = true;
    for (size_t i = 0; i < BATCH; i++) {
        floe_read *read = &b->reads[i];
        if (!test_below(seed, 4))
            floe_backend_read_cancel(here.backend, read);
        else if (floe_backend_read_wait(here.backend, read, NULL) ||
                 memcmp(read->data, content + read->offset, read->length))
            right = false;
    }
    return right;
}

typedef struct {
    pthread_t thread;
    uint64_t seed;
    bool right;
    batch batch;
} worker;

static atomic_bool stopping;

static void *work(void *argument) {
    worker *w = argument;
    char name[24];
    snprintf(name, sizeof name, "by-%" PRIu64, w->seed);
    w->right = !floe_backend_put(here.backend, name, FLOE_IF_ABSENT, floe_view_at(content, LENGTH), NULL);
    for (int round = 0; w->right && (round < 5 || !stopping); round++)
        w->right = start_batch(&w->batch, &w->seed) && end_batch(&w->batch, &w->seed);
    return NULL;
}

static void beside_busy_threads(void (*act)(void)) {
    static worker workers[THREADS];
    stopping = false;
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].seed = i + 1;
        require(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    }
    act();
    stopping = true;
    for (size_t i = 0; i < THREADS; i++) require(!pthread_join(workers[i].thread, NULL) && workers[i].right);
}

static void read_it_all(void) {
    floe_buf whole = {0};
    assert_ok(floe_backend_get(here.backend, "a", 0, LENGTH, &whole, &test_error));
    assert_view_equal(floe_buf_view(&whole), floe_view_at(content, LENGTH));
    floe_buf_release(&whole);
}

static void threads_share_a_backend(void **state) {
    (void)state;
    beside_busy_threads(read_it_all);
}

/* Parent and child both end the reads that were under way at the fork, and go on. */
static void fork_amid_reads(void) {
    static batch b;
    for (uint64_t round = 0; round < 10; round++) {
        uint64_t seed = round;
        require(start_batch(&b, &seed));
        pid_t child = fork();
        if (!child) alarm(120);
        bool right = end_batch(&b, &seed) && start_batch(&b, &seed) && end_batch(&b, &seed);
        if (!child) {
            right = right && !floe_backend_put(here.backend, "by-child", 0, floe_view_of("x"), NULL);
            floe_backend_close(here.backend);
            _exit(!right);
        }
        int exit_status;
        require(waitpid(child, &exit_status, 0) == child && exit_status == 0 && right);
    }
}

/* A sanitizer's own locks and threads do not survive the fork of a busy process. */
static void skip_if_sanitized(void) {
#if defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(address_sanitizer)
    skip();
#endif
#elif defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    skip();
#endif
}

static void works_on_both_sides_of_a_fork(void **state) {
    (void)state;
    skip_if_sanitized();
    beside_busy_threads(fork_amid_reads);
}

/* The fork comes when the read has all its bytes, and its line waits for room in a pipe. */
static void a_blocked_trace_does_not_hold_up_a_fork(void **state) {
    (void)state;
    skip_if_sanitized();
    setenv("FLOEBERG_LOG", "debug", 1);
    int ends[2], saved = dup(STDERR_FILENO);
    require(!pipe(ends) && dup2(ends[1], STDERR_FILENO) >= 0);
    place traced = place_new(current_place);
    unsetenv("FLOEBERG_LOG");
    assert_ok(floe_backend_put(traced.backend, "a", 0, floe_view_of("abc"), &test_error));
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    while (write(ends[1], "x", 1) == 1) continue;
    fcntl(ends[1], F_SETFL, 0);

    alarm(120);
    uint64_t before = floe_backend_io_stats(traced.backend).requests;
    floe_read last = {"a", .offset = 1, .length = 2, .data = (uint8_t[2]){0}};
    require(!floe_backend_read_start(traced.backend, &last, NULL));
    while (floe_backend_io_stats(traced.backend).requests == before) usleep(1000);
    pid_t child = fork();
    dup2(saved, STDERR_FILENO);
    if (child) require(read(ends[0], (char[1 << 16]){0}, 1 << 16) > 0);
    bool right = !floe_backend_read_wait(traced.backend, &last, NULL) && !memcmp(last.data, "bc", 2) &&
                 floe_backend_io_stats(traced.backend).requests <= before + 2;
    if (!child) _exit(!right);
    int exit_status;
    require(waitpid(child, &exit_status, 0) == child && exit_status == 0 && right);
    alarm(0);
    place_free(&traced);
    close(ends[0]), close(ends[1]), close(saved);
}

static floe_status ignore_object(void *context, const floe_object *object, floe_error *err) {
    (void)context, (void)object, (void)err;
    return FLOE_OK;
}

static floe_status make_every_call(floe_error *err) {
    floe_read read = {"b", .length = 1, .data = (uint8_t[1]){0}};
    FLOE_TRY(floe_backend_put(here.backend, "b", 0, floe_view_of("x"), err));
    FLOE_TRY(floe_backend_read(here.backend, &read, err));
    FLOE_TRY(floe_backend_stat(here.backend, "b", &(floe_object){0}, err));
    FLOE_TRY(floe_backend_list(here.backend, NULL, ignore_object, NULL, err));
    FLOE_TRY(floe_backend_remove(here.backend, (const char *[]){"b", "c"}, 2, err));
    return floe_backend_put(here.backend, "c", 0, floe_view_at(content, LENGTH), err);
}

static void survives_each_failed_allocation(void **state) {
    (void)state;
    bool still_armed = false;
    for (uint64_t nth = 1; !still_armed; nth++) {
        test_fail_allocation(nth);
        floe_status s = make_every_call(&test_error);
        still_armed = test_fail_allocation(0);
        if (s && (still_armed || s != FLOE_NO_MEMORY))
            test_fail("allocation %" PRIu64 ": %s", nth, test_error.message);
    }
}

#define PLACED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        PLACED(threads_share_a_backend),
        PLACED(works_on_both_sides_of_a_fork),
        PLACED(a_blocked_trace_does_not_hold_up_a_fork),
        PLACED(survives_each_failed_allocation),
    };
    return run_in_each_place(tests);
}
