/* Rows for bytes that exist: moves, copies and restores, their row ids, and maintenance beside them. */
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"
#include "table/packs.h"
#include "table/rows.h"
#include "txn/changes.h"

#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/stage.h>
#include <stdio.h>

static floe_backend *memory;
static faulty *f;
static floe_store *store, *rival; /* only the first is behind `f` */

static void open_both(const floe_tuning *tuning) {
    floe_store_close(store);
    floe_store_close(rival);
    store = open_store(f->backend, (store_setup){.tuning = tuning});
    rival = open_store(memory, (store_setup){.tuning = tuning});
}

static int set_up(void **state) {
    (void)state;
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    f = faulty_new(memory);
    store = rival = NULL;
    open_both(&(floe_tuning){.no_threads = true});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_store_close(store);
    floe_store_close(rival);
    faulty_free(f);
    floe_backend_close(memory);
    return 0;
}

/* ---- A small language for changes, and one for what a store holds ---- */

/* "put PATH TEXT", "set PATH KEY", "rm PATH", "mv FROM TO", "cp FROM TO [AT]", or the last two as "mv!" and
 * "cp!" to force them. */
static floe_status try_step(floe_txn *txn, const char *step) {
    char verb[8] = "", a[32] = "", b[32] = "", at[32] = "", labels[48];
    require(sscanf(step, "%7s %31s %31s %31s", verb, a, b, at) >= 2);
    unsigned force = verb[2] == '!' ? FLOE_TRANSFER_FORCE : 0;
    snprintf(labels, sizeof labels, "{\"%s\":1}", b);
    switch (*verb) {
    case 'p': return floe_txn_put(txn, a, floe_view_of(b), NULL, &test_error);
    case 's': return floe_txn_annotate(txn, a, labels, &test_error);
    case 'r': return floe_txn_delete(txn, (const char *[]){a}, 1, FLOE_DELETE_RECURSIVE, &test_error);
    case 'm': return floe_txn_move(txn, a, b, force, &test_error);
    default: return floe_txn_copy(txn, a, b, *at ? at : NULL, force, &test_error);
    }
}

/* Steps lie between commas. */
static floe_txn *begin_steps(floe_store *in, const char *steps) {
    assert_ok(floe_store_refresh(in, &test_error));
    floe_txn *txn = begin_txn(in);
    char copy[256];
    snprintf(copy, sizeof copy, "%s", steps);
    for (char *rest = copy; rest;) assert_ok(try_step(txn, strsep(&rest, ",")));
    return txn;
}

static floe_commit_result run(floe_store *in, const char *steps) {
    return commit_txn(begin_steps(in, steps));
}

static floe_status try_restore(floe_store *in, const char *ref, const char *path) {
    return floe_store_restore(in, ref, path ? &path : NULL, 1, NULL, NULL, &test_error);
}

static floe_compact_result compact(floe_store *in) {
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    assert_ok(floe_store_compact(in, NULL, &result, &test_error));
    return result;
}

static void collect(floe_store *in) {
    floe_gc_options now = {sizeof now, .older_than_s = &(uint64_t){0}};
    assert_ok(floe_store_gc(in, &now, NULL, &test_error));
}

static floe_entry stat_of(const char *path) {
    floe_entry entry;
    assert_ok(floe_store_stat(store, path, &entry, &test_error));
    return entry;
}

static floe_status copy_row(void *out, size_t index, const floe_row *row, floe_error *err) {
    (void)index, (void)err;
    *(floe_row *)out = *row;
    return FLOE_OK;
}

static floe_row lineage_of(const floe_entry *file) {
    floe_state *head = floe_store_state(store);
    const floe_files *files;
    floe_row row;
    assert_ok(floe_state_files(store, head, &files, &test_error));
    assert_ok(floe_entries_visit_rows(store, files, file, 1, FLOE_WITH_LINEAGE, copy_row, &row, &test_error));
    floe_state_release(head);
    return row;
}

/* Each file as PATH=TEXT, the first letters of its keys after a plus, and its row id after a hash. Ids from
 * `new_from` on show as "new". Also checks that no id is there twice. */
