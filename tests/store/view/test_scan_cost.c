/* What scans, batches and views cost in requests, bytes and memory, on a backend with S3's merge gap. */
#include "io/backend.h"
#include "view_rig.h"

#include <unistd.h>

enum { FILES = 10000, FILE_BYTES = 16 << 10, PACKS = 10, WINDOW_BYTES = 48 << 20 };
#define ALL_BYTES ((uint64_t)FILES * FILE_BYTES)
#define ALL_SUM ((uint64_t)FILES * (FILES - 1) / 2)

typedef struct {
    floe_tuning tuning;
    floe_backend *memory;
    faulty *f;
    floe_store *store;
    floe_subset *all;
} rig;

static rig big;

static void reopen(rig *r) {
    floe_subset_close(r->all);
    floe_store_close(r->store);
    r->store = open_store(r->f->backend, (store_setup){.tuning = &r->tuning});
    r->all = open_subset(r->store);
    faulty_reset(r->f, 0, FAIL_ONCE);
}

static void rig_init(rig *r, floe_tuning tuning, uint64_t files, size_t file_bytes) {
    *r = (rig){.tuning = tuning};
    assert_ok(floe_backend_open_memory(&r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->f->merge_gap = FLOE_MIB;
    reopen(r);
    fill_numbered(r->store, files, file_bytes);
    reopen(r);
}

static void rig_release(rig *r) {
    floe_subset_close(r->all);
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
}

typedef struct {
    uint64_t requests, bytes, at_once, suffixes;
    uint64_t listing_requests, listing_bytes;
} cost;

/* The reads of packs and listings since the last call. Those that start on a pack's suffix are counted apart.
 */
static cost spent(const rig *r) {
    cost c = {.at_once = r->f->most_reads_in_flight};
    for (size_t i = 0; i < r->f->calls; i++) {
        const faulty_call *call = &r->f->log[i];
        if (call->kind != CALL_READ || !strstr(call->name, ".parquet")) continue;
        if (strstr(call->name, "data/")) {
            c.listing_requests++;
            c.listing_bytes += call->length;
            continue;
        }
        ++*(call->flags & FLOE_READ_SUFFIX ? &c.suffixes : &c.requests);
        if (!(call->flags & FLOE_READ_SUFFIX)) c.bytes += call->length;
    }
    faulty_reset(r->f, 0, FAIL_ONCE);
    return c;
}

static void assert_about_once(cost c, uint64_t bytes, uint64_t least_request) {
    assert_in_range(c.bytes, bytes, bytes + bytes / 100);
    assert_in_range(c.requests, 1, bytes / least_request);
}

static void test_a_scan_in_order_is_few_large_requests(void **state) {
    (void)state;
    reopen(&big);
    harvest h = scan_all(big.all, (floe_scan_options){0});
    cost c = spent(&big);
    assert_int_equal(h.sum, ALL_SUM);
    assert_about_once(c, ALL_BYTES, FLOE_MIB);
    assert_int_equal(c.suffixes, PACKS);
    assert_int_equal(c.listing_requests, 0); /* so short a listing came whole with its footer */
    require(c.at_once >= 32);
}

static void test_a_shuffled_epoch_fetches_each_byte_once(void **state) {
    (void)state;
    static const uint64_t layouts[][2] = {{1, 1}, {4, 1}, {2, 4}};
    for (size_t i = 0; i < FLOE_COUNT(layouts); i++) {
        floe_scan_options o = {.order = FLOE_SCAN_SHUFFLE, .shards = layouts[i][0], .parts = layouts[i][1]};
        uint64_t sum = 0;
        for (o.shard = 0; o.shard < o.shards; o.shard++)
            for (o.part = 0; o.part < o.parts; o.part++) sum += scan_all(big.all, o).sum;
        cost c = spent(&big);
        assert_int_equal(sum, ALL_SUM);
        assert_about_once(c, ALL_BYTES, o.parts == 1 ? 768 * FLOE_KIB : 384 * FLOE_KIB);
        require(c.at_once >= 32);
    }
}

static void test_a_full_shuffle_is_at_most_a_request_for_each_file(void **state) {
    (void)state;
    assert_int_equal(scan_all(big.all, (floe_scan_options){.order = FLOE_SCAN_FULL_SHUFFLE}).sum, ALL_SUM);
    cost c = spent(&big);
    assert_about_once(c, ALL_BYTES, FILE_BYTES);
    require(c.at_once >= 128);
}

static void test_skipping_fetches_at_most_one_window_in_vain(void **state) {
    (void)state;
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_SHUFFLE; order++) {
        harvest h = scan_all(
            big.all,
            (floe_scan_options){.order = order, .skip = 8750, .window_blocks = WINDOW_BYTES / FLOE_MIB});
        assert_int_equal(h.files, 1250);
        assert_in_range(spent(&big).bytes, h.bytes, order ? WINDOW_BYTES : h.bytes + h.bytes / 100);
    }
}

static void test_a_scan_that_stops_early_has_fetched_a_bounded_amount(void **state) {
    (void)state;
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_FULL_SHUFFLE; order++) {
        floe_scan *scan =
            open_scan(big.all, (floe_scan_options){.order = order, .window_blocks = WINDOW_BYTES / FLOE_MIB});
        assert_int_equal(big.f->calls, 0);
        read_until(scan, 1, main_room(), &(harvest){0});
        floe_scan_close(scan);
        assert_int_equal(big.f->reads_in_flight, 0);
        assert_in_range(spent(&big).bytes, 1, 2 * WINDOW_BYTES);
    }
}

