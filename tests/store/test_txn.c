/* What transactions take and refuse, and what they do when they meet. */
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"
#include "table/rows.h"
#include "table/store_private.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static place here;
static floe_store *store;

static int set_up(void **state) {
    (void)state;
    here = place_new(current_place);
    store = open_store(here.backend, (store_setup){0});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_store_close(store);
    place_free(&here);
    return 0;
}

static floe_status delete_one(floe_txn *txn, const char *path, unsigned flags) {
    return floe_txn_delete(txn, &path, 1, flags, &test_error);
}

static void test_bad_arguments_are_refused_and_change_nothing(void **state) {
    (void)state;
    static char long_path[FLOE_MAX_PATH + 2];
    static const int64_t far_future = INT64_MAX;
    memset(long_path, 'x', FLOE_MAX_PATH + 1);
    const struct {
        const char *path;
        floe_put_options options;
        const char *message;
    } cases[] = {{"", {0}, "is empty"},
                 {"/a", {0}, "starts with a slash"},
                 {"a/", {0}, "ends in a slash"},
                 {"a//b", {0}, "empty part"},
                 {"a/../b", {0}, "'..'"},
                 {"./a", {0}, "'.'"},
                 {"a\xff", {0}, "a\\xff"},
                 {long_path, {0}, "4097 bytes"},
                 {"a", {.mode = S_IFDIR | 0755}, "not that of a file"},
                 {"a", {.mode = UINT64_C(1) << 40}, "not that of a file"},
                 {"a", {.modified_us = &far_future}, "outside the years"},
                 {"a", {.attributes = "[1]"}, "not a JSON object"},
                 {"a", {.attributes = "{\"a\":}"}, "at byte 6"},
                 {"a", {.attributes = "{\"a\":1,\"a\":2}"}, "duplicate"}};
    floe_txn *txn = begin_txn(store);
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_put_options options = cases[i].options;
        options.size = sizeof options;
        assert_fails(floe_txn_put(txn, cases[i].path, floe_view_of("x"), &options, &test_error), FLOE_INVALID,
                     cases[i].message);
    }
    assert_fails(floe_txn_put_begin(txn, "a", FLOE_FILE_MAX + 1, NULL, &test_error), FLOE_INVALID,
                 "past the limit");
    long_path[FLOE_MAX_PATH] = 0;
    put_text(txn, long_path, "long");
    assert_int_equal(commit_txn(txn).added, 1);
    assert_text(store, long_path, "long");
}

static void test_attributes_keep_their_text(void **state) {
    (void)state;
    floe_put_options options = FLOE_PUT_OPTIONS_INIT;
    options.attributes = " {\"n\": 123456789012345678901234567890,\n\"x\" : 0.1, \"s\": \"a \\\" b\\\\\" } ";
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_put(txn, "a", floe_view_of(""), &options, &test_error));
    commit_txn(txn);
    floe_entry entry;
    char *json;
    assert_ok(floe_store_stat(store, "a", &entry, &test_error));
    assert_ok(floe_store_attributes(store, &entry, &json, &test_error));
    assert_string_equal(json, "{\"n\":123456789012345678901234567890,\"x\":0.1,\"s\":\"a \\\" b\\\\\"}");
    floe_free(json);
}

static void test_a_file_and_a_folder_clash_unless_one_goes(void **state) {
    (void)state;
    commit_paths(store, (const char *[]){"a", "d/e/f", NULL});
    const struct { const char *added, *other; } cases[] = {{"a/b", "a"}, {"d", "d/e/f"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_txn *txn = begin_txn(store);
        put_text(txn, cases[i].added, "x");
        assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_EXISTS, floe_quote(cases[i].added));
        require(strstr(test_error.message, floe_quote(cases[i].other)));
        floe_txn_free(txn);
        txn = begin_txn(store);
        put_text(txn, cases[i].added, "x");
        assert_ok(delete_one(txn, cases[i].other, 0));
        commit_txn(txn);
    }
    assert_listing(store, "", FLOE_LISTING_RECURSIVE, "a/b d ");
}

