/* Subsets: which files they hold, at which positions, as samples and as saved bytes. */
#include "support/places.h"
#include "table/attributes.h"
#include "util/hash.h"
#include "view_rig.h"

#include <floeberg/maintenance.h>

static place here;
static floe_store *store;

static int set_up(void **state) {
    (void)state;
    here = place_new(current_place);
    store = open_store(here.backend, (store_setup){.tuning = &tiny_tuning});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_store_close(store);
    place_free(&here);
    return 0;
}

#define commit_files(...) commit_paths(store, (const char *[]){__VA_ARGS__, NULL})

static void remove_path(const char *path) {
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, &path, 1, FLOE_DELETE_RECURSIVE, &test_error));
    commit_txn(txn);
}

/* `expected` has a space after each item, and "+" between the files of a sample. */
static void assert_items(floe_subset *subset, floe_scan_order order, const char *expected) {
    floe_buf text = {0};
    floe_scan *scan = open_scan(subset, (floe_scan_options){.order = order});
    for (const floe_batch *batch;;) {
        assert_ok(floe_scan_next(scan, 1, &batch, &test_error));
        if (!batch) break;
        char contents[8][32] = {{0}};
        void *data[8];
        require(batch->items == 1 && batch->files <= 8 && batch->starts[1] == batch->files);
        for (size_t i = 0; i < 8; i++) data[i] = contents[i];
        assert_ok(floe_scan_read(scan, data, &test_error));
        for (size_t i = 0; i < batch->files; i++) {
            assert_string_equal(contents[i], batch->entries[i].path);
            floe_buf_printf(&text, "%s%c", contents[i], i + 1 < batch->files ? '+' : ' ');
        }
    }
    floe_scan_close(scan);
    assert_string_equal(floe_buf_string(&text), expected);
    floe_buf_release(&text);
}

static void assert_narrows_to(floe_subset *subset, floe_subset_filter filter, const char *expected) {
    floe_subset *rest = narrow(subset, filter);
    assert_items(rest, FLOE_SCAN_IN_ORDER, expected);
    floe_subset_close(rest);
}

static floe_subset_info describe(const floe_subset *subset) {
    floe_subset_info info = FLOE_SUBSET_INFO_INIT;
    floe_subset_describe(subset, &info);
    return info;
}

static floe_subset *group(floe_subset *subset) {
    floe_subset *samples;
    assert_ok(floe_subset_group(subset, &samples, &test_error));
    return samples;
}

static floe_buf save(const floe_subset *subset) {
    floe_buf saved = {0};
    assert_ok(floe_subset_save(subset, &saved.data, &saved.len, &test_error));
    return saved;
}

static void test_conditions_compare_scalars_as_text(void **state) {
    (void)state;
    static const struct {
        const char *attributes, *key, *value;
        bool holds;
    } cases[] = {{"{\"a\":\"cat\"}", "a", "cat", true},
                 {"{\"a\":\"cat\"}", "a", "ca", false},
                 {"{\"a\":\"cat\"}", "A", "cat", false},
                 {" { \"b\" : 2 , \"a\" : 1 } ", "a", "1", true},
                 {"{\"a\":\"1\"}", "a", "1", true},
                 {"{\"a\":1.0}", "a", "1", false},
                 {"{\"a\":12345678901234567891}", "a", "12345678901234567891", true},
                 {"{\"a\":true}", "a", "true", true},
                 {"{\"a\":null}", "a", "null", true},
                 {"{\"\":\"\"}", "", "", true},
                 {"{\"a\":[1]}", "a", "[1]", false},
                 {"{\"b\":{\"a\":1}}", "a", "1", false},
                 {"{\"b\":[{\"a\":2},\"]\"],\"a\":1}", "a", "1", true},
                 {"{\"b\":\"\\\",\\\"a\\\":1\"}", "a", "1", false},
                 {"{\"x:y\":\"\\\\\"}", "x:y", "\\", true},
                 {"{\"\\u00e9\":\"\\ud83d\\ude00\"}", "é", "😀", true},
                 {"{\"a\":\"x\\u0000y\"}", "a", "x", false},
                 {"{\"a\":1", "a", "1", false},
                 {"{}", "a", "", false},
                 {"", "a", "", false}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_condition where = {cases[i].key, cases[i].value};
        if (floe_attributes_match(floe_view_of(cases[i].attributes), NULL, &where, 1) != cases[i].holds)
            test_fail("%s=%s in %s", where.key, where.value, cases[i].attributes);
    }
    floe_condition both[] = {{"a", "1"}, {"b", "2"}};
    require(floe_attributes_match(floe_view_of("{\"b\":2,\"a\":1}"), NULL, both, 2));
    require(!floe_attributes_match(floe_view_of("{\"b\":3,\"a\":1}"), NULL, both, 2));
}

