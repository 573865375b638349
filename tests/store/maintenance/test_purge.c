/* What purge takes and leaves, beside rivals and with each call failing in turn; and what its proof finds. */
#include "index/shard.h"
#include "io/backend.h"
#include "pack/listing.h"
#include "pack/pack.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"
#include "util/text.h"

#include <floeberg/erasure.h>
#include <stdio.h>

enum { MOST_VERSIONS = 24 };

static floe_tuning tuning;
static const uint64_t zero = 0;
static const floe_gc_options all_history = {sizeof all_history, .older_than_s = &zero};
static const floe_gc_options everything = {sizeof everything, 0, &zero, &zero};

typedef struct {
    floe_backend *memory;
    faulty *f;
    floe_store *store; /* behind `f` */
    store_model versions[MOST_VERSIONS];
    size_t newest;
    floe_buf warnings, told;
} rig;

static floe_store *open_rival(const rig *r) {
    return open_store(r->memory, (store_setup){.tuning = &tuning});
}

static store_model *next_version(rig *r) {
    require(++r->newest < MOST_VERSIONS);
    r->versions[r->newest] = r->versions[r->newest - 1];
    return &r->versions[r->newest];
}

/* Paths are "d0/f00" to "d0/f09", "d1/f10" and so on. */
static void change(rig *r, floe_store *store, int first, int last, const char *removed) {
    static uint64_t seed;
    store_model *model = next_version(r);
    floe_txn *txn = begin_txn(store);
    for (int i = first; i < last; i++) {
        model_file file = {.seed = test_random(&seed), .size = i % 7 == 3 ? 0 : 200};
        require(snprintf(file.path, sizeof file.path, "d%d/f%02d", i / 10, i) < (int)sizeof file.path);
        model_set(model, file);
        assert_ok(model_put(txn, &file));
    }
    if (removed) assert_ok(floe_txn_delete(txn, &removed, 1, FLOE_DELETE_RECURSIVE, &test_error));
    if (removed) model_remove(model, removed, true);
    commit_txn(txn);
}

static void compact(rig *r, floe_store *store) {
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    assert_ok(floe_store_compact(store, NULL, &result, &test_error));
    if (result.version) next_version(r);
}

