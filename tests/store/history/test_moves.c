/* How diff and the log of a path follow moves. */
#include "one_store.h"
#include "support/allocations.h"

#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <stdio.h>

/* "a=x" puts, "a>b" moves, "a+b" copies, "a#1" labels and "a-" deletes. All files have one time. */
static void apply(floe_txn *txn, const char *change) {
    char path[64];
    size_t length = strcspn(change, "=>+#-");
    const char *rest = change + length + 1;
    snprintf(path, sizeof path, "%.*s", (int)length, change);
    floe_put_options options = {sizeof options, .modified_us = &(int64_t){1000}};
    char labels[32];
    snprintf(labels, sizeof labels, "{\"n\":%s}", rest);
    floe_error *err = &test_error;
    switch (change[length]) {
    case '=': assert_ok(floe_txn_put(txn, path, floe_view_of(rest), &options, err)); break;
    case '>': assert_ok(floe_txn_move(txn, path, rest, FLOE_TRANSFER_FORCE, err)); break;
    case '+': assert_ok(floe_txn_copy(txn, path, rest, NULL, FLOE_TRANSFER_FORCE, err)); break;
    case '#': assert_ok(floe_txn_annotate(txn, path, labels, err)); break;
    default: assert_ok(floe_txn_delete(txn, &(const char *){path}, 1, FLOE_DELETE_RECURSIVE, err));
    }
}

/* Changes between spaces, and commits between bars. A commit may also be "compact", or "@1" to restore. */
static void play(const char *script) {
    char *copy = strdup(script), *commits, *changes;
    for (char *commit = strtok_r(copy, "|", &commits); commit; commit = strtok_r(NULL, "|", &commits)) {
        if (strstr(commit, "compact")) {
            assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
        } else if (strchr(commit, '@')) {
            assert_ok(floe_store_restore(store, strtok_r(commit, " @", &changes), NULL, 0, NULL, NULL,
                                         &test_error));
        } else {
            floe_txn *txn = begin_txn(store);
            for (char *one = strtok_r(commit, " ", &changes); one; one = strtok_r(NULL, " ", &changes))
                apply(txn, one);
            commit_txn(txn);
        }
    }
    free(copy);
}

static floe_status note_change(void *out, const floe_diff_entry *change, floe_error *err) {
    floe_buf_printf(out, "%c:%s%s%s ", "AMD"[change->kind], change -> from ? change -> from : "",
                    change->from ? ">" : "", change->path);
    return floe_buf_status(out, err);
}

static floe_status note_path(void *out, floe_change_kind kind, const char *path, floe_error *err) {
    return note_change(out, &(floe_diff_entry){kind, .path = path}, err);
}

static floe_status note_version(void *out, const floe_log_entry *entry, floe_error *err) {
    floe_buf_printf(out, "%d+%d-%d ", (int)entry->version, (int)entry->added, (int)entry->removed);
    return floe_buf_status(out, err);
}

static const char *changes_between(const char *from, const char *to) {
    floe_buf_clear(&text);
    assert_ok(floe_store_changes(store, from, to, NULL, note_change, &text, &test_error));
    return floe_buf_string(&text);
}

static const char *log_of(const char *path) {
    floe_buf_clear(&text);
    assert_ok(floe_store_log_path(store, path, note_version, &text, &test_error));
    return floe_buf_string(&text);
}

static void test_diff_tells_moves(void **state) {
    (void)state;
    static const struct {
        const char *script, *changes, *without_moves;
    } cases[] = {{"a=1 | a>b", "A:a>b ", "D:a A:b "},
                 {"a=1 | a>b | b>c | compact", "A:a>c ", "D:a A:c "},
                 {"a=1 | a>b | b>a", "", ""},
                 {"a=1 b=2 | a>t b>a t>b", "A:b>a A:a>b ", "M:a M:b "},
                 {"a=1 b=2 | b>c a>b", "A:a>b A:b>c ", "D:a M:b A:c "},
                 {"a=1 b=2 | a>b", "M:a>b ", "D:a M:b "},
                 {"a=1 | a>b a=2", "A:a A:a>b ", "M:a A:b "},
                 {"a=1 | a>b b#1", "A:a>b ", "D:a A:b "},
                 {"a=1 | a#1 | a>b | b#2", "A:a>b ", "D:a A:b "},
                 {"a=1 | a>b | b=2", "D:a A:b ", "D:a A:b "},
                 {"a=1 | a+b | a-", "D:a A:b ", "D:a A:b "},
                 {"a=1 | a- b=1", "D:a A:b ", "D:a A:b "},
                 {"a=1 b=1 | a>d b>c", "A:b>c A:a>d ", "D:a D:b A:c A:d "},
                 {"a=1 b=1 a#1 b#2 | a>t b>a t>b", "A:b>a A:a>b ", "M:a M:b "},
                 {"a=1 b=1 | a>b", "D:a ", "D:a "},
                 {"a=1 | a>a2 | a2>a/x", "A:a>a/x ", "D:a A:a/x "},
                 {"d/a=1 d/e/b=2 x=3 | d>c", "A:d/a>c/a A:d/e/b>c/e/b ", "A:c/a A:c/e/b D:d/a D:d/e/b "},
                 {"a=1 a#1 b=2 | c=3 | c- | compact", "", ""}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        start(tiny_tuning);
        play(cases[i].script);
        if (strcmp(changes_between("1", NULL), cases[i].changes) != 0)
            test_fail("%s gives %s", cases[i].script, floe_buf_string(&text));
        floe_buf_clear(&text);
        assert_ok(floe_store_diff(store, "1", NULL, note_path, &text, &test_error));
        assert_string_equal(floe_buf_string(&text), cases[i].without_moves);
        finish();
    }
}

