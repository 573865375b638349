/* What diff says of content and labels, and what it fetches for that. */
#include "one_store.h"
#include "support/allocations.h"

#include <floeberg/columns.h>
#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <stdio.h>

static floe_diff_summary summary;

static void put(floe_txn *txn, const char *path, const char *content, const char *labels) {
    floe_put_options options = {sizeof options, &(int64_t){1000}, .attributes = labels};
    assert_ok(floe_txn_put(txn, path, floe_view_of(content), &options, &test_error));
}

static void move(floe_txn *txn, const char *from, const char *to) {
    assert_ok(floe_txn_move(txn, from, to, FLOE_TRANSFER_FORCE, &test_error));
}

static floe_status note_change(void *out, const floe_diff_entry *change, floe_error *err) {
    floe_buf_printf(out, "%s>%s%s", change->from ? change->from : "", change->path,
                    change->content_changed ? "*" : "");
    for (size_t i = 0; i < change->attribute_count; i++) {
        const floe_attribute_change *one = &change->attributes[i];
        floe_buf_printf(out, " %s%s%s/%s", one->key, one->compared ? "=" : "?",
                        one->before ? one->before : "_", one->after ? one->after : "_");
    }
    floe_buf_text(out, "; ");
    return floe_buf_status(out, err);
}

static floe_status note_key(void *out, const floe_key_count *count, floe_error *err) {
    floe_buf_printf(out, "%s:%d+%d ", count->key, (int)count->changed, (int)count->not_compared);
    return floe_buf_status(out, err);
}

static floe_status try_diff(uint64_t from, uint64_t to, uint64_t flags, floe_diff_visitor visit) {
    summary = (floe_diff_summary)FLOE_DIFF_SUMMARY_INIT;
    floe_diff_options options = {sizeof options, flags, &summary, .visit_key = note_key};
    floe_buf_clear(&text);
    return floe_store_changes(store, number(from), number(to), &options, visit, &text, &test_error);
}

static const char *diff(uint64_t from, uint64_t to, uint64_t flags, floe_diff_visitor visit) {
    assert_ok(try_diff(from, to, flags, visit));
    return floe_buf_string(&text);
}

/* ---- Against a model ---- */

enum { PATHS = 7, KEYS = 3, VERSIONS = 40 };
static const char *const keys[KEYS] = {"embedding", "n", "text"};

/* No two files have the same content, and 0 is no file. A label of 0 is none. */
typedef struct {
    int content, labels[KEYS];
} file;

/* Long values differ only at their end. */
static void spell(floe_buf *out, size_t key, int value) {
    if (!value || key == 1) {
        floe_buf_text(out, value ? floe_decimal(value) : "null");
        return;
    }
    floe_buf_text(out, key ? "\"" : "[");
    for (int i = 0; i < 150; i++) floe_buf_text(out, key ? "é" : "7,");
    floe_buf_printf(out, key ? "%d\"" : "%d]", value);
}

static void change_at_random(floe_txn *txn, file *now, int *contents, uint64_t *seed) {
    size_t at = test_below(seed, PATHS), to = test_below(seed, PATHS), key = test_below(seed, KEYS);
    const char path[] = {(char)('a' + at), 0};
    uint64_t what = now[at].content ? test_below(seed, 10) : 0;
    if (what == 0) {
        put(txn, path, floe_decimal(now[at].content = ++*contents), NULL);
    } else if (what == 1 && to != at) {
        move(txn, path, (char[]){(char)('a' + to), 0});
        now[to] = now[at];
        now[at] = (file){0};
    } else {
        floe_buf labels = {0};
        floe_buf_printf(&labels, "{\"%s\":", keys[key]);
        spell(&labels, key, now[at].labels[key] = (int)test_below(seed, 4));
        floe_buf_text(&labels, "}");
        assert_ok(floe_txn_annotate(txn, path, floe_buf_string(&labels), &test_error));
        floe_buf_release(&labels);
    }
}

static const file *find(const file *files, int content) {
    for (size_t i = 0; content && i < PATHS; i++)
        if (files[i].content == content) return &files[i];
    return NULL;
}

typedef struct {
    const file *before, *after;
    uint64_t flags;
    bool seen[PATHS];
} expectation;

static void check_value(const char *given, size_t key, int value, uint64_t flags) {
    floe_buf wanted = {0};
    spell(&wanted, key, value);
    if (!given) {
        require(flags == FLOE_DIFF_SPARE_HEAVY && !key);
    } else if (flags != FLOE_DIFF_ATTRIBUTES && wanted.len > 256) {
        size_t kept = strlen(given) - 3;
        require(kept >= 63 && kept <= 64 && !memcmp(given, wanted.data, kept) &&
                !strcmp(given + kept, "..."));
        require(floe_utf8_valid_prefix(floe_view_of(given)) == strlen(given));
    } else {
        assert_string_equal(given, floe_buf_string(&wanted));
    }
    floe_buf_release(&wanted);
}

/* The file that the one at `at` was, if any. */
static const file *earlier(const expectation *e, size_t at) {
    const file *same = find(e->before, e->after[at].content), *here = &e->before[at];
    if (same || !e->after[at].content) return same;
    return here->content && !find(e->after, here->content) ? here : NULL;
}

