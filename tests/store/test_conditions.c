/* floe_txn_require, restores and merges beside another writer, and what they cost. */
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"
#include "support/trees.h"

#include <floeberg/erasure.h>
#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/stage.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const floe_tuning one_thread = {.no_threads = true};
static const int64_t long_ago = 1234567;

static place here;
static faulty *f;
static floe_store *store, *rival; /* the first through `f` */

static void put_with(floe_txn *txn, const char *path, const char *text, const char *attributes) {
    floe_put_options options = {sizeof options, &long_ago, .attributes = attributes};
    assert_ok(floe_txn_put(txn, path, floe_view_of(text), &options, &test_error));
}

static void rival_puts(const char *path, const char *text, const char *attributes) {
    floe_txn *txn = begin_txn(rival);
    put_with(txn, path, text, attributes);
    commit_txn(txn);
}

static void assert_labels(const char *path, const char *attributes) {
    floe_entry entry;
    char *json;
    assert_ok(floe_store_refresh(rival, &test_error));
    assert_ok(floe_store_stat(rival, path, &entry, &test_error));
    assert_ok(floe_store_attributes(rival, &entry, &json, &test_error));
    assert_string_equal(json, attributes);
    floe_free(json);
}

static void assert_file(const char *path, const char *text, const char *attributes) {
    assert_labels(path, attributes);
    (assert_text)(rival, path, text); /* not the macro of trees.h */
}

static void reopen(const floe_tuning *tuning) {
    floe_store_close(store);
    store = open_store(f->backend, (store_setup){.tuning = tuning});
    faulty_reset(f, 0, FAIL_ONCE);
}

/* "a" and "b" share a pack, and "c" has another. */
static void start(void) {
    here = place_new(PLACE_MEMORY);
    f = faulty_new(here.backend);
    rival = open_store(here.backend, (store_setup){.tuning = &one_thread});
    floe_txn *txn = begin_txn(rival);
    put_with(txn, "a", "text", "{\"k\":0}");
    put_with(txn, "b", "other", NULL);
    commit_txn(txn);
    rival_puts("c", "third", NULL);
    store = NULL;
    reopen(&one_thread);
}

static void finish(void) {
    floe_store_close(store);
    floe_store_close(rival);
    faulty_free(f);
    place_free(&here);
}

/* ---- What a rival may do ---- */

static void stays_idle(void) {}
static void puts_the_same(void) { rival_puts("a", "text", NULL); }
static void replaces(void) { rival_puts("a", "TEXT", NULL); }
static void relabels(void) { rival_puts("a", "text", "{\"k\":1}"); }
static void adds_new(void) { rival_puts("new", "text", NULL); }

static void touches(void) {
    floe_txn *txn = begin_txn(rival);
    put_text(txn, "a", "text");
    commit_txn(txn);
}

static void deletes(void) {
    floe_txn *txn = begin_txn(rival);
    assert_ok(floe_txn_delete(txn, (const char *[]){"a"}, 1, 0, &test_error));
    commit_txn(txn);
}

static void compacts_and_collects(void) {
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    floe_gc_options now = {sizeof now, .older_than_s = &(uint64_t){0}};
    assert_ok(floe_store_compact(rival, NULL, &result, &test_error));
    require(result.files_moved >= 3);
    assert_ok(floe_store_gc(rival, &now, NULL, &test_error));
}

static void purges_a_neighbour(void) {
    floe_purge_options options = {sizeof options, .paths = (const char *[]){"b"}, .path_count = 1};
    assert_ok(floe_store_purge(rival, &options, NULL, &test_error));
}

/* ---- floe_txn_require ---- */

typedef enum { ALONE, DRY, BESIDE_A_DELETE, BEFORE_A_PUT, AFTER_A_PUT, USES } use;