static void test_a_shuffle_leaves_the_bandwidth_to_its_first_window(void **state) {
    (void)state;
    const floe_batch *batch;
    floe_scan *scan = open_scan(big.all, (floe_scan_options){.order = FLOE_SCAN_SHUFFLE});
    assert_ok(floe_scan_next(scan, 0, &batch, &test_error));
    floe_scan_close(scan);
    assert_about_once(spent(&big), ALL_BYTES / 2, 768 * FLOE_KIB);

    scan = open_scan(big.all, (floe_scan_options){.order = FLOE_SCAN_SHUFFLE});
    read_until(scan, 100, main_room(), &(harvest){0});
    floe_scan_close(scan);
    assert_about_once(spent(&big), ALL_BYTES, 768 * FLOE_KIB);
}

static uint64_t count_entries(floe_subset *subset, floe_scan_options options) {
    harvest h = {0};
    options.flags |= FLOE_SCAN_ENTRIES_ONLY;
    floe_scan *scan = open_scan(subset, options);
    for (const floe_batch *batch;; gather(&h, batch)) {
        assert_ok(floe_scan_next(scan, 0, &batch, &test_error));
        if (!batch) break;
    }
    floe_scan_close(scan);
    return h.files;
}

static void test_views_and_attributes_read_no_content(void **state) {
    (void)state;
    reopen(&big);
    floe_subset *again = open_subset(big.store),
                *folder = narrow(again, (floe_subset_filter){.folder = "c3"});
    floe_subset *named =
        narrow(again, (floe_subset_filter){.paths = (const char *[]){"c0/f000007"}, .path_count = 1});
    cost c = spent(&big);
    assert_int_equal(c.requests + c.suffixes + c.listing_requests, 0);

    floe_subset_filter by_fold = {.where = &(floe_condition){"fold", "2"}, .where_count = 1};
    floe_subset *within = narrow(folder, by_fold);
    assert_int_equal(floe_subset_count(within), FILES / RIG_CLASSES / 5);
    c = spent(&big);
    require(!c.suffixes && !c.requests);

    assert_int_equal(count_entries(again, (floe_scan_options){.order = FLOE_SCAN_BY_PATH}), FILES);
    assert_int_equal(count_entries(again, (floe_scan_options){.order = FLOE_SCAN_SHUFFLE}), FILES);
    c = spent(&big);
    require(c.suffixes == PACKS && !c.requests);
    floe_subset *all[] = {again, folder, named, within};
    for (size_t i = 0; i < FLOE_COUNT(all); i++) floe_subset_close(all[i]);
}

static void test_scans_of_views_fetch_little_else(void **state) {
    (void)state;
    floe_subset *folder = narrow(big.all, (floe_subset_filter){.folder = "c3"});
    floe_subset *fold =
        narrow(big.all, (floe_subset_filter){.where = &(floe_condition){"fold", "2"}, .where_count = 1});
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_SHUFFLE; order++) {
        spent(&big);
        harvest h = scan_all(folder, (floe_scan_options){.order = order});
        assert_about_once(spent(&big), h.bytes, FLOE_MIB);
        /* Every fifth file: the gaps cost less than requests would, but none is read twice. */
        h = scan_all(fold, (floe_scan_options){.order = order});
        cost c = spent(&big);
        assert_int_equal(h.files, FILES / 5);
        assert_in_range(c.bytes, h.bytes, ALL_BYTES);
        require(c.bytes / c.requests >= 256 * FLOE_KIB);
    }
    floe_subset_close(folder);
    floe_subset_close(fold);
}

