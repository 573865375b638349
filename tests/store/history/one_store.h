/* The store of a test, in memory, behind a backend that counts calls and can fail them. */
#ifndef TESTS_STORE_HISTORY_ONE_STORE_H
#define TESTS_STORE_HISTORY_ONE_STORE_H

#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#define number(version) floe_decimal((int64_t)(version))

static floe_backend *memory;
static faulty *f;
static floe_store *store;
static floe_buf text;

static void start(floe_tuning tuning) {
    tuning.no_threads = true;
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    f = faulty_new(memory);
    store = open_store(f->backend, (store_setup){.tuning = &tuning});
}

static void reopen(void) {
    floe_tuning tuning = *floe_store_tuning(store);
    floe_store_close(store);
    store = open_store(f->backend, (store_setup){.tuning = &tuning});
    faulty_reset(f, 0, FAIL_ONCE);
}

static void finish(void) {
    floe_store_close(store);
    faulty_free(f);
    floe_backend_close(memory);
    floe_buf_release(&text);
}

#endif
