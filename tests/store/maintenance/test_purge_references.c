/* What purge takes where rows and bytes have parted: after moves, copies and relabels, and once names are
 * gone. */
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"
#include "util/text.h"

#include <floeberg/erasure.h>
#include <floeberg/history.h>
#include <floeberg/stage.h>
#include <stdio.h>

enum { REPEATS = 60, WORD = 32 };

static floe_tuning tuning;

/* A content is one word many times over, so that it lies in a compressed page. "-" is the empty one. */
static void put_word(floe_txn *txn, const char *path, const char *word) {
    floe_buf text = {0};
    for (int i = 0; i < REPEATS && strcmp(word, "-"); i++) floe_buf_printf(&text, "%s ", word);
    put_text(txn, path, floe_buf_string(&text));
    floe_buf_release(&text);
}

static void change(floe_txn *txn, const char *verb, const char *a, const char *b) {
    if (!strcmp(verb, "put")) put_word(txn, a, b);
    if (!strcmp(verb, "mv")) assert_ok(floe_txn_move(txn, a, b, 0, &test_error));
    if (!strcmp(verb, "cp")) assert_ok(floe_txn_copy(txn, a, b, NULL, 0, &test_error));
    if (!strcmp(verb, "rm")) assert_ok(floe_txn_delete(txn, &a, 1, 0, &test_error));
    if (strcmp(verb, "owner")) return;
    char labels[2 * WORD];
    snprintf(labels, sizeof labels, "{\"owner\":\"%s\"}", b);
    assert_ok(floe_txn_annotate(txn, a, labels, &test_error));
}

/* False unless `verb` is one that needs no transaction. */
static bool keep_up(floe_store *store, const char *verb, const char *name) {
    static const uint64_t zero = 0;
    floe_gc_options all = {sizeof all, 0, &zero, &zero};
    if (!strcmp(verb, "compact"))
        assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
    else if (!strcmp(verb, "gc"))
        assert_ok(floe_store_gc(store, &all, NULL, &test_error));
    else if (!strcmp(verb, "tag") || !strcmp(verb, "branch"))
        assert_ok(floe_store_create_ref(store, *verb == 't' ? FLOE_REF_TAG : FLOE_REF_BRANCH, name, NULL, 0,
                                        NULL, &test_error));
    else
        return false;
    return true;
}

/* A semicolon ends a step and commits it, and a comma joins it with the next. */
static void play(floe_store *store, const char *history) {
    floe_txn *txn = NULL;
    for (const char *step = history; *step;) {
        char verb[WORD], a[WORD] = "", b[WORD] = "";
        require(sscanf(step, " %31[^ ,;] %31[^ ,;] %31[^ ,;]", verb, a, b) > 0);
        step += strcspn(step, ",;");
        if (!keep_up(store, verb, a)) change(txn = txn ? txn : begin_txn(store), verb, a, b);
        if (txn && *step != ',') {
            commit_txn(txn);
            txn = NULL;
        }
        step += *step != 0;
    }
}

static void describe_version(floe_store *store, floe_buf *out) {
    floe_listing *listing;
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_ok(floe_listing_open(store, "", FLOE_LISTING_RECURSIVE, &listing, &test_error));
    for (const floe_entry *entry;;) {
        char text[REPEATS * WORD] = "";
        assert_ok(floe_listing_next(listing, &entry, &test_error));
        if (!entry) break;
        assert_ok(floe_store_read_entry(store, entry, text, &test_error));
        floe_buf_printf(out, "%s=%.*s ", entry->path, (int)strcspn(text, " "), text);
    }
    floe_listing_close(listing);
    floe_buf_byte(out, '|');
}

/* All versions that are kept, oldest first. */
static void describe(floe_backend *backend, uint64_t newest, floe_buf *out) {
    floe_buf warnings = {0};
    for (uint64_t version = 1; version <= newest; version++) {
        floe_store *store;
        floe_status s = try_open_store(
            backend, (store_setup){&tuning, floe_decimal((int64_t)version), .warnings = &warnings}, &store);
        if (s == FLOE_EXPIRED) continue;
        assert_ok(s);
        describe_version(store, out);
        floe_store_close(store);
    }
    assert_string_equal(floe_buf_string(&warnings), "");
    floe_buf_release(&warnings);
}

static void note_erased(void *told, const char *path) { floe_buf_printf(told, "%s ", path); }

static void note_copy(void *told, const char *path, const char *original) {
    floe_buf_printf(told, "%s<%s ", path, original);
}

