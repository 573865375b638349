/* What compact and gc take and leave, beside rivals and with each call failing in turn. */
#include "iceberg/catalog/objects.h"
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"
#include "table/mark.h"
#include "table/store_private.h"
#include "util/text.h"

#include <floeberg/maintenance.h>
#include <stdio.h>

#define DAY_US INT64_C(86400000000)

static int64_t clock_us = 20000 * DAY_US;
static floe_tuning tuning;
static const uint64_t zero = 0;
static const floe_gc_options all_history = {sizeof all_history, .older_than_s = &zero};
static const floe_gc_options everything = {sizeof everything, 0, &zero, &zero};

typedef struct {
    floe_backend *memory;
    faulty *f;
    floe_store *store; /* behind `f` */
    store_model model;
} rig;

static void change(floe_store *store, store_model *model, int first, int last, const char *removed) {
    static uint64_t seed;
    floe_txn *txn = begin_txn(store);
    for (int i = first; i < last; i++) {
        model_file file = {.seed = test_random(&seed), .size = 200};
        snprintf(file.path, sizeof file.path, "f%02d", i);
        model_set(model, file);
        assert_ok(model_put(txn, &file));
    }
    if (removed) assert_ok(floe_txn_delete(txn, &removed, 1, 0, &test_error));
    if (removed) model_remove(model, removed, false);
    commit_txn(txn);
}

static floe_store *open_rival(const rig *r) {
    return open_store(r->memory, (store_setup){.tuning = &tuning});
}

