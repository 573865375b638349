/* Typed columns: what fits them, and that every branch's head is encoded for them, whatever has happened. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"
#include "table/packs.h"
#include "table/rows.h"
#include "txn/changes.h"
#include "util/json_scan.h"

#include <floeberg/columns.h>
#include <floeberg/history.h>
#include <floeberg/maintenance.h>
#include <floeberg/stage.h>
#include <stdio.h>
#include <stdlib.h>

static floe_backend *memory;
static floe_store *store;

static floe_store *open_at(const char *at) {
    return open_store(memory, (store_setup){&tiny_tuning, .at = at});
}

static int set_up(void **state) {
    (void)state;
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    store = open_at(NULL);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    floe_store_close(store);
    floe_backend_close(memory);
    return 0;
}

static floe_status try_put(floe_txn *txn, const char *path, const char *labels) {
    floe_put_options options = {sizeof options, .attributes = labels};
    return floe_txn_put(txn, path, floe_view_of(path), &options, &test_error);
}

static void commit_file(floe_store *to, const char *path, const char *labels) {
    floe_txn *txn = begin_txn(to);
    assert_ok(try_put(txn, path, labels));
    commit_txn(txn);
}

/* "f00" to "f29", of which two in three have a score in text. */
static void commit_scores(void) {
    floe_txn *txn = begin_txn(store);
    for (int i = 0; i < 30; i++) {
        char path[16], labels[64];
        snprintf(path, sizeof path, "f%02d", i);
        snprintf(labels, sizeof labels, i % 3 ? "{\"score\":\"%d.50\",\"n\":1}" : "{\"n\":%d}", i);
        assert_ok(try_put(txn, path, labels));
    }
    commit_txn(txn);
}

static floe_status try_column(const char *key, const char *type) {
    return floe_store_set_column(store, key, type, NULL, NULL, &test_error);
}

static void assert_labels(const char *at, const char *path, const char *expected) {
    floe_store *opened = open_at(at);
    floe_entry entry;
    char *json;
    assert_ok(floe_store_stat(opened, path, &entry, &test_error));
    assert_ok(floe_store_attributes(opened, &entry, &json, &test_error));
    assert_string_equal(json, expected);
    floe_free(json);
    floe_store_close(opened);
}

static floe_status check_rows(void *table, const floe_loaded_rows *rows, floe_error *err) {
    const floe_typed_columns *typed = ((const floe_metadata *)table)->typed, *own = rows->footer->typed;
    for (size_t i = 0; i < floe_typed_count(own); i++)
        for (size_t k = 0; k < floe_typed_count(typed); k++)
            require(own->fields[i].id != typed->fields[k].id || floe_typed_has(typed, &own->fields[i]));
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        for (floe_json_member m; floe_rows_is_live(rows, i) && floe_json_next_member(&row.attributes, &m);) {
            floe_view key = {m.key.data + 1, m.key.len - 2};
            const floe_parquet_field *field = floe_typed_find(typed, key);
            require(field ? floe_typed_has(own, field) : !floe_typed_find(own, key));
        }
    }
    return FLOE_OK;
}

/* What engines rely on. */
static void assert_heads_are_encoded(void) {
    floe_metadata *table;
    assert_ok(floe_store_newest_metadata(store, &table, &test_error));
    for (floe_ref ref = {0}; floe_metadata_next_ref(table, &ref);) {
        if (!ref.is_branch) continue;
        floe_store *opened = open_at(ref.name);
        floe_state *head = floe_store_state(opened);
        const floe_files *files;
        assert_ok(floe_state_files(opened, head, &files, &test_error));
        assert_ok(floe_files_walk(opened, files,
                                  (floe_rows_walk){FLOE_WITH_ALL, .visit = check_rows, .context = table},
                                  &test_error));
        assert_ok(floe_store_verify(opened, NULL, NULL, &test_error));
        floe_state_release(head);
        floe_store_close(opened);
    }
    floe_metadata_release(table);
}

static uint64_t version_of(const char *ref) {
    floe_store *opened = open_at(ref);
    uint64_t version = floe_store_version(opened);
    floe_store_close(opened);
    return version;
}

static void branch(const char *name, const char *ref) {
    assert_ok(floe_store_create_ref(store, FLOE_REF_BRANCH, name, ref, 0, NULL, &test_error));
}