static void describe(int64_t new_from, floe_buf *out) {
    floe_listing *listing;
    floe_bitmap *ids;
    assert_ok(floe_store_refresh(store, &test_error));
    assert_ok(floe_bitmap_new(&ids, &test_error));
    assert_ok(floe_listing_open(store, "", FLOE_LISTING_RECURSIVE, &listing, &test_error));
    for (const floe_entry *file;;) {
        char text[32] = "", *labels;
        assert_ok(floe_listing_next(listing, &file, &test_error));
        if (!file) break;
        assert_ok(floe_store_read_entry(store, file, text, &test_error));
        assert_ok(floe_store_attributes(store, file, &labels, &test_error));
        floe_buf_printf(out, "%s%s=%s", out->len ? " " : "", file->path, text);
        for (const char *at = labels; (at = strstr(at, "\":1")); at++) floe_buf_printf(out, "+%c", at[-1]);
        int64_t id = lineage_of(file).row_id;
        require(id >= 0 && !floe_bitmap_contains(ids, id));
        assert_ok(floe_bitmap_add(ids, id, &test_error));
        floe_buf_printf(out, id < new_from ? "#%" PRId64 : "#new", id);
        floe_free(labels);
    }
    floe_listing_close(listing);
    floe_bitmap_free(ids);
}

/* The first commit, whose rows get the ids 0 to 2. */
#define START "put a A,put d/x X,put d/y Y,set a k,set d/x k"
#define AT_START "a=A+k#0 d/x=X+k#1 d/y=Y#2"

static void expect(const char *files, const char *context) {
    floe_buf found = {0};
    describe(3, &found);
    if (strcmp(floe_buf_string(&found), files))
        test_fail("after '%s' the store has '%s', not '%s'", context, floe_buf_string(&found), files);
    floe_buf_release(&found);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

static void start_over(void) {
    tear_down(NULL);
    set_up(NULL);
    run(store, START);
}

/* ---- One writer ---- */

static void test_moves_and_copies_keep_labels_and_touch_no_content(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"mv a b", "b=A+k#0 d/x=X+k#1 d/y=Y#2"},
        {"mv d/ e/f/", "a=A+k#0 e/f/x=X+k#1 e/f/y=Y#2"},
        {"cp d e", AT_START " e/x=X+k#new e/y=Y#new"},
        {"set a l", "a=A+k+l#0 d/x=X+k#1 d/y=Y#2"},
        {"mv! a d/x", "d/x=A+k#0 d/y=Y#2"},
        {"cp! d/y a", "a=Y#new d/x=X+k#1 d/y=Y#2"},
        {"mv a t,mv d/y a,mv t d/y", "a=Y#2 d/x=X+k#1 d/y=A+k#0"},
        {"set a l,mv a b,set b m,cp b c", "b=A+k+l+m#0 c=A+k+l+m#new d/x=X+k#1 d/y=Y#2"},
        {"mv a d/d/x,mv! d/d d", "d/x=A+k#0 d/y=Y#2"},
        {"rm a,mv d a", "a/x=X+k#1 a/y=Y#2"},
        {"rm d,cp d d 1", "a=A+k#0 d/x=X+k#new d/y=Y#new"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        start_over();
        faulty_reset(f, 0, FAIL_ONCE);
        run(store, cases[i][0]);
        assert_int_equal(faulty_count(f, CALL_READ, "packs/") + faulty_count(f, CALL_CREATE, "packs/"), 0);
        expect(cases[i][1], cases[i][0]);
    }
}

static void test_an_empty_file_moves_like_any_other(void **state) {
    (void)state;
    run(store, "put empty");
    faulty_reset(f, 0, FAIL_ONCE);
    run(store, "mv empty void");
    assert_int_equal(faulty_count(f, CALL_READ, "packs/"), 0);
    expect("void=#0", "moving an empty file");
}