static floe_status commit_requiring(const char *path, void (*rival_move)(void), use how) {
    floe_txn *txn;
    floe_entry entry;
    bool exists = !floe_store_stat(store, path, &entry, NULL);
    floe_txn_options options = {sizeof options, .flags = how == DRY ? FLOE_TXN_DRY_RUN : 0};
    assert_ok(floe_txn_begin(store, &options, &txn, &test_error));
    if (how == AFTER_A_PUT) put_with(txn, path, "ours", "{}");
    assert_ok(floe_txn_require(txn, path, exists ? &entry : NULL, &test_error));
    if (how == BEFORE_A_PUT) put_with(txn, path, "ours", "{}");
    if (how == BESIDE_A_DELETE) assert_ok(floe_txn_delete(txn, (const char *[]){"c"}, 1, 0, &test_error));
    rival_move();
    floe_status s = floe_txn_commit(txn, NULL, &test_error);
    floe_txn_free(txn);
    return s;
}

static void test_a_required_file_may_move_but_not_change(void **state) {
    (void)state;
    static const struct {
        const char *path;
        void (*rival_move)(void);
        floe_status status;
    } cases[] = {{"a", stays_idle, FLOE_OK},         {"a", adds_new, FLOE_OK},
                 {"a", puts_the_same, FLOE_OK},      {"a", compacts_and_collects, FLOE_OK},
                 {"a", purges_a_neighbour, FLOE_OK}, {"a", replaces, FLOE_CONFLICT},
                 {"a", relabels, FLOE_CONFLICT},     {"a", touches, FLOE_CONFLICT},
                 {"a", deletes, FLOE_CONFLICT},      {"new", replaces, FLOE_OK},
                 {"new", adds_new, FLOE_EXISTS}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        for (use how = 0; how < USES; how++) {
            /* A purge refuses every pack that was begun before it. */
            if (cases[i].rival_move == purges_a_neighbour && how >= BEFORE_A_PUT) continue;
            start();
            floe_status s = commit_requiring(cases[i].path, cases[i].rival_move, how);
            if (s != cases[i].status) test_fail("case %zu, use %d: status %d", i, how, s);
            if (s) assert_int_equal(floe_store_version(store), floe_store_version(rival));
            if (!s && how >= BEFORE_A_PUT) assert_file(cases[i].path, "ours", "{}");
            finish();
        }
}

static void test_a_requirement_goes_by_the_head_and_not_by_the_handle(void **state) {
    (void)state;
    floe_entry old, newest;
    start();
    assert_ok(floe_store_stat(store, "a", &old, &test_error));
    replaces();
    assert_ok(floe_store_stat(rival, "a", &newest, &test_error));
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_require(txn, "a", &newest, &test_error));
    put_text(txn, "d", "ours");
    assert_int_equal(commit_txn(txn).version, 4);

    txn = begin_txn(store); /* with no race at all */
    assert_ok(floe_txn_require(txn, "a", &old, &test_error));
    put_text(txn, "e", "ours");
    assert_fails(floe_txn_stage(txn, &(uint8_t *){NULL}, &(size_t){0}, &test_error), FLOE_INVALID,
                 "conditions");
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "changed 'a'");
    floe_txn_free(txn);
    finish();
}

/* ---- Rivals that get in just before the swap ---- */

static void (*const *moves_before_swaps)(void);

static void let_rival_in(void *context, const faulty_call *call) {
    (void)context;
    if (call->kind != CALL_FINISH || !strstr(call->name, ".metadata.json") || !*moves_before_swaps) return;
    (*moves_before_swaps++)();
}

/* `moves` ends with NULL. */
static void before_each_swap(void (*const *moves)(void)) {
    moves_before_swaps = moves;
    f->before = let_rival_in;
}

