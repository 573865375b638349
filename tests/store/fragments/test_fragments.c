/* Staging and committing fragments: against a model, beside rivals, and with each call failing in turn. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"
#include "txn/changes.h"
#include "util/hash.h"

#include <floeberg/erasure.h>
#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/stage.h>
#include <floeberg/view.h>
#include <stdio.h>

#define DAY_US INT64_C(86600000000)
enum { MOST_FRAGMENTS = 16 };

static int64_t clock_us = 20000 * DAY_US;
static floe_tuning tiny, plain;
static const uint64_t zero = 0;
static const floe_gc_options all_history = {sizeof all_history, .older_than_s = &zero};

typedef struct {
    const floe_tuning *tuning;
    floe_backend *memory;
    faulty *f;
    floe_store *store; /* behind `f`: it commits */
    floe_store *other; /* a worker or a rival */
    floe_view fragments[MOST_FRAGMENTS];
    size_t count;
} rig;

static rig *rig_new(const floe_tuning *tuning) {
    rig *r = calloc(1, sizeof *r);
    require(r);
    r->tuning = tuning;
    assert_ok(floe_backend_open_memory_in(&tuning->env, &r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->store = open_store(r->f->backend, (store_setup){.tuning = tuning});
    r->other = open_store(r->memory, (store_setup){.tuning = tuning});
    return r;
}

static void forget_fragments(rig *r) {
    while (r->count) floe_free((void *)r->fragments[--r->count].data);
}

static void assert_sound(const rig *r, const store_model *model) {
    floe_buf warnings = {0};
    floe_store *store = open_store(r->memory, (store_setup){.tuning = r->tuning, .warnings = &warnings});
    if (model) assert_store_matches(store, model);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_int_equal(warnings.len, 0);
    floe_store_close(store);
}

static void rig_free(rig *r) {
    assert_sound(r, NULL);
    forget_fragments(r);
    floe_store_close(r->store);
    floe_store_close(r->other);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    free(r);
}

/* Also frees the transaction. */
static floe_status try_stage(rig *r, floe_txn *txn) {
    uint8_t *data;
    size_t length;
    floe_status s = floe_txn_stage(txn, &data, &length, &test_error);
    floe_txn_free(txn);
    require(!s == !!data && r->count < MOST_FRAGMENTS);
    if (!s) r->fragments[r->count++] = (floe_view){data, length};
    return s;
}

/* Each of the paths, which spaces part, gets the content `text`. */
static floe_txn *putting(floe_store *store, const char *paths, const char *text) {
    floe_txn *txn = begin_txn(store);
    char *copy = strdup(paths), *rest = copy;
    for (const char *path; (path = strtok_r(rest, " ", &rest));) put_text(txn, path, text);
    free(copy);
    return txn;
}

static void stage(rig *r, const char *paths, const char *text) {
    assert_ok(try_stage(r, putting(r->other, paths, text)));
}

static floe_commit_result result;

static floe_status commit(const rig *r, size_t first, size_t count) {
    result = (floe_commit_result)FLOE_COMMIT_RESULT_INIT;
    return floe_store_commit(r->store, r->fragments + first, count, NULL, &result, &test_error);
}

static void assert_files(const rig *r, const char *expected) {
    assert_ok(floe_store_refresh(r->other, &test_error));
    assert_listing(r->other, "", FLOE_LISTING_RECURSIVE, expected);
}

static void test_the_later_fragment_wins(void **state) {
    (void)state;
    rig *r = rig_new(&plain);
    commit_txn(putting(r->other, "a kept", "stored"));
    stage(r, "a b c", "first");
    stage(r, "", "");
    stage(r, "c d", "second");
    stage(r, "d", "third");
    assert_files(r, "a kept ");
    floe_view *f = r->fragments, given[] = {f[0], f[3], f[1], f[2], f[3]};
    floe_commit_options options = {sizeof options, FLOE_COMMIT_UNIQUE, NULL};
    assert_fails(floe_store_commit(r->store, given, 5, &options, NULL, &test_error), FLOE_EXISTS,
                 "is in the fragments 0 and 3");
    result.size = sizeof result;
    assert_ok(floe_store_commit(r->store, given, 5, NULL, &result, &test_error));
    require(result.version == 2 && result.added == 3 && result.replaced == 1);
    assert_files(r, "a b c d kept ");
    assert_text(r->store, "a", "first");
    assert_text(r->store, "c", "second");
    assert_text(r->store, "d", "third");
    assert_ok(commit(r, 1, 1));
    assert_int_equal(result.version, 0);
    assert_ok(floe_store_commit(r->store, NULL, 0, NULL, NULL, &test_error));
    rig_free(r);
}

static void stage_numbers(rig *r, int first, int step, int count) {
    floe_txn *txn = begin_txn(r->other);
    for (int i = 0; i < count; i++) {
        char path[16];
        snprintf(path, sizeof path, "%08d", first + i * step);
        put_text(txn, path, path);
    }
    assert_ok(try_stage(r, txn));
}

static void test_costs_follow_packs_and_not_files(void **state) {
    (void)state;
    rig *r = rig_new(&plain);
    stage_numbers(r, 0, 1, 60000);
    stage_numbers(r, 60000, 1, 60000);
    stage_numbers(r, 120000, 2, 1000);
    stage_numbers(r, 120001, 2, 1000);
    stage_numbers(r, 130000, 1, 1);
    require(r->fragments[0].len < r->fragments[4].len + 64 && r->fragments[0].len < 400);

    faulty_reset(r->f, 0, FAIL_ONCE);
    assert_ok(commit(r, 0, 2));
    assert_int_equal(result.added, 120000);
    assert_int_equal(faulty_count(r->f, CALL_READ, "data/") + faulty_count(r->f, CALL_READ, "_index/"), 0);
    assert_int_equal(faulty_count(r->f, CALL_READ, "packs/"), 0);
    require(faulty_bytes(r->f, CALL_WRITE, "") < 20000);
    assert_ok(commit(r, 2, 3));
    assert_int_equal(result.added, 2001);
    assert_int_equal(faulty_count(r->f, CALL_READ, "data/") + faulty_count(r->f, CALL_CREATE, "data/"), 0);
    assert_text(r->store, "00119999", "00119999");
    assert_text(r->store, "00121999", "00121999");
    rig_free(r);
}

/* Short paths of bytes around the slash, so that ranges often touch and files often meet folders. */
static model_file random_file(uint64_t *seed, char first) {
    model_file file = {{first}, test_random(seed), test_below(seed, 50)};
    for (size_t i = 1, length = 1 + test_below(seed, 4); i < length; i++) {
        bool may_part = i + 1 < length && file.path[i - 1] != '/';
        file.path[i] = "-0a//"[test_below(seed, may_part ? 5 : 3)];
    }
    return file;
}

static bool has_clash(const store_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        char folder[sizeof model->files[i].path];
        memcpy(folder, model->files[i].path, sizeof folder);
        for (char *slash; (slash = strrchr(folder, '/'));) {
            *slash = 0;
            if (model_find(model, folder)) return true;
        }
    }
    return false;
}

static void stage_at_random(rig *r, uint64_t *seed, store_model *all) {
    store_model *own = calloc(1, sizeof *own);
    floe_txn *txn = begin_txn(r->other);
    char first = (char)('a' + test_below(seed, 4));
    for (uint64_t n = 1 + test_below(seed, test_below(seed, 4) ? 2 : 12); n--;) {
        model_file file = random_file(seed, (char)(test_below(seed, 10) ? first : 'c'));
        model_set(own, file);
        assert_ok(model_put(txn, &file));
    }
    assert_int_equal(try_stage(r, txn), has_clash(own) ? FLOE_EXISTS : FLOE_OK);
    for (size_t i = 0; !has_clash(own) && i < own->count; i++) model_set(all, own->files[i]);
    free(own);
}

static void test_against_a_model(void **state) {
    (void)state;
    size_t clashes = 0, commits = 0;
    store_model *model = malloc(2 * sizeof *model), *next = model + 1;
    require(model);
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        rig *r = rig_new(&tiny);
        for (model->count = 0; floe_store_version(r->store) < 4 && test_below(&seed, 12);) {
            *next = *model;
            for (uint64_t n = 1 + test_below(&seed, 4); n--;) stage_at_random(r, &seed, next);
            floe_status s = commit(r, 0, r->count);
            if (s != (has_clash(next) ? FLOE_EXISTS : FLOE_OK))
                test_fail("seed %d: status %d: %s", (int)round, s, test_error.message);
            if (!s) assert_int_equal(result.added, next->count - model->count);
            if (!s) *model = *next;
            ++*(s ? &clashes : &commits);
            forget_fragments(r);
            if (!model->count || test_below(&seed, 2)) continue;
            const char *path = model->files[test_below(&seed, model->count)].path;
            floe_txn *txn = begin_txn(r->store);
            assert_ok(floe_txn_delete(txn, &path, 1, 0, &test_error));
            commit_txn(txn);
            model_file gone = *model_find(model, path);
            model_remove(model, gone.path, false);
        }
        assert_sound(r, model);
        rig_free(r);
    }
    require(clashes > 50 && commits > 300);
    free(model);
}