static rig *rig_empty(void) {
    rig *r = calloc(1, sizeof *r);
    require(r);
    assert_ok(floe_backend_open_memory(&r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->store = open_store(r->f->backend, (store_setup){.tuning = &tuning, .warnings = &r->warnings});
    return r;
}

/* "d0/f08" is written, replaced in a pack of its own, and deleted. Its neighbours are deleted meanwhile. */
static rig *rig_new(void) {
    rig *r = rig_empty();
    change(r, r->store, 0, 21, NULL);
    change(r, r->store, 8, 9, "d0/f07");
    change(r, r->store, 20, 22, "d0/f09");
    change(r, r->store, 0, 0, "d0/f08");
    return r;
}

static const char *const victim = "d0/f08";

static void forget(rig *r, const char *path) {
    for (size_t i = 1; i <= r->newest; i++) model_remove(&r->versions[i], path, true);
}

/* Unless gc has expired it. */
static void assert_version(const rig *r, size_t version) {
    floe_buf warnings = {0};
    floe_store *store;
    store_setup setup = {&tuning, floe_decimal((int64_t)version), .warnings = &warnings};
    floe_status s = try_open_store(r->memory, setup, &store);
    if (s == FLOE_EXPIRED && version < r->newest) return;
    assert_ok(s);
    assert_store_matches(store, &r->versions[version]);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_int_equal(warnings.len, 0);
    floe_store_close(store);
}

static void assert_whole(const rig *r) {
    for (size_t version = 1; version <= r->newest; version++) assert_version(r, version);
}

static void rig_free(rig *r) {
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    floe_buf_release(&r->warnings);
    floe_buf_release(&r->told);
    free(r);
}

static void note_trace(void *context, const char *path, const char *message) {
    floe_buf_printf(context, "%s: %s\n", path ? path : "-", message);
}

static void note_erased(void *context, const char *path) { floe_buf_printf(context, "%s ", path); }

static floe_status prove(rig *r, const char *path) {
    floe_absence_options options = {sizeof options, &path, 1, note_trace, &r->told};
    floe_buf_clear(&r->told);
    return floe_store_verify_absent(r->store, &options, NULL, &test_error);
}

static floe_purge_result result;

static floe_status purge_with(rig *r, floe_purge_options options) {
    options.size = sizeof options;
    options.erased = note_erased;
    options.survived = note_trace;
    options.context = &r->told;
    floe_buf_clear(&r->told);
    result = (floe_purge_result)FLOE_PURGE_RESULT_INIT;
    return floe_store_purge(r->store, &options, &result, &test_error);
}

static floe_status purge(rig *r, const char *path, uint64_t flags) {
    return purge_with(r, (floe_purge_options){.flags = flags, .paths = &path, .path_count = 1});
}

static void assert_erased_and_free(rig *r, const char *path) {
    faulty_reset(r->f, 0, FAIL_ONCE);
    r->f->before = NULL;
    assert_ok(prove(r, path));
    assert_int_equal(count_holders(r->memory, floe_view_of(path)), 0);
    forget(r, path);
    assert_whole(r);
    rig_free(r);
}

static bool was_told(rig *r, const char *text) { return strstr(floe_buf_string(&r->told), text); }

static void test_it_rewrites_only_the_packs_that_held_the_file(void **state) {
    (void)state;
    rig *r = rig_new();
    floe_entry far, near, after;
    assert_ok(floe_store_stat(r->store, "d1/f19", &far, &test_error));
    assert_ok(floe_store_stat(r->store, "d1/f11", &near, &test_error));
    size_t packs = count_objects(r->memory, "packs/", ".parquet");
    assert_fails(prove(r, victim), FLOE_EXISTS, "'d0/f08' is in 'data/");
    require(was_told(r, "the name 'd0/f08' is in '_index/") &&
            count_holders(r->memory, floe_view_of(victim)));

    faulty_reset(r->f, 0, FAIL_ONCE);
    assert_ok(purge(r, victim, FLOE_MAINTENANCE_DRY_RUN));
    floe_purge_result planned = result;
    assert_int_equal(faulty_count(r->f, CALL_CREATE, "") + faulty_count(r->f, CALL_REMOVE, ""), 0);
    assert_ok(purge(r, victim, 0));
    assert_string_equal(floe_buf_string(&r->told), "d0/f08 ");
    require(result.files == 1 && result.copies == 2 && result.bytes == 400);
    require(result.packs_rewritten == 1 && result.packs_dropped == 1 && result.versions_rewritten == 4);
    assert_memory_equal(&planned, &result, offsetof(floe_purge_result, bytes_written));
    assert_int_equal(count_objects(r->memory, "packs/", ".parquet"), packs - 1);
    assert_int_equal(floe_store_version(r->store), 4);
    assert_ok(floe_store_stat(r->store, "d1/f19", &after, &test_error));
    require(after.pack == far.pack);
    assert_ok(floe_store_stat(r->store, "d1/f11", &after, &test_error));
    require(after.pack != near.pack && after.item == near.item - 1);

    assert_fails(purge(r, victim, 0), FLOE_NOT_FOUND, "nothing matched: 'd0/f08' is in no version");
    assert_ok(purge(r, victim, FLOE_PURGE_IGNORE_MISSING));
    require(!result.files && !result.versions_rewritten && !result.objects_removed);
    assert_string_equal(floe_buf_string(&r->warnings), "'d0/f08' was in no version\n");
    assert_erased_and_free(r, victim);
}

static void test_bad_choices_change_nothing(void **state) {
    (void)state;
    static const struct {
        const char *path;
        uint64_t flags;
        const char *message;
    } cases[] = {{"d0", 0, "'d0' is a folder"},
                 {"d0/", 0, "'d0/' is a folder"},
                 {"", FLOE_PURGE_RECURSIVE, "is empty"},
                 {"/", FLOE_PURGE_RECURSIVE, "starts with a slash"},
                 {NULL, 0, "is empty"},
                 {"d0/../d1", 0, "'..' part"}};
    const floe_condition any = {"k", "v"};
    rig *r = rig_new();
    faulty_reset(r->f, 0, FAIL_ONCE);
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        assert_fails(purge(r, cases[i].path, cases[i].flags), FLOE_INVALID, cases[i].message);
    assert_fails(floe_store_purge(r->store, NULL, NULL, &test_error), FLOE_INVALID, "no path");
    assert_fails(purge_with(r, (floe_purge_options){.paths = &victim, .where = &any, .where_count = 1}),
                 FLOE_INVALID, "no path");
    assert_fails(floe_store_verify_absent(r->store, NULL, NULL, &test_error), FLOE_INVALID, "no path");
    assert_int_equal(faulty_count(r->f, CALL_CREATE, ""), 0);
    floe_store *pinned = open_store(r->memory, (store_setup){&tuning, .at = "2"});
    floe_purge_options options = {sizeof options, .paths = &victim, .path_count = 1};
    assert_fails(floe_store_purge(pinned, &options, NULL, &test_error), FLOE_DENIED, "read-only");
    floe_store_close(pinned);
    rig_free(r);
}

static void put_labelled(floe_store *store, const char *path, const char *attributes) {
    floe_txn *txn = begin_txn(store);
    floe_put_options options = {sizeof options, .attributes = attributes};
    assert_ok(floe_txn_put(txn, path, floe_view_of(path), &options, &test_error));
    put_text(txn, "other", path + 1);
    commit_txn(txn);
}

static void test_a_condition_takes_every_version_of_its_paths(void **state) {
    (void)state;
    const floe_condition where[] = {{"owner", "7"}, {"kind", "face"}};
    const char *folder = "in";
    rig *r = rig_empty();
    put_labelled(r->store, "in/late", NULL);
    put_labelled(r->store, "in/early", "{\"owner\":7,\"kind\":\"face\"}");
    put_labelled(r->store, "in/late", "{\"owner\":\"7\",\"kind\":\"face\"}");
    put_labelled(r->store, "in/early", NULL);
    put_labelled(r->store, "in/half", "{\"owner\":7}");
    put_labelled(r->store, "inner", "{\"owner\":7,\"kind\":\"face\"}");
    assert_ok(
        purge_with(r, (floe_purge_options){0, FLOE_PURGE_RECURSIVE, &folder, 1, where, .where_count = 2}));
    assert_string_equal(floe_buf_string(&r->told), "in/early in/late ");
    assert_int_equal(result.copies, 4);
    assert_ok(prove(r, "in/late"));
    assert_ok(prove(r, "in/early"));
    assert_listing(r->store, "", FLOE_LISTING_RECURSIVE, "in/half inner other ");
    assert_ok(purge_with(r, (floe_purge_options){.where = where, .where_count = 1}));
    assert_listing(r->store, "", FLOE_LISTING_RECURSIVE, "other ");
    assert_int_equal(count_holders(r->memory, floe_view_of("inner")), 0);
    rig_free(r);
}

/* In a store that has merged no index runs yet, the name outlives its listing. */
static void test_a_name_goes_even_without_a_row(void **state) {
    (void)state;
    rig *r = rig_empty();
    change(r, r->store, 10, 90, NULL);
    change(r, r->store, 7, 9, NULL);
    change(r, r->store, 0, 0, "d0");
    assert_ok(floe_store_gc(r->store, &everything, NULL, &test_error));
    floe_buf warnings = {0};
    floe_store *stale = open_store(r->memory, (store_setup){&tuning, .warnings = &warnings});
    assert_fails(prove(r, victim), FLOE_EXISTS, "the name 'd0/f08' is in '_index/");
    assert_ok(purge_with(r, (floe_purge_options){.paths = (const char *[]){"d0/f07", victim}, 2}));
    require(!result.copies && result.paths_missing == 2 && result.versions_rewritten == 1);
    assert_fails(floe_store_stat(stale, "d1/f10", &(floe_entry){0}, &test_error), FLOE_EXPIRED, "a purge");
    assert_int_equal(warnings.len, 0);
    floe_store_close(stale);
    assert_erased_and_free(r, victim);
}

static void test_compact_removes_a_listing_that_purge_left_without_live_rows(void **state) {
    (void)state;
    rig *r = rig_empty();
    change(r, r->store, 7, 9, NULL);
    change(r, r->store, 0, 0, "d0/f07");
    assert_ok(purge(r, victim, 0));
    floe_subset *all;
    assert_ok(floe_subset_open(r->store, &all, &test_error));
    assert_int_equal(floe_subset_count(all), 0);
    floe_subset_close(all);
    compact(r, r->store);
    compact(r, r->store);
    assert_int_equal(r->newest, 3);
    assert_ok(floe_store_gc(r->store, &all_history, NULL, &test_error));
    assert_int_equal(count_objects(r->memory, "data/", "") + count_objects(r->memory, "packs/", ""), 0);
    assert_erased_and_free(r, victim);
}

static void test_random_histories(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 25; seed++) {
        uint64_t random = seed;
        rig *r = rig_empty();
        change(r, r->store, 0, 40, NULL);
        for (int step = 0; step < 14; step++) {
            int first = (int)test_below(&random, 40), pick = (int)test_below(&random, 10);
            char path[24];
            snprintf(path, sizeof path, pick == 9 ? "d%d" : "d%d/f%02d", first / 10, first);
            bool exists = model_find(&r->versions[r->newest], path);
            if (pick < 3) change(r, r->store, first, first + 1 + (int)test_below(&random, 9), NULL);
            if (pick >= 3 && pick < 5 && exists) change(r, r->store, 0, 0, path);
            if (pick == 5) compact(r, r->store);
            if (pick == 6) assert_ok(floe_store_gc(r->store, &all_history, NULL, &test_error));
            if (pick < 7) continue;
            assert_ok(purge(r, path, FLOE_PURGE_RECURSIVE | FLOE_PURGE_IGNORE_MISSING));
            forget(r, path);
            assert_ok(prove(r, path));
        }
        assert_whole(r);
        rig_free(r);
    }
}

/* ---- Copies ---- */

/* "raw" shares its bytes with "twin", and with the second of the three contents of "latest". */
static rig *rig_with_copies(void) {
    static const char *const commits[][2] = {{"latest", "before"},
                                             {"twin", "the secret"},
                                             {"latest", "the secret"},
                                             {"other", "stays"},
                                             {"latest", "after"}};
    rig *r = rig_empty();
    floe_txn *txn = begin_txn(r->store);
    floe_put_options options = {sizeof options, .attributes = "{\"owner\":7}"};
    assert_ok(floe_txn_put(txn, "raw", floe_view_of("the secret"), &options, &test_error));
    commit_txn(txn);
    for (size_t i = 0; i < FLOE_COUNT(commits); i++) {
        put_text(txn = begin_txn(r->store), commits[i][0], commits[i][1]);
        commit_txn(txn);
    }
    return r;
}

static floe_status purge_owner(rig *r, uint64_t copies) {
    return purge_with(r, (floe_purge_options){.where = &(floe_condition){"owner", "7"}, 1, .copies = copies});
}

static void assert_copies_erased_and_free(rig *r) {
    static const char *const listings[] = {"", "latest ", "latest ", "", "other ", "latest other "};
    assert_int_equal(count_holders(r->memory, floe_view_of("the secret")), 0);
    assert_int_equal(count_holders(r->memory, floe_view_of("twin")), 0);
    for (size_t i = 0; i < FLOE_COUNT(listings); i++) {
        floe_store *store = open_store(r->memory, (store_setup){&tuning, .at = floe_decimal((int64_t)i + 1)});
        assert_listing(store, "", FLOE_LISTING_RECURSIVE, listings[i]);
        if (*listings[i] == 'l') assert_text(store, "latest", i < 3 ? "before" : "after");
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
        floe_store_close(store);
    }
    rig_free(r);
}

static void test_a_purge_by_condition_with_copies_is_finished_after_any_failure(void **state) {
    (void)state;
    bool fired = true;
    for (size_t nth = 1; fired; nth++) {
        rig *r = rig_with_copies();
        faulty_reset(r->f, nth, nth % 2 ? FAIL_FOR_GOOD : FAIL_LOST_REPLY);
        floe_status s = purge_owner(r, FLOE_COPIES_ERASE);
        require((fired = r->f->fired) || (!s && result.copies_found == 2 && result.files == 2));
        faulty_reset(r->f, 0, FAIL_ONCE);
        if (s) {
            const floe_condition mistyped = {"Owner", "7"};
            assert_fails(purge_with(r, (floe_purge_options){.where = &mistyped, 1}), FLOE_NOT_FOUND, "Owner");
            assert_ok(purge_owner(r, FLOE_COPIES_ERASE));
            assert_int_equal(count_objects(r->memory, "metadata/unfinished", ""), 0);
        }
        assert_copies_erased_and_free(r);
    }
}

/* ---- Faults ---- */

static void assert_old_or_new(rig *r) {
    floe_store *first = open_store(r->memory, (store_setup){&tuning, .at = "1"});
    if (floe_store_stat(first, victim, &(floe_entry){0}, NULL)) forget(r, victim);
    floe_store_close(first);
    assert_whole(r);
}

static void test_each_call_fails_in_turn(void **state) {
    (void)state;
    static const fault_kind faults[] = {FAIL_ONCE, FAIL_FOR_GOOD, FAIL_LOST_REPLY};
    for (size_t i = 0; i < FLOE_COUNT(faults); i++) {
        bool fired = true;
        for (size_t nth = 1; fired; nth++) {
            rig *r = rig_new();
            faulty_reset(r->f, nth, faults[i]);
            floe_status s = purge(r, victim, 0);
            require((fired = r->f->fired) || (!s && nth > 100));
            faulty_reset(r->f, 0, FAIL_ONCE);
            if (s) assert_old_or_new(r);
            if (s) assert_ok(purge(r, victim, 0));
            assert_erased_and_free(r, victim);
        }
    }
}

static void test_memory_runs_out(void **state) {
    (void)state;
    bool fired = true;
    for (uint64_t nth = 1; fired; nth += 23) {
        rig *r = rig_new();
        test_fail_allocation(nth);
        floe_status s = purge(r, victim, 0);
        require((fired = !test_fail_allocation(0)) || !s);
        if (s) assert_ok(purge(r, victim, 0));
        assert_erased_and_free(r, victim);
    }
}

/* ---- Rivals ---- */

static struct {
    rig *r;
    size_t countdown;
    void (*act)(rig *r, floe_store *store);
} rival;

static void let_rival_in(void *context, const faulty_call *call) {
    (void)context;
    if (call->kind == CALL_CREATE || call->kind == CALL_WRITE || --rival.countdown) return;
    floe_store *store = open_rival(rival.r);
    rival.act(rival.r, store);
    floe_store_close(store);
}

static void delete_a_neighbour(rig *r, floe_store *store) { change(r, store, 30, 31, "d1/f11"); }

static void compact_and_collect(rig *r, floe_store *store) {
    compact(r, store);
    assert_ok(floe_store_gc(store, &everything, NULL, &test_error));
}

static void move_a_neighbour(rig *r, floe_store *store) {
    store_model *model = next_version(r);
    model_file file = *model_find(model, "d1/f12");
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_move(txn, file.path, "moved", 0, &test_error));
    commit_txn(txn);
    model_remove(model, file.path, false);
    strcpy(file.path, "moved");
    model_set(model, file);
}

