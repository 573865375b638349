/* History against a model, beside rivals, and with each call failing in turn. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <floeberg/erasure.h>
#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <stdio.h>

#define DAY_US INT64_C(86400000000)
enum { STEPS = 40, FOLDERS = 4, FILES_EACH = 30 };

static int64_t clock_us = 20000 * DAY_US;
static floe_tuning tuning;
static const uint64_t zero = 0;
static const floe_gc_options everything = {sizeof everything, 0, &zero, &zero};

typedef struct {
    floe_backend *memory;
    faulty *f;
    floe_store *store; /* behind `f` */
    uint64_t random;
    store_model now, versions[STEPS + 8];
    bool expired[STEPS + 8], tagged[STEPS + 8];
} rig;

static rig *rig_new(uint64_t seed) {
    rig *r = calloc(1, sizeof *r);
    require(r);
    r->random = seed;
    assert_ok(floe_backend_open_memory_in(&tuning.env, &r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->store = open_store(r->f->backend, (store_setup){.tuning = &tuning});
    return r;
}

static void rig_free(rig *r) {
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    free(r);
}

static floe_store *open_at(const rig *r, const char *at) {
    return open_store(r->memory, (store_setup){.tuning = &tuning, .at = at});
}

#define number(version) floe_decimal((int64_t)(version))

static void assert_version(const rig *r, const char *at, const store_model *model) {
    floe_store *store = open_at(r, at);
    assert_store_matches(store, model);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    floe_store_close(store);
}

static void change(rig *r, floe_store *store, uint64_t count) {
    floe_txn *txn = begin_txn(store);
    for (uint64_t i = 0; i < count; i++) {
        model_file file = {.seed = test_random(&r->random), .size = 40};
        const char *path = file.path;
        snprintf(file.path, sizeof file.path, "d%d/f%02d", (int)test_below(&r->random, FOLDERS),
                 (int)test_below(&r->random, FILES_EACH));
        if (!test_below(&r->random, 3) && model_remove(&r->now, path, false)) {
            assert_ok(floe_txn_delete(txn, &path, 1, 0, &test_error));
        } else {
            model_set(&r->now, file);
            assert_ok(model_put(txn, &file));
        }
    }
    commit_txn(txn);
    r->versions[floe_store_version(store)] = r->now;
}

static uint64_t collect(floe_store *store, const floe_gc_options *options) {
    floe_gc_result result = FLOE_GC_RESULT_INIT;
    assert_ok(floe_store_gc(store, options, &result, &test_error));
    return result.versions_expired;
}

static void create(floe_store *store, floe_ref_kind kind, const char *name, const char *ref) {
    assert_ok(floe_store_create_ref(store, kind, name, ref, 0, NULL, &test_error));
}

/* ---- The model ---- */

static floe_status note_change(void *text, floe_change_kind kind, const char *path, floe_error *err) {
    (void)err;
    floe_buf_printf(text, "%d %s\n", (int)kind, path);
    return FLOE_OK;
}

/* Appends the changes in the paths that start with `within`, as note_change does. */
static void model_diff(const store_model *from, const store_model *to, const char *within, floe_buf *out) {
    for (int i = 0; i < FOLDERS * FILES_EACH; i++) {
        char path[24];
        snprintf(path, sizeof path, "d%d/f%02d", i / FILES_EACH, i % FILES_EACH);
        const model_file *a = model_find(from, path), *b = model_find(to, path);
        if ((a && b ? a->seed != b->seed : a || b) && !strncmp(path, within, strlen(within)))
            note_change(out,
                        !a  ? FLOE_CHANGE_ADDED
                        : b ? FLOE_CHANGE_REPLACED
                            : FLOE_CHANGE_REMOVED,
                        path, NULL);
    }
}

static uint64_t any_kept_version(rig *r) {
    uint64_t version;
    do version = test_below(&r->random, floe_store_version(r->store) + 1);
    while (r->expired[version]);
    return version;
}

static void check_diff(rig *r) {
    uint64_t from = any_kept_version(r), to = any_kept_version(r);
    floe_buf got = {0}, wanted = {0};
    model_diff(&r->versions[from], &r->versions[to], "", &wanted);
    assert_ok(floe_store_diff(r->store, number(from), number(to), note_change, &got, &test_error));
    assert_string_equal(floe_buf_string(&got), floe_buf_string(&wanted));
    floe_buf_release(&got);
    floe_buf_release(&wanted);
}

static floe_status note_version(void *bits, const floe_log_entry *entry, floe_error *err) {
    (void)err;
    *(uint64_t *)bits |= UINT64_C(1) << entry->version;
    return FLOE_OK;
}

static void check_log(rig *r, const char *path) {
    uint64_t got = 0, wanted = 0;
    for (uint64_t v = floe_store_version(r->store); v && !r->expired[v]; v--) {
        floe_buf changes = {0};
        model_diff(&r->versions[r->expired[v - 1] ? 0 : v - 1], &r->versions[v], path, &changes);
        wanted |= (uint64_t)(changes.len > 0) << v;
        floe_buf_release(&changes);
    }
    assert_ok(floe_store_log_path(r->store, path, note_version, &got, &test_error));
    assert_int_equal(got, wanted);
}

static void restore_folder(rig *r, uint64_t version) {
    const store_model *old = &r->versions[version];
    const char *folder = "d1";
    store_model next = r->now;
    bool exists = false;
    model_remove(&next, folder, true);
    for (size_t i = 0; i < old->count; i++)
        if (old->files[i].path[1] == '1' && (exists = true)) model_set(&next, old->files[i]);
    assert_int_equal(floe_store_restore(r->store, number(version), &folder, 1, NULL, NULL, &test_error),
                     exists ? FLOE_OK : FLOE_NOT_FOUND);
    if (exists) r->now = next;
}

typedef struct {
    rig *rig;
    floe_buf names;
} losses;

static floe_status maybe_lose(void *context, const floe_object *object, floe_error *err) {
    losses *l = context;
    (void)err;
    if (!test_below(&l->rig->random, 4)) floe_buf_append(&l->names, object->name, strlen(object->name) + 1);
    return FLOE_OK;
}

static void lose_index_files(rig *r) {
    losses l = {.rig = r};
    floe_list_options index = {.size = sizeof index, .prefix = "_index/"};
    assert_ok(floe_backend_list(r->memory, &index, maybe_lose, &l, &test_error));
    for (size_t at = 0; at < l.names.len;) {
        const char *name = (const char *)l.names.data + at;
        assert_ok(floe_backend_remove(r->memory, &name, 1, &test_error));
        at += strlen(name) + 1;
    }
    floe_buf_release(&l.names);
    floe_store_close(r->store);
    r->store = open_store(r->f->backend, (store_setup){.tuning = &tuning});
}

static void purge_a_file(rig *r, uint64_t version) {
    const store_model *model = &r->versions[version];
    if (!model->count) return;
    model_file file = model->files[test_below(&r->random, model->count)];
    floe_purge_options options = {sizeof options, .paths = (const char *[]){file.path}, .path_count = 1};
    assert_ok(floe_store_purge(r->store, &options, NULL, &test_error));
    model_remove(&r->now, file.path, false);
    for (size_t v = 0; v < FLOE_COUNT(r->versions); v++) model_remove(&r->versions[v], file.path, false);
}

static void take_step(rig *r) {
    uint64_t version = any_kept_version(r), head = floe_store_version(r->store);
    char name[24];
    snprintf(name, sizeof name, "v%d", (int)version);
    switch (test_below(&r->random, 15)) {
    case 0: assert_ok(floe_store_compact(r->store, NULL, NULL, &test_error)); break;
    case 1:
        assert_ok(floe_store_restore(r->store, number(version), NULL, 0, NULL, NULL, &test_error));
        r->now = r->versions[version];
        break;
    case 2: restore_folder(r, version); break;
    case 3:
    case 4:
        if (r->tagged[version])
            assert_ok(floe_store_delete_ref(r->store, FLOE_REF_TAG, name, 0, NULL, &test_error));
        else if (version)
            create(r->store, FLOE_REF_TAG, name, number(version));
        r->tagged[version] = version && !r->tagged[version];
        break;
    case 5:
        collect(r->store, &everything);
        for (uint64_t v = 1; v < head; v++) r->expired[v] = !r->tagged[v];
        break;
    case 6:
        lose_index_files(r);
        check_diff(r);
        assert_ok(floe_store_reindex(r->store, NULL, NULL, &test_error));
        break;
    case 7: purge_a_file(r, version); break;
    default: change(r, r->store, 1 + test_below(&r->random, test_below(&r->random, 3) ? 4 : 60));
    }
    r->versions[floe_store_version(r->store)] = r->now;
}

static void test_history_agrees_with_a_model(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        rig *r = rig_new(seed);
        print_message("seed %d\n", (int)seed);
        for (int step = 0; step < STEPS; step++) {
            take_step(r);
            check_diff(r);
            check_log(r, step % 2 ? "d1" : "d2/f07");
        }
        for (uint64_t v = 0; v <= floe_store_version(r->store); v++)
            if (!r->expired[v]) assert_version(r, number(v), &r->versions[v]);
        rig_free(r);
    }
}

/* ---- Cost ---- */

static void test_a_diff_costs_what_changed(void **state) {
    (void)state;
    enum { FILES = 60000 };
    floe_backend *memory;
    floe_buf changes = {0};
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    faulty *f = faulty_new(memory);
    floe_store *store = open_store(memory, (store_setup){0});
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < FILES; i++) put_text(txn, number(i), number(i));
    commit_txn(txn);
    for (int i = 0; i < 20; i++) {
        put_text(txn = begin_txn(store), number(i * 2999), "changed");
        commit_txn(txn);
    }
    floe_store_close(store);

    store = open_store(f->backend, (store_setup){0});
    faulty_reset(f, 0, FAIL_ONCE);
    assert_ok(floe_store_diff(store, "20", NULL, note_change, &changes, &test_error));
    assert_string_equal(floe_buf_string(&changes), "1 56981\n");
    require(faulty_count(f, CALL_READ, "") <= 12 && !faulty_count(f, CALL_READ, "data/"));
    floe_io_stats before = floe_store_io_stats(store);
    assert_ok(floe_store_diff(store, "0", NULL, note_change, &changes, &test_error));
    require(before.bytes_read * 8 < floe_store_io_stats(store).bytes_read);
    floe_buf_release(&changes);
    floe_store_close(store);
    faulty_free(f);
    floe_backend_close(memory);
}