static void test_what_cannot_be_staged(void **state) {
    (void)state;
    rig *r = rig_new(&plain);
    commit_txn(putting(r->other, "a", "stored"));
    size_t objects = count_objects(r->memory, "", "");
    floe_txn *txn = putting(r->other, "b", "x");
    assert_ok(floe_txn_delete(txn, (const char *[]){"a"}, 1, 0, &test_error));
    assert_fails(try_stage(r, txn), FLOE_INVALID, "cannot remove a file");
    assert_ok(floe_txn_annotate(txn = begin_txn(r->other), "a", "{\"k\":1}", &test_error));
    assert_fails(try_stage(r, txn), FLOE_INVALID, "annotates");
    assert_ok(floe_txn_begin(r->other,
                             &(floe_txn_options){sizeof(floe_txn_options), .flags = FLOE_TXN_DRY_RUN}, &txn,
                             &test_error));
    assert_fails(try_stage(r, txn), FLOE_INVALID, "dry run");
    assert_fails(try_stage(r, putting(r->other, "d d/e", "x")), FLOE_EXISTS, "both a file and the folder");
    assert_int_equal(count_objects(r->memory, "", ""), objects);
    rig_free(r);
}

static void test_damaged_and_foreign_fragments(void **state) {
    (void)state;
    rig *r = rig_new(&plain), *stranger = rig_new(&plain);
    stage(r, "a", "x");
    stage(r, "b", "x");
    stage(stranger, "c", "x");
    floe_view given[] = {r->fragments[0], stranger->fragments[0]};
    assert_fails(floe_store_commit(r->store, given, 2, NULL, NULL, &test_error), FLOE_INVALID,
                 "fragment 1 was staged for another store");
    uint8_t *bytes = (uint8_t *)r->fragments[1].data;
    for (size_t i = 0; i < r->fragments[1].len; i++) {
        given[1] = (floe_view){bytes, i};
        assert_fails(floe_store_commit(r->store, given, 2, NULL, NULL, &test_error), FLOE_CORRUPT,
                     "fragment 1");
        bytes[i] ^= 1;
        assert_fails(commit(r, 0, 2), FLOE_CORRUPT, "fragment 1");
        bytes[i] ^= 1;
    }
    assert_files(r, "");
    assert_ok(commit(r, 0, 2));
    assert_files(r, "a b ");
    rig_free(r);
    rig_free(stranger);
}

