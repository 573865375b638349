/* Positions go by pack, item and path, however the rows were rewritten. */
#include "io/backend.h"
#include "ops/scan/subset.h"
#include "pack/listing_writer.h"
#include "view_rig.h"

#include <floeberg/erasure.h>
#include <floeberg/maintenance.h>

enum { MOST_FILES = 6000 };

static floe_backend *memory;
static faulty *f;
static floe_store *store;

static void start(floe_tuning tuning) {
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

static int tear_down(void **state) {
    (void)state;
    floe_store_close(store);
    faulty_free(f);
    floe_backend_close(memory);
    return 0;
}

static floe_batch *take_all(floe_subset *subset) {
    static uint64_t positions[MOST_FILES];
    floe_batch *batch;
    for (size_t i = 0; i < MOST_FILES; i++) positions[i] = i;
    require(floe_subset_count(subset) <= MOST_FILES);
    assert_ok(floe_subset_take(subset, positions, (size_t)floe_subset_count(subset), &batch, &test_error));
    return batch;
}

/* Gives each file a new row, in random order, and a new label. */
static void rewrite_at_random(uint64_t seed) {
    static size_t order[MOST_FILES];
    floe_subset *all = open_subset(store);
    floe_batch *files = take_all(all);
    for (size_t i = 0; i < files->files; i++) {
        size_t other = (size_t)test_below(&seed, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    floe_txn *txn = begin_txn(store);
    floe_put_options options = {sizeof options, .flags = FLOE_PUT_MOVE, .attributes = "{\"fold\":9}"};
    for (size_t i = 0; i < files->files; i++) {
        const floe_entry *file = &files->entries[order[i]];
        assert_ok(floe_txn_put_entry(txn, file->path, file, &options, &test_error));
    }
    commit_txn(txn);
    floe_batch_free(files);
    floe_subset_close(all);
}

static uint64_t digest_of_orders(void) {
    floe_subset *all = open_subset(store);
    uint64_t digest = all->fingerprint;
    for (uint64_t order = FLOE_SCAN_IN_ORDER; order <= FLOE_SCAN_FULL_SHUFFLE; order++)
        digest = digest * 31 +
                 scan_all(all, (floe_scan_options){.order = order, .seed = 7, .window_blocks = 1}).digest;
    floe_subset_close(all);
    return digest;
}

static void test_new_labels_and_names_change_no_order(void **state) {
    (void)state;
    start((floe_tuning){.pack.max_rows = 70, .listing = {.max_rows = 110, .group_rows = 16}});
    fill_numbered(store, 300, 9000);
    uint64_t digest = digest_of_orders();
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_annotate(txn, "c0/f000007", "{\"fold\":8}", &test_error));
    assert_ok(floe_txn_move(txn, "c5", "a", 0, &test_error));
    commit_txn(txn);
    assert_int_equal(digest_of_orders(), digest);
    rewrite_at_random(1);
    assert_int_equal(digest_of_orders(), digest);
}

/* ---- Against a model ---- */

static const floe_packs *packs;

static int by_position(const void *left, const void *right) {
    const floe_entry *a = left, *b = right;
    if (a->pack != b->pack) return floe_packs_find(packs, a->pack) < floe_packs_find(packs, b->pack) ? -1 : 1;
    return a->item != b->item ? floe_order(a->item, b->item) : strcmp(a->path, b->path);
}

enum { NAMES = 120 };
static char names[NAMES][16];

/* What the index has, in the order of positions. */
static size_t list_files(floe_entry out[NAMES]) {
    size_t count = 0;
    for (size_t i = 0; i < NAMES; i++) count += !floe_store_stat(store, names[i], &out[count], NULL);
    floe_state *state = floe_store_state(store);
    assert_ok(floe_state_packs(store, state, &packs, &test_error));
    qsort(out, count, sizeof *out, by_position);
    floe_state_release(state);
    return count;
}

static void change_at_random(uint64_t *seed) {
    floe_txn *txn = begin_txn(store);
    for (uint64_t left = 1 + test_below(seed, 50); left; left--) {
        const char *a = names[test_below(seed, NAMES)], *b = names[test_below(seed, NAMES)];
        const char *fold = test_below(seed, 2) ? "{\"fold\":0}" : "{\"fold\":1}";
        floe_status s = FLOE_OK;
        switch (a == b ? 0 : test_below(seed, 7)) {
        case 0:
        case 1: put_text(txn, a, a); break;
        case 2: s = floe_txn_move(txn, a, b, FLOE_TRANSFER_FORCE, &test_error); break;
        case 3:
        case 4: s = floe_txn_copy(txn, a, b, NULL, FLOE_TRANSFER_FORCE, &test_error); break;
        case 5: s = floe_txn_annotate(txn, a, fold, &test_error); break;
        default: s = floe_txn_delete(txn, &a, 1, 0, &test_error);
        }
        require(!s || s == FLOE_NOT_FOUND);
    }
    commit_txn(txn);
}

/* Closes the subset. */
static void assert_holds(floe_subset *subset, const floe_entry *files, size_t count,
                         bool (*keeps)(const floe_entry *)) {
    floe_buf saved = {0};
    floe_subset *loaded;
    assert_ok(floe_subset_save(subset, &saved.data, &saved.len, &test_error));
    assert_ok(floe_subset_load(store, floe_buf_view(&saved), &loaded, &test_error));
    assert_int_equal(loaded->fingerprint, subset->fingerprint);
    floe_batch *batch = take_all(loaded);
    size_t position = 0;
    for (const floe_entry *file = files; file < files + count; file++) {
        assert_int_equal(floe_subset_has(subset, file), !keeps || keeps(file));
        if (keeps && !keeps(file)) continue;
        require(position < batch->files);
        floe_entry taken = batch->entries[position++];
        assert_string_equal(taken.path, file->path);
        taken.path = file->path;
        assert_memory_equal(&taken, file, sizeof taken);
    }
    assert_int_equal(position, batch->files);
    floe_batch_free(batch);
    floe_free(saved.data);
    floe_subset_close(loaded);
    floe_subset_close(subset);
}

static bool is_in_folder(const floe_entry *file) { return *file->path == 'b'; }

static bool is_in_fold(const floe_entry *file) {
    char *json;
    assert_ok(floe_store_attributes(store, file, &json, &test_error));
    bool holds = strchr(json, '1');
    floe_free(json);
    return holds;
}

/* Two names in a row make a sample. */
static void assert_samples_by_path(floe_subset *all) {
    floe_subset *samples;
    size_t next = 0;
    floe_entry unused;
    assert_ok(floe_subset_group(all, &samples, &test_error));
    floe_scan *scan = open_scan(samples, (floe_scan_options){.order = FLOE_SCAN_BY_PATH});
    for (const floe_batch *batch;;) {
        assert_ok(floe_scan_next(scan, 1, &batch, &test_error));
        while (next < NAMES && floe_store_stat(store, names[next], &unused, NULL)) next++;
        if (!batch) break;
        require(next < NAMES);
        assert_string_equal(batch->entries->path, names[next]);
        assert_int_equal(batch->files,
                         1 + (next % 2 == 0 && !floe_store_stat(store, names[next + 1], &unused, NULL)));
        next += 2 - next % 2;
    }
    assert_int_equal(next, NAMES);
    floe_scan_close(scan);
    floe_subset_close(samples);
}

static void test_positions_agree_with_the_index(void **state) {
    (void)state;
    floe_tuning tuning = tiny_tuning;
    tuning.sort_bytes = 600;
    tuning.listing = (floe_listing_limits){.max_rows = 25, .group_rows = 4};
    start(tuning);
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof names[i], "%c/%03d.%c", 'a' + i / 40, i / 2, 'x' + i % 2);
    for (uint64_t round = 0, seed = 1; round < 24; round++) {
        floe_entry files[NAMES];
        change_at_random(&seed);
        if (round % 8 == 5) assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
        if (round % 8 == 7) rewrite_at_random(round);
        size_t count = list_files(files);
        floe_subset *all = open_subset(store);
        floe_subset_filter by_fold = {.where = &(floe_condition){"fold", "1"}, .where_count = 1};
        assert_holds(narrow(all, (floe_subset_filter){.folder = "b"}), files, count, is_in_folder);
        assert_holds(narrow(all, by_fold), files, count, is_in_fold);
        assert_samples_by_path(all);
        assert_holds(all, files, count, NULL);
    }
}

static void test_a_saved_view_notices_that_a_copy_was_purged(void **state) {
    (void)state;
    floe_buf saved = {0};
    floe_subset *loaded;
    start((floe_tuning){0});
    commit_paths(store, (const char *[]){"a", "c", "d", NULL});
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_copy(txn, "a", "b", NULL, 0, &test_error));
    commit_txn(txn);
    floe_subset *all = open_subset(store),
                *one = narrow(all, (floe_subset_filter){.paths = (const char *[]){"c"}, .path_count = 1});
    assert_ok(floe_subset_save(one, &saved.data, &saved.len, &test_error));
    floe_purge_options options = {sizeof options, .copies = FLOE_COPIES_KEEP, .paths = (const char *[]){"b"},
                                  .path_count = 1};
    assert_ok(floe_store_purge(store, &options, NULL, &test_error));
    assert_fails(floe_subset_load(store, floe_buf_view(&saved), &loaded, &test_error), FLOE_CONFLICT,
                 "rewritten");
    floe_free(saved.data);
    floe_subset_close(one);
    floe_subset_close(all);
}