static floe_status prove(floe_store *store, const char *path) {
    floe_absence_options options = {sizeof options, &path, .path_count = 1};
    return floe_store_verify_absent(store, &options, NULL, &test_error);
}

/* Each of the words is in some object, or else in none. */
static void assert_held(floe_backend *backend, const char *words, bool held) {
    for (const char *word = words; word && *word; word += strspn(word, " ")) {
        floe_view text = floe_view_at(word, strcspn(word, " "));
        if (held != (count_holders(backend, text) > 0))
            test_fail("'%.*s' is %s", (int)text.len, word, held ? "not there to begin with" : "left");
        word += text.len;
    }
}

#define MOVED "put alpha SECRET, put other OTHER; mv alpha bravo"
enum { ERASE = FLOE_COPIES_ERASE, KEEP = FLOE_COPIES_KEEP };

static const struct {
    const char *history;
    const char *path; /* NULL for those that the owner "mallory" ever had */
    uint64_t copies;
    const char *told;  /* the copies, each with its original, and then the erased names */
    const char *after; /* NULL if it is refused, and changes nothing */
    const char *gone, *warning;
} cases[] = {
    {MOVED "; mv bravo charlie; owner charlie mallory", "charlie", 0, "alpha bravo charlie ",
     "other=OTHER |other=OTHER |other=OTHER |other=OTHER |", "alpha bravo charlie SECRET mallory", ""},
    {MOVED "; tag t; rm bravo; gc", "bravo", 0, "alpha bravo ", "other=OTHER |other=OTHER |", "alpha SECRET",
     ""},
    {"put alpha SECRET; tag t; mv alpha bravo", "bravo", 0, "alpha bravo ", "||", "alpha SECRET", ""},
    {"put alpha -, put empty -; mv alpha bravo", "bravo", 0, "alpha bravo ", "empty= |empty= |", "alpha", ""},
    {MOVED "; put third THIRD; compact; mv bravo charlie", "charlie", 0, "alpha bravo charlie ",
     "other=OTHER |other=OTHER |other=OTHER third=THIRD |other=OTHER third=THIRD |other=OTHER third=THIRD |",
     "alpha bravo SECRET", ""},

    /* Other files that had one of its names. */
    {"put alpha BEFORE; put alpha SECRET; mv alpha bravo; put alpha AFTER", "bravo", 0, "bravo ",
     "alpha=BEFORE |||alpha=AFTER |", "bravo SECRET", "such as 'alpha'"},
    {"put alpha SECRET, owner alpha mallory; mv alpha bravo; put alpha AFTER", NULL, 0, "bravo ",
     "||alpha=AFTER |", "bravo SECRET mallory", "such as 'alpha'"},
    {"put alpha SECRET, owner alpha mallory; mv alpha bravo, owner bravo nobody; put alpha AFTER", NULL,
     ERASE, "bravo<alpha bravo ", "||alpha=AFTER |", "bravo SECRET mallory", "such as 'alpha'"},
    {"put alpha BEFORE; put alpha SECRET, owner alpha mallory; owner alpha nobody", NULL, 0, "alpha ", "|||",
     "alpha BEFORE SECRET", ""},

    /* It lives on under another name. */
    {MOVED, "alpha", 0, "bravo<alpha ", NULL, NULL, ""},
    {MOVED, "alpha", ERASE, "bravo<alpha alpha bravo ", "other=OTHER |other=OTHER |", "alpha bravo SECRET",
     ""},
    {MOVED, "alpha", KEEP, "bravo<alpha alpha ", "other=OTHER |bravo=SECRET other=OTHER |", "alpha", ""},
    {"put alpha -; mv alpha bravo", "alpha", 0, "bravo<alpha ", NULL, NULL, ""},
    {MOVED "; tag t; rm bravo", "alpha", 0, "bravo<alpha ", NULL, NULL, ""},
    {MOVED "; rm bravo", "alpha", 0, "alpha bravo ", "other=OTHER |other=OTHER |other=OTHER |",
     "bravo SECRET", ""},
    {"put alpha SECRET; branch side; mv alpha bravo", "bravo", 0, "alpha<bravo ", NULL, NULL, ""},
    {"put alpha SECRET; mv alpha bravo; mv bravo charlie; mv charlie delta", "bravo", KEEP,
     "charlie<bravo delta<bravo alpha bravo ", "||charlie=SECRET |delta=SECRET |", "alpha bravo", ""},

    /* A copy shares the item. */
    {"put alpha SECRET; cp alpha bravo", "alpha", 0, "bravo<alpha ", NULL, NULL, ""},
    {"put alpha SECRET; cp alpha bravo", "bravo", 0, "alpha<bravo ", NULL, NULL, ""},
    {"put first FIRST, put alpha SECRET; cp alpha bravo; rm first", "alpha", KEEP, "bravo<alpha alpha ",
     "first=FIRST |bravo=SECRET first=FIRST |bravo=SECRET |", "alpha", ""},
    {"put alpha SECRET; cp alpha bravo; mv bravo charlie", "alpha", ERASE,
     "bravo<alpha charlie<alpha alpha bravo charlie ", "|||", "alpha bravo charlie SECRET", ""},

    /* The rows of other files, in other listings, follow their bytes to the new pack. */
    {"put alpha SECRET, put other OTHER; mv other moved; cp moved copied", "alpha", 0, "alpha ",
     "other=OTHER |moved=OTHER |copied=OTHER moved=OTHER |", "alpha SECRET", ""},
    /* Bytes that were replaced within a transaction. */
    {"put alpha BEFORE, put other OTHER, put alpha SECRET", "alpha", 0, "alpha ", "other=OTHER |",
     "alpha BEFORE SECRET", ""},
};