static void purge_a_neighbour(rig *r, floe_store *store) {
    const char *path = "d1/f11";
    floe_purge_options options = {sizeof options, .paths = &path, .path_count = 1};
    assert_ok(floe_store_purge(store, &options, NULL, &test_error));
    forget(r, path);
}

static void test_a_rival_comes_in_at_each_call(void **state) {
    (void)state;
    static void (*const acts[])(rig *, floe_store *) = {delete_a_neighbour, move_a_neighbour,
                                                        compact_and_collect, purge_a_neighbour};
    for (size_t i = 0; i < FLOE_COUNT(acts); i++) {
        bool came = true;
        for (size_t nth = 1; came; nth++) {
            rig *r = rival.r = rig_new();
            change(r, r->store, 8, 9, NULL);
            rival.countdown = nth;
            rival.act = acts[i];
            r->f->before = let_rival_in;
            assert_ok(purge(r, victim, 0));
            came = rival.countdown - 1 >= nth;
            assert_erased_and_free(r, victim);
        }
    }
}

static void add_a_copy(rig *r, floe_store *store) {
    (void)r;
    floe_txn *txn = begin_txn(store);
    put_text(txn, "late", "the secret");
    commit_txn(txn);
}

static void test_a_copy_comes_in_at_each_call(void **state) {
    (void)state;
    for (uint64_t copies = FLOE_COPIES_REFUSE; copies <= FLOE_COPIES_ERASE; copies++) {
        size_t stopped = 0, erased = 0, told = 0, missed = 0;
        for (size_t nth = 1;; nth++) {
            rig *r = rival.r = rig_empty();
            floe_txn *txn = begin_txn(r->store);
            put_text(txn, "raw", "the secret");
            put_text(txn, "other", "stays");
            commit_txn(txn);
            rival.countdown = nth;
            rival.act = add_a_copy;
            r->f->before = let_rival_in;
            floe_status s =
                purge_with(r, (floe_purge_options){0, 0, &(const char *){"raw"}, 1, .copies = copies});
            bool came = rival.countdown - 1 >= nth;
            r->f->before = NULL;
            if (s) assert_fails(s, FLOE_EXISTS, "'late'");
            if (s && strstr(test_error.message, "nothing was erased")) {
                assert_text(r->store, "raw", "the secret");
                stopped++;
            } else if (s) {
                told++;
            } else if (count_holders(r->memory, floe_view_of("the secret"))) {
                missed++;
            } else {
                erased += came;
            }
            /* Only one that comes after the last listing of packs is missed. */
            require(!missed || (!s && !result.copies_found && told));
            rig_free(r);
            if (!came) break;
        }
        require(copies ? erased && !stopped : stopped && !erased);
    }
}

