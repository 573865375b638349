/* Options that cannot be honoured are refused, and never passed over. */
#include "support/check.h"
#include "support/stores.h"

#include <floeberg/erasure.h>
#include <floeberg/history.h>
#include <floeberg/stage.h>

enum { LATER_FLAG = 1 << 20, ROOM = 32 };

static const char *const path = "a";

static floe_status try_open(floe_store *store, const void *options) {
    floe_store *other;
    floe_status s = floe_store_open(floe_store_location(store), options, &other, &test_error);
    assert_null(other);
    return s;
}

static floe_status try_begin(floe_store *store, const void *options) {
    floe_txn *txn;
    floe_status s = floe_txn_begin(store, options, &txn, &test_error);
    assert_null(txn);
    return s;
}

static floe_status try_add(floe_store *store, const void *options) {
    floe_txn *txn = begin_txn(store);
    floe_status s = floe_txn_add(txn, &path, 1, options, &test_error);
    floe_txn_free(txn);
    return s;
}

static floe_status try_restore(floe_store *store, const void *options) {
    return floe_store_restore(store, "1", NULL, 0, options, NULL, &test_error);
}

static floe_status try_commit(floe_store *store, const void *options) {
    return floe_store_commit(store, NULL, 0, options, NULL, &test_error);
}

#define MAINTENANCE(name)                                                                                    \
    static floe_status try_##name(floe_store *store, const void *options) {                                  \
        return floe_store_##name(store, options, NULL, &test_error);                                         \
    }
MAINTENANCE(compact)
MAINTENANCE(gc)
MAINTENANCE(purge)
MAINTENANCE(reindex)
MAINTENANCE(relocate)
MAINTENANCE(upgrade)

static floe_store *store_with_a_file(floe_backend **memory) {
    assert_ok(floe_backend_open_memory(memory, &test_error));
    floe_store *store = open_store(*memory, (store_setup){0});
    floe_txn *txn = begin_txn(store);
    put_text(txn, path, "kept");
    commit_txn(txn);
    return store;
}

static void options_without_a_size_or_of_a_later_release_are_refused(void **state) {
    (void)state;
    floe_status (*const calls[])(floe_store *, const void *) = {
        try_open, try_begin, try_add,     try_restore,  try_commit, try_compact,
        try_gc,   try_purge, try_reindex, try_relocate, try_upgrade};
    /* Each of their structs starts with its size and its flags. */
    typedef struct {
        size_t size;
        uint64_t flags, rest[ROOM];
    } any_options;
    static const struct {
        any_options options;
        const char *message;
    } rows[] = {{{.flags = 1}, "have no size"},
                {{sizeof(any_options), .flags = LATER_FLAG | 1}, "unknown flags 0x100000"},
                {{sizeof(any_options), .rest[ROOM - 1] = 1}, "is unknown to floeberg"}};
    floe_backend *memory;
    floe_store *store = store_with_a_file(&memory);
    for (size_t i = 0; i < FLOE_COUNT(calls); i++)
        for (size_t j = 0; j < FLOE_COUNT(rows); j++)
            assert_fails(calls[i](store, &rows[j].options), FLOE_INVALID, rows[j].message);
    assert_ok(try_gc(store, &(any_options){.size = sizeof(any_options)}));
    assert_text(store, path, "kept");
    floe_store_close(store);
    floe_backend_close(memory);
}

static void flags_of_a_later_release_are_refused(void **state) {
    (void)state;
    floe_backend *memory;
    floe_store *store = store_with_a_file(&memory);
    floe_txn *txn = begin_txn(store);
    floe_listing *listing;
    assert_fails(floe_txn_delete(txn, &path, 1, LATER_FLAG, &test_error), FLOE_INVALID, "unknown flags");
    assert_int_equal(commit_txn(txn).version, 0);
    assert_fails(floe_store_create_ref(store, FLOE_REF_TAG, "t", NULL, LATER_FLAG, NULL, &test_error),
                 FLOE_INVALID, "unknown flags");
    assert_fails(floe_listing_open(store, "", LATER_FLAG, &listing, &test_error), FLOE_INVALID,
                 "unknown flags");
    floe_store_close(store);
    floe_backend_close(memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_without_a_size_or_of_a_later_release_are_refused),
        cmocka_unit_test(flags_of_a_later_release_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