static void test_a_restore_of_paths_undoes_nothing_that_it_has_not_seen(void **state) {
    (void)state;
    static void (*const before[])(void) = {replaces, deletes};
    static void (*const meanwhile[])(void) = {adds_new, relabels};
    for (size_t i = 0; i < 4; i++) {
        bool clashes = i % 2;
        start();
        before[i / 2]();
        void (*const moves[])(void) = {meanwhile[clashes], NULL};
        before_each_swap(moves);
        floe_status s = floe_store_restore(store, "1", (const char *[]){"a"}, 1, NULL, NULL, &test_error);
        if (clashes) assert_fails(s, FLOE_CONFLICT, i / 2 ? "added 'a'" : "changed 'a'");
        if (!clashes) assert_ok(s);
        assert_file("a", "text", clashes ? "{\"k\":1}" : "{\"k\":0}");
        finish();
    }
}

static void sets_l(void) { rival_puts("a", "second", "{\"k\":0,\"l\":1}"); }
static void sets_m(void) { rival_puts("a", "third", "{\"k\":0,\"m\":2}"); }

static void test_each_lost_race_is_merged_anew(void **state) {
    (void)state;
    static void (*const moves[])(void) = {sets_l, adds_new, sets_m, NULL};
    for (int puts = 0; puts < 2; puts++) {
        start();
        floe_txn *txn = begin_txn(store);
        if (puts) put_text(txn, "a", "ours");
        assert_ok(floe_txn_annotate(txn, "a", "{\"k\":null,\"n\":3}", &test_error));
        before_each_swap(moves);
        assert_int_equal(commit_txn(txn).version, 6);
        assert_file("a", puts ? "ours" : "third", "{\"m\":2,\"n\":3}");
        assert_ok(floe_store_verify(rival, NULL, NULL, &test_error));
        finish();
    }
}

static void test_a_resumed_import_merges_the_rows_that_it_takes_up(void **state) {
    (void)state;
    static const floe_tuning tuning = {.pack.max_rows = 1, .no_threads = true};
    static const floe_add_options resuming = {sizeof resuming, .flags = FLOE_ADD_RESUME};
    char *tree = test_folder_new(), *cache = test_folder_new();
    tree_put(tree, "a", floe_view_of("ours"), S_IFREG | 0644, long_ago);
    tree_put(tree, "z", floe_view_of("last"), S_IFREG | 0644, long_ago);
    start();
    floe_store *resumer = open_store(f->backend, (store_setup){&tuning, .cache_dir = cache});
    floe_txn *txn = begin_txn(resumer);
    assert_ok(floe_txn_add(txn, (const char *[]){tree}, 1, &resuming, &test_error));
    floe_txn_free(txn);
    faulty_reset(f, 0, FAIL_ONCE);
    txn = begin_txn(resumer);
    assert_ok(floe_txn_add(txn, (const char *[]){tree}, 1, &resuming, &test_error));
    assert_int_equal(faulty_count(f, CALL_CREATE, "packs/"), 1); /* for "z" alone */
    rival_puts("a", "theirs", "{\"l\":1}");
    commit_txn(txn);
    assert_file("a", "ours", "{\"l\":1}");
    floe_store_close(resumer);
    test_folder_remove(tree);
    test_folder_remove(cache);
    finish();
}

/* ---- Long files, and many ---- */

static void test_a_long_file_keeps_the_labels_and_is_written_once(void **state) {
    (void)state;
    static const size_t sizes[] = {2 * FLOE_MIB, FLOE_LARGE_FILE_ABOVE + 1};
    uint8_t *zeros = calloc(sizes[1], 1);
    for (size_t i = 0; i < FLOE_COUNT(sizes); i++) {
        floe_view content = {zeros, sizes[i]};
        start();
        floe_txn *txn;
        floe_txn_options raw = {sizeof raw, .flags = FLOE_TXN_NO_COMPRESSION};
        assert_ok(floe_txn_begin(store, &raw, &txn, &test_error));
        if (i) {
            assert_ok(floe_txn_put(txn, "a", content, NULL, &test_error));
        } else {
            assert_ok(floe_txn_put_begin(txn, "a", content.len, NULL, &test_error));
            assert_ok(floe_txn_put_write(txn, content, &test_error));
            assert_ok(floe_txn_put_end(txn, &test_error));
        }
        assert_in_range(commit_txn(txn).bytes_written, content.len, content.len + FLOE_MIB);
        assert_labels("a", "{\"k\":0}");
        finish();
    }
    free(zeros);
}