static void test_it_follows_a_file_and_spares_the_others(void **state) {
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_backend *memory;
        floe_buf before = {0}, after = {0}, told = {0}, warnings = {0};
        assert_ok(floe_backend_open_memory(&memory, &test_error));
        floe_store *store = open_store(memory, (store_setup){&tuning, .warnings = &warnings});
        play(store, cases[i].history);
        describe(memory, floe_store_version(store), &before);
        assert_held(memory, cases[i].gone, true);
        floe_purge_options options = {sizeof options,
                                      .paths = cases[i].path ? &cases[i].path : NULL,
                                      .path_count = cases[i].path != NULL,
                                      .where = &(floe_condition){"owner", "mallory"},
                                      .where_count = !cases[i].path,
                                      .erased = note_erased,
                                      .context = &told,
                                      .copies = cases[i].copies,
                                      .copy_found = note_copy};
        floe_status s = floe_store_purge(store, &options, NULL, &test_error);
        if (cases[i].after)
            assert_ok(s);
        else
            assert_fails(s, FLOE_EXISTS, "nothing was erased: give --copies");
        if (strcmp(floe_buf_string(&told), cases[i].told))
            test_fail("%s: told of %s", cases[i].history, floe_buf_string(&told));
        require(*cases[i].warning ? strstr(floe_buf_string(&warnings), cases[i].warning) != NULL
                                  : !warnings.len);
        describe(memory, floe_store_version(store), &after);
        assert_string_equal(floe_buf_string(&after),
                            cases[i].after ? cases[i].after : floe_buf_string(&before));
        assert_held(memory, cases[i].gone, false);
        if (cases[i].path) assert_int_equal(prove(store, cases[i].path), s);
        floe_store_close(store);
        floe_backend_close(memory);
        floe_buf_release(&before);
        floe_buf_release(&after);
        floe_buf_release(&told);
        floe_buf_release(&warnings);
    }
}

typedef struct {
    floe_backend *memory;
    faulty *f;
    floe_store *store;
    floe_purge_result result;
} rig;

static rig rig_new(const char *history) {
    rig r = {0};
    assert_ok(floe_backend_open_memory(&r.memory, &test_error));
    r.f = faulty_new(r.memory);
    r.store = open_store(r.f->backend, (store_setup){.tuning = &tuning});
    play(r.store, history);
    return r;
}

static void rig_free(rig *r) {
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
}

static floe_status purge(rig *r, const char *path, uint64_t flags) {
    floe_purge_options options = {sizeof options, flags, &path, .path_count = 1};
    r->result = (floe_purge_result)FLOE_PURGE_RESULT_INIT;
    return floe_store_purge(r->store, &options, &r->result, &test_error);
}

/* The tag keeps the pack, and the rows of its other files. */
#define NAMELESS                                                                                             \
    "put alpha SECRET, put other OTHER, put third THIRD; rm alpha; owner other x, owner third y; tag t; "    \
    "put fourth FOURTH; compact; gc"