static floe_status check_change(void *context, const floe_diff_entry *change, floe_error *err) {
    expectation *e = context;
    size_t at = (size_t)(*change->path - 'a'), next = 0;
    const file *old = earlier(e, at), *new = &e->after[at];
    (void)err;
    e->seen[at] = true;
    assert_int_equal(change->content_changed, !old || old->content != new->content);
    assert_int_equal(change->from ? *change->from - 'a' : (int)at, old ? old - e->before : (int)at);
    for (size_t key = 0; e->flags && old && key < KEYS; key++) {
        const floe_attribute_change *one = next < change->attribute_count ? &change->attributes[next] : NULL;
        bool told = one && !strcmp(one->key, keys[key]);
        next += told;
        if (told && !one->compared)
            require(e->flags == FLOE_DIFF_SPARE_HEAVY && !key);
        else
            assert_int_equal(told, old->labels[key] != new->labels[key]);
        if (told) check_value(one->before, key, old->labels[key], e->flags);
        if (told) check_value(one->after, key, new->labels[key], e->flags);
    }
    assert_int_equal(next, change->attribute_count);
    return FLOE_OK;
}

static void check_versions(file versions[][PATHS], uint64_t from, uint64_t to) {
    static const uint64_t modes[] = {0, FLOE_DIFF_ATTRIBUTES, FLOE_DIFF_SHORT_VALUES, FLOE_DIFF_SPARE_HEAVY};
    bool plain[PATHS];
    for (size_t mode = 0; mode < FLOE_COUNT(modes); mode++) {
        expectation e = {versions[from], versions[to], .flags = modes[mode]};
        floe_diff_options options = {sizeof options, .flags = e.flags};
        assert_ok(
            floe_store_changes(store, number(from), number(to), &options, check_change, &e, &test_error));
        if (!mode) memcpy(plain, e.seen, sizeof plain);
        assert_memory_equal(plain, e.seen, sizeof plain);
        for (size_t at = 0; at < PATHS; at++) {
            const file *old = &e.before[at], *new = &e.after[at];
            bool differs = memcmp(old, new, sizeof *new) != 0,
                 moved_away = !new->content &&find(e.after, old->content);
            assert_int_equal(e.seen[at], differs && !moved_away);
        }
    }
}

static void test_labels_agree_with_a_model(void **state) {
    (void)state;
    for (uint64_t first_seed = 1; first_seed <= 4; first_seed++) {
        file versions[VERSIONS + 1][PATHS] = {0}, now[PATHS] = {0};
        uint64_t seed = first_seed;
        int contents = 0;
        bool typed[2] = {false};
        print_message("seed %d\n", (int)seed);
        start(seed % 2 ? tiny_tuning : (floe_tuning){0});
        for (uint64_t version = 0; version < VERSIONS;) {
            uint64_t what = version ? test_below(&seed, 12) : 3;
            if (what < 2) {
                const char *type = (typed[what] = !typed[what]) ? what ? "long" : "long[]" : NULL;
                assert_ok(floe_store_set_column(store, keys[what], type, NULL, NULL, &test_error));
            } else if (what == 2) {
                assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
            } else {
                floe_txn *txn = begin_txn(store);
                for (uint64_t left = 1 + test_below(&seed, 12); left; left--)
                    change_at_random(txn, now, &contents, &seed);
                commit_txn(txn);
            }
            memcpy(versions[version = floe_store_version(store)], now, sizeof now);
            if (version) check_versions(versions, version - 1, version);
            uint64_t from = test_below(&seed, version + 1);
            check_versions(versions, from, test_below(&seed, version + 1));
        }
        finish();
    }
}

/* ---- Cases ---- */

static void make_two_versions(void) {
    floe_txn *txn = begin_txn(store);
    put(txn, "a", "twin", "{\"k\":1}");
    put(txn, "b", "twin", "{\"k\":2}");
    put(txn, "c", "old", "{\"\\u00e9\":[1],\"k\":1}");
    put(txn, "d", "gone", "{\"k\":1}");
    commit_txn(txn);
    txn = begin_txn(store);
    move(txn, "a", "spare");
    move(txn, "b", "a");
    move(txn, "spare", "b");
    assert_ok(floe_txn_annotate(txn, "b", "{\"k\":3}", &test_error));
    put(txn, "c", "new", "{\"z\":\"\",\"é\":[1]}");
    assert_ok(floe_txn_delete(txn, &(const char *){"d"}, 1, 0, &test_error));
    put(txn, "e", "new", "{\"k\":1}");
    commit_txn(txn);
}

#define TWO_VERSIONS "b>a; a>b k=1/3; >c* k=1/null z=null/\"\"; >d*; >e*; k:2+0 z:1+0 "