/* ---- Memory ---- */

static uint64_t heap_before, heap_most;
static pthread_t main_thread;

static void note_heap(void *context, const faulty_call *call) {
    static unsigned calls;
    const faulty *f = context;
    (void)call;
    if (!pthread_equal(pthread_self(), main_thread) || (f->calls > 200 && ++calls % 16)) return;
    heap_most = floe_max(heap_most, test_heap_bytes() - f->log_cap * sizeof *f->log);
}

/* The store's cache of suffixes is filled first, since it has a limit of its own. */
static void watch_heap(const rig *r) {
    count_entries(r->all, (floe_scan_options){0});
    spent(r);
    main_thread = pthread_self();
    heap_most = heap_before = test_heap_bytes() - r->f->log_cap * sizeof *r->f->log;
    r->f->before = note_heap;
    r->f->context = r->f;
}

static uint64_t heap_growth(const rig *r) {
    r->f->before = NULL;
    return heap_most - heap_before;
}

/* What lies outside the budget: the entries of two windows, and a plan. */
#define ENTRY_BYTES (3 * FLOE_MIB / 2)

static void test_a_scan_keeps_to_its_budget_and_to_its_order(void **state) {
    (void)state;
    static const uint64_t budgets[] = {1, 4 * FLOE_MIB, 32 * FLOE_MIB};
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_FULL_SHUFFLE; order++) {
        floe_scan_options o = {.order = order, .shard = 1, .shards = 3};
        harvest usual = scan_all(big.all, o);
        for (size_t i = 0; i < FLOE_COUNT(budgets); i++) {
            o.memory_budget = budgets[i];
            watch_heap(&big);
            assert_int_equal(scan_all(big.all, o).digest, usual.digest);
            assert_in_range(heap_growth(&big), budgets[i] / 8, budgets[i] + ENTRY_BYTES);
            cost c = spent(&big);
            assert_in_range(c.bytes, usual.bytes, usual.bytes * 3 / 2);
            require(c.at_once >= (i ? 6 : 1));
        }
    }
}

static void test_a_smaller_window_keeps_requests_large_on_a_small_budget(void **state) {
    (void)state;
    floe_scan_options o = {.order = FLOE_SCAN_SHUFFLE, .window_blocks = 6, .memory_budget = 16 * FLOE_MIB};
    assert_int_equal(scan_all(big.all, o).sum, ALL_SUM);
    assert_about_once(spent(&big), ALL_BYTES, 256 * FLOE_KIB);
}

static void test_long_windows_hand_their_buffers_on_within_the_budget(void **state) {
    (void)state;
    floe_scan_options o = {.order = FLOE_SCAN_SHUFFLE, .window_blocks = 40, .memory_budget = 84 * FLOE_MIB};
    watch_heap(&big);
    assert_int_equal(scan_all(big.all, o).sum, ALL_SUM);
    assert_in_range(heap_growth(&big), 64 * FLOE_MIB, o.memory_budget + ENTRY_BYTES);
    assert_about_once(spent(&big), ALL_BYTES, 512 * FLOE_KIB);
}

/* Empty, tiny, ordinary, nearly the budget, and three times the budget. */
static size_t uneven_size(uint64_t number) {
    if (number % 200 == 77) return RIG_LONGEST;
    return number % 50 == 7 ? 3 * FLOE_MIB : number % 3 ? (size_t)(number * 7919 % 60000) : number % 2;
}

static void test_the_budget_holds_whatever_the_sizes(void **state) {
    (void)state;
    enum { COUNT = 400, BUDGET = 8 << 20 };
    rig r;
    rig_init(&r, big.tuning, 0, 0);
    floe_txn *txn = begin_txn(r.store);
    for (uint64_t number = 0; number < COUNT; number++) put_numbered(txn, number, COUNT, uneven_size(number));
    commit_txn(txn);
    reopen(&r);
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_BY_PATH; order++) {
        watch_heap(&r);
        harvest h = scan_all(r.all, (floe_scan_options){.order = order, .memory_budget = BUDGET});
        assert_in_range(heap_growth(&r), 1, BUDGET + ENTRY_BYTES);
        cost c = spent(&r);
        assert_int_equal(h.sum, COUNT * (COUNT - 1) / 2);
        assert_in_range(c.bytes, h.bytes, h.bytes * 3 / 2);
        require(c.at_once >= 32); /* a long file comes in pieces */
    }
    rig_release(&r);
}

