/* Annotating: how attributes merge, what is written, and what happens beside other writers and faults. */
#include "io/backend.h"
#include "support/places.h"
#include "txn/changes.h"
#include "view/view_rig.h"

#include <floeberg/maintenance.h>
#include <sys/stat.h>

static place here;
static faulty *f;
static floe_store *store; /* behind `f` */

static void open_here(const floe_tuning *tuning) {
    floe_store_close(store);
    store = open_store(f->backend, (store_setup){.tuning = tuning});
}

static int set_up(void **state) {
    (void)state;
    here = place_new(current_place);
    f = faulty_new(here.backend);
    store = NULL;
    open_here(NULL);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_store_close(store);
    faulty_free(f);
    place_free(&here);
    return 0;
}

static const int64_t long_ago = 1234567;

static void put_with(floe_txn *txn, const char *path, floe_view content, const char *attributes) {
    floe_put_options options = {sizeof options, &long_ago, S_IFREG | 0750, .attributes = attributes};
    assert_ok(floe_txn_put(txn, path, content, &options, &test_error));
}

static void commit_with(floe_store *to, const char *path, const char *text, const char *attributes) {
    floe_txn *txn = begin_txn(to);
    put_with(txn, path, floe_view_of(text), attributes);
    commit_txn(txn);
}

static void annotate(floe_txn *txn, const char *path, const char *changes) {
    assert_ok(floe_txn_annotate(txn, path, changes, &test_error));
}

/* Also checks that a file from put_with has kept its time and mode. */
static void assert_attributes(floe_store *in, const char *path, const char *expected) {
    floe_entry entry;
    char *attributes;
    assert_ok(floe_store_stat(in, path, &entry, &test_error));
    assert_ok(floe_store_attributes(in, &entry, &attributes, &test_error));
    assert_string_equal(attributes, expected);
    require(entry.modified_us == long_ago && entry.mode == (S_IFREG | 0750));
    floe_free(attributes);
}

static void test_keys_are_set_or_removed_and_the_rest_keeps_its_text(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {NULL, "{\"a\": 1}", "{\"a\":1}"},
        {"{\"a\":1,\"b\":2}", "{\"c\":3,\"a\":\"x y\"}", "{\"a\":\"x y\",\"b\":2,\"c\":3}"},
        {"{\"a\":1,\"b\":null}", "{\"a\":null,\"z\":null}", "{\"b\":null}"},
        {"{\"a\":1}", "{\"a\":null}", "{}"},
        {"{\"a\":{\"x\":1}}", "{\"a\":{\"y\":null}}", "{\"a\":{\"y\":null}}"},
        {"{\"n\":12345678901234567891,\"r\":1.10}", "{\"s\":\"\\u0000,}\"}",
         "{\"n\":12345678901234567891,\"r\":1.10,\"s\":\"\\u0000,}\"}"},
        {"{\"\\u00e9\":1}", "{\"é\":2}", "{\"é\":2}"}};
    char path[] = "0";
    floe_txn *txn = begin_txn(store);
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        path[0] = (char)('0' + i);
        put_with(txn, path, floe_view_of(i ? path : ""), cases[i][0]);
    }
    commit_txn(txn);
    txn = begin_txn(store);
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        path[0] = (char)('0' + i);
        annotate(txn, path, cases[i][1]);
    }
    assert_int_equal(commit_txn(txn).replaced, FLOE_COUNT(cases));
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        path[0] = (char)('0' + i);
        assert_attributes(store, path, cases[i][2]);
        assert_text(store, path, i ? path : "");
    }
    floe_store *old = open_store(here.backend, (store_setup){.at = "1"});
    assert_attributes(old, "3", "{\"a\":1}");
    floe_store_close(old);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

static void test_no_change_and_a_dry_run_write_nothing(void **state) {
    (void)state;
    commit_with(store, "a", "text", "{\"k\":1}");
    faulty_reset(f, 0, FAIL_ONCE);
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_annotate_many(txn, NULL, NULL, 0, &test_error));
    annotate(txn, "a", "{}");
    annotate(txn, "a", "{ \"k\": 1, \"absent\": null }");
    assert_int_equal(commit_txn(txn).version, 0);

    floe_txn_options dry = {sizeof dry, .flags = FLOE_TXN_DRY_RUN};
    assert_ok(floe_txn_begin(store, &dry, &txn, &test_error));
    annotate(txn, "a", "{\"k\":2}");
    annotate(txn, "a", "{\"k\":3}");
    floe_commit_result result = commit_txn(txn);
    require(!result.version && result.replaced == 1);
    assert_int_equal(faulty_count(f, CALL_CREATE, ""), 0);
    assert_int_equal(faulty_count(f, CALL_READ, "data/"), 1); /* the listing */
}