/* As an import does when it finds that the store had the file already. */
static void test_a_file_that_is_taken_back_after_a_move_is_a_copy(void **state) {
    (void)state;
    run(store, START);
    floe_entry a = stat_of("a");
    floe_txn *txn = begin_steps(store, "mv a b");
    assert_ok(floe_txn_point(txn, floe_view_of("a"), &a, &test_error));
    commit_txn(txn);
    expect("a=A+k#new b=A+k#0 d/x=X+k#1 d/y=Y#2", "taking back");
}

static void test_an_entry_of_the_open_pack_stays_good_when_that_ends(void **state) {
    (void)state;
    const floe_entry *found;
    open_both(&(floe_tuning){.pack.max_rows = 1});
    floe_txn *txn = begin_steps(store, "put a A");
    assert_ok(floe_txn_find(txn, floe_view_of("a"), &found, &test_error));
    floe_entry a = *found;
    a.path = "link";
    assert_ok(try_step(txn, "put b B"));
    floe_row row = floe_row_of_entry(&a, floe_view_of(""));
    assert_ok(floe_txn_append_reference(txn, &row, &a, false, &test_error));
    commit_txn(txn);
    expect("a=A#0 b=B#1 link=A#2", "a late reference");
}

static void test_renaming_a_folder_costs_few_requests(void **state) {
    (void)state;
    enum { FILES = 10000 };
    floe_put_options labelled = {sizeof labelled, .attributes = "{\"k\":1}"};
    floe_txn *txn = begin_txn(rival);
    for (int i = 0; i < FILES; i++) {
        char path[24];
        snprintf(path, sizeof path, "d/%d.jpg", i);
        assert_ok(floe_txn_put(txn, path, floe_view_of(path), &labelled, &test_error));
    }
    commit_txn(txn);
    floe_io_stats before = floe_store_io_stats(store);
    assert_int_equal(run(store, "mv d e").added, FILES);
    floe_io_stats after = floe_store_io_stats(store);
    assert_in_range(after.requests - before.requests, 1, 40);
    assert_in_range(after.bytes_read + after.bytes_written - before.bytes_read - before.bytes_written, 1,
                    3000000);
}

static void test_a_transactions_own_files_move_without_ending_their_pack(void **state) {
    (void)state;
    for (int tiny = 0; tiny < 2; tiny++) {
        start_over();
        open_both(&(floe_tuning){.listing.max_rows = tiny, .sort_bytes = tiny});
        run(store, "put a B,put n N,set n l,cp n m,mv n o,mv a b,set o m");
        expect("b=B+k#new d/x=X+k#1 d/y=Y#2 m=N+l#new o=N+l+m#new", "puts and moves");
        assert_int_equal(count_objects(memory, "packs/", ""), 2);
        assert_int_equal(stat_of("m").offset, stat_of("o").offset);
    }
}

static void test_a_refused_move_changes_nothing(void **state) {
    (void)state;
    static const struct {
        const char *step;
        floe_status status;
        const char *text;
    } cases[] = {{"mv none b", FLOE_NOT_FOUND, "none"},
                 {"mv a/ b", FLOE_NOT_FOUND, "a/"},
                 {"cp none b 1", FLOE_NOT_FOUND, "version 1"},
                 {"cp a b 7", FLOE_NOT_FOUND, "7"},
                 {"mv a d/x", FLOE_EXISTS, "has to be forced"},
                 {"cp d d 1", FLOE_EXISTS, "has to be forced"},
                 {"mv! a d", FLOE_EXISTS, "is a folder"},
                 {"mv! d a", FLOE_EXISTS, "'a' is a file"},
                 {"cp d/x a/b/c", FLOE_EXISTS, "'a' is a file"},
                 {"mv! a a", FLOE_INVALID, "onto itself"},
                 {"mv d d/e", FLOE_INVALID, "into itself"},
                 {"mv a b/", FLOE_INVALID, "b/"},
                 {"mv a ../b", FLOE_INVALID, ".."},
                 {"mv a", FLOE_INVALID, "empty"}};
    static char long_name[FLOE_MAX_PATH];
    run(store, START);
    floe_txn *txn = begin_txn(store);
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        assert_fails(try_step(txn, cases[i].step), cases[i].status, cases[i].text);
    memset(long_name, 'n', FLOE_MAX_PATH - 1);
    assert_fails(floe_txn_move(txn, "d", long_name, 0, &test_error), FLOE_INVALID, "4096");
    assert_int_equal(commit_txn(txn).version, 0);

    assert_ok(floe_txn_begin(store, &(floe_txn_options){sizeof(floe_txn_options), .flags = FLOE_TXN_DRY_RUN},
                             &txn, &test_error));
    faulty_reset(f, 0, FAIL_ONCE);
    assert_ok(try_step(txn, "mv d e"));
    assert_ok(try_step(txn, "cp e g"));
    floe_commit_result result = commit_txn(txn);
    require(result.added == 4 && result.removed == 2 && !faulty_count(f, CALL_CREATE, ""));
}

