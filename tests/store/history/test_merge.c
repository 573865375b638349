/* Merging: what it costs, beside rivals, and with each call failing in turn. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <floeberg/erasure.h>
#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/merge.h>
#include <stdio.h>

static const uint64_t zero = 0;
static const floe_gc_options everything = {sizeof everything, 0, &zero, &zero};
static const floe_merge_options prefer_ours = {sizeof prefer_ours, .flags = FLOE_MERGE_PREFER_OURS};
static floe_tuning tuning = {.no_threads = true, .env.sleep_us = skip_sleep};

typedef struct rig {
    floe_backend *memory;
    faulty *f;
    floe_store *main, *branch, *merger; /* the last is behind `f` */
    void (*rival)(struct rig *r);
    size_t rival_at, calls;
} rig;

static void move(floe_store *store, const char *from, const char *to) {
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_move(txn, from, to, 0, &test_error));
    commit_txn(txn);
}

static void label(floe_store *store, const char *path, const char *changes) {
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_annotate(txn, path, changes, &test_error));
    commit_txn(txn);
}

static void put_many(floe_store *store, const char *folder, int count) {
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "%s/%d", folder, i);
        assert_ok(floe_txn_put(txn, path, floe_view_of(path),
                               &(floe_put_options){sizeof(floe_put_options), .attributes = "{\"n\":0}"},
                               &test_error));
    }
    commit_txn(txn);
}

static void assert_labels(floe_store *store, const char *path, const char *expected) {
    floe_entry entry;
    char *labels;
    assert_ok(floe_store_stat(store, path, &entry, &test_error));
    assert_ok(floe_store_attributes(store, &entry, &labels, &test_error));
    assert_string_equal(labels, expected);
    free(labels);
}