static const char *numbered(int number) {
    static char path[16];
    snprintf(path, sizeof path, "n/%05d", number);
    return path;
}

static const char *label_of(const char *key, int number) {
    static char text[32];
    snprintf(text, sizeof text, "{\"%s\":%d}", key, number);
    return text;
}

/* In an order that is not that of their paths. */
static floe_txn *put_numbered(floe_store *to, int count, const char *text, const char *key) {
    floe_txn *txn = begin_txn(to);
    for (int i = 0, number = 0; i < count; i++, number = (number + 7919) % count)
        put_with(txn, numbered(number), text, key ? label_of(key, number) : NULL);
    return txn;
}

static void test_keeping_labels_writes_each_file_once(void **state) {
    (void)state;
    enum { FILES = 2500 };
    start();
    commit_txn(put_numbered(rival, FILES, "old", "k"));
    reopen(&one_thread);
    commit_txn(put_numbered(store, FILES, "given", "k"));
    size_t index_reads = faulty_count(f, CALL_READ, "_index/");
    for (int races = 0; races < 2; races++) {
        reopen(&one_thread);
        floe_txn *txn = put_numbered(store, FILES, "new", NULL);
        assert_in_range(faulty_count(f, CALL_READ, "_index/"), 1, 2 * index_reads);
        if (races) adds_new();
        commit_txn(txn);
        assert_int_equal(faulty_count(f, CALL_FINISH, "data/"), 1);
        assert_int_equal(faulty_count(f, CALL_FINISH, "packs/"), 1);
        assert_in_range(faulty_count(f, CALL_READ, "data/"), 1, 2); /* the listing with the old labels */
    }
    for (int i = 0; i < FILES; i += 97) assert_file(numbered(i), "new", label_of("k", i));
    finish();
}

static void test_a_condition_costs_no_request_without_a_race(void **state) {
    (void)state;
    size_t calls[3];
    for (size_t how = 0; how < FLOE_COUNT(calls); how++) {
        floe_entry entry;
        start();
        assert_ok(floe_store_stat(rival, "b", &entry, &test_error));
        floe_put_options replacing = {sizeof replacing, .if_checksum = how == 1 ? &entry.checksum : NULL};
        floe_put_options adding = {sizeof adding, .flags = how == 1 ? FLOE_PUT_IF_ABSENT : 0};
        floe_txn *txn = begin_txn(store);
        if (how == 2) assert_ok(floe_txn_require(txn, "b", &entry, &test_error));
        assert_ok(floe_txn_put(txn, "b", floe_view_of("ours"), &replacing, &test_error));
        assert_ok(floe_txn_put(txn, "new", floe_view_of("ours"), &adding, &test_error));
        commit_txn(txn);
        calls[how] = f->calls;
        assert_int_equal(calls[how], calls[0]);
        assert_int_equal(faulty_count(f, CALL_READ, "data/"), 0);
        finish();
    }
}

/* The notes and the journal spill, and there are many packs and batches. */
static void test_many_files_are_merged_in_little_memory(void **state) {
    (void)state;
    enum { FILES = 1100 };
    for (int staged = 0; staged < 2; staged++) {
        floe_view fragment = {0};
        floe_tuning small = {
            .sort_bytes = 16 << 10, .pack.max_rows = 300, .listing = {400, 100}, .no_threads = true};
        start();
        commit_txn(put_numbered(rival, FILES, "old", "k"));
        reopen(&small);
        floe_txn *txn = put_numbered(store, FILES, "new", NULL);
        if (staged) assert_ok(floe_txn_stage(txn, (uint8_t **)&fragment.data, &fragment.len, &test_error));
        commit_txn(put_numbered(rival, FILES - 50, "theirs", "l"));
        assert_ok(staged ? floe_store_commit(store, &fragment, 1, NULL, NULL, &test_error)
                         : floe_txn_commit(txn, NULL, &test_error));
        for (int i = 0; i < FILES; i++)
            assert_file(numbered(i), "new", label_of(i < FILES - 50 ? "l" : "k", i));
        assert_ok(floe_store_verify(rival, NULL, NULL, &test_error));
        floe_free((void *)fragment.data);
        floe_txn_free(txn);
        finish();
    }
}