static void test_an_empty_store_has_empty_views(void **state) {
    (void)state;
    floe_subset *all = open_subset(store), *samples = group(all), *loaded;
    floe_batch *batch;
    for (floe_scan_order order = 0; order <= FLOE_SCAN_BY_PATH; order++) assert_items(samples, order, "");
    assert_narrows_to(
        all, (floe_subset_filter){.folder = "a", .where = &(floe_condition){"a", "1"}, .where_count = 1}, "");
    assert_ok(floe_subset_take(samples, NULL, 0, &batch, &test_error));
    assert_int_equal(batch->items, 0);
    floe_batch_free(batch);
    floe_buf saved = save(all);
    commit_files("a");
    assert_ok(floe_subset_load(store, floe_buf_view(&saved), &loaded, &test_error));
    require(describe(loaded).version == 0 && describe(loaded).items == 0);
    floe_free(saved.data);
    floe_subset_close(loaded);
    floe_subset_close(samples);
    floe_subset_close(all);
}

static void test_positions_follow_storage_and_pass_over_deleted_files(void **state) {
    (void)state;
    commit_files("j", "i", "h", "g", "f", "e", "d", "c", "b");
    floe_subset *first = open_subset(store);
    commit_files("h", "a");
    remove_path("j");
    remove_path("b");
    floe_subset *last = open_subset(store);
    assert_items(first, FLOE_SCAN_IN_ORDER, "j i h g f e d c b ");
    assert_items(last, FLOE_SCAN_IN_ORDER, "i g f e d c h a ");
    assert_items(last, FLOE_SCAN_BY_PATH, "a c d e f g h i ");
    require(describe(first).version == 1 && describe(last).version == 4);

    floe_batch *batch;
    assert_ok(floe_subset_take(last, (uint64_t[]){7, 0, 1, 7, 5}, 5, &batch, &test_error));
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(*batch->entries[i].path, "aigac"[i]);
        assert_string_equal(batch->attributes[i], "{}");
    }
    floe_batch_free(batch);
    assert_fails(floe_subset_take(last, (uint64_t[]){0, 8}, 2, &batch, &test_error), FLOE_INVALID,
                 "no position 8 among 8 files");
    require(!batch);

    floe_entry entry;
    assert_ok(floe_subset_stat(first, "j", &entry, &test_error));
    assert_fails(floe_subset_stat(first, "a", &entry, &test_error), FLOE_NOT_FOUND, "a");
    floe_subset_close(first);
    floe_subset_close(last);
}