static void test_values_are_converted_or_refused(void **state) {
    static const struct {
        const char *type, *given, *stored; /* "" for none, and NULL if it is refused */
    } cases[] = {{"long", "\" +007\"", "7"},
                 {"long", "3.00", "3"},
                 {"long", "-9223372036854775808", "-9223372036854775808"},
                 {"long", "3.5", NULL},
                 {"long", "9223372036854775808", NULL},
                 {"long", "true", NULL},
                 {"long", "\"\"", NULL},
                 {"double", "\"0.50\"", "0.5"},
                 {"double", "1", "1.0"},
                 {"double", "\"NaN\"", ""},
                 {"double", "null", ""},
                 {"double", "\"-inf\"", "\"-Infinity\""},
                 {"double", "9007199254740993", NULL},
                 {"double", "[1]", NULL},
                 {"float", "0.10000000149011612", "0.1"},
                 {"float", "1e39", NULL},
                 {"boolean", "\"True\"", "true"},
                 {"boolean", "0", "false"},
                 {"boolean", "2", NULL},
                 {"string", "\"\\u00e9\\n\\u0000\"", "\"é\\n\\u0000\""},
                 {"string", "1.50", "\"1.50\""},
                 {"string", "\"\"", "\"\""},
                 {"string", "{}", NULL},
                 {"date", "\"1969-12-31\"", "\"1969-12-31\""},
                 {"date", "\"0001-01-01 00:00\"", "\"0001-01-01\""},
                 {"date", "\"2025-02-30\"", NULL},
                 {"date", "\"2025-01-31T01:00\"", NULL},
                 {"timestamp", "\"1969-12-31 23:00:00.25+01:00\"", "\"1969-12-31T22:00:00.250000Z\""},
                 {"timestamp", "5", NULL},
                 {"float[]", "[1,null,\"2\"]", "[1.0,null,2.0]"},
                 {"float[]", "\"[1, 2]\"", "[1.0,2.0]"},
                 {"float[]", "[]", "[]"},
                 {"float[]", "1", NULL},
                 {"float[]", "[[1]]", NULL},
                 {"float[]", "\"[1,]\"", NULL},
                 {"string[]", "[\"a,b\",\"]\\\"\"]", "[\"a,b\",\"]\\\"\"]"},
                 {"boolean[]", "[1,0,1,1,null,0,0,0,0,1]",
                  "[true,false,true,true,null,false,false,false,false,true]"}};
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        char labels[160];
        floe_txn *txn = begin_txn(store);
        assert_ok(floe_txn_set_column(txn, cases[i].type, cases[i].type, &test_error));
        snprintf(labels, sizeof labels, "{\"%s\":%s}", cases[i].type, cases[i].given);
        floe_status s = try_put(txn, "a", labels);
        if (!cases[i].stored) assert_fails(s, FLOE_INVALID, "of 'a'");
        if (!cases[i].stored) assert_fails(s, FLOE_INVALID, cases[i].type);
        commit_txn(txn); /* a refusal leaves it usable */
        if (!cases[i].stored) continue;
        snprintf(labels, sizeof labels, "{\"%s\":%s}", cases[i].type, cases[i].stored);
        assert_labels(NULL, "a", *cases[i].stored ? labels : "{}");
    }
    assert_heads_are_encoded();
}

static void test_names_that_would_confuse_engines_stay_json(void **state) {
    (void)state;
    assert_ok(try_column("Score", "double"));
    assert_fails(try_column("score", "double"), FLOE_INVALID, "the column 'Score'");
    assert_fails(try_column("SIZE", "long"), FLOE_INVALID, "the built-in column 'size'");
    assert_fails(try_column("a", "int"), FLOE_INVALID, "there is no type 'int'");
    assert_fails(try_column("a", NULL), FLOE_NOT_FOUND, "has no typed column");
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_want_column(txn, "score", FLOE_PARQUET_INT64, false, &test_error));
    assert_ok(floe_txn_want_column(txn, "Path", FLOE_PARQUET_INT64, false, &test_error));
    for (int i = 1; i < FLOE_MAX_COLUMNS; i++)
        assert_ok(floe_txn_want_column(txn, floe_decimal(i), FLOE_PARQUET_INT64, i % 2, &test_error));
    assert_fails(floe_txn_set_column(txn, "more", "long", &test_error), FLOE_INVALID, "the limit of 256");
    assert_ok(try_put(txn, "a", "{\"255\":[1],\"Score\":1,\"score\":\"x\",\"Path\":\"y\"}"));
    commit_txn(txn);
    assert_labels(NULL, "a", "{\"score\":\"x\",\"Path\":\"y\",\"Score\":1.0,\"255\":[1]}");
}