/* ---- Time ---- */

static rig *rig_with_versions(int count) {
    rig *r = rig_new(1);
    for (int i = 0; i < count; i++, clock_us += DAY_US) change(r, r->store, 12);
    return r;
}

static void test_a_version_ages_from_when_its_ref_left_it(void **state) {
    (void)state;
    rig *r = rig_with_versions(3);
    create(r->store, FLOE_REF_TAG, "old", "1");
    create(r->store, FLOE_REF_BRANCH, "side", NULL);
    floe_store *side = open_at(r, "side");
    change(r, side, 3);
    assert_fails(floe_store_delete_ref(side, FLOE_REF_BRANCH, "side", 0, NULL, &test_error), FLOE_INVALID,
                 "open on the branch");
    assert_fails(floe_store_restore(side, "old", (const char *[]){""}, 1, NULL, NULL, &test_error),
                 FLOE_INVALID, "is empty");
    floe_store_close(side);
    clock_us += 30 * DAY_US;
    assert_ok(floe_store_delete_ref(r->store, FLOE_REF_TAG, "old", 0, NULL, &test_error));
    assert_ok(floe_store_fast_forward(r->store, "main", "side", 0, NULL, &test_error));
    clock_us += 6 * DAY_US;
    assert_int_equal(collect(r->store, NULL), 1);
    assert_version(r, "1", &r->versions[1]);
    assert_version(r, "3", &r->versions[3]);
    clock_us += 2 * DAY_US;
    assert_int_equal(collect(r->store, NULL), 2);
    rig_free(r);
}