static void test_bytes_outlast_their_name(void **state) {
    (void)state;
    for (int by_name = 0; by_name < 2; by_name++) {
        rig r = rig_new(NAMELESS);
        assert_held(r.memory, "alpha", false);
        assert_held(r.memory, "SECRET", true);
        assert_fails(prove(r.store, "alpha"), FLOE_EXISTS, "holds 420 bytes without a name");
        assert_fails(purge(&r, "alpha", 0), FLOE_NOT_FOUND, "bytes whose names are gone");
        assert_held(r.memory, "SECRET", true);
        assert_ok(by_name ? purge(&r, "alpha", FLOE_PURGE_IGNORE_MISSING) : purge(&r, "fourth", 0));
        assert_int_equal(r.result.nameless_bytes, 420);
        assert_held(r.memory, "SECRET", false);
        assert_ok(prove(r.store, "alpha"));
        floe_buf after = {0};
        describe(r.memory, floe_store_version(r.store) - 1, &after);
        assert_string_equal(floe_buf_string(&after), "other=OTHER third=THIRD |");
        floe_buf_release(&after);
        rig_free(&r);
    }
}

static void test_a_deleted_row_still_names_its_bytes(void **state) {
    (void)state;
    rig r = rig_new("put alpha SECRET, put other OTHER; put bravo BRAVO; rm alpha; gc");
    assert_ok(prove(r.store, "never"));
    faulty_reset(r.f, 0, FAIL_ONCE);
    assert_ok(purge(&r, "bravo", 0));
    require(!faulty_count(r.f, CALL_CREATE, "packs/") && !r.result.nameless_bytes &&
            r.result.packs_dropped == 1);
    assert_fails(prove(r.store, "alpha"), FLOE_EXISTS, "'alpha' is in 'data/");
    assert_ok(purge(&r, "alpha", 0));
    assert_held(r.memory, "alpha SECRET", false);
    rig_free(&r);
}

static void test_what_a_worker_staged_goes_too(void **state) {
    (void)state;
    rig r = rig_new("put other OTHER; put third THIRD");
    uint8_t *fragment;
    size_t length;
    floe_txn *txn = begin_txn(r.store);
    put_word(txn, "alpha", "SECRET");
    assert_ok(floe_txn_stage(txn, &fragment, &length, &test_error));
    floe_txn_free(txn);
    assert_fails(prove(r.store, "alpha"), FLOE_EXISTS, "'alpha' is in 'data/");
    assert_int_equal(count_objects(r.memory, "metadata/content-", ""), 2);
    assert_ok(purge(&r, "alpha", 0));
    assert_held(r.memory, "alpha SECRET", false);
    assert_int_equal(count_objects(r.memory, "metadata/content-", ""), 1);
    assert_fails(floe_store_commit(r.store, &(floe_view){fragment, length}, 1, NULL, NULL, &test_error),
                 FLOE_CONFLICT, "purge");
    floe_free(fragment);
    rig_free(&r);
}

/* With so little memory, the places of the copied items go to a temporary file. */
static void test_many_small_packs_are_read_side_by_side(void **state) {
    (void)state;
    enum { PACKS = 40 };
    tuning.sort_bytes = 1500;
    tuning.pack.max_rows = 4;
    rig r = rig_new("");
    floe_txn *txn = begin_txn(r.store);
    for (int i = 0; i < 4 * PACKS; i++) {
        char path[WORD];
        snprintf(path, sizeof path, "%s/%d", i % 4 == 1 ? "gone" : "stays", i);
        (i % 3 ? put_word : put_text)(txn, path, path);
    }
    commit_txn(txn);
    faulty_reset(r.f, 0, FAIL_ONCE);
    assert_ok(purge(&r, "gone", FLOE_PURGE_RECURSIVE));
    require(r.result.packs_rewritten == PACKS && r.result.listings_rewritten == 1);
    require(r.f->most_reads_in_flight >= 16 && faulty_count(r.f, CALL_READ, "packs/") <= (size_t)3 * PACKS);
    assert_held(r.memory, "gone/", false);
    assert_ok(floe_store_verify(r.store, NULL, NULL, &test_error));
    rig_free(&r);
    tuning = (floe_tuning){.no_threads = true};
}

int main(void) {
    tuning.no_threads = true;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_follows_a_file_and_spares_the_others),
        cmocka_unit_test(test_bytes_outlast_their_name),
        cmocka_unit_test(test_a_deleted_row_still_names_its_bytes),
        cmocka_unit_test(test_what_a_worker_staged_goes_too),
        cmocka_unit_test(test_many_small_packs_are_read_side_by_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