static void test_deletes_are_literal_and_all_or_nothing(void **state) {
    (void)state;
    commit_paths(store, (const char *[]){"*", "img/a", "img/b/c", "img2/a", "img.txt", NULL});
    floe_txn *txn = begin_txn(store);
    assert_fails(floe_txn_delete(txn, (const char *[]){"img.txt", "none"}, 2, 0, &test_error), FLOE_NOT_FOUND,
                 "none");
    assert_fails(delete_one(txn, "img", 0), FLOE_INVALID, "is a folder");
    assert_fails(delete_one(txn, "", FLOE_DELETE_RECURSIVE), FLOE_INVALID, "is empty");
    assert_fails(delete_one(txn, "img.txt/", FLOE_DELETE_RECURSIVE), FLOE_NOT_FOUND, "img.txt/");
    assert_ok(floe_txn_delete(txn, (const char *[]){"*", "img/", "img/a", "*"}, 4, FLOE_DELETE_RECURSIVE,
                              &test_error));
    assert_int_equal(commit_txn(txn).removed, 3);
    assert_listing(store, "", FLOE_LISTING_RECURSIVE, "img.txt img2/a ");

    txn = begin_txn(store);
    assert_ok(delete_one(txn, "none", FLOE_DELETE_IGNORE_MISSING));
    put_text(txn, "brief", "x");
    assert_ok(delete_one(txn, "brief", 0));
    char *names = place_names(here.backend, "");
    assert_int_equal(commit_txn(txn).version, 0);
    char *later = place_names(here.backend, "");
    assert_string_equal(later, names);
    free(names);
    free(later);
}

static void test_a_transaction_ends_once(void **state) {
    (void)state;
    floe_txn *txn = begin_txn(store);
    assert_fails(floe_txn_put_end(txn, &test_error), FLOE_INVALID, "no file");
    assert_ok(floe_txn_put_begin(txn, "a", 2, NULL, &test_error));
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_INVALID, "middle of a file");
    assert_fails(floe_txn_put_end(txn, &test_error), FLOE_INVALID, "was to have 2 bytes, but got 0");
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_INVALID, "has failed");
    floe_txn_free(txn);

    txn = begin_txn(store);
    put_text(txn, "a", "x");
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    assert_fails(delete_one(txn, "a", 0), FLOE_INVALID, "has ended");
    floe_txn_free(txn);

    floe_store *pinned = open_store(here.backend, (store_setup){.at = "1"});
    assert_fails(floe_txn_begin(pinned, NULL, &txn, &test_error), FLOE_DENIED, "read-only");
    floe_store_close(pinned);
    assert_fails(try_open_store(here.backend, (store_setup){.at = "2"}, &pinned), FLOE_NOT_FOUND,
                 "the newest is 1");
}

static void test_a_batch_with_empty_files_asks_for_no_empty_range(void **state) {
    (void)state;
    const char *paths[] = {"a", "b", "c", "d"}, *texts[] = {"abc", "", "", "defgh"};
    floe_txn *txn = begin_txn(store);
    for (size_t i = 0; i < 4; i++) put_text(txn, paths[i], texts[i]);
    commit_txn(txn);
    txn = begin_txn(store);
    put_text(txn, "only empty", "");
    commit_txn(txn);

    faulty *f = faulty_new(here.backend);
    floe_store *watched = open_store(f->backend, (store_setup){0});
    floe_entry entries[4];
    char got[4][8] = {{0}};
    assert_ok(floe_store_stat_many(watched, paths, 4, entries, &test_error));
    assert_ok(floe_store_read_entries(watched, entries, 4, (void *[]){got[0], got[1], got[2], got[3]},
                                      &test_error));
    for (size_t i = 0; i < 4; i++) assert_string_equal(got[i], texts[i]);
    assert_text(watched, "only empty", "");
    assert_int_equal(faulty_count(f, CALL_READ, "packs/"), 1);
    floe_store_close(watched);
    faulty_free(f);
}