static void test_entries_are_put_swapped_and_checked(void **state) {
    (void)state;
    floe_put_options move = {sizeof move, .flags = FLOE_PUT_MOVE};
    run(store, START);
    floe_entry a = stat_of("a"), x = stat_of("d/x"), y = stat_of("d/y");
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_put_entry(txn, "d/y", &a, &move, &test_error));
    assert_ok(floe_txn_put_entry(txn, "a", &y, &move, &test_error));
    assert_ok(floe_txn_put_entry(txn, "twice", &a, &move, &test_error));
    commit_txn(txn);
    expect("a=Y#2 d/x=X+k#1 d/y=A+k#0 twice=A+k#new", "a swap");
    assert_int_equal(stat_of("d/y").modified_us, a.modified_us);

    run(store, "set d/x l,rm twice,rm d/y");
    txn = begin_txn(store);
    assert_fails(floe_txn_put_entry(txn, "b", &x, &move, &test_error), FLOE_CONFLICT, "'d/x' has changed");
    assert_ok(floe_txn_put_entry(txn, "b", &a, NULL, &test_error));
    commit_txn(txn);
    expect("a=Y#2 b=A+k#new d/x=X+k+l#1", "a put of an old entry");

    run(rival, "put newer N");
    floe_entry newer;
    assert_ok(floe_store_stat(rival, "newer", &newer, &test_error));
    txn = begin_txn(store);
    assert_ok(floe_txn_put_entry(txn, "b", &newer, NULL, &test_error));
    commit_txn(txn);
    assert_text(store, "b", "N");

    /* No mark tells of a gc that came before the transaction began. */
    run(store, "put gone G");
    floe_entry gone = stat_of("gone");
    run(store, "rm gone");
    collect(store);
    txn = begin_txn(store);
    assert_ok(floe_txn_put_entry(txn, "back", &gone, NULL, &test_error));
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "no longer has");
    floe_txn_free(txn);
}