static void gc(floe_store *store, const floe_gc_options *options) {
    assert_ok(floe_store_gc(store, options, NULL, &test_error));
}

static void remove_a(floe_store *store) {
    assert_ok(floe_store_refresh(store, &test_error));
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, (const char *[]){"a"}, 1, 0, &test_error));
    commit_txn(txn);
}

static void test_a_fragment_is_committed_once(void **state) {
    (void)state;
    rig *r = rig_new(&tiny);
    stage(r, "a", "x");
    stage(r, "b", "x");
    assert_ok(commit(r, 0, 1));
    assert_fails(commit(r, 0, 2), FLOE_CONFLICT, "fragment 0 was committed before");
    remove_a(r->other);
    assert_fails(commit(r, 0, 2), FLOE_CONFLICT, "fragment 0 was committed before");
    gc(r->other, &all_history);
    assert_fails(commit(r, 0, 2), FLOE_CONFLICT, "of fragment 0 is gone");
    assert_files(r, "");
    assert_ok(commit(r, 1, 1));
    assert_files(r, "b ");
    rig_free(r);
}

static void test_a_fragment_whose_objects_are_gone_is_refused(void **state) {
    (void)state;
    static const char *const folders[] = {"data/", "packs/", "_index/"};
    for (size_t i = 0; i < FLOE_COUNT(folders); i++) {
        rig *r = rig_new(&tiny);
        stage(r, "a", "x");
        char *name = place_names(r->memory, folders[i]);
        *strchrnul(name, ' ') = 0;
        assert_ok(floe_backend_remove(r->memory, (const char *[]){name}, 1, &test_error));
        assert_fails(commit(r, 0, 1), FLOE_CONFLICT, name);
        assert_files(r, "");
        free(name);
        rig_free(r);
    }
}

