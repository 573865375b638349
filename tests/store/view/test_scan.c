/* Scans on each backend: resuming, threads, fork and damage. */
#include "io/backend.h"
#include "support/places.h"
#include "view_rig.h"

#include <floeberg/maintenance.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FILES = 600, PACK_FILES = 100, FILE_BYTES = 8 << 10, BATCH_ROOM = 256 << 10 };

static const floe_tuning tuning = {
    .pack.max_rows = PACK_FILES, .listing.group_rows = PACK_FILES, .suffix_bytes = 20000};
static place here;
static floe_store *store;
static floe_subset *all;

static void reopen(void) {
    floe_subset_close(all);
    floe_store_close(store);
    store = open_store(here.backend, (store_setup){.tuning = &tuning});
    all = open_subset(store);
}

static int set_up(void **state) {
    (void)state;
    here = place_new(current_place);
    all = NULL;
    store = open_store(here.backend, (store_setup){.tuning = &tuning});
    fill_numbered(store, FILES, FILE_BYTES);
    reopen();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_subset_close(all);
    floe_store_close(store);
    place_free(&here);
    return 0;
}

/* Several windows and fetch groups, with room for two windows. */
static floe_scan_options small(uint64_t order) {
    return (floe_scan_options){.order = order, .seed = 7, .window_blocks = 2, .memory_budget = 4 * FLOE_MIB};
}

static void test_wrong_calls_are_refused(void **state) {
    (void)state;
    static const struct {
        floe_scan_options options;
        const char *text;
    } cases[] = {{{.order = 4}, "no scan order 4"},
                 {{.flags = 16}, "flags 0x10"},
                 {{.shard = 2, .shards = 2}, "no shard 2 of 2"},
                 {{.part = 1}, "no part 1 of 1"},
                 {{.window_blocks = 65537}, "limit of 65536"}};
    floe_scan *scan;
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_scan_options options = cases[i].options;
        options.size = sizeof options;
        assert_fails(floe_scan_open(all, &options, &scan, &test_error), FLOE_INVALID, cases[i].text);
        require(!scan);
    }
    assert_ok(floe_scan_open(all, NULL, &scan, &test_error));
    assert_fails(floe_scan_read(scan, NULL, &test_error), FLOE_INVALID, "no batch");
    for (int i = 0; i < 2; i++) read_until(scan, UINT64_MAX, main_room(), &(harvest){0});
    assert_fails(floe_scan_read(scan, NULL, &test_error), FLOE_INVALID, "no batch");
    floe_scan_close(scan);
}

static void test_a_resumed_scan_gives_exactly_the_rest(void **state) {
    (void)state;
    static const uint64_t stops[] = {1, 75, 76, 299, 300, UINT64_MAX};
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_BY_PATH; order++) {
        floe_scan_options o = small(order);
        o.shards = 2;
        harvest whole = scan_all(all, o);
        for (size_t i = order % 2; i < FLOE_COUNT(stops); i += 2) {
            harvest h = {0};
            for (int leg = 0; leg < 2; leg++) {
                o.skip = leg ? stops[i] : 0;
                floe_scan *scan = open_scan(all, o);
                assert_int_equal(floe_scan_remaining(scan), FILES / 2 - h.files);
                read_until(scan, leg ? UINT64_MAX : stops[i], main_room(), &h);
                floe_scan_close(scan);
            }
            require(h.files == FILES / 2 && h.digest == whole.digest);
        }
    }
}

static void test_batches_and_files_may_be_left_unread_or_read_twice(void **state) {
    (void)state;
    for (uint64_t order = FLOE_SCAN_IN_ORDER, seed = 1; order <= FLOE_SCAN_FULL_SHUFFLE; order++) {
        floe_scan_options o = small(order);
        o.memory_budget = FLOE_MIB / 2;
        floe_scan *scan = open_scan(all, o);
        harvest h = {0};
        for (const floe_batch *batch;; gather(&h, batch)) {
            void *nowhere[32] = {0};
            assert_ok(floe_scan_next(scan, 32, &batch, &test_error));
            if (!batch) break;
            if (test_below(&seed, 2)) assert_ok(floe_scan_read(scan, nowhere, &test_error));
            for (uint64_t reads = test_below(&seed, 2) * 2; reads; reads--)
                assert_ok(read_numbered(scan, batch, main_room()));
        }
        assert_int_equal(h.files, FILES);
        floe_scan_close(scan);
    }
}

typedef struct {
    pthread_t thread;
    uint64_t shard;
    floe_subset *subset;
    harvest h;
    uint8_t room[BATCH_ROOM];
} worker;

enum { WORKERS = 8 };