static void test_the_log_goes_on_under_older_names(void **state) {
    (void)state;
    static const struct {
        const char *script, *path, *log;
    } cases[] = {{"a=1 | x=0 | a=2 | a>b | b#1 | b>c", "c", "6+1-0 5+1-1 4+1-0 3+1-1 1+1-0 "},
                 {"a=1 | a=2 | a>b | b#1", "a", "3+0-1 2+1-1 1+1-0 "},
                 {"a=1 | b=2 | a>t b>a t>b", "a", "3+1-1 2+1-0 "},
                 {"a=1 | b=2 | b>c a>b", "b", "3+1-1 1+1-0 "},
                 {"a=1 | b=2 | a>b", "b", "3+1-1 1+1-0 "},
                 {"a=1 | a>b b#1 | b=2", "b", "3+1-1 2+1-0 1+1-0 "},
                 {"a=1 | a+b a-", "b", "2+1-0 "},
                 {"a=1 | x=0 | compact | a>b", "b", "4+1-0 1+1-0 "},
                 {"a=1 | a>b | b#1 | @1", "a", "4+1-0 3+1-1 2+1-0 1+1-0 "},
                 /* A folder takes along the files that it lost before it was renamed. */
                 {"d/x=0 | d/a=1 d/s/b=2 | d/x- | d>e | d/y=3", "e", "4+2-0 3+0-1 2+2-0 1+1-0 "},
                 {"d/x=0 | d/s/b=2 | d/x- | d>e", "e/s", "4+1-0 2+1-0 "},
                 {"d/x=0 | d/a=1 | d/x- | d>e", "e/a", "4+1-0 2+1-0 "},
                 {"e/old=0 | e- | d/a=1 | d>e", "e/", "4+1-0 3+1-0 "},
                 {"e/y=0 | d/x=1 | d/a=2 d/x- | d>e/s", "e", "4+1-0 3+1-1 2+1-0 1+1-0 "},
                 /* Single files bring only their own past. */
                 {"in/a=1 | in/b=2 | in/a>e/a", "e", "3+1-0 1+1-0 "},
                 {"in/x=0 | in/a=1 | in/x- | e/y=2 | in/a>e/a", "e", "5+1-0 4+1-0 2+1-0 "},
                 {"d/a=1 | e/a=2 | d>t e>d t>e", "d", "3+1-1 2+1-0 1+1-0 "},
                 {"d/a=1 | e/a=2 | d>t | e>d | t>e", "d", "4+1-0 2+1-0 "},
                 {"e/a=0 | e- | d/a=1 | d>e | e/a>e/b", "e", "5+1-1 4+1-0 3+1-0 "}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        start(tiny_tuning);
        play(cases[i].script);
        if (strcmp(log_of(cases[i].path), cases[i].log) != 0)
            test_fail("%s gives %s for %s", cases[i].script, floe_buf_string(&text), cases[i].path);
        finish();
    }
}

/* ---- Against a model ---- */

enum { PATHS = 26, VERSIONS = 30 };

typedef struct {
    int id, content, label; /* all 0 for no file */
} file;

static bool differs(const file *from, const file *to, int path) {
    return from[path].content != to[path].content || from[path].label != to[path].label;
}

/* The other changed path at which `among` has the file. */
static int find(const file *from, const file *to, const file *among, int id, int path) {
    for (int other = 0; other < PATHS; other++)
        if (id && other != path && among[other].id == id && differs(from, to, other)) return other;
    return -1;
}

static void model_changes(const file *from, const file *to, floe_buf *out) {
    for (int path = 0; path < PATHS; path++) {
        int source = find(from, to, from, to[path].id, path);
        bool lost = from[path].id && find(from, to, to, from[path].id, path) < 0;
        floe_diff_entry change = {!lost         ? FLOE_CHANGE_ADDED
                                  : to[path].id ? FLOE_CHANGE_REPLACED
                                                : FLOE_CHANGE_REMOVED,
                                  (char[]){(char)('a' + path), 0},
                                  .from = source < 0 ? NULL : (char[]){(char)('a' + source), 0}};
        if (differs(from, to, path) && (lost || to[path].id)) assert_ok(note_change(out, &change, NULL));
    }
}