static floe_status note_row_id(void *out, size_t index, const floe_row *row, floe_error *err) {
    (void)index, (void)err;
    *(int64_t *)out = row->row_id;
    return FLOE_OK;
}

static int64_t row_id_of(const char *path) {
    floe_state *head = floe_store_state(store);
    const floe_files *files;
    floe_entry entry;
    int64_t id = -1;
    assert_ok(floe_store_stat(store, path, &entry, &test_error));
    assert_ok(floe_state_files(store, head, &files, &test_error));
    assert_ok(
        floe_entries_visit_rows(store, files, &entry, 1, FLOE_WITH_ROW_ID, note_row_id, &id, &test_error));
    floe_state_release(head);
    return id;
}

static floe_status no_change(void *context, floe_change_kind kind, const char *path, floe_error *err) {
    (void)context, (void)kind;
    return floe_fail(err, FLOE_INVALID, "%s has changed", path);
}

static void test_all_branches_are_converted_in_one_commit(void **state) {
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    (void)state;
    commit_scores();
    branch("same", "main");
    branch("ahead", "main");
    floe_store *ahead = open_at("ahead");
    commit_file(ahead, "bad", "{\"score\":\"n/a\"}");
    size_t objects = count_objects(memory, "", "");
    assert_fails(try_column("score", "double"), FLOE_INVALID,
                 "branch 'ahead': the label 'score' of 'bad' is \"n/a\"");
    require(count_objects(memory, "", "") == objects);
    commit_file(ahead, "bad", "{\"score\":2}");
    floe_store_close(ahead);

    int64_t row_id = row_id_of("f07");
    objects = count_objects(memory, "", "");
    floe_txn_options dry = {sizeof dry, .flags = FLOE_TXN_DRY_RUN};
    assert_ok(floe_store_set_column(store, "score", "double", &dry, &result, &test_error));
    require(result.replaced == 20 && !result.version && count_objects(memory, "", "") == objects);
    objects = count_objects(memory, "metadata/", ".json");
    assert_ok(floe_store_set_column(store, "score", "double", NULL, &result, &test_error));
    require(result.replaced == 20 && count_objects(memory, "metadata/", ".json") == objects + 1);
    require(version_of("same") == result.version && row_id_of("f07") == row_id);
    assert_labels("ahead", "bad", "{\"score\":2.0}");
    assert_labels(NULL, "f07", "{\"n\":1,\"score\":7.5}");
    assert_labels("1", "f07", "{\"score\":\"7.50\",\"n\":1}");
    assert_heads_are_encoded();
    assert_ok(floe_store_set_column(store, "score", "double", NULL, &result, &test_error));
    require(!result.version);

    assert_ok(try_column("score", "float"));
    assert_ok(floe_store_compact(store, NULL, NULL, &test_error));
    assert_heads_are_encoded();
    assert_ok(try_column("score", NULL));
    assert_labels("ahead", "f07", "{\"n\":1,\"score\":7.5}");
    require(row_id_of("f07") == row_id);
    assert_heads_are_encoded();
}

static void test_a_conversion_is_no_difference(void **state) {
    (void)state;
    commit_scores();
    assert_ok(try_column("score", "double"));
    assert_ok(try_column("n", "long"));
    assert_ok(floe_store_diff(store, "1", "3", no_change, NULL, &test_error));
    assert_ok(try_column("n", NULL));
    assert_ok(floe_store_diff(store, "4", "3", no_change, NULL, &test_error));
}