static void add_it_again(void *context, const faulty_call *call) {
    rig *r = context;
    if (call->kind != CALL_REMOVE) return;
    floe_store *store = open_rival(r);
    r->f->before = NULL;
    change(r, store, 7, 10, NULL);
    floe_store_close(store);
}

static void test_a_file_that_is_added_again_meanwhile_goes_too(void **state) {
    (void)state;
    rig *r = rig_new();
    r->f->before = add_it_again;
    r->f->context = r;
    assert_ok(purge(r, victim, 0));
    assert_int_equal(result.copies, 3);
    assert_erased_and_free(r, victim);
}

static floe_store *late_writer;
static floe_txn *late_txn;

static void start_writing(void *context, const faulty_call *call) {
    rig *r = context;
    if (call->kind != CALL_REMOVE) return;
    r->f->before = NULL;
    late_txn = begin_txn(late_writer = open_rival(r));
    floe_absence_options any = {sizeof any, &(const char *){"never"}, .path_count = 1};
    for (int i = 0; !floe_store_verify_absent(late_writer, &any, NULL, NULL); i++) {
        require(i < 1000);
        put_text(late_txn, floe_decimal(i), "filler");
    }
}

/* Its packs may have no listing yet, and so look like those whose names are gone. */
static void test_a_writer_that_begins_after_the_commit_is_left_alone(void **state) {
    (void)state;
    rig *r = rig_new();
    r->f->before = start_writing;
    r->f->context = r;
    assert_ok(purge(r, victim, 0));
    assert_fails(prove(r, victim), FLOE_EXISTS, "bytes without a name");
    commit_txn(late_txn);
    assert_text(late_writer, "0", "filler");
    floe_store_close(late_writer);
    assert_erased_and_free(r, victim);
}