static void test_filters_are_literal_and_combine(void **state) {
    (void)state;
    commit_files("img2/c", "img/b", "img/x/a", "img.txt", "*");
    floe_subset *all = open_subset(store), *img = narrow(all, (floe_subset_filter){.folder = "img"}),
                *refused;
    const char *paths[] = {"img/x/a", "img2/c", "img/x/a", "none"};
    assert_items(img, FLOE_SCAN_IN_ORDER, "img/b img/x/a ");
    assert_narrows_to(all, (floe_subset_filter){.folder = "img/"}, "img/b img/x/a ");
    assert_narrows_to(all, (floe_subset_filter){.folder = "img.txt"}, "img.txt ");
    assert_narrows_to(all, (floe_subset_filter){.folder = "img.txt/"}, "");
    assert_narrows_to(all, (floe_subset_filter){.folder = "*"}, "* ");
    assert_narrows_to(img, (floe_subset_filter){.folder = "img2"}, "");
    assert_narrows_to(img, (floe_subset_filter){.folder = ""}, "img/b img/x/a ");
    assert_narrows_to(all, (floe_subset_filter){.paths = paths, .path_count = 3}, "img2/c img/x/a ");
    assert_narrows_to(all, (floe_subset_filter){.paths = paths, .path_count = 3, .folder = "img"},
                      "img/x/a ");
    assert_narrows_to(all, (floe_subset_filter){.paths = paths}, "");

    floe_subset_filter filter = {sizeof filter, .paths = paths, .path_count = 4};
    assert_fails(floe_subset_narrow(all, &filter, &refused, &test_error), FLOE_NOT_FOUND, "none");
    filter.path_count = 2;
    assert_fails(floe_subset_narrow(img, &filter, &refused, &test_error), FLOE_NOT_FOUND, "not in this view");
    filter = (floe_subset_filter){sizeof filter, .folder = "img/../img2"};
    assert_fails(floe_subset_narrow(all, &filter, &refused, &test_error), FLOE_INVALID, "'..'");
    filter = (floe_subset_filter){sizeof filter, .where = &(floe_condition){"a", NULL}, .where_count = 1};
    assert_fails(floe_subset_narrow(all, &filter, &refused, &test_error), FLOE_INVALID, "condition 0");
    require(!refused);

    floe_subset_close(all);
    for (size_t i = 0; i < FLOE_COUNT(paths); i++) {
        bool contained;
        assert_ok(floe_subset_contains(img, paths[i], &contained, &test_error));
        assert_int_equal(contained, i % 2 == 0);
    }
    floe_subset_close(img);
}

static void test_sample_keys(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"x.v1/img.01.jpg", "x.v1/img.01"},
                                           {"a/x.seg.png", "a/x"},
                                           {"a.b/x", "a.b/x"},
                                           {"a/.hidden", "a/.hidden"},
                                           {".x.json", ".x"},
                                           {"x.7", "x"},
                                           {"x.1.2.tar.gz", "x.1.2"},
                                           {"x.3gp.txt", "x"},
                                           {"x..a", "x"},
                                           {"", ""}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        assert_view_equal(floe_view_at(cases[i][0], floe_sample_key_length(cases[i][0])),
                          floe_view_of(cases[i][1]));
}

static void test_samples_gather_their_files_from_any_pack(void **state) {
    (void)state;
    commit_files("z.jpg", "x.v1/img.01.jpg", "x.jpg", "x.01.jpg", "x-1.jpg", "x.v1/img.02.jpg");
    commit_files("x.v1/img.01.json", "x", "z.cls", "z.seg.png", "a.cls");
    remove_path("z.cls");
    floe_subset *all = open_subset(store), *samples = group(all), *again = group(samples);
    floe_subset_info info = describe(samples);
    require(info.items == 7 && info.files == 10 && info.grouped &&
            info.fingerprint != describe(all).fingerprint);
    floe_subset_close(all);
    floe_subset_close(samples);
    assert_items(
        again, FLOE_SCAN_IN_ORDER,
        "z.jpg+z.seg.png x.v1/img.01.jpg+x.v1/img.01.json x+x.jpg x.01.jpg x-1.jpg x.v1/img.02.jpg a.cls ");
    assert_items(
        again, FLOE_SCAN_BY_PATH,
        "a.cls x+x.jpg x-1.jpg x.01.jpg x.v1/img.01.jpg+x.v1/img.01.json x.v1/img.02.jpg z.jpg+z.seg.png ");
    assert_narrows_to(again, (floe_subset_filter){.folder = "x.v1"},
                      "x.v1/img.01.jpg x.v1/img.02.jpg x.v1/img.01.json ");

    floe_batch *batch;
    assert_ok(floe_subset_take(again, (uint64_t[]){6, 0}, 2, &batch, &test_error));
    require(batch->files == 3 && batch->starts[1] == 1 && batch->starts[2] == 3 && batch->positions[0] == 6);
    assert_string_equal(batch->entries[2].path, "z.seg.png");
    floe_batch_free(batch);
    assert_fails(floe_subset_take(again, &(uint64_t){7}, 1, &batch, &test_error), FLOE_INVALID,
                 "among 7 samples");
    floe_subset_close(again);
}