static void test_an_old_version_is_converted_when_it_becomes_a_head(void **state) {
    (void)state;
    commit_scores();
    commit_file(store, "f01", "{\"score\":\"n/a\"}");
    commit_file(store, "f01", "{\"score\":9}");
    assert_ok(try_column("score", "double"));
    assert_fails(floe_store_restore(store, "2", NULL, 0, NULL, NULL, &test_error), FLOE_INVALID, "'f01'");
    assert_ok(floe_store_restore(store, "1", (const char *[]){"f01"}, 1, NULL, NULL, &test_error));
    assert_labels(NULL, "f01", "{\"n\":1,\"score\":1.5}");
    commit_file(store, "later", NULL);
    assert_ok(floe_store_restore(store, "3", NULL, 0, NULL, NULL, &test_error));
    assert_labels(NULL, "f01", "{\"score\":9.0}");
    assert_listing(store, "later", 0, "");
    branch("old", "1");
    assert_labels("old", "f01", "{\"n\":1,\"score\":1.5}");
    assert_heads_are_encoded();
    assert_ok(try_column("score", NULL));
    assert_ok(floe_store_restore(store, "4", NULL, 0, NULL, NULL, &test_error));
    assert_heads_are_encoded();
}

static void test_writers_that_began_earlier_take_the_new_columns(void **state) {
    floe_view fragment;
    (void)state;
    commit_scores();
    floe_store *other = open_at(NULL);
    floe_txn *plain = begin_txn(other), *misfit = begin_txn(other), *rival = begin_txn(other),
             *staged = begin_txn(other);
    assert_ok(try_put(plain, "new", "{\"score\":\"1\"}"));
    assert_ok(floe_txn_annotate(plain, "f01", "{\"score\":\"3\"}", &test_error));
    assert_ok(floe_txn_move(plain, "f02", "moved", 0, &test_error));
    assert_ok(try_put(misfit, "bad", "{\"score\":\"n/a\"}"));
    assert_ok(
        floe_txn_want_column(rival, "n", FLOE_PARQUET_STRING, false, &test_error)); /* takes the same id */
    assert_ok(floe_txn_annotate(rival, "f04", "{\"n\":5}", &test_error));
    assert_ok(floe_txn_want_column(staged, "tags", FLOE_PARQUET_INT64, true, &test_error));
    assert_ok(try_put(staged, "staged", "{\"tags\":[1],\"score\":4}"));
    uint8_t *bytes;
    assert_ok(floe_txn_stage(staged, &bytes, &fragment.len, &test_error));
    floe_txn_free(staged);
    fragment.data = bytes;

    assert_ok(try_column("score", "double"));
    commit_txn(plain);
    assert_fails(floe_txn_commit(misfit, NULL, &test_error), FLOE_CONFLICT,
                 "another writer changed the columns");
    floe_txn_free(misfit);
    commit_txn(rival);
    assert_ok(floe_store_commit(other, &fragment, 1, NULL, NULL, &test_error));
    floe_free(bytes);
    floe_store_close(other);
    assert_labels(NULL, "new", "{\"score\":1.0}");
    assert_labels(NULL, "f01", "{\"score\":3.0,\"n\":\"1\"}");
    assert_labels(NULL, "moved", "{\"score\":2.5,\"n\":\"1\"}");
    assert_labels(NULL, "f04", "{\"score\":4.5,\"n\":\"5\"}");
    assert_labels(NULL, "staged", "{\"score\":4.0,\"tags\":[1]}");
    assert_heads_are_encoded();
}

/* The first try is made on the version that the transaction began on, and loses. */
static void test_a_conversion_that_loses_a_race_undoes_nothing(void **state) {
    (void)state;
    commit_scores();
    branch("side", "main");
    floe_store *other = open_at(NULL), *side = open_at("side");
    floe_txn *txn = begin_txn(store), *rival = begin_txn(other);
    assert_ok(floe_txn_set_column(txn, "score", "double", &test_error));
    assert_ok(try_put(txn, "own", "{\"score\":1}"));
    assert_ok(floe_txn_delete(rival, (const char *[]){"f01"}, 1, 0, &test_error));
    assert_ok(floe_txn_annotate(rival, "f02", "{\"score\":\"8\"}", &test_error));
    assert_ok(floe_txn_annotate(rival, "f04", "{\"score\":null}", &test_error));
    commit_txn(rival);
    commit_file(side, "f05", "{\"score\":\"6\"}");
    commit_txn(txn);
    floe_store_close(other);
    floe_store_close(side);
    assert_listing(store, "f01", 0, "");
    assert_labels(NULL, "f02", "{\"n\":1,\"score\":8.0}");
    assert_labels(NULL, "f04", "{\"n\":1}");
    assert_labels("side", "f05", "{\"score\":6.0}");
    assert_labels("side", "f01", "{\"n\":1,\"score\":1.5}");
    assert_heads_are_encoded();
}