static void *scan_a_shard(void *argument) {
    worker *w = argument;
    floe_batch *batch;
    floe_scan_options o = small(FLOE_SCAN_SHUFFLE);
    o.shard = w->shard;
    o.shards = WORKERS;
    assert_ok(floe_subset_take(w->subset, (uint64_t[]){w->shard * 70, 150, 599}, 3, &batch, &test_error));
    require(number_of(batch->entries->path) == w->shard * 70);
    floe_batch_free(batch);
    floe_subset_close(narrow(
        w->subset,
        (floe_subset_filter){.folder = "c1", .where = &(floe_condition){"fold", "1"}, .where_count = 1}));
    floe_scan *scan = open_scan(w->subset, o);
    read_until(scan, UINT64_MAX, w->room, &w->h);
    floe_scan_close(scan);
    return NULL;
}

static void test_threads_share_a_subset_while_its_store_commits(void **state) {
    (void)state;
    static worker workers[WORKERS];
    floe_subset *samples;
    uint64_t sum = 0;
    assert_ok(floe_subset_group(all, &samples, &test_error));
    for (uint64_t i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.shard = i, .subset = samples};
        require(!pthread_create(&workers[i].thread, NULL, scan_a_shard, &workers[i]));
    }
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, (const char *[]){"c1"}, 1, FLOE_DELETE_RECURSIVE, &test_error));
    commit_txn(txn);
    for (size_t i = 0; i < WORKERS; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].h.files, FILES / WORKERS);
        sum += workers[i].h.sum;
    }
    assert_int_equal(sum, FILES * (FILES - 1) / 2);
    floe_subset_close(samples);
}

static void test_a_scan_goes_on_in_parent_and_child(void **state) {
    (void)state;
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_FULL_SHUFFLE; order++) {
        harvest whole = scan_all(all, small(order)), h = {0};
        floe_scan *scan = open_scan(all, small(order));
        read_until(scan, 10, main_room(), &h);
        pid_t child = fork();
        if (!child) setenv("CMOCKA_TEST_ABORT", "1", 1); /* or a failure would run the other tests here */
        read_until(scan, UINT64_MAX, main_room(), &h);
        floe_scan_close(scan);
        if (!child) _exit(h.digest != whole.digest);
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        assert_int_equal(h.digest, whole.digest);
    }
}

/* ---- Damage ---- */

static floe_entry pack_of(const char *path, char name[FLOE_PACK_NAME_SIZE], floe_buf *bytes) {
    floe_entry entry;
    assert_ok(floe_store_stat(store, path, &entry, &test_error));
    assert_ok(floe_backend_get(here.backend, floe_pack_name(entry.pack, false, name), 0, SIZE_MAX / 2, bytes,
                               &test_error));
    return entry;
}

/* Reads file by file, past failures. Returns how many there were, each of which names `culprit`. */
static size_t count_unreadable(uint64_t order, floe_status status, const char *culprit) {
    size_t failures = 0, files = 0;
    floe_scan *scan = open_scan(all, small(order));
    for (const floe_batch *batch;; files++) {
        assert_ok(floe_scan_next(scan, 1, &batch, &test_error));
        if (!batch) break;
        floe_status s = read_numbered(scan, batch, main_room());
        if (s) assert_fails(s, status, culprit);
        failures += s != FLOE_OK;
    }
    floe_scan_close(scan);
    assert_int_equal(files, FILES);
    return failures;
}

static void test_a_damaged_file_is_named_and_the_others_are_read(void **state) {
    (void)state;
    char name[FLOE_PACK_NAME_SIZE];
    floe_buf pack = {0};
    floe_entry entry = pack_of("c4/f000250", name, &pack);
    pack.data[entry.offset + 5] ^= 1;
    assert_ok(floe_backend_put(here.backend, name, 0, floe_buf_view(&pack), &test_error));
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_SHUFFLE; order++)
        assert_int_equal(count_unreadable(order, FLOE_CORRUPT, "c4/f000250"), 1);
    floe_buf_release(&pack);
}

static void test_a_pack_that_is_cut_under_a_scan_loses_only_what_was_cut(void **state) {
    (void)state;
    char name[FLOE_PACK_NAME_SIZE];
    floe_buf pack = {0};
    floe_entry entry = pack_of("c3/f000190", name, &pack);
    floe_store_content(store)->suffix_cache.in_memory.capacity = SIZE_MAX;
    floe_store_listings(store)->in_memory.capacity = SIZE_MAX;
    scan_all(all, small(FLOE_SCAN_IN_ORDER));
    if (here.folder) {
        char *path = floe_backend_url(here.backend, name);
        require(!truncate(path, (off_t)entry.offset)); /* in place, since it is mapped */
        free(path);
    } else {
        assert_ok(floe_backend_put(here.backend, name, 0, (floe_view){pack.data, entry.offset}, &test_error));
    }
    assert_int_equal(count_unreadable(FLOE_SCAN_SHUFFLE, FLOE_CORRUPT, name), 10);
    floe_buf_release(&pack);
}