static void test_files_around_the_size_limits(void **state) {
    (void)state;
    const size_t sizes[] = {8 * FLOE_MIB + 1, FLOE_LARGE_FILE_ABOVE, FLOE_LARGE_FILE_ABOVE + 1};
    uint8_t *content = malloc(FLOE_LARGE_FILE_ABOVE + 1), *data;
    require(content);
    test_fill(&(uint64_t){1}, content, FLOE_LARGE_FILE_ABOVE + 1);
    floe_txn *txn = begin_txn(store);
    put_text(txn, "before", "small");
    for (size_t i = 0; i < FLOE_COUNT(sizes); i++) {
        assert_ok(floe_txn_put_begin(txn, (char[]){(char)('0' + i), 0}, i ? FLOE_UNKNOWN_LENGTH : sizes[i],
                                     NULL, &test_error));
        for (size_t at = 0, part; (part = (size_t)floe_min(sizes[i] - at, 3000000)); at += part)
            assert_ok(floe_txn_put_write(txn, (floe_view){content + at, part}, &test_error));
        assert_ok(floe_txn_put_end(txn, &test_error));
    }
    put_text(txn, "after", "small too");
    commit_txn(txn);
    for (size_t i = 0, length; i < FLOE_COUNT(sizes); i++) {
        assert_ok(floe_store_read(store, (char[]){(char)('0' + i), 0}, &data, &length, &test_error));
        assert_view_equal(floe_view_at(data, length), floe_view_at(content, sizes[i]));
        floe_free(data);
    }
    free(content);
    floe_info info = FLOE_INFO_INIT;
    assert_ok(floe_store_info(store, &info, &test_error));
    assert_int_equal(info.packs, 2); /* the large file did not end the pack around it */
    floe_free(info.metadata_location);
    assert_text(store, "after", "small too");
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

static void note_change(void *context, floe_change_kind kind, const char *path) {
    floe_buf_printf(context, "%c%s ", "+~-"[kind], path);
}

static void test_a_dry_run_tells_and_writes_nothing(void **state) {
    (void)state;
    commit_paths(store, (const char *[]){"a", "b", NULL});
    faulty *f = faulty_new(here.backend);
    floe_store *watched = open_store(f->backend, (store_setup){0});
    floe_buf changes = {0};
    floe_txn_options options = {sizeof options, FLOE_TXN_DRY_RUN, NULL, note_change, &changes};
    floe_txn *txn;
    static const char big[100000];
    assert_ok(floe_txn_begin(watched, &options, &txn, &test_error));
    assert_ok(floe_txn_put(txn, "c", floe_view_at(big, sizeof big), NULL, &test_error));
    put_text(txn, "a", "new");
    assert_ok(delete_one(txn, "b", 0));
    floe_commit_result result = commit_txn(txn);
    assert_string_equal(floe_buf_string(&changes), "~a -b +c ");
    assert_int_equal(result.version, 0);
    assert_in_range(result.bytes_written, sizeof big, sizeof big + 30000);
    assert_int_equal(faulty_count(f, CALL_CREATE, "") + faulty_count(f, CALL_REMOVE, ""), 0);
    floe_buf_release(&changes);
    floe_store_close(watched);
    faulty_free(f);
}

static void test_racing_deletes_share_one_vector(void **state) {
    (void)state;
    commit_paths(store, (const char *[]){"a", "b", "c", NULL});
    floe_store *rival = open_store(here.backend, (store_setup){0});
    floe_txn *first = begin_txn(rival), *second = begin_txn(store);
    assert_ok(delete_one(first, "a", 0));
    assert_ok(delete_one(second, "c", 0));
    commit_txn(first);
    assert_int_equal(commit_txn(second).version, 3);
    floe_files *files;
    assert_ok(
        floe_files_load(here.backend, store->state->metadata, store->state->snapshot, &files, &test_error));
    assert_int_equal(files->count, 1);
    assert_int_equal(files->files[0].vector.cardinality, 2);
    floe_files_free(files);
    assert_listing(store, "", 0, "b ");
    assert_listing(rival, "", 0, "b c ");
    assert_ok(floe_store_refresh(rival, &test_error));
    assert_listing(rival, "", 0, "b ");
    floe_store_close(rival);
}

static void test_the_later_of_two_puts_wins_and_a_late_clash_fails(void **state) {
    (void)state;
    floe_store *rival = open_store(here.backend, (store_setup){0});
    floe_txn *later = begin_txn(store), *clashing = begin_txn(store);
    put_text(later, "same", "later");
    put_text(clashing, "taken/inside", "x");
    commit_paths(rival, (const char *[]){"same", "taken", NULL});
    assert_int_equal(commit_txn(later).replaced, 1);
    assert_fails(floe_txn_commit(clashing, NULL, &test_error), FLOE_EXISTS, "taken");
    floe_txn_free(clashing);
    assert_text(store, "same", "later");
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    floe_store_close(rival);
}

enum { WRITERS = 4, ROUNDS = 6 };

/* Half of the writers share a store. Returns the failure's message, or NULL. */
static void *write_and_read(void *argument) {
    int number = *(int *)argument;
    floe_store *own = number % 2 ? store : NULL;
    floe_status s = own ? FLOE_OK : try_open_store(here.backend, (store_setup){0}, &own);
    for (int round = 0; !s && round < ROUNDS; round++) {
        char path[16];
        floe_txn *txn;
        uint8_t *data = NULL;
        size_t length;
        snprintf(path, sizeof path, "%d/%d", number, round);
        s = floe_txn_begin(own, NULL, &txn, &test_error);
        if (!s) s = floe_txn_put(txn, path, floe_view_of(path), NULL, &test_error);
        if (!s) s = floe_txn_put(txn, "shared", floe_view_of(path), NULL, &test_error);
        if (!s) s = floe_txn_commit(txn, NULL, &test_error);
        floe_txn_free(txn);
        if (!s) s = floe_store_read(own, path, &data, &length, &test_error);
        floe_free(data);
    }
    if (own != store) floe_store_close(own);
    return s ? strdup(test_error.message) : NULL;
}

static void test_threads_lose_no_commit(void **state) {
    (void)state;
    pthread_t threads[WRITERS];
    int numbers[WRITERS] = {0, 1, 2, 3};
    void *failures[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        require(!pthread_create(&threads[i], NULL, write_and_read, &numbers[i]));
    for (int i = 0; i < WRITERS; i++) pthread_join(threads[i], &failures[i]);
    for (int i = 0; i < WRITERS; i++)
        if (failures[i]) test_fail("%s", (char *)failures[i]);
    floe_progress done;
    assert_ok(floe_store_refresh(store, &test_error));
    assert_int_equal(floe_store_version(store), WRITERS * ROUNDS);
    assert_ok(floe_store_verify(store, NULL, &done, &test_error));
    assert_int_equal(done.files, WRITERS * ROUNDS + 1);
}

static void test_a_forked_child_reads_and_leaves_the_transaction_alone(void **state) {
    (void)state;
    commit_paths(store, (const char *[]){"old", NULL});
    floe_txn *txn = begin_txn(store);
    put_text(txn, "new", "parent's");
    pid_t child = fork();
    if (!child) {
        uint8_t *data;
        size_t length;
        bool right = floe_txn_commit(txn, NULL, NULL) == FLOE_INVALID &&
                     !floe_store_read(store, "old", &data, &length, NULL) && !strcmp((char *)data, "old");
        floe_txn_free(txn);
        _exit(!right);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    commit_txn(txn);
    assert_text(store, "new", "parent's");
}

static void test_a_bad_message_is_refused_before_any_work(void **state) {
    (void)state;
    static char too_long[FLOE_MAX_MESSAGE + 2];
    memset(too_long, 'x', FLOE_MAX_MESSAGE + 1);
    const char *cases[][2] = {{too_long, "past the limit"}, {"caf\xe9", "not valid UTF-8 at byte 3"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_txn *txn;
        floe_txn_options options = {.size = sizeof options, .message = cases[i][0]};
        assert_fails(floe_txn_begin(store, &options, &txn, &test_error), FLOE_INVALID, cases[i][1]);
    }
}

static void let_a_rival_win(void *context, const faulty_call *call) {
    (void)context;
    if (call->kind != CALL_FINISH || !strstr(call->name, ".metadata.json")) return;
    floe_txn *txn = begin_txn(store);
    put_text(txn, "rival", call->name);
    commit_txn(txn);
}

static void test_a_writer_that_always_loses_gives_up_and_leaves_nothing(void **state) {
    (void)state;
    if (current_place != PLACE_MEMORY) return;
    static const char text[] = "the loser's content";
    floe_tuning tuning = {.no_threads = true};
    faulty *f = faulty_new(here.backend);
    floe_store *loser = open_store(f->backend, (store_setup){.tuning = &tuning});
    floe_txn *txn = begin_txn(loser);
    put_text(txn, "loser", text);
    f->before = let_a_rival_win;
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "200 times in a row");
    floe_txn_free(txn);
    floe_store_close(loser);
    faulty_free(f);
    assert_int_equal(floe_store_version(store), 200);
    assert_int_equal(count_holders(here.backend, floe_view_of(text)), 0);
    assert_listing(store, "", 0, "rival ");
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
}

#define with_store(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_store(test_bad_arguments_are_refused_and_change_nothing),
        with_store(test_attributes_keep_their_text),
        with_store(test_a_file_and_a_folder_clash_unless_one_goes),
        with_store(test_deletes_are_literal_and_all_or_nothing),
        with_store(test_a_transaction_ends_once),
        with_store(test_a_batch_with_empty_files_asks_for_no_empty_range),
        with_store(test_files_around_the_size_limits),
        with_store(test_a_dry_run_tells_and_writes_nothing),
        with_store(test_racing_deletes_share_one_vector),
        with_store(test_the_later_of_two_puts_wins_and_a_late_clash_fails),
        with_store(test_a_bad_message_is_refused_before_any_work),
        with_store(test_a_writer_that_always_loses_gives_up_and_leaves_nothing),
        with_store(test_threads_lose_no_commit),
        with_store(test_a_forked_child_reads_and_leaves_the_transaction_alone)};
    return run_in_each_place(tests);
}