static void put_b(rig *r) { commit_txn(putting(r->other, "b", "rival")); }

static void put_below_c(rig *r) { commit_txn(putting(r->other, "c/d", "rival")); }

static void commit_the_same(rig *r) {
    assert_ok(floe_store_commit(r->other, r->fragments, 1, NULL, NULL, &test_error));
}

static void collect_soon(rig *r) {
    put_b(r);
    put_b(r);
    clock_us += DAY_US / 2;
    gc(r->other, &all_history);
}

static void collect_late(rig *r) {
    clock_us += 2 * DAY_US;
    gc(r->other, NULL);
}

static void purge(rig *r) {
    put_b(r);
    floe_purge_options options = {sizeof options, .paths = (const char *[]){"b"}, .path_count = 1,
                                  .copies = FLOE_COPIES_KEEP};
    assert_ok(floe_store_purge(r->other, &options, NULL, &test_error));
}

static void (*rival)(rig *r);

static void before_swap(void *context, const faulty_call *call) {
    rig *r = context;
    /* The first is written again to find out whether the storage refuses that. */
    if (call->kind != CALL_FINISH || !strstr(call->name, ".metadata.json") || strstr(call->name, "/v1."))
        return;
    r->f->before = NULL;
    rival(r);
}

/* Attached fragments come first. One that a rival forces to be merged must not keep its place among them. */
static void test_a_lost_race_leaves_the_order_of_rows(void **state) {
    (void)state;
    for (int raced = 0; raced < 2; raced++) {
        rig *r = rig_new(&tiny);
        commit_txn(putting(r->other, "0", "stored"));
        stage(r, "a c", "staged");
        stage(r, "x z", "staged");
        rival = put_b;
        r->f->context = r;
        r->f->before = raced ? before_swap : NULL;
        if (!raced) rival(r);
        assert_ok(commit(r, 0, 2));
        require(!r->f->before);
        floe_subset *all;
        floe_batch *batch;
        assert_ok(floe_subset_open(r->store, &all, &test_error));
        assert_ok(floe_subset_take(all, (uint64_t[]){0, 1, 2, 3, 4, 5}, 6, &batch, &test_error));
        for (size_t i = 0; i < 6; i++) assert_int_equal(batch->entries[i].path[0], "0bxzac"[i]);
        floe_batch_free(batch);
        floe_subset_close(all);
        rig_free(r);
    }
}

static void test_rivals_before_and_during_the_commit(void **state) {
    (void)state;
    static const struct {
        void (*rival)(rig *r);
        floe_status status;
        const char *message, *files;
    } cases[] = {{put_b, FLOE_OK, "", "a b c "},
                 {collect_soon, FLOE_OK, "", "a b c "},
                 {put_below_c, FLOE_EXISTS, "both a file and the folder", "c/d "},
                 {commit_the_same, FLOE_CONFLICT, "committed before", "a b c "},
                 {purge, FLOE_CONFLICT, "a purge ran after fragment 0 was begun", ""},
                 {collect_late, FLOE_CONFLICT, "a longer age", ""}};
    for (size_t i = 0; i < 2 * FLOE_COUNT(cases); i++) {
        rig *r = rig_new(&tiny);
        stage(r, "a b c", "staged");
        rival = cases[i / 2].rival;
        r->f->context = r;
        r->f->before = i % 2 ? before_swap : NULL;
        if (!r->f->before) rival(r);
        floe_status s = commit(r, 0, 1);
        require(!r->f->before);
        assert_int_equal(s, cases[i / 2].status);
        if (s) require(strstr(test_error.message, cases[i / 2].message));
        assert_files(r, cases[i / 2].files);
        if (!s) assert_text(r->other, "b", "staged");
        rig_free(r);
    }
}