static void test_an_uncommitted_pack_is_found_and_never_committed(void **state) {
    (void)state;
    rig *r = rig_empty();
    change(r, r->store, 10, 12, NULL);
    floe_store *writer = open_rival(r);
    floe_txn *txn = begin_txn(writer);
    put_text(txn, victim, "secret");
    for (int i = 0; i < 200; i++) put_text(txn, floe_decimal(i), "filler");
    assert_fails(prove(r, victim), FLOE_EXISTS, "'d0/f08' is in 'data/");
    assert_ok(purge(r, victim, 0));
    assert_int_equal(count_holders(r->memory, floe_view_of("secret")), 0);
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "a purge ran meanwhile");
    floe_txn_free(txn);
    floe_store_close(writer);
    assert_erased_and_free(r, victim);
}

static void move_while_it_searches(void *context, const faulty_call *call) {
    rig *r = context;
    if (call->kind != CALL_READ || strncmp(call->name, "data/", 5)) return;
    floe_store *store = open_rival(r);
    r->f->before = NULL;
    compact_and_collect(r, store);
    floe_store_close(store);
}

static void test_the_proof_follows_a_file_that_moves(void **state) {
    (void)state;
    rig *r = rig_empty();
    change(r, r->store, 7, 9, NULL);
    change(r, r->store, 9, 10, NULL);
    r->f->before = move_while_it_searches;
    r->f->context = r;
    require(prove(r, victim) == FLOE_EXISTS && !r->f->before && was_told(r, "'d0/f08' is in 'data/"));
    rig_free(r);
}

