/* Which packs gc keeps: those that a live row of any kept version refers to, under whatever name. */
#include "iceberg/change.h"
#include "io/backend.h"
#include "pack/schema.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"
#include "table/commit_loop.h"
#include "table/packs.h"
#include "table/properties.h"

#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/view.h>

#define HOUR_US INT64_C(3600000000)

static int64_t clock_us = 480000 * HOUR_US;
static floe_tuning tuning = {.no_threads = true, .pack.max_rows = 2};
static const uint64_t zero = 0;
static const floe_gc_options all_history = {sizeof all_history, .older_than_s = &zero};
static const floe_gc_options everything = {sizeof everything, 0, &zero, &zero};

typedef struct {
    floe_backend *memory;
    faulty *f;
    floe_store *store; /* behind `f` */
    bool raced;
} rig;

static floe_store *open_at(const rig *r, const char *at) {
    return open_store(r->memory, (store_setup){.tuning = &tuning, .at = at});
}

/* One listing, and three packs of two files. */
static int set_up(void **state) {
    rig *r = *state = calloc(1, sizeof *r);
    require(r);
    assert_ok(floe_backend_open_memory_in(&tuning.env, &r->memory, &test_error));
    r->f = faulty_new(r->memory);
    r->store = open_store(r->f->backend, (store_setup){.tuning = &tuning});
    commit_paths(r->store, (const char *[]){"a1", "a2", "b1", "b2", "c1", "c2", NULL});
    return 0;
}

static int tear_down(void **state) {
    rig *r = *state;
    floe_store_close(r->store);
    faulty_free(r->f);
    floe_backend_close(r->memory);
    free(r);
    return 0;
}

static void remove_two(floe_store *store, const char *first, const char *second) {
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, (const char *[]){first, second}, 2, 0, &test_error));
    commit_txn(txn);
}

static void copy(floe_store *store, const char *source, const char *dest, const char *at) {
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_copy(txn, source, dest, at, 0, &test_error));
    commit_txn(txn);
}

static void name(rig *r, floe_ref_kind kind, const char *ref) {
    assert_ok(floe_store_create_ref(r->store, kind, ref, NULL, 0, NULL, &test_error));
}

/* Runs gc, and counts the packs, which the content snapshot must list exactly. */
static size_t packs_after_gc(const rig *r, const floe_gc_options *options) {
    assert_ok(floe_store_gc(r->store, options, NULL, &test_error));
    floe_store *store = open_at(r, NULL);
    floe_state *state = floe_store_state(store);
    const floe_packs *packs;
    assert_ok(floe_state_packs(store, state, &packs, &test_error));
    size_t count = count_objects(r->memory, "packs/", ".parquet");
    assert_int_equal(packs->count, count);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    floe_state_release(state);
    floe_store_close(store);
    return count;
}

static void a_pack_goes_with_its_last_live_row_though_its_listing_stays(void **state) {
    rig *r = *state;
    remove_two(r->store, "a1", "b1");
    assert_int_equal(packs_after_gc(r, &all_history), 3);
    remove_two(r->store, "a2", "c1");
    assert_int_equal(packs_after_gc(r, NULL), 3);
    assert_int_equal(packs_after_gc(r, &all_history), 2);
}

static void a_row_of_another_listing_keeps_it(void **state) {
    rig *r = *state;
    copy(r->store, "a1", "z", NULL);
    remove_two(r->store, "a1", "a2");
    assert_int_equal(packs_after_gc(r, &everything), 3);
    assert_text(r->store, "z", "a1");
    remove_two(r->store, "z", "b1");
    assert_int_equal(packs_after_gc(r, &everything), 2);
}

static void the_vectors_of_all_branches_count(void **state) {
    rig *r = *state;
    remove_two(r->store, "c1", "c2");
    name(r, FLOE_REF_BRANCH, "side");
    floe_store *side = open_at(r, "side");
    remove_two(side, "b1", "b2");
    remove_two(r->store, "a1", "a2");
    assert_int_equal(packs_after_gc(r, &everything), 2);
    assert_text(side, "a1", "a1");
    assert_text(r->store, "b1", "b1");
    floe_store_close(side);
}

static void bring_back_before_the_commit(void *context, const faulty_call *call) {
    rig *r = context;
    if (r->raced || call->kind != CALL_CREATE || !strstr(call->name, ".metadata.json")) return;
    r->raced = true;
    floe_store *rival = open_at(r, NULL);
    copy(rival, "a1", "z", "1");
    floe_store_close(rival);
}

static void a_gc_that_loses_a_race_works_out_again_what_lives(void **state) {
    rig *r = *state;
    remove_two(r->store, "a1", "a2");
    remove_two(r->store, "b1", "b2");
    r->f->before = bring_back_before_the_commit;
    r->f->context = r;
    assert_int_equal(packs_after_gc(r, &everything), 2);
    require(r->raced);
    assert_text(r->store, "z", "a1");
}

static void a_replaced_content_snapshot_stays_for_a_day_however_old(void **state) {
    rig *r = *state;
    clock_us += 1000 * HOUR_US;
    commit_paths(r->store, (const char *[]){"d", NULL});
    clock_us += HOUR_US;
    packs_after_gc(r, &all_history);
    assert_int_equal(count_objects(r->memory, "metadata/content-", ".avro"), 2);
    clock_us += 25 * HOUR_US;
    packs_after_gc(r, &all_history);
    assert_int_equal(count_objects(r->memory, "metadata/content-", ".avro"), 1);
}