static void test_a_restored_file_keeps_its_id_unless_that_lives_on(void **state) {
    (void)state;
    static const char *const cases[][3] = {{"rm a", "a", AT_START},
                                           {"put a B", "a", AT_START},
                                           {"set a l", "a", AT_START},
                                           {"mv d/x d/z", "d", AT_START},
                                           {"mv a b", "a", "a=A+k#new b=A+k#0 d/x=X+k#1 d/y=Y#2"},
                                           {"mv d/x b,rm d/y", "d", "a=A+k#0 b=X+k#1 d/x=X+k#new d/y=Y#2"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        start_over();
        run(store, cases[i][0]);
        faulty_reset(f, 0, FAIL_ONCE);
        assert_ok(try_restore(store, "1", cases[i][1]));
        assert_int_equal(faulty_count(f, CALL_READ, "packs/") + faulty_count(f, CALL_CREATE, "packs/"), 0);
        expect(cases[i][2], cases[i][0]);
        assert_ok(try_restore(store, "1", NULL));
        expect(AT_START, "a whole restore");
    }
    /* The id lives on in a listing that the restored version has too, but as a deleted row. */
    start_over();
    run(store, "mv a b");
    assert_ok(try_restore(store, "1", NULL));
    assert_ok(try_restore(store, "2", "b"));
    expect("a=A+k#0 b=A+k#new d/x=X+k#1 d/y=Y#2", "restoring both names");
}

/* ---- Beside another writer ---- */

static void test_races_merge_or_conflict_and_never_share_an_id(void **state) {
    (void)state;
    static const struct {
        const char *ours, *theirs;
        floe_status status;
        const char *outcome;
    } cases[] = {{"mv a b", "mv a c", FLOE_CONFLICT, "deleted 'a'"},
                 {"mv a b", "set a l", FLOE_CONFLICT, "changed 'a'"},
                 {"put a B,mv a b", "set a l", FLOE_CONFLICT, "changed 'a'"},
                 {"mv a b", "put b B", FLOE_EXISTS, "'b' exists"},
                 {"mv! a d/y", "set d/y l", FLOE_CONFLICT, "changed 'd/y'"},
                 {"mv a b", "mv a c,cp c a", FLOE_CONFLICT, "moved one of the files to 'c'"},
                 {"set a l", "mv a b", FLOE_CONFLICT, "deleted 'a'"},
                 {"set a l", "mv a b,put a B", FLOE_CONFLICT, "moved one of the files to 'b'"},
                 {"set a l", "set a m", FLOE_OK, "a=A+k+m+l#0 d/x=X+k#1 d/y=Y#2"},
                 {"set a l", "mv! d/y a", FLOE_OK, "a=Y+l#2 d/x=X+k#1"},
                 {"mv d e", "put d/z Z", FLOE_OK, "a=A+k#0 d/z=Z#new e/x=X+k#1 e/y=Y#2"},
                 {"cp a b", "rm a", FLOE_OK, "b=A+k#new d/x=X+k#1 d/y=Y#2"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        start_over();
        floe_txn *txn = begin_steps(store, cases[i].ours);
        run(rival, cases[i].theirs);
        faulty_reset(f, 0, FAIL_ONCE);
        floe_status s = floe_txn_commit(txn, NULL, &test_error);
        if (cases[i].status) assert_fails(s, cases[i].status, cases[i].outcome);
        if (!cases[i].status) assert_ok(s);
        floe_txn_free(txn);
        assert_int_equal(faulty_count(f, CALL_READ, "packs/"), 0);
        if (!s) expect(cases[i].outcome, cases[i].theirs);
    }
}

static void restore_other_name(void *context, const faulty_call *call) {
    (void)context;
    if (call->kind != CALL_CREATE) return;
    f->before = NULL;
    assert_ok(try_restore(rival, "2", "b"));
}

static void test_two_restores_do_not_revive_one_id(void **state) {
    (void)state;
    run(store, START);
    run(store, "mv a b");
    run(store, "rm b");
    f->before = restore_other_name;
    floe_status s = try_restore(store, "1", "a");
    assert_fails(s, FLOE_CONFLICT, "'b'");
    assert_ok(try_restore(store, "1", "a"));
    expect("a=A+k#new b=A+k#0 d/x=X+k#1 d/y=Y#2", "two restores");
}

static void test_references_follow_bytes_that_compact_has_moved(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"set a l", "a=A+k+l#0 d/x=X+k#1 d/y=Y#2 z=Z#new"},
                                           {"cp a b,mv b c", "a=A+k#0 c=A+k#new d/x=X+k#1 d/y=Y#2 z=Z#new"},
                                           {"mv d e,mv a b", "b=A+k#0 e/x=X+k#1 e/y=Y#2 z=Z#new"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        start_over();
        run(store, "put z Z");
        floe_txn *txn = begin_steps(store, cases[i][0]);
        assert_int_equal(compact(rival).packs_replaced, 2);
        collect(rival);
        assert_int_equal(count_objects(memory, "packs/", ""), 1);
        commit_txn(txn);
        expect(cases[i][1], cases[i][0]);
    }
}

static void test_a_reference_to_bytes_that_are_gone_is_refused(void **state) {
    (void)state;
    run(store, START);
    run(store, "put z Z");
    floe_txn *txn = begin_steps(store, "cp z copy");
    run(rival, "put z Q");
    collect(rival);
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "no longer has");
    floe_txn_free(txn);
    run(store, "cp z copy");
    expect("a=A+k#0 copy=Q#new d/x=X+k#1 d/y=Y#2 z=Q#new", "a second try");
}