/* ---- Damage and strangers ---- */

static void spoil(const rig *r, const char *name) {
    assert_ok(floe_backend_put(r->memory, name, 0, floe_view_of("d0/f08, and no more"), &test_error));
}

static void test_what_cannot_be_searched_spoils_the_proof(void **state) {
    (void)state;
    static const struct {
        const char *name;
        bool is_removed;
    } cases[] = {{"data/0123456789abcdef.parquet", true},
                 {"packs/0123456789abcdef.parquet", true},
                 {"_index/0123456789abcdef.puffin", true},
                 {"metadata/manifest-0123456789abcdef.avro", true},
                 {"metadata/6d3f0c1e-0000-4000-8000-0123456789ab-m0.avro", true},
                 {"data/00000-0-6d3f0c1e.parquet", false},
                 {"packs/00000-0-6d3f0c1e.parquet", false}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig *r = rig_new();
        assert_ok(floe_backend_put(r->memory, "metadata/notes.avro", 0, floe_view_of("mine"), &test_error));
        spoil(r, cases[i].name);
        assert_fails(prove(r, "never"), FLOE_EXISTS, "cannot search");
        if (cases[i].is_removed) {
            assert_ok(purge(r, victim, 0));
        } else {
            assert_fails(purge(r, victim, 0), FLOE_EXISTS, "which floeberg did not write");
            require(was_told(r, cases[i].name));
            assert_ok(floe_backend_remove(r->memory, &cases[i].name, 1, &test_error));
        }
        assert_int_equal(count_objects(r->memory, "metadata/notes", ""), 1);
        assert_erased_and_free(r, victim);
    }
}