/* ---- What may follow a commit, none of which lets its fragments in again ---- */

static void do_nothing(rig *r) { (void)r; }

static void overwrite(rig *r) { commit_txn(putting(r->other, "a b", "newer")); }

static void remove_both(rig *r) {
    floe_txn *txn = begin_txn(r->other);
    assert_ok(floe_txn_delete(txn, (const char *[]){"a", "b"}, 2, 0, &test_error));
    commit_txn(txn);
}

static void compact(rig *r) {
    floe_compact_result done = FLOE_COMPACT_RESULT_INIT;
    assert_ok(floe_store_compact(r->other, NULL, &done, &test_error));
    require(done.version);
}

static void restore(rig *r) {
    assert_ok(floe_store_restore(r->other, "1", NULL, 0, NULL, NULL, &test_error));
}

static void expire(rig *r) { gc(r->other, &all_history); }

static void fail_from_the_first_removal(void *context, const faulty_call *call) {
    if (call->kind == CALL_REMOVE) faulty_reset(context, 1, FAIL_FOR_GOOD);
}

static void expire_and_crash(rig *r) {
    faulty *f = faulty_new(r->memory);
    floe_store *store = open_store(f->backend, (store_setup){.tuning = r->tuning});
    f->context = f;
    f->before = fail_from_the_first_removal;
    assert_int_equal(floe_store_gc(store, &all_history, NULL, &test_error), FLOE_IO);
    floe_store_close(store);
    faulty_free(f);
}

/* Of these three, the first loses all its files and the second some. */
static void commit_three(rig *r, floe_store *store) {
    stage(r, "a b", "outdone");
    stage(r, "a b", "second");
    stage(r, "b", "third");
    assert_ok(floe_store_commit(store, r->fragments, 3, NULL, NULL, &test_error));
}

static void assert_all_refused(rig *r) {
    assert_ok(floe_store_refresh(r->other, &test_error));
    uint64_t version = floe_store_version(r->other);
    for (size_t i = 0; i < r->count; i++) assert_fails(commit(r, i, 1), FLOE_CONFLICT, "committed before");
    assert_ok(floe_store_refresh(r->other, &test_error));
    assert_int_equal(floe_store_version(r->other), version);
}

static void test_nothing_lets_a_fragment_in_again(void **state) {
    (void)state;
    static void (*const changes[])(rig *) = {do_nothing, put_b, overwrite, remove_both, compact, restore};
    static void (*const sweeps[])(rig *) = {do_nothing, expire, expire_and_crash, collect_late};
    for (size_t i = 0; i < FLOE_COUNT(changes) * FLOE_COUNT(sweeps); i++) {
        rig *r = rig_new(&plain);
        commit_txn(putting(r->other, "z", "stored"));
        commit_three(r, r->other);
        changes[i / FLOE_COUNT(sweeps)](r);
        sweeps[i % FLOE_COUNT(sweeps)](r);
        assert_all_refused(r);
        expire(r);
        assert_all_refused(r);
        rig_free(r);
    }
}

static void test_a_fragment_is_committed_once_for_all_branches(void **state) {
    (void)state;
    rig *r = rig_new(&plain);
    commit_txn(putting(r->other, "z", "stored"));
    assert_ok(floe_store_create_ref(r->other, FLOE_REF_BRANCH, "side", NULL, 0, NULL, &test_error));
    floe_store *side = open_store(r->memory, (store_setup){.tuning = r->tuning, .at = "side"});
    commit_three(r, side);
    floe_store_close(side);
    assert_all_refused(r);
    assert_ok(floe_store_delete_ref(r->other, FLOE_REF_BRANCH, "side", 0, NULL, &test_error));
    assert_all_refused(r);
    expire(r);
    assert_all_refused(r);
    /* The record went with its snapshot, and so did the listings. */
    assert_int_equal(count_holders(r->memory, floe_view_of(FLOE_SUMMARY_SUPERSEDED)), 0);
    assert_int_equal(count_objects(r->memory, "data/", ""), 1);
    collect_late(r);
    assert_int_equal(count_objects(r->memory, "packs/", ""), 1);
    rig_free(r);
}