static void rig_init(rig *r, int files) {
    *r = (rig){0};
    assert_ok(floe_backend_open_memory_in(&tuning.env, &r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->main = open_store(r->memory, (store_setup){.tuning = &tuning});
    put_many(r->main, "d", files);
    assert_ok(floe_store_create_ref(r->main, FLOE_REF_BRANCH, "b", NULL, 0, NULL, &test_error));
    r->branch = open_store(r->memory, (store_setup){&tuning, .at = "b"});
    r->merger = open_store(r->f->backend, (store_setup){.tuning = &tuning});
}

static void rig_release(rig *r) {
    floe_store_close(r->merger);
    floe_store_close(r->branch);
    floe_store_close(r->main);
    faulty_free(r->f);
    floe_backend_close(r->memory);
}

/* ---- Cost ---- */

static uint64_t bytes_of_small_merge(int files, int our_new_files) {
    rig r;
    rig_init(&r, files);
    label(r.branch, "d/1", "{\"n\":1}");
    move(r.branch, "d/2", "e");
    put_many(r.main, "ours", our_new_files);
    faulty_reset(r.f, 0, FAIL_ONCE);
    assert_ok(floe_store_merge(r.merger, "b", NULL, NULL, NULL, &test_error));
    assert_int_equal(faulty_count(r.f, CALL_READ, "packs/") + faulty_count(r.f, CALL_CREATE, "packs/"), 0);
    uint64_t bytes = faulty_bytes(r.f, CALL_READ, "data/") + faulty_bytes(r.f, CALL_WRITE, "data/");
    assert_listing(r.merger, "e", 0, "e ");
    rig_release(&r);
    return bytes;
}

static void a_small_merge_reads_few_rows_and_no_content(void **state) {
    (void)state;
    tuning.listing.max_rows = 50;
    uint64_t small = bytes_of_small_merge(100, 1);
    assert_in_range(bytes_of_small_merge(2000, 2000), 1, small * 5 / 4);
    tuning.listing.max_rows = 0;
}

/* ---- Clashes ---- */

static void a_chain_of_renames_ends(void **state) {
    enum { LINKS = 30 };
    rig r;
    (void)state;
    rig_init(&r, LINKS);
    floe_txn *txn = begin_txn(r.branch);
    for (int i = LINKS; i--;) {
        char from[16], to[16];
        snprintf(from, sizeof from, "d/%d", i);
        snprintf(to, sizeof to, "d/%d", i + 1);
        assert_ok(floe_txn_move(txn, from, to, 0, &test_error));
    }
    commit_txn(txn);
    label(r.branch, "d/1", "{\"n\":1}");
    commit_paths(r.main, (const char *[]){"d/30", NULL});
    assert_fails(floe_store_merge(r.merger, "b", NULL, NULL, NULL, &test_error), FLOE_CONFLICT,
                 "1 conflict, at 'd/30'");
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    assert_ok(floe_store_merge(r.merger, "b", &prefer_ours, NULL, &result, &test_error));
    require(!result.added && result.replaced == 1 && !result.removed);
    assert_text(r.merger, "d/0", "d/0");
    assert_labels(r.merger, "d/0", "{\"n\":1}");
    rig_release(&r);
}

/* ---- Rivals ---- */

static void let_rival_in(void *context, const faulty_call *call) {
    rig *r = context;
    (void)call;
    if (++r->calls != r->rival_at) return;
    assert_ok(floe_store_refresh(r->main, &test_error));
    assert_ok(floe_store_refresh(r->branch, &test_error));
    r->rival(r);
}

static void relabel(rig *r) { label(r->main, "d/0", "{\"rival\":1}"); }
static void rename_file(rig *r) { move(r->main, "d/0", "moved"); }
static void merge_too(rig *r) { assert_ok(floe_store_merge(r->main, "b", NULL, NULL, NULL, &test_error)); }

static void compact_and_collect(rig *r) {
    assert_ok(floe_store_compact(r->branch, NULL, NULL, &test_error));
    assert_ok(floe_store_compact(r->main, NULL, NULL, &test_error));
    assert_ok(floe_store_gc(r->main, &everything, NULL, &test_error));
}

static void erase(rig *r) {
    floe_purge_options options = {sizeof options, .paths = (const char *[]){"secret"}, .path_count = 1};
    assert_ok(floe_store_purge(r->main, &options, NULL, &test_error));
}

static floe_status count_merges(void *count, const floe_log_entry *entry, floe_error *err) {
    (void)err;
    *(int *)count += entry->merged != 0;
    return FLOE_OK;
}

static void diverge(rig *r) {
    rig_init(r, 3);
    label(r->branch, "d/0", "{\"theirs\":1}");
    commit_paths(r->branch, (const char *[]){"new", "secret", NULL});
    move(r->main, "d/1", "e");
    label(r->branch, "d/1", "{\"n\":1}");
}

static void assert_merged(rig *r) {
    int merges = 0;
    assert_ok(floe_store_refresh(r->main, &test_error));
    assert_labels(r->main, "e", "{\"n\":1}");
    assert_text(r->main, "new", "new");
    assert_ok(floe_store_verify(r->main, NULL, NULL, &test_error));
    assert_ok(floe_store_log(r->main, count_merges, &merges, &test_error));
    assert_in_range(merges, r->rival != compact_and_collect, 1);
}

static void a_rival_may_come_at_any_call(void **state) {
    void (*const rivals[])(rig *) = {relabel, rename_file, merge_too, compact_and_collect, erase};
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(rivals); i++)
        for (size_t at = 1, calls = 1; at <= calls; at++) {
            rig r;
            floe_entry entry;
            diverge(&r);
            r.rival = rivals[i];
            r.rival_at = at;
            r.f->before = let_rival_in;
            r.f->context = &r;
            assert_ok(floe_store_merge(r.merger, "b", NULL, NULL, NULL, &test_error));
            r.f->before = NULL;
            if ((calls = r.calls) >= at) {
                assert_merged(&r);
                assert_ok(
                    floe_store_stat(r.main, r.rival == rename_file ? "moved" : "d/0", &entry, &test_error));
                char *labels;
                assert_ok(floe_store_attributes(r.main, &entry, &labels, &test_error));
                require(strstr(labels, "theirs") && !strstr(labels, "rival") == (r.rival != relabel));
                free(labels);
                if (r.rival == erase) assert_int_equal(count_holders(r.memory, floe_view_of("secret")), 0);
            }
            rig_release(&r);
        }
}

/* ---- Faults ---- */

static void any_call_may_fail(void **state) {
    (void)state;
    for (size_t nth = 1, fired = true; fired; nth++) {
        rig r;
        diverge(&r);
        faulty_reset(r.f, nth, nth % 2 ? FAIL_ONCE : FAIL_FOR_GOOD);
        floe_store_merge(r.merger, "b", NULL, NULL, NULL, &test_error);
        fired = r.f->fired;
        merge_too(&r);
        assert_merged(&r);
        rig_release(&r);
    }
}

/* Two bases, a conflict and a clash take it through all its parts. */
static void any_allocation_may_fail(void **state) {
    floe_txn_options dry_run = {sizeof dry_run, .flags = FLOE_TXN_DRY_RUN};
    rig r;
    (void)state;
    diverge(&r);
    const char *ours = floe_decimal((int64_t)floe_store_version(r.main));
    merge_too(&r);
    assert_ok(floe_store_merge(r.branch, ours, NULL, NULL, NULL, &test_error));
    label(r.main, "e", "{\"\\n\":2}");
    label(r.branch, "e", "{\"\\n\":3}");
    move(r.main, "new", "f");
    move(r.branch, "secret", "f/g");
    for (uint64_t nth = 1, is_armed = false; !is_armed; nth++) {
        test_fail_allocation(nth);
        floe_status s = floe_store_merge(r.main, "b", &prefer_ours, &dry_run, NULL, &test_error);
        is_armed = test_fail_allocation(0);
        require(!s || (s == FLOE_NO_MEMORY && !is_armed));
    }
    rig_release(&r);
}

static void bad_calls_are_refused(void **state) {
    rig r;
    (void)state;
    rig_init(&r, 1);
    floe_merge_options both = {sizeof both, .flags = FLOE_MERGE_PREFER_OURS | FLOE_MERGE_PREFER_THEIRS};
    assert_fails(floe_store_merge(r.main, "b", &both, NULL, NULL, &test_error), FLOE_INVALID, "both sides");
    assert_fails(floe_store_merge(r.main, NULL, NULL, NULL, NULL, &test_error), FLOE_INVALID, "needs a REF");
    assert_fails(floe_store_merge(r.main, "c", NULL, NULL, NULL, &test_error), FLOE_NOT_FOUND, "'c'");
    require(!floe_merge_conflict_name((floe_merge_conflict_kind)(FLOE_MERGE_FOLDER + 1)));
    rig_release(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_small_merge_reads_few_rows_and_no_content),
                                       cmocka_unit_test(a_chain_of_renames_ends),
                                       cmocka_unit_test(a_rival_may_come_at_any_call),
                                       cmocka_unit_test(any_call_may_fail),
                                       cmocka_unit_test(any_allocation_may_fail),
                                       cmocka_unit_test(bad_calls_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