static void test_a_manifest_can_be_the_last_trace(void **state) {
    (void)state;
    rig *r = rig_empty();
    change(r, r->store, 8, 9, NULL);
    floe_entry entry;
    char name[FLOE_LISTING_NAME_SIZE];
    assert_ok(floe_store_stat(r->store, victim, &entry, &test_error));
    assert_ok(floe_backend_remove(r->memory, &(const char *){floe_listing_name(entry.listing, name)}, 1,
                                  &test_error));
    require(prove(r, victim) == FLOE_EXISTS && was_told(r, "the name 'd0/f08' is in 'metadata/manifest-"));
    rig_free(r);
}

static void test_damage_stops_it_before_any_change(void **state) {
    (void)state;
    for (int of_pack = 0; of_pack < 2; of_pack++) {
        rig *r = rig_new();
        floe_entry entry;
        char name[FLOE_PACK_NAME_SIZE];
        assert_ok(floe_store_stat(r->store, of_pack ? "d1/f11" : "d1/f19", &entry, &test_error));
        spoil(r, of_pack ? floe_pack_name(entry.pack, false, name) : floe_listing_name(entry.listing, name));
        faulty_reset(r->f, 0, FAIL_ONCE);
        assert_fails(purge(r, victim, 0), FLOE_CORRUPT, name);
        assert_int_equal(faulty_count(r->f, CALL_CREATE, "") + faulty_count(r->f, CALL_REMOVE, ""), 0);
        rig_free(r);
    }
}