static void commit_and_expire_unlisted(rig *r) {
    commit_three(r, r->other);
    overwrite(r);
    expire_and_crash(r);
}

static void test_a_gc_keeps_the_word_of_a_rival_that_crashed(void **state) {
    (void)state;
    rig *r = rig_new(&tiny);
    put_b(r);
    put_b(r);
    rival = commit_and_expire_unlisted;
    r->f->context = r;
    r->f->before = before_swap;
    gc(r->store, &all_history);
    assert_int_equal(r->count, 3);
    assert_all_refused(r);
    rig_free(r);
}

static void test_a_superseded_pack_is_not_kept_from_gc_or_purge(void **state) {
    (void)state;
    static void (*const sweeps[])(rig *) = {collect_late, purge};
    for (size_t i = 0; i < FLOE_COUNT(sweeps); i++) {
        rig *r = rig_new(&plain);
        commit_three(r, r->other);
        assert_int_equal(count_holders(r->memory, floe_view_of("outdone")), 1);
        sweeps[i](r);
        assert_int_equal(count_holders(r->memory, floe_view_of("outdone")), 0);
        assert_int_equal(commit(r, 0, 1), FLOE_CONFLICT);
        rig_free(r);
    }
}

/* ---- Fragments that refer to the store's bytes, and have no pack ---- */

/* The file "a" under the name "b", or with another time. */
static void stage_reference(rig *r, const char *path) {
    floe_entry a;
    assert_ok(floe_store_stat(r->other, "a", &a, &test_error));
    floe_row row = floe_row_of_entry(&a, floe_view_of(""));
    row.path = floe_view_of(path);
    row.modified_us++;
    floe_txn *txn = begin_txn(r->other);
    assert_ok(floe_txn_append_reference(txn, &row, &a, !strcmp(path, "a"), &test_error));
    assert_ok(try_stage(r, txn));
}

static void test_a_fragment_without_a_pack_is_committed_once(void **state) {
    (void)state;
    static void (*const sweeps[])(rig *) = {do_nothing, expire, expire_and_crash, collect_late};
    for (size_t i = 0; i < FLOE_COUNT(sweeps); i++) {
        rig *r = rig_new(&tiny);
        commit_txn(putting(r->other, "a", "stored"));
        stage_reference(r, "b");
        stage_reference(r, "b");
        assert_ok(commit(r, 0, 2));
        assert_text(r->store, "b", "stored");
        assert_int_equal(count_objects(r->memory, "packs/", ""), 1);
        put_b(r);
        sweeps[i](r);
        assert_all_refused(r);
        rig_free(r);
    }
}

static void remove_and_expire(rig *r) {
    remove_a(r->other);
    expire(r);
}

static void compact_and_expire(rig *r) {
    compact(r);
    expire(r);
}

static void move_a(rig *r) {
    floe_txn *txn = begin_txn(r->other);
    assert_ok(floe_txn_move(txn, "a", "c", 0, &test_error));
    commit_txn(txn);
}

static void test_references_are_fenced(void **state) {
    (void)state;
    static const struct {
        const char *path;
        void (*rival)(rig *r);
        floe_status status;
    } cases[] = {{"b", remove_and_expire, FLOE_CONFLICT},
                 {"a", compact_and_expire, FLOE_OK},
                 {"b", purge, FLOE_CONFLICT},
                 {"b", move_a, FLOE_OK},
                 {"a", move_a, FLOE_CONFLICT} /* its row id would be there twice */};
    for (size_t i = 0; i < 2 * FLOE_COUNT(cases); i++) {
        rig *r = rig_new(&tiny);
        commit_txn(putting(r->other, "a", "stored"));
        commit_txn(putting(r->other, "z", "stored"));
        stage_reference(r, cases[i / 2].path);
        rival = cases[i / 2].rival;
        r->f->context = r;
        r->f->before = i % 2 ? before_swap : NULL;
        if (!r->f->before) rival(r);
        assert_int_equal(commit(r, 0, 1), cases[i / 2].status);
        if (!cases[i / 2].status) assert_text(r->store, cases[i / 2].path, "stored");
        rig_free(r);
    }
}