static void test_bounds_tell_of_values(void **state) {
    const floe_files *files;
    floe_listing_footer *footer;
    floe_bounds all, group;
    uint64_t id = 0;
    (void)state;
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_set_column(txn, "x", "float", &test_error));
    const char *labels[] = {"{\"x\":-1}", NULL, "{\"x\":-2}", "{\"x\":3}"};
    for (int i = 0; i < 4; i++) assert_ok(try_put(txn, floe_decimal(i), labels[i]));
    commit_txn(txn);
    floe_state *head = floe_store_state(store);
    assert_ok(floe_state_files(store, head, &files, &test_error));
    require(floe_listing_id(files->files->name, &id) && !floe_data_file_bounds(files->files, 12, &all));
    assert_ok(floe_listing_footer_load(memory, id, 0, 0, &footer, &test_error));
    require(floe_data_file_bounds(files->files, 11, &all) && floe_listing_bounds(footer, 0, 11, &group));
    require(all.nulls == 1 && group.nulls == 1 && all.lower.len == 4 && group.upper.len == 4);
    require(floe_load_le(all.lower.data, 4) == 0xc0000000 && floe_load_le(all.upper.data, 4) == 0x40400000);
    require(floe_load_le(group.upper.data, 4) == 0xbf800000);
    floe_listing_footer_free(footer);
    floe_state_release(head);
}

/* Converts two branches with the Nth call or allocation failing. False if there were fewer. */
static bool convert_with_fault(size_t call, fault_kind fault, uint64_t allocation) {
    set_up(NULL);
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_set_column(txn, "box", "float[]", &test_error));
    assert_ok(try_put(txn, "a", "{\"score\":\"1.50\",\"box\":[1,2]}"));
    assert_ok(try_put(txn, "plain", NULL));
    commit_txn(txn);
    branch("side", "main");
    floe_store *side = open_at("side");
    commit_file(side, "b", "{\"score\":\"2\"}");
    floe_store_close(side);
    size_t objects = count_objects(memory, "", "");

    faulty *f = faulty_new(memory);
    floe_store *failing = open_store(f->backend, (store_setup){.tuning = &tiny_tuning});
    faulty_reset(f, call, fault);
    test_fail_allocation(allocation);
    floe_status s = floe_store_set_column(failing, "score", "double", NULL, NULL, &test_error);
    bool fired = !test_fail_allocation(0);
    floe_store_close(failing);
    if (call) fired = f->calls >= call;
    faulty_free(f);

    bool committed = version_of(NULL) > 2;
    if (s != FLOE_UNKNOWN_OUTCOME) assert_int_equal(committed, s == FLOE_OK);
    require(committed || fired);
    if (!committed && s != FLOE_UNKNOWN_OUTCOME && fault != FAIL_FOR_GOOD)
        assert_int_equal(count_objects(memory, "", ""), objects);
    assert_labels(NULL, "a",
                  committed ? "{\"box\":[1.0,2.0],\"score\":1.5}" : "{\"score\":\"1.50\",\"box\":[1.0,2.0]}");
    assert_labels("side", "b", committed ? "{\"score\":2.0}" : "{\"score\":\"2\"}");
    assert_heads_are_encoded();
    tear_down(NULL);
    return fired;
}

static void test_any_call_or_allocation_of_a_conversion_may_fail(void **state) {
    (void)state;
    for (fault_kind fault = FAIL_ONCE; fault <= FAIL_FLIP; fault++) {
        size_t calls = 1;
        while (convert_with_fault(calls, fault, 0)) calls++;
        require(calls > 20);
    }
    uint64_t allocations = 1;
    while (convert_with_fault(0, FAIL_ONCE, allocations)) allocations += 7;
    require(allocations > 100);
}

#define with_store(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_store(test_values_are_converted_or_refused),
        with_store(test_names_that_would_confuse_engines_stay_json),
        with_store(test_all_branches_are_converted_in_one_commit),
        with_store(test_a_conversion_is_no_difference),
        with_store(test_an_old_version_is_converted_when_it_becomes_a_head),
        with_store(test_writers_that_began_earlier_take_the_new_columns),
        with_store(test_a_conversion_that_loses_a_race_undoes_nothing),
        with_store(test_bounds_tell_of_values),
        cmocka_unit_test(test_any_call_or_allocation_of_a_conversion_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