static void test_a_batch_keeps_to_the_budget_of_its_store(void **state) {
    (void)state;
    enum { COUNT = 1000, BUDGET = 8 << 20 };
    static uint64_t positions[COUNT];
    static void *data[COUNT];
    floe_batch *batch;
    for (uint64_t i = 0, seed = 1; i < COUNT; i++) {
        positions[i] = test_below(&seed, FILES);
        data[i] = main_room() + i * FILE_BYTES;
    }
    assert_ok(floe_subset_take(big.all, positions, COUNT, &batch, &test_error));
    floe_store_content(big.store)->options.read_ahead_bytes = BUDGET;
    watch_heap(&big);
    assert_ok(floe_store_read_entries(big.store, batch->entries, COUNT, data, &test_error));
    assert_in_range(heap_growth(&big), BUDGET / 2, BUDGET + 256 * FLOE_KIB);
    cost c = spent(&big);
    require(c.at_once >= 12 && c.requests < COUNT / 3);
    for (size_t i = 0; i < COUNT; i++)
        assert_view_equal(floe_view_at(data[i], FILE_BYTES), content_of(positions[i], FILE_BYTES));
    floe_batch_free(batch);
    reopen(&big);
}

/* ---- Many small files ---- */

enum { MANY = 60000, MANY_PACKS = 12 };

/* The first view leaves the manifests and the listings' footers with the store. */
static void opening_takes_no_memory_for_each_file(rig *r) {
    uint64_t before = test_heap_bytes();
    floe_store *store = open_store(r->memory, (store_setup){0});
    uint64_t opened = test_heap_bytes();
    floe_subset_close(open_subset(store));
    uint64_t cached = test_heap_bytes();
    floe_subset *all = open_subset(store);
    floe_scan *scan = open_scan(all, (floe_scan_options){.order = FLOE_SCAN_FULL_SHUFFLE});
    require(opened < before + MANY);
    assert_in_range(cached - opened, 0, 256 * FLOE_KIB);
    assert_in_range(test_heap_bytes() - cached, 0, MANY / 2);
    floe_scan_close(scan);
    floe_subset_close(all);
    floe_store_close(store);
}

static void take_at_random(const rig *r, uint64_t seed) {
    uint64_t positions[64];
    char attributes[32];
    floe_batch *batch;
    for (size_t i = 0; i < FLOE_COUNT(positions); i++) positions[i] = test_below(&seed, MANY);
    assert_ok(floe_subset_take(r->all, positions, FLOE_COUNT(positions), &batch, &test_error));
    for (size_t i = 0; i < FLOE_COUNT(positions); i++) {
        assert_int_equal(number_of(batch->entries[i].path), positions[i]);
        snprintf(attributes, sizeof attributes, "{\"fold\":%d}", (int)(positions[i] % 5));
        assert_string_equal(batch->attributes[i], attributes);
        assert_ok(floe_store_read_entry(r->store, &batch->entries[i], main_room(), &test_error));
    }
    floe_batch_free(batch);
}

static void random_access_loads_each_suffix_once(rig *r) {
    reopen(r);
    uint64_t before = test_heap_bytes() - r->f->log_cap * sizeof *r->f->log;
    for (uint64_t seed = 0; seed < 20; seed++) take_at_random(r, seed);
    require(test_heap_bytes() - r->f->log_cap * sizeof *r->f->log <
            before + r->tuning.suffix_bytes + 256 * FLOE_KIB);
    cost c = spent(r);
    assert_int_equal(c.suffixes, MANY_PACKS);
    assert_in_range(c.listing_requests, 1, MANY_PACKS);
}

static void random_access_works_without_temporary_files(rig *r) {
    const char *set = getenv("TMPDIR");
    char *usual = strdup(set ? set : "");
    reopen(r);
    setenv("TMPDIR", "/dev/null/none", 1);
    for (uint64_t seed = 0; seed < 3; seed++) take_at_random(r, seed);
    setenv("TMPDIR", usual, 1);
    free(usual);
    cost c = spent(r);
    require(c.suffixes > MANY_PACKS && c.listing_requests >= 3);
}

static void a_shuffle_loads_suffixes_a_few_times_only(rig *r) {
    reopen(r);
    floe_scan_options o = {.order = FLOE_SCAN_SHUFFLE, .window_blocks = 2}; /* 30 windows */
    assert_int_equal(scan_all(r->all, o).sum, (uint64_t)MANY * (MANY - 1) / 2);
    cost c = spent(r);
    assert_in_range(c.suffixes, MANY_PACKS, 2 * MANY_PACKS + 4);
    assert_in_range(c.listing_requests, 1, 2 * MANY_PACKS + 4);
}

