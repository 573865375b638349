/* What operations build on: commit plans, hooks and shared packs. */
#include "support/check.h"
#include "support/stores.h"
#include "txn/commit.h"
#include "util/error.h"

#include <floeberg/maintenance.h>

typedef struct {
    floe_backend *backend;
    floe_store *store, *rival;
} rig;

static rig rig_new(void) {
    rig r;
    assert_ok(floe_backend_open_memory(&r.backend, &test_error));
    r.store = open_store(r.backend, (store_setup){0});
    commit_paths(r.store, (const char *[]){"a", "b", "c", NULL});
    r.rival = open_store(r.backend, (store_setup){0});
    return r;
}

static void rig_free(rig r) {
    floe_store_close(r.store);
    floe_store_close(r.rival);
    floe_backend_close(r.backend);
}

static void test_a_row_set_tells_listings_and_rows_apart(void **state) {
    (void)state;
    floe_row_set set = {0};
    floe_bitmap *none;
    assert_ok(floe_row_set_add(&set, &(floe_entry){.listing = 1, .row = 5}, &test_error));
    require(floe_row_set_contains(&set, &(floe_entry){.listing = 1, .row = 5}));
    require(!floe_row_set_contains(&set, &(floe_entry){.listing = 1, .row = 4}));
    require(!floe_row_set_contains(&set, &(floe_entry){.listing = 2, .row = 5}));
    assert_ok(floe_bitmap_new(&none, &test_error));
    assert_ok(floe_row_set_put(&set, 1, none, &test_error));
    require(!floe_row_set_contains(&set, &(floe_entry){.listing = 1, .row = 5}));
    floe_row_set_release(&set);
}

static void test_a_change_is_dropped_unless_it_replaces_one_of_the_rows(void **state) {
    (void)state;
    rig r = rig_new();
    floe_row_set rows = {0};
    floe_txn *txn = begin_txn(r.store);
    for (const char *const *path = (const char *[]){"a", "b", NULL}; *path; path++) {
        const floe_entry *file;
        assert_ok(floe_txn_find(txn, floe_view_of(*path), &file, &test_error));
        assert_ok(floe_row_set_add(&rows, file, &test_error));
    }
    for (const char *const *path = (const char *[]){"a", "b", "c", "d", NULL}; *path; path++)
        put_text(txn, *path, "ours");
    floe_txn *other = begin_txn(r.rival);
    put_text(other, "b", "theirs");
    commit_txn(other);

    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    assert_ok(floe_txn_commit_plan(txn, &(floe_commit_plan){.only_rows = &rows}, &result, &test_error));
    require(result.replaced == 1 && !result.added);
    assert_listing(r.store, "", 0, "a b c ");
    assert_text(r.store, "a", "ours");
    assert_text(r.store, "b", "theirs");
    assert_text(r.store, "c", "c");
    assert_ok(floe_store_verify(r.store, NULL, NULL, &test_error));
    floe_txn_free(txn);
    floe_row_set_release(&rows);
    rig_free(r);
}

typedef struct {
    bool shares, refuses;
    size_t packs_left; /* of the transaction's, once it is freed */
    size_t tries, closes;
    bool succeeded;
} hooked;

static bool pack_finished(void *context, uint64_t id) {
    (void)id;
    return ((hooked *)context)->shares;
}

/* Lets the first try pass, which then loses the race. */
static floe_status before_try(void *context, floe_state *base, floe_error *err) {
    (void)base;
    hooked *h = context;
    return h->tries++ && h->refuses ? floe_fail(err, FLOE_INVALID, "the hook refuses") : FLOE_OK;
}

static void closed(void *context, bool succeeded) {
    hooked *h = context;
    h->closes++;
    h->succeeded = succeeded;
}

static void test_hooks_see_each_try_and_a_shared_pack_outlasts_a_failure(void **state) {
    (void)state;
    hooked cases[] = {
        {.packs_left = 1}, {.refuses = true}, {.shares = true, .refuses = true, .packs_left = 1}};
    for (hooked *h = cases; h < cases + FLOE_COUNT(cases); h++) {
        rig r = rig_new();
        floe_txn *txn = begin_txn(r.store);
        commit_paths(r.rival, (const char *[]){"theirs", NULL});
        size_t before = count_objects(r.backend, "packs/", ".parquet");
        floe_txn_packer(txn)->hooks =
            (floe_txn_hooks){h, .pack_finished = pack_finished, before_try, .close = closed};
        put_text(txn, "ours", "text");
        assert_int_equal(floe_txn_commit(txn, NULL, &test_error), h->refuses ? FLOE_INVALID : FLOE_OK);
        floe_txn_free(txn);
        require(h->tries == 2 && h->closes == 1 && h->succeeded == !h->refuses);
        assert_int_equal(count_objects(r.backend, "packs/", ".parquet"), before + h->packs_left);
        assert_int_equal(count_objects(r.backend, "data/", ".parquet"), before + !h->refuses);
        rig_free(r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_row_set_tells_listings_and_rows_apart),
        cmocka_unit_test(test_a_change_is_dropped_unless_it_replaces_one_of_the_rows),
        cmocka_unit_test(test_hooks_see_each_try_and_a_shared_pack_outlasts_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