static void change_at_random(floe_txn *txn, file *files, int *ids, uint64_t *seed) {
    int a = (int)test_below(seed, PATHS), b = (a + 1 + (int)test_below(seed, PATHS - 1)) % PATHS;
    int value = 1 + (int)test_below(seed, 4), kind = files[a].id ? (int)test_below(seed, 6) : 0;
    char change[] = {(char)('a' + a), "=>>+#-"[kind], (char)(kind >= 1 && kind <= 3 ? 'a' + b : '0' + value),
                     0};
    apply(txn, change);
    if (kind == 0) files[a] = (file){++*ids, value, files[a].label};
    if (kind >= 1 && kind <= 3) files[b] = files[a];
    if (kind == 3) files[b].id = ++*ids;
    if (kind == 4) files[a].label = value;
    if (kind == 1 || kind == 2 || kind == 5) files[a] = (file){0};
}

static void test_changes_agree_with_a_model(void **state) {
    (void)state;
    for (uint64_t first_seed = 1; first_seed <= 3; first_seed++) {
        file versions[VERSIONS + 1][PATHS] = {0}, now[PATHS] = {0};
        floe_buf wanted = {0};
        floe_tuning tuning = tiny_tuning;
        uint64_t seed = first_seed;
        int ids = 0;
        print_message("seed %d\n", (int)seed);
        if (seed == 1) tuning.sort_bytes = 100; /* too little to keep the checksums */
        start(tuning);
        for (uint64_t version = 0; version < VERSIONS;) {
            if (test_below(&seed, 8)) {
                floe_txn *txn = begin_txn(store);
                for (uint64_t left = 1 + test_below(&seed, 12); left; left--)
                    change_at_random(txn, now, &ids, &seed);
                commit_txn(txn);
            } else {
                play("compact");
            }
            memcpy(versions[version = floe_store_version(store)], now, sizeof now);
            for (int i = 0; i < 3; i++) {
                uint64_t from = test_below(&seed, version + 1),
                         to = i ? test_below(&seed, version + 1) : version;
                floe_buf_clear(&wanted);
                model_changes(versions[from], versions[to], &wanted);
                assert_string_equal(changes_between(number(from), number(to)), floe_buf_string(&wanted));
            }
        }
        floe_buf_release(&wanted);
        finish();
    }
}

/* ---- Cost and failures ---- */

static floe_status count_move(void *count, const floe_diff_entry *change, floe_error *err) {
    (void)err;
    *(size_t *)count += change->from && !strcmp(change->from + 1, change->path + 1);
    return FLOE_OK;
}

/* Also more names than are compared one by one. */
static void test_many_moves_cost_what_they_changed(void **state) {
    (void)state;
    enum { FILES = 20000 };
    char path[24];
    size_t moves = 0;
    start((floe_tuning){.sort_bytes = 64 << 10, .listing.group_rows = 1000});
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < FILES; i++) {
        snprintf(path, sizeof path, "%c/%05d", i % 4 ? 'z' : 'a', i);
        put_text(txn, path, path);
    }
    commit_txn(txn);
    play("a/00004#1 | z/00001#1 | b/first=0 | a>b | z/00002>z/moved z/00003=new | z/00005=new z/00006- "
         "z/n=new");

    reopen();
    assert_string_equal(changes_between("6", "7"), "M:z/00005 D:z/00006 A:z/n ");
    assert_int_equal(faulty_count(f, CALL_READ, "data/"), 0);
    assert_string_equal(changes_between("5", "6"), "M:z/00003 A:z/00002>z/moved ");
    assert_in_range(faulty_count(f, CALL_READ, "data/"), 2, 3);
    assert_int_equal(faulty_count(f, CALL_READ, "packs/"), 0);

    assert_ok(floe_store_changes(store, "4", "5", NULL, count_move, &moves, &test_error));
    assert_int_equal(moves, FILES / 4);
    assert_string_equal(log_of("b"), "5+5000-0 4+1-0 2+1-1 1+5000-0 ");
    finish();
}

static void test_each_call_and_allocation_may_fail(void **state) {
    (void)state;
    start(tiny_tuning);
    play("d/a=1 d/b=2 x=3 x#1 | d>e x#2 | x>e/x");
    for (int allocations = 0; allocations < 2; allocations++)
        for (size_t nth = 1, fired = true; fired; nth++) {
            reopen();
            floe_buf_clear(&text);
            if (allocations)
                test_fail_allocation(nth);
            else
                faulty_reset(f, nth, FAIL_ONCE);
            floe_status s = floe_store_changes(store, "1", "2", NULL, note_change, &text, &test_error);
            if (!s) s = floe_store_log_path(store, "e", note_version, &text, &test_error);
            fired = allocations ? !test_fail_allocation(0) : f->fired;
            faulty_reset(f, 0, FAIL_ONCE);
            if (s) require(fired && s == (allocations ? FLOE_NO_MEMORY : FLOE_IO));
            if (!s) assert_string_equal(floe_buf_string(&text), "A:d/a>e/a A:d/b>e/b M:x 3+1-0 2+3-1 1+3-0 ");
        }
    finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_diff_tells_moves),
                                       cmocka_unit_test(test_the_log_goes_on_under_older_names),
                                       cmocka_unit_test(test_changes_agree_with_a_model),
                                       cmocka_unit_test(test_many_moves_cost_what_they_changed),
                                       cmocka_unit_test(test_each_call_and_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
