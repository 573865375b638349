/* Fails the Nth read, allocation or check for an interruption under views and scans, for every N. The call
 * that failed is made again, and the result is what it would have been. */
#include "support/places.h"
#include "view_rig.h"

enum { FILES = 48, FILE_BYTES = 5000 };

static place here;
static faulty *f;
static floe_tuning tuning = {
    .pack.max_rows = 12, .sort_bytes = 1500, .suffix_bytes = 3000, .no_threads = true};
static uint64_t interrupt_at, checks;
static floe_status expected_failure;
static size_t failures;

static bool interrupted(void *context) {
    (void)context;
    return ++checks == interrupt_at;
}

static bool failed(floe_status s) {
    if (s && s != expected_failure) test_fail("status %d: %s", s, test_error.message);
    failures += s != FLOE_OK;
    return s;
}

#define insist(call)                                                                                         \
    (failed(call) && (call) ? test_fail("%s failed twice: %s", #call, test_error.message) : (void)0)

static uint64_t digest_of_scan(floe_subset *subset, uint64_t order) {
    floe_scan_options o = {sizeof o, .order = order, .window_blocks = 1, .memory_budget = 128 * FLOE_KIB};
    floe_scan *scan;
    harvest h = {0};
    insist(floe_scan_open(subset, &o, &scan, &test_error));
    for (const floe_batch *batch;; gather(&h, batch)) {
        insist(floe_scan_next(scan, 5, &batch, &test_error));
        if (!batch) break;
        insist(read_numbered(scan, batch, main_room()));
    }
    floe_scan_close(scan);
    return h.digest;
}

static uint64_t use_everything(floe_store *store) {
    floe_subset *all, *rest, *samples, *loaded;
    floe_batch *batch;
    floe_buf saved = {0};
    const char *paths[] = {"c0/f000001", "c0/f000002", "c9/f000046"};
    floe_subset_filter filter = {sizeof filter, "c0", paths, 3, &(floe_condition){"fold", "1"}, 1,
                                 .flags = 0};
    insist(floe_subset_open(store, &all, &test_error));
    insist(floe_subset_take(all, (uint64_t[]){40, 3, 15, 30}, 4, &batch, &test_error));
    insist(floe_subset_narrow(all, &filter, &rest, &test_error));
    insist(floe_subset_group(all, &samples, &test_error));
    insist(floe_subset_save(rest, &saved.data, &saved.len, &test_error));
    insist(floe_subset_load(store, floe_buf_view(&saved), &loaded, &test_error));
    assert_string_equal(batch->entries->path, "c8/f000041");
    assert_int_equal(digest_of_scan(loaded, FLOE_SCAN_IN_ORDER), 1);
    uint64_t digest = digest_of_scan(all, FLOE_SCAN_SHUFFLE) + digest_of_scan(samples, FLOE_SCAN_BY_PATH);
    floe_batch_free(batch);
    floe_free(saved.data);
    floe_subset *subsets[] = {all, rest, samples, loaded};
    for (size_t i = 0; i < FLOE_COUNT(subsets); i++) floe_subset_close(subsets[i]);
    return digest;
}

/* `arm` sets the Nth fault, or none for 0, and tells whether the one before was still to come. */
static void fail_each(bool (*arm)(uint64_t nth), floe_status status) {
    floe_store_options options = {sizeof options, .backend = f->backend, .cache_dir = "off",
                                  .interrupted = interrupted};
    uint64_t right = 0, nth = 0;
    expected_failure = status;
    failures = 0;
    for (bool unfired = false; !unfired; nth++) {
        floe_store *store;
        assert_ok(floe_store_open_tuned(NULL, &options, &tuning, &store, &test_error));
        arm(nth);
        uint64_t digest = use_everything(store);
        unfired = arm(0);
        if (!nth) right = digest;
        assert_int_equal(digest, right);
        assert_int_equal(f->reads_in_flight, 0);
        floe_store_close(store);
    }
    require(nth > 20 && (failures > 10 || !status));
}

static fault_kind fault;

static bool arm_read(uint64_t nth) {
    bool unfired = f->fail_at && !f->fired;
    faulty_reset(f, (size_t)nth, fault);
    return unfired;
}

static bool arm_interruption(uint64_t nth) {
    bool unfired = checks < interrupt_at;
    checks = 0;
    interrupt_at = nth;
    return unfired;
}

static void test_a_read_fails(void **state) {
    (void)state;
    fault = FAIL_ONCE;
    fail_each(arm_read, FLOE_IO);
    fault = FAIL_LOST_REPLY;
    fail_each(arm_read, FLOE_IO);
}

static void flip_content_only(void *context, const faulty_call *call) {
    (void)context;
    bool content = strstr(call->name, ".parquet");
    if (!content && f->fail_at == f->calls + 1) f->fail_at++;
}

static void test_a_bit_of_a_pack_flips_on_the_way(void **state) {
    (void)state;
    fault = FAIL_FLIP;
    f->before = flip_content_only;
    fail_each(arm_read, FLOE_OK);
    f->before = NULL;
}

static void test_an_allocation_fails(void **state) {
    (void)state;
    fail_each(test_fail_allocation, FLOE_NO_MEMORY);
}

static void test_the_user_interrupts(void **state) {
    (void)state;
    fail_each(arm_interruption, FLOE_INTERRUPTED);
}

static int set_up(void **state) {
    (void)state;
    here = place_new(PLACE_MEMORY);
    f = faulty_new(here.backend);
    floe_store *store = open_store(here.backend, (store_setup){.tuning = &tuning});
    fill_numbered(store, FILES, FILE_BYTES);
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, (const char *[]){"c4/f000020"}, 1, 0, &test_error));
    commit_txn(txn);
    floe_store_close(store);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    faulty_free(f);
    place_free(&here);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_read_fails), cmocka_unit_test(test_a_bit_of_a_pack_flips_on_the_way),
        cmocka_unit_test(test_an_allocation_fails), cmocka_unit_test(test_the_user_interrupts)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