static void test_a_copy_from_a_newer_version_commits_unless_a_backup_undoes_that(void **state) {
    (void)state;
    char pack[FLOE_PACK_NAME_SIZE];
    floe_entry z;
    floe_upload *hint;
    run(store, START);
    floe_txn *txn = begin_txn(store);
    run(rival, "put y Y");
    assert_ok(try_step(txn, "cp y copy 2"));
    commit_txn(txn);
    assert_text(store, "copy", "Y");

    txn = begin_txn(store);
    run(rival, "put z Z");
    assert_ok(try_step(txn, "cp z other 4"));
    assert_ok(floe_store_stat(rival, "z", &z, &test_error));
    const char *later[] = {floe_pack_name(z.pack, false, pack), "metadata/v5.metadata.json"};
    assert_ok(floe_backend_remove(memory, later, FLOE_COUNT(later), &test_error));
    assert_ok(floe_backend_create(memory, "metadata/version-hint.text", 0, &hint, &test_error));
    assert_ok(floe_upload_write(hint, floe_view_of("4"), &test_error));
    assert_ok(floe_upload_finish(hint, &test_error));
    floe_upload_free(hint);
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "no longer has");
    floe_txn_free(txn);
}

/* A fragment could not tell that another writer has changed one of the files. */
static void test_a_swap_cannot_be_staged(void **state) {
    (void)state;
    floe_put_options move = {sizeof move, .flags = FLOE_PUT_MOVE};
    uint8_t *fragment;
    size_t length;
    run(store, START);
    floe_entry a = stat_of("a"), y = stat_of("d/y");
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_put_entry(txn, "d/y", &a, &move, &test_error));
    assert_ok(floe_txn_put_entry(txn, "a", &y, &move, &test_error));
    assert_fails(floe_txn_stage(txn, &fragment, &length, &test_error), FLOE_INVALID, "moves");
    floe_txn_free(txn);
}