static void a_reader_outlives_its_content_snapshot(void **state) {
    rig *r = *state;
    name(r, FLOE_REF_TAG, "first");
    floe_store *reader = open_at(r, "first");
    commit_paths(r->store, (const char *[]){"d", NULL});
    packs_after_gc(r, &everything);
    assert_int_equal(count_objects(r->memory, "metadata/content-", ".avro"), 1);
    floe_subset *all;
    assert_ok(floe_subset_open(reader, &all, &test_error));
    assert_int_equal(floe_subset_count(all), 6);
    floe_subset_close(all);
    floe_store_close(reader);
}

static floe_status drop_the_tag(void *context, floe_draft *draft, floe_error *err) {
    (void)context;
    floe_metadata *base = (floe_metadata *)draft->base;
    floe_draft_drop_ref(draft, FLOE_CONTENT_TAG);
    json_decref(base->content->json);
    free(base->content);
    base->content = NULL;
    return floe_draft_set_property(draft, "owner", "another engine", err);
}

static void commit_by(floe_commit_loop loop) {
    assert_ok(floe_commit_loop_run(&loop, &test_error));
    floe_state_release(loop.committed);
}

static void without_the_content_snapshot_nothing_is_deleted(void **state) {
    rig *r = *state;
    commit_by((floe_commit_loop){.store = r->store, .edit = drop_the_tag});
    assert_fails(floe_store_gc(r->store, &everything, NULL, &test_error), FLOE_CORRUPT,
                 "the content snapshot lacks");
    assert_int_equal(count_objects(r->memory, "packs/", ".parquet"), 3);
}

static floe_status add_a_foreign_file(void *store, floe_state *base, floe_write_queue *write_queue,
                                      floe_proposal *out, floe_error *err) {
    floe_new_file file = {"data/00000-0-other.parquet", 1, 100, floe_view_of("")};
    floe_change change = {.operation = "append", .added = &file, .added_count = 1};
    FLOE_TRY(floe_draft_init(&out->draft, base->metadata, &tuning.env, err));
    return floe_change_write(floe_store_backend(store), write_queue, &floe_listing_schema, &change,
                             &out->draft, err);
}

static void nor_if_another_engine_has_also_written_a_file(void **state) {
    rig *r = *state;
    commit_by((floe_commit_loop){.store = r->store, .prepare = add_a_foreign_file, .context = r->store});
    assert_ok(floe_store_restore(r->store, "1", NULL, 0, NULL, NULL, &test_error));
    commit_by((floe_commit_loop){.store = r->store, .edit = drop_the_tag});
    clock_us += 48 * HOUR_US;
    assert_ok(floe_store_gc(r->store, NULL, NULL, &test_error));
    assert_int_equal(count_objects(r->memory, "packs/", ".parquet"), 3);
}

/* As repair does with a version that it cannot read. */
static floe_status lose_the_first_version(void *context, floe_draft *draft, floe_error *err) {
    (void)context;
    FLOE_TRY(floe_draft_drop_snapshot(draft, &draft->base->snapshots[0], err));
    return floe_draft_set_property(draft, FLOE_REPAIRED, floe_decimal(clock_us / 1000000), err);
}

static void the_packs_of_a_lost_version_stay_for_a_week_after_the_repair(void **state) {
    rig *r = *state;
    remove_two(r->store, "a1", "a2");
    commit_by((floe_commit_loop){.store = r->store, .edit = lose_the_first_version});
    clock_us += 6 * 24 * HOUR_US;
    assert_int_equal(packs_after_gc(r, NULL), 3);
    clock_us += 2 * 24 * HOUR_US;
    assert_int_equal(packs_after_gc(r, NULL), 2);
}

static void the_content_snapshot_is_no_version(void **state) {
    rig *r = *state;
    clock_us += HOUR_US;
    commit_paths(r->store, (const char *[]){"d", NULL});
    floe_state *now = floe_store_state(r->store);
    const floe_metadata *m = now->metadata;
    require(m->snapshot_count == 2 && m->last_sequence_number == 2 && m->next_row_id == 14);
    require(m->content->sequence_number == 2 && m->content->parent_id == FLOE_NO_SNAPSHOT);
    require(m->content->time_ms == m->snapshots[0].time_ms - 1);
    int64_t id = m->content->id;
    floe_state_release(now);

    copy(r->store, "d", "e", NULL);
    now = floe_store_state(r->store);
    assert_int_equal(now->metadata->content->id, id);
    floe_state_release(now);

    floe_store *none;
    assert_fails(try_open_store(r->memory, (store_setup){.at = FLOE_CONTENT_TAG}, &none), FLOE_NOT_FOUND,
                 "there is no version");
    assert_fails(
        floe_store_create_ref(r->store, FLOE_REF_BRANCH, FLOE_CONTENT_TAG, NULL, 0, NULL, &test_error),
        FLOE_INVALID, "packs");
    assert_fails(floe_store_delete_ref(r->store, FLOE_REF_TAG, FLOE_CONTENT_TAG, 0, NULL, &test_error),
                 FLOE_NOT_FOUND, "there is no tag");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    tuning.env = env_with_clock(&clock_us);
    const struct CMUnitTest tests[] = {TEST(a_pack_goes_with_its_last_live_row_though_its_listing_stays),
                                       TEST(a_row_of_another_listing_keeps_it),
                                       TEST(the_vectors_of_all_branches_count),
                                       TEST(a_gc_that_loses_a_race_works_out_again_what_lives),
                                       TEST(a_replaced_content_snapshot_stays_for_a_day_however_old),
                                       TEST(a_reader_outlives_its_content_snapshot),
                                       TEST(without_the_content_snapshot_nothing_is_deleted),
                                       TEST(nor_if_another_engine_has_also_written_a_file),
                                       TEST(the_packs_of_a_lost_version_stay_for_a_week_after_the_repair),
                                       TEST(the_content_snapshot_is_no_version)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