static void assert_at(const rig *r, const char *time, uint64_t version) {
    floe_store *store = open_at(r, time);
    assert_int_equal(floe_store_version(store), version);
    require(!floe_store_branch(store));
    floe_store_close(store);
}

static void test_a_time_means_what_main_held(void **state) {
    (void)state;
    floe_store *none;
    clock_us = 20089 * DAY_US; /* 2025-01-01 */
    rig *r = rig_with_versions(3);
    create(r->store, FLOE_REF_BRANCH, "side", NULL);
    floe_store *side = open_at(r, "side");
    change(r, side, 3);
    floe_store_close(side);
    clock_us += 6 * DAY_US;
    assert_ok(floe_store_fast_forward(r->store, "main", "side", 0, NULL, &test_error));
    assert_at(r, "2025-01-01T23:59:59.999999Z", 1);
    assert_at(r, "2025-01-02", 2);
    assert_at(r, "2025-01-09", 3);
    assert_at(r, "2025-01-10", 4);
    assert_fails(try_open_store(r->memory, (store_setup){.at = "2024-12-31"}, &none), FLOE_NOT_FOUND,
                 "the first is of 2025-01-01T00:00:00.000Z");

    create(r->store, FLOE_REF_TAG, "first", "1");
    create(r->store, FLOE_REF_TAG, "third", "3");
    assert_int_equal(collect(r->store, &everything), 1);
    assert_fails(try_open_store(r->memory, (store_setup){.at = "2025-01-02T12"}, &none), FLOE_EXPIRED,
                 "from 2025-01-03T00:00:00.000Z on");
    assert_at(r, "2025-01-03", 3);
    rig_free(r);
}