static void test_labels_that_outgrow_the_listing_are_kept_too(void **state) {
    (void)state;
    enum { FILES = 36, LABEL_BYTES = 1000000 };
    char *label = malloc(LABEL_BYTES + 16);
    sprintf(label, "{\"k\":\"%*s\"}", LABEL_BYTES, "");
    start();
    floe_txn *txn = begin_txn(rival);
    for (int i = 0; i < FILES; i++) put_with(txn, numbered(i), "old", label);
    commit_txn(txn);
    reopen(&one_thread);
    commit_txn(put_numbered(store, FILES, "new", NULL));
    for (int i = 0; i < FILES; i++) assert_file(numbered(i), "new", label);
    free(label);
    finish();
}

/* ---- Under faults ---- */

/* Returns whether the fault came. */
static bool merge_with_fault(size_t nth_call, uint64_t nth_allocation) {
    start();
    rival_puts("a", "theirs", "{\"k\":0,\"l\":1}");
    rival_puts("b", "theirs", "{\"l\":2}");
    floe_txn *txn = begin_txn(store);
    faulty_reset(f, nth_call, FAIL_ONCE);
    test_fail_allocation(nth_allocation);
    floe_status s = floe_txn_put(txn, "b", floe_view_of("ours"), NULL, &test_error);
    if (!s) s = floe_txn_annotate(txn, "a", "{\"k\":1}", &test_error);
    if (!s) s = floe_txn_commit(txn, NULL, &test_error);
    bool fired = !test_fail_allocation(0) && (nth_allocation || f->fired);
    if (s && s != FLOE_IO && s != FLOE_NO_MEMORY && s != FLOE_UNKNOWN_OUTCOME)
        test_fail("%s", test_error.message);
    floe_txn_free(txn);
    assert_ok(floe_store_refresh(rival, &test_error));
    bool committed = floe_store_version(rival) == 5;
    require(s == FLOE_UNKNOWN_OUTCOME || committed == !s);
    assert_file("a", "theirs", committed ? "{\"k\":1,\"l\":1}" : "{\"k\":0,\"l\":1}");
    assert_file("b", committed ? "ours" : "theirs", "{\"l\":2}");
    finish();
    return fired;
}

static void test_any_call_or_allocation_of_a_merge_may_fail(void **state) {
    (void)state;
    size_t calls = 1, allocations = 1;
    while (merge_with_fault(calls, 0)) calls++;
    while (merge_with_fault(0, allocations)) allocations += 3;
    require(calls > 20 && allocations > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_required_file_may_move_but_not_change),
        cmocka_unit_test(test_a_requirement_goes_by_the_head_and_not_by_the_handle),
        cmocka_unit_test(test_a_restore_of_paths_undoes_nothing_that_it_has_not_seen),
        cmocka_unit_test(test_each_lost_race_is_merged_anew),
        cmocka_unit_test(test_a_resumed_import_merges_the_rows_that_it_takes_up),
        cmocka_unit_test(test_a_long_file_keeps_the_labels_and_is_written_once),
        cmocka_unit_test(test_keeping_labels_writes_each_file_once),
        cmocka_unit_test(test_a_condition_costs_no_request_without_a_race),
        cmocka_unit_test(test_many_files_are_merged_in_little_memory),
        cmocka_unit_test(test_labels_that_outgrow_the_listing_are_kept_too),
        cmocka_unit_test(test_any_call_or_allocation_of_a_merge_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