static void test_a_saved_view_loads_on_any_version(void **state) {
    (void)state;
    floe_store *behind = open_store(here.backend, (store_setup){0});
    commit_files("a/1.x", "b/1.x", "a/1.y", "a/2.x");
    remove_path("a/2.x");
    floe_subset *all = open_subset(store), *folder = narrow(all, (floe_subset_filter){.folder = "a"}),
                *loaded;
    floe_subset *views[] = {all, folder, group(folder)};
    const char *expected[] = {"a/1.x b/1.x a/1.y ", "a/1.x a/1.y ", "a/1.x+a/1.y "};
    remove_path("a");
    for (size_t i = 0; i < 2 * FLOE_COUNT(views); i++) {
        floe_buf saved = save(views[i / 2]);
        assert_ok(floe_subset_load(i % 2 ? store : behind, floe_buf_view(&saved), &loaded, &test_error));
        assert_items(loaded, FLOE_SCAN_IN_ORDER, expected[i / 2]);
        assert_int_equal(describe(loaded).fingerprint, describe(views[i / 2]).fingerprint);
        assert_int_equal(describe(loaded).version, 2);
        floe_subset_close(loaded);
        floe_free(saved.data);
    }
    require(describe(all).fingerprint != describe(folder).fingerprint);
    for (size_t i = 0; i < FLOE_COUNT(views); i++) floe_subset_close(views[i]);
    floe_store_close(behind);
}

static floe_status try_load(floe_store *into, floe_view saved) {
    floe_subset *loaded;
    floe_status s = floe_subset_load(into, saved, &loaded, &test_error);
    require(!s == !!loaded);
    floe_subset_close(loaded);
    return s;
}

static void test_bad_saved_views_are_refused(void **state) {
    (void)state;
    commit_files("a/1", "b/1", "a/2");
    floe_subset *all = open_subset(store), *folder = narrow(all, (floe_subset_filter){.folder = "a"});
    floe_buf saved = save(folder), other = {0};
    for (size_t at = 0; at < saved.len; at++) {
        assert_int_equal(try_load(store, (floe_view){saved.data, at}), FLOE_CORRUPT);
        saved.data[at] ^= 1;
        assert_int_equal(try_load(store, floe_buf_view(&saved)), FLOE_CORRUPT);
        saved.data[at] ^= 1;
    }

    /* With a checksum that matches: the format, the pack's id, and its last row. */
    static const struct {
        int at;
        floe_status status;
        const char *text;
    } edits[] = {{8, FLOE_UNSUPPORTED, "newer floeberg"},
                 {48, FLOE_CONFLICT, "rewritten"},
                 {-1, FLOE_CONFLICT, "rewritten"}};
    for (size_t i = 0; i < FLOE_COUNT(edits); i++) {
        assert_ok(floe_buf_set(&other, (floe_view){saved.data, saved.len - 8}, &test_error));
        other.data[edits[i].at < 0 ? other.len - 1 : (size_t)edits[i].at]++;
        floe_buf_le(&other, floe_hash(floe_buf_view(&other)), 8);
        assert_fails(try_load(store, floe_buf_view(&other)), edits[i].status, edits[i].text);
    }

    place elsewhere = place_new(PLACE_MEMORY);
    floe_store *stranger = open_store(elsewhere.backend, (store_setup){0});
    assert_fails(try_load(stranger, floe_buf_view(&saved)), FLOE_INVALID, "another store");
    floe_store_close(stranger);
    place_free(&elsewhere);
    floe_buf_release(&other);
    floe_free(saved.data);
    floe_subset_close(folder);
    floe_subset_close(all);
}

static void test_a_view_outlives_compaction_but_not_gc(void **state) {
    (void)state;
    commit_files("b");
    commit_files("a");
    floe_subset *all = open_subset(store);
    floe_store *reader = open_store(here.backend, (store_setup){0}),
               *idle = open_store(here.backend, (store_setup){0});
    floe_subset *unread = open_subset(reader);
    floe_buf saved = save(all);
    assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
    assert_items(all, FLOE_SCAN_IN_ORDER, "b a ");

    floe_batch *batch;
    floe_gc_options now = {sizeof now, .older_than_s = &(uint64_t){0}};
    assert_ok(floe_store_gc(store, &now, NULL, &test_error));
    assert_fails(floe_subset_take(unread, &(uint64_t){0}, 1, &batch, &test_error), FLOE_EXPIRED, "version 2");
    assert_fails(try_load(store, floe_buf_view(&saved)), FLOE_EXPIRED, "version 2");
    assert_fails(try_load(idle, floe_buf_view(&saved)), FLOE_EXPIRED, "version 2");
    floe_free(saved.data);
    floe_subset_close(unread);
    floe_subset_close(all);
    floe_store_close(reader);
    floe_store_close(idle);
}