/* ---- Rivals ---- */

typedef struct {
    rig *rig;
    void (*act)(rig *r, floe_store *rival);
} intrusion;

static void intrude(void *context, const faulty_call *call) {
    const intrusion *in = context;
    char next[48];
    floe_state *state = floe_store_state(in->rig->store);
    snprintf(next, sizeof next, "metadata/v%" PRIu64 ".", state->metadata->number + 1);
    floe_state_release(state);
    if (call->kind != CALL_FINISH || strncmp(call->name, next, strlen(next))) return;
    in->rig->f->before = NULL;
    floe_store *rival = open_at(in->rig, NULL);
    in->act(in->rig, rival);
    floe_store_close(rival);
}

/* The rival acts just before the store's commit. */
static void let_in(intrusion *in) {
    assert_ok(floe_store_refresh(in->rig->store, &test_error));
    in->rig->f->before = intrude;
    in->rig->f->context = in;
}

static void commit_more(rig *r, floe_store *rival) { change(r, rival, 5); }

static void expire_all(rig *r, floe_store *rival) {
    (void)r;
    collect(rival, &everything);
}

static void tag_and_restore(rig *r, floe_store *rival) {
    create(rival, FLOE_REF_TAG, "late", "2");
    assert_ok(floe_store_restore(rival, "1", NULL, 0, NULL, NULL, &test_error));
    r->now = r->versions[1];
}

static void test_nothing_comes_to_name_what_gc_took(void **state) {
    (void)state;
    for (int restoring = 0; restoring < 2; restoring++) {
        rig *r = rig_with_versions(3);
        let_in(&(intrusion){r, expire_all});
        assert_fails(restoring
                         ? floe_store_restore(r->store, "1", NULL, 0, NULL, NULL, &test_error)
                         : floe_store_create_ref(r->store, FLOE_REF_TAG, "t", "1", 0, NULL, &test_error),
                     FLOE_EXPIRED, "version 1 has expired");
        assert_version(r, NULL, &r->now);
        rig_free(r);
    }
}

