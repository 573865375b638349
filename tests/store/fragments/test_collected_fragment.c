/* A gc that takes a fragment at any moment of its commit causes a conflict, and no talk of damage. */
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <floeberg/maintenance.h>
#include <floeberg/stage.h>

#define DAY_US INT64_C(86400000000)

static int64_t clock_us = 20000 * DAY_US;
static size_t calls_to_go;

static void collect_late(void *other, const faulty_call *call) {
    (void)call;
    if (!calls_to_go || --calls_to_go) return;
    clock_us += 2 * DAY_US;
    assert_ok(floe_store_gc(other, NULL, NULL, &test_error));
}

/* Returns whether the commit made that many calls. */
static bool collect_before_call(size_t nth) {
    floe_tuning tuning = tiny_tuning;
    floe_backend *memory;
    floe_buf warnings = {0};
    floe_view fragment;
    tuning.no_threads = true;
    tuning.env = env_with_clock(&clock_us);
    assert_ok(floe_backend_open_memory_in(&tuning.env, &memory, &test_error));
    faulty *f = faulty_new(memory);
    floe_store *other = open_store(memory, (store_setup){.tuning = &tuning});
    commit_paths(other, (const char *[]){"a", "z", NULL});
    floe_txn *txn = begin_txn(other);
    put_text(txn, "staged", "text");
    assert_ok(floe_txn_stage(txn, (uint8_t **)&fragment.data, &fragment.len, &test_error));
    floe_txn_free(txn);

    floe_store *store = open_store(f->backend, (store_setup){&tuning, .warnings = &warnings});
    calls_to_go = nth;
    f->before = collect_late;
    f->context = other;
    floe_status s = floe_store_commit(store, &fragment, 1, NULL, NULL, &test_error);
    f->before = NULL;
    if (s) assert_fails(s, FLOE_CONFLICT, "a longer age");
    assert_string_equal(floe_buf_string(&warnings), "");
    assert_ok(floe_store_refresh(other, &test_error));
    assert_listing(other, "", 0, s ? "a z " : "a staged z ");
    assert_ok(floe_store_verify(other, NULL, NULL, &test_error));

    floe_free((void *)fragment.data);
    floe_buf_release(&warnings);
    floe_store_close(store);
    floe_store_close(other);
    faulty_free(f);
    floe_backend_close(memory);
    return !calls_to_go;
}

static void test_at_every_call(void **state) {
    (void)state;
    size_t nth = 1;
    while (collect_before_call(nth)) nth++;
    require(nth > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_at_every_call)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