static void test_one_refusal_changes_nothing(void **state) {
    (void)state;
    floe_buf half = {0}, other_half = {0};
    floe_buf_printf(&half, "{\"x\":\"%*s\"}", FLOE_MAX_ATTRIBUTES / 2, "");
    floe_buf_printf(&other_half, "{\"y\":\"%*s\"}", FLOE_MAX_ATTRIBUTES / 2, "");
    commit_with(store, "a", "text", NULL);
    commit_with(store, "d/long", "text", floe_buf_string(&half));
    commit_with(store, "gone", "text", NULL);
    const struct {
        const char *path, *changes;
        floe_status status;
        const char *text;
    } cases[] = {{"none", "{}", FLOE_NOT_FOUND, "none"},
                 {"gone", "{}", FLOE_NOT_FOUND, "gone"},
                 {"d", "{}", FLOE_NOT_FOUND, "no such file"},
                 {"d//long", "{}", FLOE_INVALID, "empty part"},
                 {"d/long", "[1]", FLOE_INVALID, "not a JSON object"},
                 {"d/long", "{\"k\":1,\"k\":2}", FLOE_INVALID, "d/long"},
                 {"d/long", "{\"k\":", FLOE_INVALID, "at byte 5"},
                 {"d/long", floe_buf_string(&other_half), FLOE_INVALID, "past the limit"}};
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, (const char *[]){"gone"}, 1, 0, &test_error));
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        const char *paths[] = {"a", cases[i].path}, *changes[] = {"{\"k\":1}", cases[i].changes};
        assert_fails(floe_txn_annotate_many(txn, paths, changes, 2, &test_error), cases[i].status,
                     cases[i].text);
    }
    floe_commit_result result = commit_txn(txn);
    require(result.removed == 1 && !result.replaced);
    assert_attributes(store, "a", "{}");
    floe_buf_release(&half);
    floe_buf_release(&other_half);
}

static void note_heap(void *most, const faulty_call *call) {
    (void)call;
    uint64_t now = test_heap_bytes(), before = *(_Atomic uint64_t *)most;
    if (now > before) *(_Atomic uint64_t *)most = now;
}

static void test_long_labels_are_not_all_held_at_once(void **state) {
    (void)state;
    enum { FILES = 200, LENGTH = 100000 };
    static const floe_tuning tuning = {.listing.max_rows = 8, .sort_bytes = 1 << 20};
    char names[FILES][16];
    const char *paths[FILES], *changes[FILES];
    floe_buf text = {0}, half = {0};
    floe_buf_printf(&text, "{\"x\":\"%*s\"}", LENGTH, "");
    floe_buf_printf(&half, "{\"y\":\"%*s\"}", FLOE_MAX_ATTRIBUTES - LENGTH, "");
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < FILES; i++) {
        snprintf(names[i], sizeof names[i], "%03d", i);
        put_with(txn, paths[i] = names[i], floe_view_of("text"),
                 i == FILES - 1 ? floe_buf_string(&half) : NULL);
        changes[i] = floe_buf_string(&text);
    }
    commit_txn(txn);
    open_here(&tuning);
    txn = begin_txn(store);
    assert_fails(floe_txn_annotate_many(txn, paths, changes, FILES, &test_error), FLOE_INVALID,
                 "past the limit");
    require(!floe_txn_has_changes(txn));

    uint64_t at_rest = test_heap_bytes();
    _Atomic uint64_t most = 0;
    f->context = (void *)&most;
    f->before = note_heap;
    assert_ok(floe_txn_annotate_many(txn, paths, changes, FILES - 1, &test_error));
    assert_int_equal(commit_txn(txn).replaced, FILES - 1);
    f->before = NULL;
    assert_in_range(most, 1, at_rest + FILES * LENGTH * 3 / 4);
    for (int i = 0; i < FILES - 1; i++) assert_attributes(store, paths[i], changes[i]);
    floe_buf_release(&text);
    floe_buf_release(&half);
}