/* ---- Against a model ---- */

enum { MODEL = 150 };

static void assert_shards_cover(floe_subset *subset, const bool *expected, uint64_t *seed) {
    bool seen[MODEL] = {0};
    floe_scan_options o = {.order = test_below(seed, 4), .seed = *seed, .shards = 1 + test_below(seed, 3)};
    for (; o.shard < o.shards; o.shard++) {
        floe_scan *scan = open_scan(subset, o);
        for (const floe_batch *batch;;) {
            assert_ok(floe_scan_next(scan, (size_t)test_below(seed, 40), &batch, &test_error));
            if (!batch) break;
            assert_ok(read_numbered(scan, batch, main_room()));
            floe_batch *taken;
            assert_ok(floe_subset_take(subset, batch->positions, batch->items, &taken, &test_error));
            for (size_t i = 0; i < batch->files; i++) {
                uint64_t number = number_of(batch->entries[i].path);
                require(!seen[number]);
                seen[number] = true;
                assert_string_equal(taken->entries[i].path, batch->entries[i].path);
                assert_int_equal(batch->attributes[i][strlen("{\"fold\":")], '0' + number % 5);
            }
            floe_batch_free(taken);
        }
        floe_scan_close(scan);
    }
    assert_memory_equal(seen, expected, sizeof seen);
}

static void change_at_random(bool *live, uint64_t *seed) {
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < 60; i++) {
        uint64_t number = test_below(seed, MODEL);
        char path[24];
        snprintf(path, sizeof path, "c%d/f%06d", (int)(number * RIG_CLASSES / MODEL), (int)number);
        if ((live[number] = test_below(seed, 4)))
            put_numbered(txn, number, MODEL, (size_t)(test_below(seed, 3) * test_below(seed, 900)));
        else
            assert_ok(
                floe_txn_delete(txn, &(const char *){path}, 1, FLOE_DELETE_IGNORE_MISSING, &test_error));
    }
    commit_txn(txn);
}

static void test_views_agree_with_a_model(void **state) {
    (void)state;
    bool live[MODEL] = {0}, expected[MODEL];
    for (uint64_t round = 0, seed = 1; round < 6; round++) {
        change_at_random(live, &seed);
        if (round == 3) assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
        floe_subset *all = open_subset(store), *samples = group(all);
        assert_shards_cover(all, live, &seed);
        assert_shards_cover(samples, live, &seed);
        floe_condition where = {"fold", (char[]){(char)('0' + round % 5), 0}};
        floe_subset *rest = narrow(
            all, (floe_subset_filter){.folder = round % 2 ? "c4" : NULL, .where = &where, .where_count = 1});
        for (size_t i = 0; i < MODEL; i++)
            expected[i] = live[i] && i % 5 == round % 5 && (round % 2 == 0 || i * RIG_CLASSES / MODEL == 4);
        assert_shards_cover(rest, expected, &seed);
        floe_subset_close(rest);
        floe_subset_close(samples);
        floe_subset_close(all);
    }
}

#define with_store(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_conditions_compare_scalars_as_text),
                                       cmocka_unit_test(test_sample_keys),
                                       with_store(test_an_empty_store_has_empty_views),
                                       with_store(test_positions_follow_storage_and_pass_over_deleted_files),
                                       with_store(test_filters_are_literal_and_combine),
                                       with_store(test_samples_gather_their_files_from_any_pack),
                                       with_store(test_a_saved_view_loads_on_any_version),
                                       with_store(test_bad_saved_views_are_refused),
                                       with_store(test_a_view_outlives_compaction_but_not_gc),
                                       with_store(test_views_agree_with_a_model)};
    return run_in_each_place(tests);
}