static void test_random_races_leave_a_sound_store(void **state) {
    (void)state;
    static const char *const verbs[] = {"put", "put", "set", "rm", "mv", "mv!", "cp", "cp!"};
    static const char *const paths[] = {"a", "b", "c", "d/x", "d/y", "e/x", "d", "e"};
    uint64_t seed = 17, commits = 0;
    floe_tuning tuning = tiny_tuning;
    tuning.no_threads = true;
    open_both(&tuning);
    for (int round = 0; round < 60; round++) {
        floe_txn *txns[] = {begin_txn(store), begin_txn(rival)};
        for (int i = 0; i < 8; i++) {
            char step[48];
            const char *verb = verbs[test_below(&seed, 8)];
            bool names_a_file = *verb == 'p' || *verb == 's';
            snprintf(step, sizeof step, "%s %s %s", verb, paths[test_below(&seed, names_a_file ? 6 : 8)],
                     paths[test_below(&seed, names_a_file ? 3 : 8)]);
            floe_status s = try_step(txns[i % 2], step);
            require(!s || s == FLOE_NOT_FOUND || s == FLOE_EXISTS || s == FLOE_INVALID);
        }
        for (int i = 2; i--;) {
            floe_status s = floe_txn_commit(txns[i], NULL, &test_error);
            if (s && s != FLOE_CONFLICT && s != FLOE_EXISTS)
                test_fail("round %d: %s", round, test_error.message);
            commits += !s;
            floe_txn_free(txns[i]);
            if (i && round % 3 == 0) compact(rival);
            if (i && round % 6 == 0) collect(rival);
        }
        floe_buf files = {0};
        describe(0, &files);
        floe_buf_release(&files);
        assert_ok(floe_store_refresh(rival, &test_error));
    }
    require(commits > 70);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

/* ---- Compaction ---- */

static void test_compact_merges_listings_and_leaves_the_bytes(void **state) {
    (void)state;
    run(store, START);
    run(store, "mv a z,cp d/y b");
    run(store, "set d/x l");
    floe_entry z = stat_of("z");
    floe_row before = lineage_of(&z);
    faulty_reset(f, 0, FAIL_ONCE);
    floe_compact_result result = compact(store);
    require(result.listings_replaced == 3 && !result.packs_replaced && !result.files_moved);
    assert_int_equal(faulty_count(f, CALL_CREATE, "packs/"), 0);
    expect("b=Y#new d/x=X+k+l#1 d/y=Y#2 z=A+k#0", "compact");
    z = stat_of("z");
    assert_int_equal(lineage_of(&z).updated_sequence_number, before.updated_sequence_number);
    require(z.row == 0 && stat_of("d/x").row == 1 && stat_of("b").row == 2 && stat_of("d/y").row == 3);
    assert_int_equal(compact(store).version, 0);
}

static void test_compact_copies_shared_bytes_once(void **state) {
    (void)state;
    run(store, START);
    run(store, "cp a b,cp a c,rm d/x");
    floe_entry old = stat_of("a");
    floe_compact_result result = compact(store);
    require(result.packs_replaced == 1 && result.files_moved == 4);
    expect("a=A+k#0 b=A+k#new c=A+k#new d/y=Y#2", "compact");
    require(stat_of("a").pack != old.pack && !stat_of("c").item && stat_of("d/y").item == 1);
    assert_int_equal(compact(store).version, 0);
}

static void test_compression_can_be_turned_off(void **state) {
    (void)state;
    static const char text[4096];
    for (unsigned flags = 0; flags <= FLOE_TXN_NO_COMPRESSION; flags += FLOE_TXN_NO_COMPRESSION) {
        floe_txn *txn;
        assert_ok(floe_txn_begin(store, &(floe_txn_options){sizeof(floe_txn_options), .flags = flags}, &txn,
                                 &test_error));
        assert_ok(
            floe_txn_put(txn, flags ? "raw" : "packed", floe_view_at(text, sizeof text), NULL, &test_error));
        commit_txn(txn);
    }
    require(stat_of("packed").flags & FLOE_ENTRY_COMPRESSED &&
            !(stat_of("raw").flags & FLOE_ENTRY_COMPRESSED));
    floe_compact_options raw = {sizeof raw, .flags = FLOE_COMPACT_NO_COMPRESSION};
    assert_ok(floe_store_compact(store, &raw, NULL, &test_error));
    require(!(stat_of("packed").flags & FLOE_ENTRY_COMPRESSED));
    run(store, "put z Z");
    compact(store);
    require(stat_of("raw").flags & FLOE_ENTRY_COMPRESSED);
}

#define with_stores(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_stores(test_moves_and_copies_keep_labels_and_touch_no_content),
        with_stores(test_a_transactions_own_files_move_without_ending_their_pack),
        with_stores(test_an_empty_file_moves_like_any_other),
        with_stores(test_a_file_that_is_taken_back_after_a_move_is_a_copy),
        with_stores(test_an_entry_of_the_open_pack_stays_good_when_that_ends),
        with_stores(test_renaming_a_folder_costs_few_requests),
        with_stores(test_a_refused_move_changes_nothing),
        with_stores(test_entries_are_put_swapped_and_checked),
        with_stores(test_a_restored_file_keeps_its_id_unless_that_lives_on),
        with_stores(test_races_merge_or_conflict_and_never_share_an_id),
        with_stores(test_two_restores_do_not_revive_one_id),
        with_stores(test_references_follow_bytes_that_compact_has_moved),
        with_stores(test_a_reference_to_bytes_that_are_gone_is_refused),
        with_stores(test_a_copy_from_a_newer_version_commits_unless_a_backup_undoes_that),
        with_stores(test_a_swap_cannot_be_staged),
        with_stores(test_random_races_leave_a_sound_store),
        with_stores(test_compact_merges_listings_and_leaves_the_bytes),
        with_stores(test_compact_copies_shared_bytes_once),
        with_stores(test_compression_can_be_turned_off)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