/* ---- Damage ---- */

static void assert_reference_is_refused(floe_entry bytes, const char *text) {
    char name[FLOE_LISTING_NAME_SIZE];
    floe_listing_writer *writer;
    floe_listing_footer *footer;
    floe_upload *upload;
    floe_subset *subset;
    floe_row row = floe_row_of_entry(&bytes, floe_view_of(""));
    assert_ok(floe_listing_footer_load(memory, bytes.listing, 0, 0, &footer, &test_error));
    assert_ok(floe_listing_writer_new(NULL, &writer, &test_error));
    assert_ok(floe_listing_writer_add(writer, &row, &test_error));
    assert_ok(floe_backend_create(memory, floe_listing_name(bytes.listing, name), 0, &upload, &test_error));
    assert_ok(floe_listing_writer_finish(writer, &footer->origin, upload, &(floe_new_file){0}, &test_error));
    assert_ok(floe_upload_finish(upload, &test_error));
    reopen();
    assert_fails(floe_subset_open(store, &subset, &test_error), FLOE_CORRUPT, text);
    require(strstr(test_error.message, name));
    floe_upload_free(upload);
    floe_listing_writer_free(writer);
    floe_listing_footer_free(footer);
}

static void test_a_reference_that_leads_nowhere_is_damage(void **state) {
    (void)state;
    floe_entry file;
    start((floe_tuning){0});
    commit_paths(store, (const char *[]){"a", NULL});
    assert_ok(floe_store_stat(store, "a", &file, &test_error));
    file.item = 1;
    assert_reference_is_refused(file, "which has fewer");
    file.item = 0;
    file.pack ^= 1;
    assert_reference_is_refused(file, "which the content snapshot lacks");
}