static atomic_uint objects_asked;

/* Holds the reads of a row group and of a suffix back until both have begun. */
static void meet(void *context, const faulty_call *call) {
    bool *met = context;
    unsigned own = strstr(call->name, "data/") ? 1 : 2;
    if (atomic_fetch_or(&objects_asked, own) & own) return;
    for (int tries = 0; objects_asked != 3 && tries < 20000; tries++) usleep(1000);
    if (objects_asked != 3) *met = false;
}

static void suffixes_load_beside_the_rows(rig *r) {
    floe_batch *batch;
    bool met = true;
    reopen(r);
    r->f->before = meet;
    r->f->context = &met;
    assert_ok(floe_subset_take(r->all, (uint64_t[]){0, 5000}, 2, &batch, &test_error));
    r->f->before = NULL;
    require(met && objects_asked == 3);
    floe_batch_free(batch);
}

static void a_condition_reads_one_column_of_its_files(rig *r) {
    reopen(r);
    floe_subset *folder = narrow(r->all, (floe_subset_filter){.folder = "c3"});
    floe_subset *fold =
        narrow(folder, (floe_subset_filter){.where = &(floe_condition){"fold", "2"}, .where_count = 1});
    cost c = spent(r);
    assert_int_equal(floe_subset_count(fold), MANY / RIG_CLASSES / 5);
    assert_in_range(c.listing_bytes, 1, MANY / RIG_CLASSES);
    require(c.listing_requests <= 2 && !c.suffixes && !c.requests);
    floe_subset_close(fold);
    floe_subset_close(folder);
}

/* One test, since the store is costly to fill. The cache holds two of its suffixes. */
static void test_with_more_suffixes_than_memory(void **state) {
    (void)state;
    rig r;
    rig_init(&r, (floe_tuning){.pack.max_rows = MANY / MANY_PACKS, .suffix_bytes = FLOE_MIB}, MANY, 1000);
    opening_takes_no_memory_for_each_file(&r);
    suffixes_load_beside_the_rows(&r);
    a_condition_reads_one_column_of_its_files(&r);
    random_access_loads_each_suffix_once(&r);
    random_access_works_without_temporary_files(&r);
    a_shuffle_loads_suffixes_a_few_times_only(&r);
    rig_release(&r);
}

static void test_a_long_suffix_is_one_request(void **state) {
    (void)state;
    rig r;
    floe_pack_suffix *suffix;
    floe_entry entry;
    rig_init(&r, (floe_tuning){0}, 10000, 2000);
    assert_ok(floe_store_stat(r.store, "c0/f000000", &entry, &test_error));
    assert_ok(
        floe_pack_suffix_load(r.f->backend, (floe_pack_wanted){.id = entry.pack}, 0, &suffix, &test_error));
    floe_pack_suffix_free(suffix);
    assert_int_equal(spent(&r).requests, 1); /* a second one, for a reader that has no manifest */
    count_entries(r.all, (floe_scan_options){0});
    cost c = spent(&r);
    require(c.suffixes == 1 && !c.requests);
    rig_release(&r);
}

static int set_up(void **state) {
    (void)state;
    rig_init(&big, (floe_tuning){.pack.target_bytes = 16 * FLOE_MIB}, FILES, FILE_BYTES);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    rig_release(&big);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_scan_in_order_is_few_large_requests),
        cmocka_unit_test(test_a_shuffled_epoch_fetches_each_byte_once),
        cmocka_unit_test(test_a_full_shuffle_is_at_most_a_request_for_each_file),
        cmocka_unit_test(test_skipping_fetches_at_most_one_window_in_vain),
        cmocka_unit_test(test_a_scan_that_stops_early_has_fetched_a_bounded_amount),
        cmocka_unit_test(test_a_shuffle_leaves_the_bandwidth_to_its_first_window),
        cmocka_unit_test(test_views_and_attributes_read_no_content),
        cmocka_unit_test(test_scans_of_views_fetch_little_else),
        cmocka_unit_test(test_a_smaller_window_keeps_requests_large_on_a_small_budget),
        cmocka_unit_test(test_a_scan_keeps_to_its_budget_and_to_its_order),
        cmocka_unit_test(test_long_windows_hand_their_buffers_on_within_the_budget),
        cmocka_unit_test(test_the_budget_holds_whatever_the_sizes),
        cmocka_unit_test(test_a_batch_keeps_to_the_budget_of_its_store),
        cmocka_unit_test(test_with_more_suffixes_than_memory),
        cmocka_unit_test(test_a_long_suffix_is_one_request)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