static void test_gc_spares_what_came_to_be_named_meanwhile(void **state) {
    (void)state;
    rig *r = rig_with_versions(3);
    assert_ok(floe_store_compact(r->store, NULL, NULL, &test_error));
    let_in(&(intrusion){r, tag_and_restore});
    assert_int_equal(collect(r->store, &everything), 2);
    assert_version(r, "late", &r->versions[2]);
    assert_version(r, NULL, &r->versions[1]);
    rig_free(r);
}

static void test_a_rivals_commit_is_not_lost(void **state) {
    (void)state;
    rig *r = rig_with_versions(2);
    intrusion in = {r, commit_more};
    let_in(&in);
    assert_ok(floe_store_reindex(r->store, NULL, NULL, &test_error));
    assert_int_equal(floe_store_version(r->store), 3);
    assert_version(r, NULL, &r->now);

    let_in(&in);
    assert_ok(floe_store_restore(r->store, "1", NULL, 0, NULL, NULL, &test_error));
    assert_version(r, "4", &r->now);
    assert_version(r, "5", &r->versions[1]);

    r->now = r->versions[1];
    create(r->store, FLOE_REF_BRANCH, "side", NULL);
    floe_store *side = open_at(r, "side");
    floe_txn *txn = begin_txn(side);
    put_text(txn, "side", "1");
    commit_txn(txn);
    floe_store_close(side);
    let_in(&in);
    assert_fails(floe_store_fast_forward(r->store, "main", "side", 0, NULL, &test_error), FLOE_CONFLICT,
                 "does not descend");
    assert_version(r, NULL, &r->now);
    rig_free(r);
}

static void supersede_the_head(void *context, const faulty_call *call) {
    rig *r = context;
    if (call->kind != CALL_READ || strncmp(call->name, "_index/", strlen("_index/"))) return;
    r->f->before = NULL;
    floe_store *rival = open_at(r, NULL);
    assert_ok(floe_store_compact(rival, NULL, NULL, &test_error));
    assert_int_equal(collect(rival, &everything), 2);
    floe_store_close(rival);
}

static const char *const all_folders[FOLDERS] = {"d0", "d1", "d2", "d3"};

static void test_a_restore_by_path_outlives_the_head_that_it_began_on(void **state) {
    (void)state;
    rig *r = rig_with_versions(3);
    create(r->store, FLOE_REF_TAG, "first", "1");
    r->f->before = supersede_the_head;
    r->f->context = r;
    assert_ok(floe_store_restore(r->store, "first", all_folders, FOLDERS, NULL, NULL, &test_error));
    assert_version(r, "5", &r->versions[1]);
    rig_free(r);
}

/* ---- Failures ---- */

typedef enum { TAG, RESTORE, RESTORE_PATH, REINDEX, READ_PAST, OPERATIONS } operation;

static floe_status perform(floe_store *store, operation op) {
    floe_buf changes = {0};
    uint64_t bits = 0;
    switch (op) {
    case TAG: return floe_store_create_ref(store, FLOE_REF_TAG, "t", "1", 0, NULL, &test_error);
    case RESTORE: return floe_store_restore(store, "1", NULL, 0, NULL, NULL, &test_error);
    case RESTORE_PATH: return floe_store_restore(store, "1", all_folders, FOLDERS, NULL, NULL, &test_error);
    case REINDEX: return floe_store_reindex(store, NULL, NULL, &test_error);
    default: break;
    }
    floe_status s = floe_store_diff(store, "1", NULL, note_change, &changes, &test_error);
    floe_buf_release(&changes);
    return s ? s : floe_store_log_path(store, "d1", note_version, &bits, &test_error);
}