/* ---- Cost ---- */

static void test_few_rewritten_rows_make_few_runs(void **state) {
    (void)state;
    start((floe_tuning){.pack.max_rows = 1000});
    fill_numbered(store, 3000, 1);
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < 300; i += 3) {
        char path[24];
        snprintf(path, sizeof path, "c0/f%06d", i);
        assert_ok(floe_txn_delete(txn, &(const char *){path}, 1, 0, &test_error));
    }
    assert_ok(floe_txn_move(txn, "c5", "a", 0, &test_error));
    commit_txn(txn);
    reopen();
    floe_subset *all = open_subset(store);
    assert_int_equal(faulty_count(f, CALL_READ, "data/"), 2 + 1); /* the ends of the listings, and a vector */
    assert_int_equal(faulty_count(f, CALL_READ, "packs/"), 0);
    assert_int_equal(all->lineup->rows_by_slot.starts.count / 2, 3 + 2);
    require(!all->lineup->scattered);
    floe_subset_close(all);
}

/* The cache holds a few of the row groups, and each stretch of the scan needs them all. */
static void test_scattered_rows_are_loaded_once(void **state) {
    (void)state;
    enum { GROUPS = 30 };
    start((floe_tuning){.listing.group_rows = MOST_FILES / GROUPS, .suffix_bytes = 100 << 10});
    fill_numbered(store, MOST_FILES, 1);
    rewrite_at_random(1);
    reopen();
    floe_subset *all = open_subset(store);
    require(all->lineup->scattered);
    faulty_reset(f, 0, FAIL_ONCE);
    floe_scan_options o = {.window_blocks = 1, .flags = FLOE_SCAN_ENTRIES_ONLY, .memory_budget = 1};
    assert_int_equal(scan_all(all, o).sum, MOST_FILES * (MOST_FILES - 1) / 2);
    assert_in_range(faulty_count(f, CALL_READ, "data/"), 0, 1);
    floe_subset_close(all);
}

static void test_a_long_scan_keeps_only_the_latest_row_groups_and_suffixes(void **state) {
    (void)state;
    enum { GROUPS = 120, PACKS = 60 };
    start((floe_tuning){.listing.group_rows = MOST_FILES / GROUPS,
                        .pack.max_rows = MOST_FILES / PACKS,
                        .suffix_bytes = 240 << 10});
    fill_numbered(store, MOST_FILES, 1);
    reopen();
    floe_subset *all = open_subset(store);
    faulty_reset(f, 0, FAIL_ONCE);
    floe_scan_options o = {.window_blocks = 1, .flags = FLOE_SCAN_ENTRIES_ONLY};
    assert_int_equal(scan_all(all, o).sum, MOST_FILES * (MOST_FILES - 1) / 2);
    assert_in_range(faulty_count(f, CALL_READ, "packs/"), PACKS, 2 * PACKS); /* as without trimming */
    const floe_cache *groups = &floe_store_listings(store)->in_memory;
    const floe_cache *suffixes = &floe_store_content(store)->suffix_cache.in_memory;
    assert_in_range(groups->bytes, 1, groups->capacity / 4);
    assert_in_range(suffixes->bytes, 1, suffixes->capacity / 4);
    floe_subset_close(all);
}

#define with_store(test) cmocka_unit_test_teardown(test, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_store(test_new_labels_and_names_change_no_order),
        with_store(test_positions_agree_with_the_index),
        with_store(test_a_saved_view_notices_that_a_copy_was_purged),
        with_store(test_a_reference_that_leads_nowhere_is_damage),
        with_store(test_few_rewritten_rows_make_few_runs),
        with_store(test_scattered_rows_are_loaded_once),
        with_store(test_a_long_scan_keeps_only_the_latest_row_groups_and_suffixes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