static void assert_stops_near_the_last_pack(const char *text) {
    reopen();
    harvest h = {0};
    const floe_batch *batch;
    floe_scan *scan = open_scan(all, small(FLOE_SCAN_IN_ORDER));
    for (; !floe_scan_next(scan, 0, &batch, &test_error); gather(&h, batch)) {
        require(batch);
        assert_ok(read_numbered(scan, batch, main_room()));
    }
    assert_fails(floe_scan_next(scan, 0, &batch, &test_error), FLOE_CORRUPT, text);
    assert_in_range(h.files, FILES - 2 * PACK_FILES, FILES - PACK_FILES);
    assert_int_equal(floe_scan_remaining(scan), floe_subset_count(all) - h.files);
    floe_scan_close(scan);
}

static void test_a_pack_without_its_suffix_stops_a_scan_when_its_turn_comes(void **state) {
    (void)state;
    char name[FLOE_PACK_NAME_SIZE], other[FLOE_PACK_NAME_SIZE];
    floe_buf pack = {0};
    pack_of("c9/f000599", name, &pack);
    pack.data[pack.len - 300] ^= 1;
    assert_ok(floe_backend_put(here.backend, name, 0, floe_buf_view(&pack), &test_error));
    assert_stops_near_the_last_pack(name);

    pack_of("c0/f000000", other, &pack);
    assert_ok(floe_backend_put(here.backend, name, 0, floe_buf_view(&pack), &test_error));
    assert_stops_near_the_last_pack(name);

    assert_ok(floe_backend_remove(here.backend, &(const char *){name}, 1, &test_error));
    assert_stops_near_the_last_pack(name);
    floe_buf_release(&pack);
}

static void test_a_damaged_column_stops_only_what_reads_it(void **state) {
    (void)state;
    char name[FLOE_LISTING_NAME_SIZE];
    floe_buf listing = {0};
    floe_listing_footer *footer;
    floe_subset *rest;
    floe_entry entry;
    assert_ok(floe_store_stat(store, "c0/f000000", &entry, &test_error));
    floe_listing_name(entry.listing, name);
    assert_ok(floe_backend_get(here.backend, name, 0, SIZE_MAX / 2, &listing, &test_error));
    assert_ok(floe_listing_footer_load(here.backend, entry.listing, 0, 0, &footer, &test_error));
    for (size_t column = 0; column < FLOE_COLUMN_ATTRIBUTES; column++)
        listing.data[footer->groups[footer->group_count - 1].chunks[column].offset] ^= 1;
    floe_listing_footer_free(footer);
    assert_ok(floe_backend_put(here.backend, name, 0, floe_buf_view(&listing), &test_error));
    assert_stops_near_the_last_pack(name);
    assert_fails(floe_subset_group(all, &rest, &test_error), FLOE_CORRUPT, name);
    rest = narrow(all, (floe_subset_filter){.where = &(floe_condition){"fold", "1"}, .where_count = 1});
    assert_int_equal(floe_subset_count(rest), FILES / 5);
    floe_subset_close(rest);

    assert_ok(floe_backend_remove(here.backend, &(const char *){name}, 1, &test_error));
    floe_store *cold = open_store(here.backend, (store_setup){0});
    assert_fails(floe_subset_open(cold, &rest, &test_error), FLOE_CORRUPT, name);
    floe_store_close(cold);
    floe_buf_release(&listing);
}

static void test_a_scan_whose_version_is_collected_says_so(void **state) {
    (void)state;
    floe_scan_options o = small(FLOE_SCAN_IN_ORDER);
    o.memory_budget = 1;
    floe_scan *scan = open_scan(all, o);
    read_until(scan, 1, main_room(), &(harvest){0});
    floe_store *rival = open_store(here.backend, (store_setup){0});
    assert_ok(floe_store_compact(rival, NULL, NULL, &test_error));
    floe_gc_options now = {sizeof now, .older_than_s = &(uint64_t){0}};
    assert_ok(floe_store_gc(rival, &now, NULL, &test_error));
    floe_store_close(rival);
    floe_status s;
    const floe_batch *batch;
    do {
        if (!(s = floe_scan_next(scan, 0, &batch, &test_error)) && batch)
            s = read_numbered(scan, batch, main_room());
    } while (!s && batch);
    assert_fails(s, FLOE_EXPIRED, "version 1 has expired");
    floe_scan_close(scan);
}

#define with_store(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_store(test_wrong_calls_are_refused),
        with_store(test_a_resumed_scan_gives_exactly_the_rest),
        with_store(test_batches_and_files_may_be_left_unread_or_read_twice),
        with_store(test_threads_share_a_subset_while_its_store_commits),
        with_store(test_a_scan_goes_on_in_parent_and_child),
        with_store(test_a_damaged_file_is_named_and_the_others_are_read),
        with_store(test_a_pack_that_is_cut_under_a_scan_loses_only_what_was_cut),
        with_store(test_a_pack_without_its_suffix_stops_a_scan_when_its_turn_comes),
        with_store(test_a_damaged_column_stops_only_what_reads_it),
        with_store(test_a_scan_whose_version_is_collected_says_so)};
    return run_in_each_place(tests);
}