/* Returns whether the fault came. */
static bool survive(operation op, size_t nth, int fault) {
    enum { NO_MEMORY = FAIL_FLIP };
    rig *r = rig_with_versions(2);
    if (op == REINDEX) lose_index_files(r);
    if (fault == NO_MEMORY)
        test_fail_allocation(nth);
    else
        faulty_reset(r->f, nth, (fault_kind)fault);
    floe_status s = perform(r->store, op);
    bool fired = fault == NO_MEMORY ? !test_fail_allocation(0) : r->f->fired;
    require(fired || !s);
    faulty_reset(r->f, 0, FAIL_ONCE);

    floe_store *again = open_at(r, NULL);
    bool restores = op == RESTORE || op == RESTORE_PATH, restored = floe_store_version(again) == 3;
    require(s == FLOE_UNKNOWN_OUTCOME || restored == (restores && !s));
    assert_store_matches(again, &r->versions[restored ? 1 : 2]);
    s = perform(again, op);
    require(!s || (op == TAG && s == FLOE_EXISTS));
    floe_store_close(again);
    assert_version(r, NULL, &r->versions[restores ? 1 : 2]);
    assert_version(r, op == TAG ? "t" : "1", &r->versions[1]);
    rig_free(r);
    return fired;
}

static void test_no_failure_harms_the_store(void **state) {
    (void)state;
    for (operation op = 0; op < OPERATIONS; op++)
        for (int fault = FAIL_ONCE; fault <= FAIL_FLIP; fault++)
            for (size_t nth = 1; survive(op, nth, fault);) nth += fault == FAIL_FLIP ? 3 : 1;
}

static void test_relocate_can_be_killed_at_any_call_and_run_again(void **state) {
    (void)state;
    char *folder = test_folder_new(), *from = floe_format("%s/0", folder);
    floe_backend *disk;
    rig *r = rig_new(1);
    assert_ok(floe_backend_open_local(from, &disk, &test_error));
    floe_store *store = open_store(disk, (store_setup){0});
    for (int i = 0; i < 2; i++) change(r, store, 30);
    for (size_t nth = 1, fired = true; fired; nth++) {
        char *to = floe_format("%s/%zu", folder, nth);
        floe_store_close(store);
        floe_backend_close(disk);
        require(from && to && !rename(from, to));
        free(from);
        assert_ok(floe_backend_open_local(from = to, &disk, &test_error));
        faulty *f = faulty_new(disk);
        store = open_store(f->backend, (store_setup){.tuning = &tuning});
        faulty_reset(f, nth, FAIL_FOR_GOOD);
        floe_status s = floe_store_relocate(store, NULL, NULL, &test_error);
        fired = f->fired;
        require(fired || !s);
        floe_store_close(store);
        faulty_free(f);

        store = open_store(disk, (store_setup){0});
        assert_ok(floe_store_relocate(store, NULL, NULL, &test_error));
        floe_store_close(store);
        store = open_store(disk, (store_setup){0});
        floe_txn_free(begin_txn(store));
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    }
    assert_store_matches(store, &r->now);
    floe_store_close(store);
    floe_backend_close(disk);
    free(from);
    test_folder_remove(folder);
    rig_free(r);
}

int main(void) {
    tuning = tiny_tuning;
    tuning.no_threads = true;
    tuning.env = env_with_clock(&clock_us);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_history_agrees_with_a_model),
        cmocka_unit_test(test_a_diff_costs_what_changed),
        cmocka_unit_test(test_a_version_ages_from_when_its_ref_left_it),
        cmocka_unit_test(test_a_time_means_what_main_held),
        cmocka_unit_test(test_nothing_comes_to_name_what_gc_took),
        cmocka_unit_test(test_gc_spares_what_came_to_be_named_meanwhile),
        cmocka_unit_test(test_a_rivals_commit_is_not_lost),
        cmocka_unit_test(test_a_restore_by_path_outlives_the_head_that_it_began_on),
        cmocka_unit_test(test_no_failure_harms_the_store),
        cmocka_unit_test(test_relocate_can_be_killed_at_any_call_and_run_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