static void test_a_file_of_the_open_listing_is_not_written_again(void **state) {
    (void)state;
    floe_txn *txn = begin_txn(store);
    put_with(txn, "a", content_of(1, 100000), NULL);
    put_with(txn, "b", content_of(2, 100), "{\"k\":0}");
    const char *paths[] = {"a", "b", "a"}, *changes[] = {"{\"k\":1,\"l\":1}", "{\"k\":null}", "{\"k\":2}"};
    assert_ok(floe_txn_annotate_many(txn, paths, changes, 3, &test_error));
    annotate(txn, "a", "{\"m\":3}");
    assert_in_range(commit_txn(txn).bytes_written, 100000, 150000);
    assert_attributes(store, "a", "{\"k\":2,\"l\":1,\"m\":3}");
    assert_attributes(store, "b", "{}");
    assert_int_equal(count_objects(here.backend, "data/", ""), 1); /* and no vector */
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

static void test_no_content_is_read_or_written(void **state) {
    (void)state;
    floe_entry before, after;
    open_here(&(floe_tuning){.pack = {.divide_above = 32 << 10, .stripe_bytes = 32 << 10}});
    floe_txn *txn = begin_txn(store);
    put_with(txn, "long", content_of(1, FLOE_MIB), NULL);
    commit_txn(txn);
    assert_ok(floe_store_stat(store, "long", &before, &test_error));
    faulty_reset(f, 0, FAIL_ONCE);
    txn = begin_txn(store);
    annotate(txn, "long", "{\"k\":1}");
    assert_in_range(commit_txn(txn).bytes_written, 1, 32 << 10);
    assert_int_equal(faulty_count(f, CALL_READ, "packs/") + faulty_count(f, CALL_CREATE, "packs/"), 0);
    assert_attributes(store, "long", "{\"k\":1}");
    assert_ok(floe_store_stat(store, "long", &after, &test_error));
    require(after.flags & FLOE_ENTRY_DIVIDED && after.pack == before.pack && after.listing != before.listing);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

static void test_damaged_labels_are_not_carried_on(void **state) {
    (void)state;
    char name[FLOE_LISTING_NAME_SIZE];
    floe_buf listing = {0};
    floe_entry entry;
    commit_with(store, "a", "text", "{\"k\":\"old\"}");
    assert_ok(floe_store_stat(store, "a", &entry, &test_error));
    assert_ok(floe_backend_get(here.backend, floe_listing_name(entry.listing, name), 0, FLOE_MIB, &listing,
                               &test_error));
    uint8_t *label = memmem(listing.data, listing.len, "\"old\"", 5);
    require(label);
    label[1] ^= 1;
    assert_ok(floe_backend_put(here.backend, name, 0, floe_buf_view(&listing), &test_error));
    floe_txn *txn = begin_txn(store);
    assert_fails(floe_txn_annotate(txn, "a", "{\"l\":1}", &test_error), FLOE_CORRUPT, name);
    assert_int_equal(commit_txn(txn).version, 0);
    floe_buf_release(&listing);
}

/* ---- Beside another writer ---- */

typedef enum { PUTS_OTHER, PUTS_SAME, COMPACTS, COLLECTS, REPLACES, ANNOTATES, DELETES, MOVES } rival_move;

static void play(floe_store *rival, rival_move move) {
    if (move == PUTS_OTHER) commit_with(rival, "other", "new", NULL);
    if (move == PUTS_SAME || move == REPLACES)
        commit_with(rival, "a", move == REPLACES ? "TEXT" : "text", "{\"k\":0}");
    if (move == COMPACTS || move == COLLECTS) {
        floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
        assert_ok(floe_store_compact(rival, NULL, &result, &test_error));
        require(result.listings_replaced >= 2);
    }
    floe_gc_options now = {sizeof now, .older_than_s = &(uint64_t){0}};
    if (move == COLLECTS) assert_ok(floe_store_gc(rival, &now, NULL, &test_error));
    if (move < ANNOTATES) return;
    floe_txn *txn = begin_txn(rival);
    if (move == ANNOTATES)
        annotate(txn, "a", "{\"k\":9}");
    else
        assert_ok(floe_txn_delete(txn, (const char *[]){"a"}, 1, 0, &test_error));
    commit_txn(txn);
}

static void race(rival_move move, const char *changes) {
    commit_with(store, "a", "text", "{\"k\":0}");
    commit_with(store, "b", "text", "{}");
    floe_store *rival = open_store(here.backend, (store_setup){0});
    floe_txn *txn = begin_txn(store);
    annotate(txn, "a", changes);
    annotate(txn, "b", changes);
    play(rival, move);
    uint64_t version = floe_store_version(rival);
    size_t objects = count_objects(here.backend, "", "");
    floe_status s = floe_txn_commit(txn, NULL, &test_error);
    if (move < ANNOTATES) assert_ok(s);
    if (move >= ANNOTATES) assert_fails(s, FLOE_CONFLICT, move == DELETES ? "deleted 'a'" : "changed 'a'");
    floe_txn_free(txn);
    assert_ok(floe_store_refresh(store, &test_error));
    assert_int_equal(floe_store_version(store), version + !s);
    if (s) assert_int_equal(count_objects(here.backend, "", ""), objects);
    if (!s) assert_attributes(store, "a", changes);
    if (!s) assert_text(store, "a", move == REPLACES ? "TEXT" : "text");
    assert_attributes(store, "b", s ? "{}" : changes);
    floe_store_close(rival);
}

static void test_only_a_rival_value_or_a_delete_is_a_conflict(void **state) {
    (void)state;
    for (rival_move move = 0; move < MOVES; move++) race(move, "{\"k\":1}");
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

/* Otherwise the commit would succeed, and leave the file with another value than was asked for. */
static void test_that_holds_for_a_file_that_already_had_the_values(void **state) {
    (void)state;
    race(COMPACTS, "{\"k\":0}");
    race(ANNOTATES, "{\"k\":0}");
}

static void test_a_writer_whose_version_is_collected_annotates_the_newest(void **state) {
    (void)state;
    commit_with(store, "a", "text", "{\"k\":0}");
    commit_with(store, "b", "text", NULL);
    open_here(NULL);
    floe_store *rival = open_store(here.backend, (store_setup){0});
    play(rival, COLLECTS);
    floe_store_close(rival);
    floe_txn *txn = begin_txn(store);
    annotate(txn, "a", "{\"l\":1}");
    commit_txn(txn);
    assert_attributes(store, "a", "{\"k\":0,\"l\":1}");
}

static void test_a_table_costs_few_requests_and_is_checked_to_its_end(void **state) {
    (void)state;
    enum { FILES = 2500 };
    static char names[FILES][16];
    static const char *paths[FILES], *changes[FILES];
    fill_numbered(store, FILES, 200);
    for (int i = 0; i < FILES; i++) {
        snprintf(names[i], sizeof names[i], "c%d/f%06d", i * RIG_CLASSES / FILES, i);
        paths[FILES - 1 - i] = names[i];
        changes[i] = "{\"fold\":7}";
    }
    open_here(NULL);
    faulty_reset(f, 0, FAIL_ONCE);
    floe_txn *txn = begin_txn(store), *first = begin_txn(store);
    assert_ok(floe_txn_annotate_many(txn, paths, changes, FILES, &test_error));
    assert_in_range(faulty_count(f, CALL_READ, "data/"), 1, 2);
    annotate(first, paths[0], "{\"fold\":8}");
    commit_txn(first);
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, paths[0]);
    floe_txn_free(txn);
}

/* ---- Against a model, and under faults ---- */

static void test_annotations_agree_with_a_model(void **state) {
    (void)state;
    enum { FILES = 30 };
    int values[FILES][2] = {{0}}; /* of the keys "a" and "b"; 0 where the key is absent */
    char path[16], text[32];
    open_here(&tiny_tuning);
    for (uint64_t round = 0, seed = 1; round < 3; round++) {
        floe_txn *txn = begin_txn(store);
        for (int step = round ? FILES : 0; step < 150; step++) {
            int file = step < FILES ? step : (int)test_below(&seed, FILES), key = (int)test_below(&seed, 2);
            snprintf(path, sizeof path, "f%d", file);
            if (step < FILES || !test_below(&seed, 6)) {
                bool clears = test_below(&seed, 2);
                put_with(txn, path, content_of(file, (size_t)file * 40), clears ? "{}" : NULL);
                if (clears) values[file][0] = values[file][1] = 0;
                continue;
            }
            values[file][key] = (int)test_below(&seed, 3);
            snprintf(text, sizeof text, "{\"%c\":%s}", 'a' + key,
                     (const char *[]){"null", "1", "2"}[values[file][key]]);
            annotate(txn, path, text);
        }
        commit_txn(txn);
        floe_subset *all = open_subset(store);
        assert_int_equal(scan_all(all, (floe_scan_options){0}).bytes, 40 * FILES * (FILES - 1) / 2);
        for (int n = 0; n < 4; n++) {
            uint64_t sum = 0;
            for (int file = 0; file < FILES; file++) sum += values[file][n / 2] == 1 + n % 2 ? file : 0;
            floe_condition where = {n / 2 ? "b" : "a", n % 2 ? "2" : "1"};
            floe_subset *rest = narrow(all, (floe_subset_filter){.where = &where, .where_count = 1});
            assert_int_equal(scan_all(rest, (floe_scan_options){0}).sum, sum);
            floe_subset_close(rest);
        }
        floe_subset_close(all);
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    }
}

/* The store is a version behind, so the commit checks what was read. Returns whether the fault came. */
static bool annotate_with_fault(size_t nth_call, uint64_t nth_allocation) {
    static const floe_tuning tuning = {.no_threads = true};
    place p = place_new(PLACE_MEMORY);
    faulty *flaky = faulty_new(p.backend);
    floe_store *rival = open_store(p.backend, (store_setup){0});
    commit_with(rival, "a", "text", "{\"k\":0}");
    floe_store *own = open_store(flaky->backend, (store_setup){.tuning = &tuning});
    commit_with(rival, "a", "text", "{\"k\":0}");
    floe_txn *txn = begin_txn(own);
    put_with(txn, "b", floe_view_of("new"), NULL);
    faulty_reset(flaky, nth_call, FAIL_ONCE);
    test_fail_allocation(nth_allocation);
    const char *paths[] = {"a", "b"}, *changes[] = {"{\"l\":1}", "{\"l\":2}"};
    floe_status s = floe_txn_annotate_many(txn, paths, changes, 2, &test_error);
    if (!s) s = floe_txn_commit(txn, NULL, &test_error);
    bool fired = !test_fail_allocation(0) && (nth_allocation || flaky->fired);
    if (s && s != FLOE_IO && s != FLOE_NO_MEMORY && s != FLOE_UNKNOWN_OUTCOME)
        test_fail("%s", test_error.message);
    floe_txn_free(txn);
    assert_ok(floe_store_refresh(rival, &test_error));
    bool committed = floe_store_version(rival) == 3;
    require(s == FLOE_UNKNOWN_OUTCOME || committed == !s);
    assert_attributes(rival, "a", committed ? "{\"k\":0,\"l\":1}" : "{\"k\":0}");
    if (committed) assert_attributes(rival, "b", "{\"l\":2}");
    assert_text(rival, "a", "text");
    floe_store_close(own);
    floe_store_close(rival);
    faulty_free(flaky);
    place_free(&p);
    return fired;
}

static void test_any_call_or_allocation_may_fail(void **state) {
    (void)state;
    size_t calls = 1, allocations = 1;
    while (annotate_with_fault(calls, 0)) calls++;
    while (annotate_with_fault(0, allocations)) allocations += allocations < 100 ? 1 : 3;
    require(calls > 10 && allocations > 100);
}

#define with_store(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_store(test_keys_are_set_or_removed_and_the_rest_keeps_its_text),
        with_store(test_no_change_and_a_dry_run_write_nothing),
        with_store(test_one_refusal_changes_nothing),
        with_store(test_long_labels_are_not_all_held_at_once),
        with_store(test_a_file_of_the_open_listing_is_not_written_again),
        with_store(test_no_content_is_read_or_written),
        with_store(test_damaged_labels_are_not_carried_on),
        with_store(test_only_a_rival_value_or_a_delete_is_a_conflict),
        with_store(test_that_holds_for_a_file_that_already_had_the_values),
        with_store(test_a_writer_whose_version_is_collected_annotates_the_newest),
        with_store(test_a_table_costs_few_requests_and_is_checked_to_its_end),
        with_store(test_annotations_agree_with_a_model)};
    const struct CMUnitTest in_memory[] = {cmocka_unit_test(test_any_call_or_allocation_may_fail)};
    return run_in_each_place(tests) || cmocka_run_group_tests(in_memory, NULL, NULL);
}