static void test_a_damaged_index_is_dropped(void **state) {
    (void)state;
    for (int of_root = 0; of_root < 2; of_root++) {
        rig *r = rig_new();
        floe_state *head = floe_store_state(r->store);
        floe_index *index;
        const char *root;
        assert_ok(floe_state_index(r->store, head, &index, &test_error));
        assert_ok(floe_snapshot_summary(head->snapshot, FLOE_SUMMARY_INDEX, &root, &test_error));
        spoil(r, of_root ? root : index->runs[0].shards[0]->name);
        floe_state_release(head);
        assert_ok(purge(r, victim, 0));
        require(strstr(floe_buf_string(&r->warnings), "had a damaged index"));
        forget(r, victim);
        assert_store_matches(r->store, &r->versions[r->newest]);
        assert_int_equal(count_holders(r->memory, floe_view_of(victim)), 0);
        rig_free(r);
    }
}

static void test_a_mapped_pack_is_let_go(void **state) {
    (void)state;
    place disk = place_new(PLACE_LOCAL);
    floe_store *store = open_store(disk.backend, (store_setup){.tuning = &tuning});
    floe_purge_options options = {sizeof options, .paths = &victim, .path_count = 1};
    floe_entry entry;
    char bytes[8], *json;
    put_labelled(store, victim, "{\"a\":1}");
    assert_ok(floe_store_stat(store, victim, &entry, &test_error));
    assert_ok(floe_store_read_entry(store, &entry, bytes, &test_error));
    assert_ok(floe_store_attributes(store, &entry, &json, &test_error));
    floe_free(json);
    assert_ok(floe_store_purge(store, &options, NULL, &test_error));
    assert_fails(floe_store_read_entry(store, &entry, bytes, &test_error), FLOE_CORRUPT, victim);
    assert_fails(floe_store_attributes(store, &entry, &json, &test_error), FLOE_CORRUPT, victim);
    assert_text(store, "other", victim + 1);
    floe_store_close(store);
    place_free(&disk);
}

int main(void) {
    tuning = tiny_tuning;
    tuning.no_threads = true;
    tuning.sort_bytes = 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_rewrites_only_the_packs_that_held_the_file),
        cmocka_unit_test(test_bad_choices_change_nothing),
        cmocka_unit_test(test_a_condition_takes_every_version_of_its_paths),
        cmocka_unit_test(test_a_name_goes_even_without_a_row),
        cmocka_unit_test(test_compact_removes_a_listing_that_purge_left_without_live_rows),
        cmocka_unit_test(test_random_histories),
        cmocka_unit_test(test_a_purge_by_condition_with_copies_is_finished_after_any_failure),
        cmocka_unit_test(test_a_copy_comes_in_at_each_call),
        cmocka_unit_test(test_each_call_fails_in_turn),
        cmocka_unit_test(test_memory_runs_out),
        cmocka_unit_test(test_a_rival_comes_in_at_each_call),
        cmocka_unit_test(test_a_file_that_is_added_again_meanwhile_goes_too),
        cmocka_unit_test(test_a_writer_that_begins_after_the_commit_is_left_alone),
        cmocka_unit_test(test_an_uncommitted_pack_is_found_and_never_committed),
        cmocka_unit_test(test_the_proof_follows_a_file_that_moves),
        cmocka_unit_test(test_what_cannot_be_searched_spoils_the_proof),
        cmocka_unit_test(test_a_manifest_can_be_the_last_trace),
        cmocka_unit_test(test_damage_stops_it_before_any_change),
        cmocka_unit_test(test_a_damaged_index_is_dropped),
        cmocka_unit_test(test_a_mapped_pack_is_let_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