static void test_a_fragment_of_an_earlier_release_is_refused(void **state) {
    (void)state;
    rig *r = rig_new(&plain);
    stage(r, "a", "x");
    uint8_t *bytes = (uint8_t *)r->fragments[0].data;
    size_t body = r->fragments[0].len - 8;
    for (bytes[4] = 1; bytes[4] <= 2; bytes[4]++) {
        floe_store_le(bytes + body, floe_hash(floe_view_at(bytes, body)), 8);
        assert_fails(commit(r, 0, 1), FLOE_UNSUPPORTED,
                     "an earlier release of floeberg: stage its files again");
    }
    rig_free(r);
}

static bool fired(const rig *r, fault_kind fault) {
    return fault <= FAIL_FLIP ? r->f->fired : !test_fail_allocation(0);
}

static void arm(const rig *r, size_t nth, fault_kind fault) {
    if (fault <= FAIL_FLIP) faulty_reset(r->f, nth, fault);
    if (fault > FAIL_FLIP) test_fail_allocation(nth);
}

static void test_a_failed_commit_can_be_repeated(void **state) {
    (void)state;
    for (fault_kind fault = FAIL_ONCE; fault <= FAIL_FLIP + 1; fault++) {
        for (size_t nth = 1, more = true; more; nth++) {
            rig *r = rig_new(&tiny);
            commit_txn(putting(r->other, "a z", "stored"));
            stage(r, "a b", "first");
            stage(r, "b c", "second");
            stage(r, "m n", "carried");
            arm(r, nth, fault);
            floe_status s = commit(r, 0, 3);
            if (!(more = fired(r, fault))) require(!s && nth > 20);
            arm(r, 0, fault);
            if (s) {
                floe_status again = commit(r, 0, 3);
                require(!again || (s == FLOE_UNKNOWN_OUTCOME && again == FLOE_CONFLICT));
            }
            assert_files(r, "a b c m n z ");
            assert_int_equal(floe_store_version(r->other), 2);
            assert_text(r->other, "b", "second");
            rig_free(r);
        }
    }
}

static void test_a_failed_stage_gives_no_fragment(void **state) {
    (void)state;
    for (fault_kind fault = FAIL_ONCE; fault <= FAIL_FLIP + 1; fault++) {
        for (size_t nth = 1, more = true; more; nth++) {
            rig *r = rig_new(&tiny);
            floe_txn *txn = putting(r->store, "a b", "x");
            arm(r, nth, fault);
            floe_status s = try_stage(r, txn);
            if (!(more = fired(r, fault))) require(!s && nth > 4);
            arm(r, 0, fault);
            assert_ok(commit(r, 0, r->count));
            assert_files(r, s ? "" : "a b ");
            if (s && fault == FAIL_ONCE) assert_int_equal(count_objects(r->memory, "", ".parquet"), 0);
            rig_free(r);
        }
    }
}

int main(void) {
    tiny = tiny_tuning;
    tiny.no_threads = true;
    tiny.env = plain.env = env_with_clock(&clock_us);
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_later_fragment_wins),
                                       cmocka_unit_test(test_costs_follow_packs_and_not_files),
                                       cmocka_unit_test(test_against_a_model),
                                       cmocka_unit_test(test_what_cannot_be_staged),
                                       cmocka_unit_test(test_damaged_and_foreign_fragments),
                                       cmocka_unit_test(test_a_fragment_is_committed_once),
                                       cmocka_unit_test(test_a_fragment_whose_objects_are_gone_is_refused),
                                       cmocka_unit_test(test_rivals_before_and_during_the_commit),
                                       cmocka_unit_test(test_a_lost_race_leaves_the_order_of_rows),
                                       cmocka_unit_test(test_nothing_lets_a_fragment_in_again),
                                       cmocka_unit_test(test_a_fragment_is_committed_once_for_all_branches),
                                       cmocka_unit_test(test_a_gc_keeps_the_word_of_a_rival_that_crashed),
                                       cmocka_unit_test(test_a_superseded_pack_is_not_kept_from_gc_or_purge),
                                       cmocka_unit_test(test_a_fragment_without_a_pack_is_committed_once),
                                       cmocka_unit_test(test_references_are_fenced),
                                       cmocka_unit_test(test_a_fragment_of_an_earlier_release_is_refused),
                                       cmocka_unit_test(test_a_failed_commit_can_be_repeated),
                                       cmocka_unit_test(test_a_failed_stage_gives_no_fragment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