static void test_a_moved_file_is_compared_with_itself(void **state) {
    (void)state;
    start(tiny_tuning);
    make_two_versions();
    assert_string_equal(diff(1, 2, FLOE_DIFF_ATTRIBUTES, note_change), TWO_VERSIONS);
    assert_memory_equal(&summary, &((floe_diff_summary){sizeof summary, 1, 2, 1, 1, 2, 1, 1, 2}),
                        sizeof summary);
    assert_string_equal(diff(1, 2, FLOE_DIFF_ATTRIBUTES | FLOE_DIFF_NO_MOVES, NULL), "k:3+0 z:1+0 ");
    finish();
}

static void test_each_call_and_allocation_may_fail(void **state) {
    (void)state;
    start(tiny_tuning);
    assert_ok(floe_store_set_column(store, "list", "long[]", NULL, NULL, &test_error));
    make_two_versions();
    uint64_t last = floe_store_version(store);
    for (int allocations = 0; allocations < 2; allocations++)
        for (size_t nth = 1, fired = true; fired; nth++) {
            reopen();
            if (allocations)
                test_fail_allocation(nth);
            else
                faulty_reset(f, nth, FAIL_ONCE);
            floe_status s = try_diff(last - 1, last, FLOE_DIFF_SPARE_HEAVY, note_change);
            fired = allocations ? !test_fail_allocation(0) : f->fired;
            faulty_reset(f, 0, FAIL_ONCE);
            if (s) require(fired && s == (allocations ? FLOE_NO_MEMORY : FLOE_IO));
            if (!s) assert_string_equal(floe_buf_string(&text), TWO_VERSIONS);
        }
    finish();
}

/* ---- Cost ---- */

enum { FILES = 2000, WIDTH = 128, EMBEDDING_BYTES = FILES * WIDTH * 4 };

/* Sets a key of every so many files to a number, or to a list of random ones. */
static void label(int step, const char *key, uint64_t *seed) {
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < FILES; i += step) {
        floe_buf_clear(&text);
        floe_buf_printf(&text, "{\"%s\":%s", key, seed ? "[" : "1}");
        for (int n = WIDTH; seed && n--;)
            floe_buf_printf(&text, "%" PRIu64 "%s", test_below(seed, 1ULL << 32), n ? "," : "]}");
        assert_ok(floe_txn_annotate(txn, floe_decimal(i), floe_buf_string(&text), &test_error));
    }
    commit_txn(txn);
}

static uint64_t bytes_for(uint64_t flags, const char *counts) {
    reopen();
    uint64_t version = floe_store_version(store), before = floe_backend_io_stats(memory).bytes_read;
    assert_string_equal(diff(version - 1, version, flags, NULL), counts);
    assert_in_range(faulty_count(f, CALL_READ, "data/"), 1, 50);
    return floe_backend_io_stats(memory).bytes_read - before;
}

static void test_embeddings_are_fetched_only_if_needed(void **state) {
    (void)state;
    uint64_t seed = 1;
    start((floe_tuning){0});
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_set_column(txn, "e", "long[]", &test_error));
    for (int i = 0; i < FILES; i++) put(txn, floe_decimal(i), "", "{\"n\":0}");
    commit_txn(txn);

    label(1, "e", &seed);
    assert_in_range(bytes_for(FLOE_DIFF_SPARE_HEAVY, "e:2000+0 "), 0, EMBEDDING_BYTES / 4);
    label(50, "n", NULL);
    assert_in_range(bytes_for(0, ""), 0, EMBEDDING_BYTES / 4);
    assert_in_range(bytes_for(FLOE_DIFF_SPARE_HEAVY, "e:0+40 n:40+0 "), 0, EMBEDDING_BYTES / 4);
    assert_in_range(bytes_for(FLOE_DIFF_ATTRIBUTES, "n:40+0 "), EMBEDDING_BYTES, EMBEDDING_BYTES * 3 / 2);
    label(50, "e", &seed);
    bytes_for(FLOE_DIFF_SPARE_HEAVY, "e:40+0 ");
    assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
    bytes_for(FLOE_DIFF_SPARE_HEAVY, "");
    assert_int_equal(summary.changed, 0);
    finish();
}

static void test_more_keys_than_memory_holds(void **state) {
    (void)state;
    floe_buf wanted = {0};
    char labels[32];
    start((floe_tuning){.sort_bytes = 16 << 10});
    for (int value = 0; value < 2; value++) {
        floe_txn *txn = begin_txn(store);
        for (int i = 0; i < 900; i++) {
            snprintf(labels, sizeof labels, "{\"%03d\":%d}", i % 300, value);
            put(txn, floe_decimal(i), "", labels);
        }
        commit_txn(txn);
    }
    for (int i = 0; i < 300; i++) floe_buf_printf(&wanted, "%03d:3+0 ", i);
    assert_string_equal(diff(1, 2, FLOE_DIFF_ATTRIBUTES, NULL), floe_buf_string(&wanted));
    floe_buf_release(&wanted);
    finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_labels_agree_with_a_model),
                                       cmocka_unit_test(test_a_moved_file_is_compared_with_itself),
                                       cmocka_unit_test(test_each_call_and_allocation_may_fail),
                                       cmocka_unit_test(test_embeddings_are_fetched_only_if_needed),
                                       cmocka_unit_test(test_more_keys_than_memory_holds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