/* Four versions, an hour apart, that leave a full pack, two with deleted rows and a small one. */
static rig *rig_new(void) {
    rig *r = calloc(1, sizeof *r);
    require(r);
    assert_ok(floe_backend_open_memory_in(&tuning.env, &r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->store = open_store(r->f->backend, (store_setup){.tuning = &tuning});
    static const struct {
        int first, last;
        const char *removed;
    } steps[] = {{0, 21, NULL}, {0, 0, "f08"}, {0, 0, "f09"}, {20, 22, NULL}};
    for (size_t i = 0; i < FLOE_COUNT(steps); i++) {
        clock_us += DAY_US / 24;
        change(r->store, &r->model, steps[i].first, steps[i].last, steps[i].removed);
    }
    return r;
}

static void assert_whole(const rig *r) {
    floe_buf warnings = {0};
    floe_store *store = open_store(r->memory, (store_setup){.tuning = &tuning, .warnings = &warnings});
    assert_store_matches(store, &r->model);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_int_equal(warnings.len, 0);
    floe_store_close(store);
}

static void rig_free(rig *r) {
    assert_whole(r);
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    free(r);
}

static floe_compact_result compact(floe_store *store, uint64_t flags) {
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    assert_ok(floe_store_compact(store, &(floe_compact_options){sizeof(floe_compact_options), .flags = flags},
                                 &result, &test_error));
    return result;
}

static floe_gc_result gc(floe_store *store, const floe_gc_options *options) {
    floe_gc_result result = FLOE_GC_RESULT_INIT;
    assert_ok(floe_store_gc(store, options, &result, &test_error));
    return result;
}

static size_t packs(const rig *r) { return count_objects(r->memory, "packs/", ".parquet"); }

static void test_compact_rewrites_only_what_is_worth_it(void **state) {
    (void)state;
    rig *r = rig_new();
    floe_entry before, after;
    assert_ok(floe_store_stat(r->store, "f00", &before, &test_error));
    faulty_reset(r->f, 0, FAIL_ONCE);
    floe_compact_result planned = compact(r->store, FLOE_MAINTENANCE_DRY_RUN);
    assert_int_equal(faulty_count(r->f, CALL_CREATE, ""), 0);
    floe_compact_result done = compact(r->store, 0);
    require(!planned.version && planned.packs_replaced == 3 && planned.files_moved == 13 &&
            planned.bytes_freed);
    require(done.version == 5 && done.packs_replaced == 3 && done.files_moved == 13);
    assert_ok(floe_store_stat(r->store, "f00", &after, &test_error));
    assert_int_equal(after.pack, before.pack);
    assert_int_equal(compact(r->store, 0).version, 0);
    gc(r->store, &all_history);
    assert_int_equal(packs(r), 3);
    rig_free(r);
}

static void test_compact_settles_on_files_of_nearly_half_a_pack(void **state) {
    (void)state;
    static const floe_tuning short_packs = {.pack.target_bytes = FLOE_MIB};
    static uint8_t content[500 << 10];
    floe_backend *memory;
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    floe_store *store = open_store(memory, (store_setup){.tuning = &short_packs});
    char *attributes = floe_format("{\"a\":\"%0100000d\"}", 0);
    floe_put_options options = {sizeof options, .attributes = attributes};
    for (int i = 0; i < 2; i++) {
        floe_txn *txn = begin_txn(store);
        assert_ok(
            floe_txn_put(txn, i ? "b" : "a", floe_view_at(content, sizeof content), &options, &test_error));
        commit_txn(txn);
    }
    assert_int_equal(compact(store, 0).packs_replaced, 2);
    assert_int_equal(compact(store, 0).packs_replaced, 0);
    free(attributes);
    floe_store_close(store);
    floe_backend_close(memory);
}

typedef struct {
    rig *rig;
    const char *before; /* the start of the name of the call that it gets in ahead of */
    call_kind kind;
    void (*act)(rig *r, floe_store *rival);
} intrusion;

static void intrude(void *context, const faulty_call *call) {
    const intrusion *in = context;
    if (call->kind != in->kind || strncmp(call->name, in->before, strlen(in->before))) return;
    in->rig->f->before = NULL;
    floe_store *rival = open_rival(in->rig);
    in->act(in->rig, rival);
    floe_store_close(rival);
}

static void let_in(intrusion *in) {
    in->rig->f->before = intrude;
    in->rig->f->context = in;
}

static void replace_and_delete(rig *r, floe_store *rival) { change(rival, &r->model, 10, 11, "f11"); }

static void compact_and_collect(rig *r, floe_store *rival) {
    replace_and_delete(r, rival);
    compact(rival, 0);
    clock_us += DAY_US;
    gc(rival, &everything);
}

static void test_compact_keeps_what_rivals_did(void **state) {
    (void)state;
    intrusion cases[] = {{NULL, "metadata/v", CALL_FINISH, replace_and_delete},
                         {NULL, "metadata/v", CALL_FINISH, compact_and_collect},
                         {NULL, "data/", CALL_READ, compact_and_collect},
                         {NULL, "packs/", CALL_READ, compact_and_collect}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig *r = cases[i].rig = rig_new();
        let_in(&cases[i]);
        compact(r->store, 0);
        require(!r->f->before && !model_find(&r->model, "f11"));
        rig_free(r);
    }
}

static void test_age_counts_from_when_a_version_was_superseded(void **state) {
    (void)state;
    rig *r = rig_new();
    clock_us += 30 * DAY_US;
    change(r->store, &r->model, 0, 7, NULL);
    assert_int_equal(gc(r->store, NULL).versions_expired, 3);
    floe_store *old = open_store(r->memory, (store_setup){.tuning = &tuning, .at = "4"}), *gone;
    assert_fails(try_open_store(r->memory, (store_setup){.at = "3"}, &gone), FLOE_EXPIRED,
                 "version 3 has expired");
    clock_us += 6 * DAY_US;
    assert_int_equal(gc(r->store, NULL).versions_expired, 0);
    assert_int_equal(gc(r->store, NULL).bytes_freed, 0);
    clock_us += 2 * DAY_US;
    assert_int_equal(gc(r->store, NULL).versions_expired, 1);

    uint8_t *data;
    size_t length;
    assert_fails(floe_store_read(old, "f00", &data, &length, &test_error), FLOE_EXPIRED, "tag the versions");
    assert_fails(floe_store_gc(old, NULL, NULL, &test_error), FLOE_DENIED, "read-only");
    floe_store_close(old);
    rig_free(r);
}

static void put_object(const rig *r, const char *name, const char *text) {
    assert_ok(floe_backend_put(r->memory, name, 0, floe_view_of(text), &test_error));
}

static void test_gc_removes_only_its_own_names_and_only_when_old(void **state) {
    (void)state;
    static const char *const others[] = {"notes.txt",
                                         "data/notes.txt",
                                         "data/0123456789ABCDEF.parquet",
                                         "data/x/data/0123456789abcdef.parquet",
                                         "data/0123456789abcdef.parquet.bak",
                                         "metadata/snap-1-1-0123456789abcdef.avro",
                                         "metadata/v01.metadata.json"};
    rig *r = rig_new();
    floe_object object;
    gc(r->store, &everything);
    for (size_t i = 0; i < FLOE_COUNT(others); i++) put_object(r, others[i], "mine");
    put_object(r, "data/0123456789abcdef.parquet", "abandoned");
    clock_us += DAY_US / 2;
    assert_int_equal(gc(r->store, NULL).objects_removed, 0);
    clock_us += DAY_US;
    assert_int_equal(gc(r->store, NULL).objects_removed, 1);
    for (size_t i = 0; i < FLOE_COUNT(others); i++) {
        assert_ok(floe_backend_stat(r->memory, others[i], &object, &test_error));
        assert_int_equal(object.size, 4);
    }
    rig_free(r);
}

static void test_a_dry_run_of_gc_foretells_it(void **state) {
    (void)state;
    rig *r = rig_new();
    compact(r->store, 0);
    floe_gc_options dry = all_history;
    dry.flags = FLOE_MAINTENANCE_DRY_RUN;
    faulty_reset(r->f, 0, FAIL_ONCE);
    floe_gc_result planned = gc(r->store, &dry);
    assert_int_equal(faulty_count(r->f, CALL_CREATE, "") + faulty_count(r->f, CALL_REMOVE, ""), 0);
    size_t before = count_objects(r->memory, "", "");
    floe_gc_result done = gc(r->store, &all_history);
    assert_memory_equal(&planned, &done, sizeof done);
    /* It writes two metadata files, and the manifest and the list of a content snapshot. */
    assert_int_equal(count_objects(r->memory, "", ""), before - done.objects_removed + 4);
    rig_free(r);
}

static void test_gc_finds_the_true_head(void **state) {
    (void)state;
    static const char *const hints[] = {"2", "", NULL};
    for (size_t i = 0; i < FLOE_COUNT(hints); i++) {
        rig *r = rig_new();
        if (hints[i]) put_object(r, FLOE_HINT_NAME, hints[i]);
        if (!hints[i])
            assert_ok(floe_backend_remove(r->memory, (const char *[]){FLOE_HINT_NAME}, 1, &test_error));
        floe_store *fresh = open_rival(r);
        assert_int_equal(gc(fresh, &everything).versions_expired, 3);
        floe_store_close(fresh);
        rig_free(r);
    }
}

static void test_in_doubt_gc_deletes_nothing(void **state) {
    (void)state;
    rig *r = rig_new();
    faulty_reset(r->f, 0, FAIL_ONCE);
    const char *foreign = "metadata/00007-5a1c3c0e-8a0e-4c53-9f50-5c1b0e6d7f11.metadata.json";
    put_object(r, foreign, "{}");
    assert_fails(floe_store_gc(r->store, &everything, NULL, &test_error), FLOE_UNSUPPORTED, "00007-");
    assert_ok(floe_backend_remove(r->memory, &foreign, 1, &test_error));

    char *names = place_names(r->memory, "metadata/manifest-"), *rest = names;
    for (const char *name; (name = strtok_r(rest, " ", &rest));) {
        floe_buf bytes = {0};
        assert_ok(floe_backend_get(r->memory, name, 0, FLOE_MIB, &bytes, &test_error));
        assert_ok(floe_backend_remove(r->memory, &name, 1, &test_error));
        assert_fails(floe_store_gc(r->store, NULL, NULL, &test_error), FLOE_CORRUPT, name);
        assert_ok(floe_backend_put(r->memory, name, 0, floe_buf_view(&bytes), &test_error));
        floe_buf_release(&bytes);
    }
    free(names);
    assert_int_equal(faulty_count(r->f, CALL_REMOVE, "") + faulty_count(r->f, CALL_CREATE, ""), 0);
    rig_free(r);
}

static void stall_for_an_hour(rig *r, floe_store *rival) {
    change(rival, &r->model, 0, 7, NULL);
    change(rival, &r->model, 0, 7, NULL);
    clock_us += DAY_US / 24;
    gc(rival, &all_history);
}

static void stall_for_two_days(rig *r, floe_store *rival) {
    clock_us += 2 * DAY_US;
    stall_for_an_hour(r, rival);
}

static void test_a_stalled_writer_commits_on_the_true_head_or_fails(void **state) {
    (void)state;
    rig *r = rig_new();
    let_in(&(intrusion){r, "metadata/v", CALL_FINISH, stall_for_an_hour});
    change(r->store, &r->model, 30, 31, "f12");
    assert_int_equal(floe_store_version(r->store), 7);

    floe_txn *txn = begin_txn(r->store);
    put_text(txn, "late", "x");
    let_in(&(intrusion){r, "metadata/v", CALL_FINISH, stall_for_two_days});
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "for abandoned");
    floe_txn_free(txn);
    change(r->store, &r->model, 31, 32, NULL);
    assert_int_equal(floe_store_version(r->store), 10);
    rig_free(r);
}

/* A second run must finish the job at once, not after the day that uncommitted objects get. */
static void test_gc_can_be_killed_at_any_call_and_run_again(void **state) {
    (void)state;
    size_t left[4] = {0};
    for (size_t nth = 0;; nth++) {
        rig *r = rig_new();
        compact(r->store, 0);
        faulty_reset(r->f, nth, FAIL_FOR_GOOD);
        floe_store_gc(r->store, &all_history, NULL, &test_error);
        bool fired = r->f->fired;
        assert_whole(r);
        faulty_reset(r->f, 0, FAIL_ONCE);
        gc(r->store, &all_history);
        size_t now[] = {count_objects(r->memory, "data/", ""), count_objects(r->memory, "_index/", ""),
                        count_objects(r->memory, "packs/", ""),
                        count_objects(r->memory, "metadata/snap-", ".avro")};
        if (!nth) memcpy(left, now, sizeof now);
        assert_memory_equal(now, left, sizeof now);
        rig_free(r);
        if (nth && !fired) return require(nth > 30);
    }
}

static floe_status compact_then_collect(floe_store *store) {
    FLOE_TRY(floe_store_compact(store, NULL, NULL, &test_error));
    return floe_store_gc(store, &everything, NULL, &test_error);
}

static void test_no_failure_harms_the_store(void **state) {
    (void)state;
    for (fault_kind fault = FAIL_ONCE; fault <= FAIL_FLIP + 1; fault++) {
        for (size_t nth = 1, fired = true; fired; nth++) {
            rig *r = rig_new();
            if (fault <= FAIL_FLIP) faulty_reset(r->f, nth, fault);
            if (fault > FAIL_FLIP) test_fail_allocation(nth);
            floe_status s = compact_then_collect(r->store);
            fired = fault <= FAIL_FLIP ? r->f->fired : !test_fail_allocation(0);
            if (!fired) require(!s && nth > 50);
            rig_free(r);
        }
    }
}

static void assert_claimed(const rig *r, uint64_t pack, bool expected) {
    floe_store *store = open_rival(r);
    floe_map packs = {0}, claimed = {0};
    require(floe_map_put(&packs, pack, store) && floe_map_put(&packs, 7, store));
    assert_ok(floe_packs_claimed(store, store->state->metadata, 4, &packs, &claimed, &test_error));
    require(!!floe_map_get(&claimed, pack) == expected && !floe_map_get(&claimed, 7));
    floe_map_release(&packs);
    floe_map_release(&claimed);
    floe_store_close(store);
}

static void crash(rig *r, floe_store *rival) {
    (void)rival;
    faulty_reset(r->f, 1, FAIL_FOR_GOOD);
}

static void test_a_pack_is_claimed_until_gc_has_removed_it(void **state) {
    (void)state;
    rig *r = rig_new();
    floe_entry entry;
    change(r->store, &r->model, 40, 41, NULL);
    assert_ok(floe_store_stat(r->store, "f40", &entry, &test_error));
    change(r->store, &r->model, 0, 0, "f40");
    assert_claimed(r, entry.pack, true);
    let_in(&(intrusion){r, "", CALL_REMOVE, crash});
    assert_fails(floe_store_gc(r->store, &all_history, NULL, &test_error), FLOE_IO, "injected");
    assert_claimed(r, entry.pack, true);
    faulty_reset(r->f, 0, FAIL_ONCE);
    gc(r->store, &all_history);
    assert_claimed(r, entry.pack, false);
    rig_free(r);
}

/* The calls and bytes of opening, reading a file and committing one, over 50 rounds. */
static void measure_rounds(rig *r, uint64_t *commits, uint64_t costs[2]) {
    faulty_reset(r->f, 0, FAIL_ONCE);
    for (int i = 0; i < 50; i++) {
        floe_store *store = open_store(r->f->backend, (store_setup){0});
        floe_entry entry;
        assert_ok(floe_store_stat(store, "f00", &entry, &test_error));
        floe_txn *txn = begin_txn(store);
        put_text(txn, floe_decimal((int64_t)++ * commits), "small");
        commit_txn(txn);
        floe_store_close(store);
    }
    costs[0] = r->f->calls;
    costs[1] = faulty_bytes(r->f, CALL_WRITE, "");
}

static void test_age_does_not_slow_a_store(void **state) {
    (void)state;
    rig *r = rig_new();
    uint64_t commits = 0, young[2], old[2];
    floe_store *store = open_store(r->memory, (store_setup){0});
    while (commits < 5000) {
        floe_txn *txn = begin_txn(store);
        put_text(txn, floe_decimal((int64_t)++commits), "small");
        commit_txn(txn);
        if (commits % 50 == 0) gc(store, &all_history);
        if (commits == 50) measure_rounds(r, &commits, young);
        if (commits == 100) gc(store, &all_history);
    }
    measure_rounds(r, &commits, old);
    print_message("calls: %d, then %d; bytes written: %d, then %d\n", (int)young[0], (int)old[0],
                  (int)young[1], (int)old[1]);
    require(old[0] <= 2 * young[0] && old[1] <= 2 * young[1]);
    floe_store_close(store);
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    free(r);
}

static void test_ages(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t seconds;
    } good[] = {{"0", 0},       {"0s", 0},      {"90s", 90},    {"15m", 900},
                {"12h", 43200}, {"7d", 604800}, {"2w", 1209600}};
    static const char *const bad[] = {
        "", "7", "d", "-1d", "1.5h", "7 d", "7days", "1M", "99999999999999999w"};
    uint64_t seconds;
    for (size_t i = 0; i < FLOE_COUNT(good); i++) {
        assert_ok(floe_age_parse(good[i].text, &seconds, &test_error));
        assert_int_equal(seconds, good[i].seconds);
    }
    for (size_t i = 0; i < FLOE_COUNT(bad); i++)
        assert_fails(floe_age_parse(bad[i], &seconds, &test_error), FLOE_INVALID, "is not an age");
}

int main(void) {
    tuning = tiny_tuning;
    tuning.no_threads = true;
    tuning.sort_bytes = 0;
    tuning.env = env_with_clock(&clock_us);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_compact_rewrites_only_what_is_worth_it),
        cmocka_unit_test(test_compact_settles_on_files_of_nearly_half_a_pack),
        cmocka_unit_test(test_compact_keeps_what_rivals_did),
        cmocka_unit_test(test_age_counts_from_when_a_version_was_superseded),
        cmocka_unit_test(test_gc_removes_only_its_own_names_and_only_when_old),
        cmocka_unit_test(test_a_dry_run_of_gc_foretells_it),
        cmocka_unit_test(test_gc_finds_the_true_head),
        cmocka_unit_test(test_in_doubt_gc_deletes_nothing),
        cmocka_unit_test(test_a_stalled_writer_commits_on_the_true_head_or_fails),
        cmocka_unit_test(test_gc_can_be_killed_at_any_call_and_run_again),
        cmocka_unit_test(test_no_failure_harms_the_store),
        cmocka_unit_test(test_a_pack_is_claimed_until_gc_has_removed_it),
        cmocka_unit_test(test_age_does_not_slow_a_store),
        cmocka_unit_test(test_ages)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
