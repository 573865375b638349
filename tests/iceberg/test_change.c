/* Staged commits read back as the files that they describe. */
#include "iceberg/draft.h"
#include "iceberg/manifest.h"
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/places.h"
#include "support/tables.h"
#include "util/text.h"

#include <stdio.h>

static const floe_snapshot *newest(const test_table *t) {
    return &t->head->snapshots[t->head->snapshot_count - 1];
}

static void assert_summary(const test_table *t, const char *key, const char *expected) {
    const char *value;
    assert_ok(floe_snapshot_summary(newest(t), key, &value, &test_error));
    assert_string_equal(value ? value : "(none)", expected);
}

static test_table *created(floe_backend *storage) {
    test_table *t = table_new(storage, 1, false);
    assert_ok(table_create(t, &test_error));
    return t;
}

static void commits_read_back(void **state) {
    (void)state;
    place p = place_new(current_place);
    test_table *t = created(p.backend), *reader = table_new(p.backend, 2, false);
    assert_ok(table_append(t, "data/b", 10, &test_error));
    assert_ok(table_append(t, "data/a", 5, &test_error));
    floe_new_file file = made_up_file("data/c", 7);
    floe_new_vector vectors[] = {made_up_vector("data/b", "data/v", 3),
                                 made_up_vector("data/c", "data/v", 1)};
    floe_property note = {"floeberg.message", "a \"quoted\"\nline"};
    floe_change change = {.operation = "overwrite",
                          .added = &file,
                          .added_count = 1,
                          .vectors = vectors,
                          .vector_count = 2,
                          .removed = (const char *[]){"data/a"},
                          .removed_count = 1,
                          .summary = &note,
                          .summary_count = 1};
    assert_ok(table_commit(t, &change, &test_error));

    assert_ok(table_refresh(reader, &test_error));
    require(reader->head->number == 4 && reader->head->next_row_id == 22);
    require(newest(reader)->sequence_number == 3 && newest(reader)->parent_id == t->head->snapshots[1].id);
    static const floe_property summary[] = {{"operation", "overwrite"},      {"added-records", "7"},
                                            {"deleted-records", "5"},        {"added-dvs", "2"},
                                            {"removed-dvs", "(none)"},       {"total-records", "17"},
                                            {"total-position-deletes", "4"}, {"total-files-size", "1740"},
                                            {"total-data-files", "2"},       {"total-delete-files", "2"}};
    for (size_t i = 0; i < FLOE_COUNT(summary); i++) assert_summary(reader, summary[i].key, summary[i].value);
    assert_summary(reader, note.key, note.value);

    floe_files *files = table_files(reader);
    const floe_data_file *b = floe_files_find(files, "data/b"), *c = floe_files_find(files, "data/c");
    require(files->count == 2 && b && c && !floe_files_find(files, "data/a"));
    require(b->rows == 10 && b->size == 1000 && b->first_row_id == 0 && b->sequence_number == 1);
    require(c->first_row_id == 15 && c->sequence_number == 3 && c->file_sequence_number == 3);
    require(b->vector.cardinality == 3 && b->vector.offset == 4 && b->vector.length == 30);
    assert_string_equal(c->vector.name, "data/v");
    floe_files_free(files);
    table_free(reader);
    table_free(t);
    place_free(&p);
}

/* ---- A model ---- */

enum { MODEL_FILES = 1500, MODEL_COMMITS = 250, MOST_PER_COMMIT = 40, NAME_SIZE = 24 };

typedef struct {
    char name[NAME_SIZE];
    bool live;
    uint64_t rows, deleted;
    int64_t sequence_number, first_row_id;
} model_file;

typedef struct {
    model_file files[MODEL_FILES];
    size_t count;
    int64_t next_row_id;
    uint64_t random;
} model;

static void commit_at_random(test_table *t, model *m, size_t manifest_entries) {
    floe_new_file added[MOST_PER_COMMIT];
    floe_new_vector vectors[MOST_PER_COMMIT];
    const char *removed[MOST_PER_COMMIT];
    floe_files *files = test_below(&m->random, 2) ? table_files(t) : NULL;
    floe_change c = {.operation = "overwrite",
                     .files = files,
                     .added = added,
                     .vectors = vectors,
                     .removed = removed,
                     .manifest_entries = manifest_entries};
    size_t old_count = m->count;
    size_t wanted = test_below(&m->random, test_below(&m->random, 10) ? 3 : MOST_PER_COMMIT);
    while (c.added_count < wanted && m->count < MODEL_FILES) {
        model_file *file = &m->files[m->count++];
        *file = (model_file){.live = true,
                             .rows = 1 + test_below(&m->random, 50),
                             .sequence_number = t->head->last_sequence_number + 1,
                             .first_row_id = m->next_row_id};
        m->next_row_id += (int64_t)file->rows;
        snprintf(file->name, sizeof file->name, "data/%016" PRIx64, test_random(&m->random));
        added[c.added_count++] = made_up_file(file->name, file->rows);
    }
    uint64_t odds = test_below(&m->random, 2) ? m->count / 3 + 1 : UINT64_MAX;
    for (size_t i = 0; i < m->count && c.vector_count + c.removed_count < MOST_PER_COMMIT; i++) {
        model_file *file = &m->files[i];
        if (!file->live || test_below(&m->random, odds)) continue;
        file->live = i >= old_count || (file->deleted < file->rows && test_below(&m->random, 3));
        if (file->live)
            vectors[c.vector_count++] = made_up_vector(file->name, "data/v", ++file->deleted);
        else
            removed[c.removed_count++] = file->name;
    }
    assert_ok(table_commit(t, &c, &test_error));
    floe_files_free(files);
}

static void compare_with_model(test_table *t, const model *m, size_t manifest_entries) {
    floe_files *files = table_files(t);
    uint64_t live = 0, vectors = 0, rows = 0, deleted = 0, bytes = 0;
    for (const model_file *expected = m->files; expected < m->files + m->count; expected++) {
        const floe_data_file *file = floe_files_find(files, expected->name);
        require(!file == !expected->live);
        if (!file) continue;
        require(file->rows == expected->rows && file->vector.cardinality == expected->deleted);
        require(file->first_row_id == expected->first_row_id);
        require(file->sequence_number == expected->sequence_number);
        require(file->file_sequence_number == expected->sequence_number);
        require(files->list->manifests[file->manifest].min_sequence_number <= file->sequence_number);
        live++;
        vectors += expected->deleted > 0;
        rows += file->rows;
        deleted += expected->deleted;
        bytes += file->size + file->vector.length;
    }
    require(files->count == live && t->head->next_row_id == m->next_row_id);
    assert_summary(t, "total-data-files", floe_decimal((int64_t)live));
    assert_summary(t, "total-delete-files", floe_decimal((int64_t)vectors));
    assert_summary(t, "total-records", floe_decimal((int64_t)rows));
    assert_summary(t, "total-position-deletes", floe_decimal((int64_t)deleted));
    assert_summary(t, "total-files-size", floe_decimal((int64_t)bytes));
    /* Half-full manifests, and for each kind two tiers of seven and what this commit left nearly empty. */
    require(files->list->count <= (live + vectors) / (manifest_entries / 2) + 2 * (14 + 4));
    for (size_t i = 0; i < files->list->count; i++) {
        const floe_manifest *manifest = &files->list->manifests[i];
        require(floe_manifest_live_files(manifest) + manifest->files[FLOE_DELETED] <= manifest_entries);
    }
    floe_files_free(files);
}

static void random_commits_match_a_model(void **state) {
    (void)state;
    static const size_t manifest_entries[] = {5, 100};
    for (size_t seed = 0; seed < FLOE_COUNT(manifest_entries); seed++) {
        print_message("seed %zu\n", seed);
        place p = place_new(PLACE_MEMORY);
        test_table *t = created(p.backend);
        model *m = calloc(1, sizeof *m);
        require(m);
        m->random = seed + 100;
        for (int i = 0; i < (seed ? MODEL_COMMITS : MODEL_COMMITS / 5); i++) {
            commit_at_random(t, m, manifest_entries[seed]);
            compare_with_model(t, m, manifest_entries[seed]);
        }
        free(m);
        table_free(t);
        place_free(&p);
    }
}

/* ---- Costs ---- */

static void small_appends_merge_in_tiers(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    test_table *t = created(p.backend);
    for (size_t n = 1; n <= 200; n++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "data/%zu", n);
        faulty_reset(t->f, 0, FAIL_ONCE);
        assert_ok(table_append(t, name, 1, &test_error));
        size_t merged = n % 64 == 0 ? 14 : n % 8 == 0 ? 7 : 0;
        assert_int_equal(faulty_count(t->f, CALL_READ, "metadata/manifest-"), merged);
        assert_int_equal(faulty_count(t->f, CALL_READ, "metadata/snap-"), n > 1);
        assert_int_equal(faulty_count(t->f, CALL_FINISH, "metadata/manifest-"), 1);
        assert_int_equal(t->f->most_reads_in_flight, merged ? merged : 1);
    }
    faulty_reset(t->f, 0, FAIL_ONCE);
    floe_files *files = table_files(t);
    require(files->count == 200 && files->list->count == 3 + 1); /* 200 is 310 in base 8 */
    require(t->f->calls == 1 + 4 && t->f->most_reads_in_flight == 4);
    floe_files_free(files);
    table_free(t);
    place_free(&p);
}

static void a_removal_rewrites_one_manifest(void **state) {
    (void)state;
    enum { FILES = 1000 };
    static char names[FILES][NAME_SIZE];
    static floe_new_file added[FILES];
    place p = place_new(PLACE_MEMORY);
    test_table *t = created(p.backend);
    for (size_t i = 0; i < FILES; i++) {
        snprintf(names[i], NAME_SIZE, "data/%zu", i);
        added[i] = made_up_file(names[i], 3);
    }
    floe_change change = {
        .operation = "append", .added = added, .added_count = FILES, .manifest_entries = 10};
    assert_ok(table_commit(t, &change, &test_error));
    faulty_reset(t->f, 0, FAIL_ONCE);
    floe_files *files = table_files(t);
    require(files->list->count == 100 && t->f->most_reads_in_flight == 64);

    faulty_reset(t->f, 0, FAIL_ONCE);
    change = (floe_change){.operation = "delete",
                           .files = files,
                           .removed = (const char *[]){"data/500"},
                           .removed_count = 1,
                           .manifest_entries = 10};
    assert_ok(table_commit(t, &change, &test_error));
    require(faulty_count(t->f, CALL_READ, "metadata/manifest-") == 1);
    require(faulty_count(t->f, CALL_READ, "metadata/snap-") == 0);
    require(faulty_count(t->f, CALL_FINISH, "metadata/manifest-") == 1);
    require(t->head->next_row_id == 3 * FILES);
    floe_files_free(files);
    table_free(t);
    place_free(&p);
}

/* ---- Refusals ---- */

#define ADDS(...)                                                                                            \
    .added = (floe_new_file[]){__VA_ARGS__}, .added_count = FLOE_COUNT(((floe_new_file[]){__VA_ARGS__}))
#define MARKS(...)                                                                                           \
    .vectors = (floe_new_vector[]){__VA_ARGS__},                                                             \
    .vector_count = FLOE_COUNT(((floe_new_vector[]){__VA_ARGS__}))
#define REMOVES(...)                                                                                         \
    .removed = (const char *[]){__VA_ARGS__}, .removed_count = FLOE_COUNT(((const char *[]){__VA_ARGS__}))
#define NOTES(key, value) .summary = &(floe_property){key, value}, .summary_count = 1

/* Files a and b, of ten rows each; two of a's are deleted. */
static test_table *with_two_files(floe_backend *storage) {
    test_table *t = created(storage);
    floe_change change = {.operation = "overwrite",
                          ADDS(made_up_file("data/a", 10), made_up_file("data/b", 10)),
                          MARKS(made_up_vector("data/a", "data/v", 2))};
    assert_ok(table_commit(t, &change, &test_error));
    return t;
}

static void bad_changes_are_refused(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    test_table *t = with_two_files(p.backend);
    floe_files *files = table_files(t), *none;
    assert_ok(floe_files_load(p.backend, t->head, NULL, &none, &test_error));
    floe_new_vector on_a = made_up_vector("data/a", "data/w", 3), past_end = on_a;
    past_end.place.offset = past_end.place.file_size;
    const struct {
        const char *message;
        floe_change change;
    } cases[] = {{"twice adds 'data/c'", {ADDS(made_up_file("data/c", 1), made_up_file("data/c", 1))}},
                 {"adds the live file 'data/a'", {.files = files, ADDS(made_up_file("data/a", 1))}},
                 {"'../c' is not the name of an object", {ADDS(made_up_file("../c", 1))}},
                 {"impossible size", {ADDS(made_up_file("data/c", UINT64_MAX))}},
                 {"run out of row ids", {ADDS({.name = "data/c", .rows = INT64_MAX - 20})}},
                 {"removes a file that is not live: 'data/c'", {REMOVES("data/c")}},
                 {"removes a file that is not live: 'data/b'", {REMOVES("data/b", "data/b")}},
                 {"two vectors for 'data/a'", {MARKS(on_a, on_a)}},
                 {"not live: 'data/a'", {MARKS(on_a), REMOVES("data/a")}},
                 {"not live: 'data/c'", {MARKS(made_up_vector("data/c", "data/w", 1))}},
                 {"more rows than there are", {MARKS(made_up_vector("data/b", "data/w", 11))}},
                 {"bring back deleted rows", {MARKS(made_up_vector("data/a", "data/w", 1))}},
                 {"past the end of 'data/w'", {MARKS(past_end)}},
                 {"another snapshot", {.files = none}},
                 {"no operation 'upsert'", {.operation = "upsert"}},
                 {"not UTF-8", {NOTES("floeberg.message", "\xff")}},
                 {"already has 'total-records'", {NOTES("total-records", "0")}}};
    char *before = place_names(p.backend, "");
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_change change = cases[i].change;
        if (!change.operation) change.operation = "overwrite";
        assert_fails(table_commit(t, &change, &test_error), FLOE_INVALID, cases[i].message);
    }
    char *after = place_names(p.backend, "");
    assert_string_equal(before, after);
    free(before);
    free(after);
    floe_files_free(files);
    floe_files_free(none);
    table_free(t);
    place_free(&p);
}

static void add_ref(test_table *t, const char *name, bool is_branch) {
    floe_draft draft;
    floe_metadata *next;
    assert_ok(floe_draft_init(&draft, t->head, &t->env, &test_error));
    assert_ok(floe_draft_set_ref(&draft, name, newest(t)->id, is_branch, &test_error));
    assert_ok(floe_draft_finish(&draft, &next, &test_error));
    assert_ok(floe_catalog_commit(t->catalog, next, NULL, &(floe_error){0}, &test_error));
    assert_ok(table_refresh(t, &test_error));
    floe_metadata_release(next);
    floe_draft_release(&draft);
}

static void a_branch_moves_alone(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    test_table *t = with_two_files(p.backend);
    add_ref(t, "side", true);
    add_ref(t, "release", false);
    size_t log_length = t->head->snapshot_log.len;
    floe_change change = {.branch = "release", .operation = "append", ADDS(made_up_file("data/c", 5))};
    assert_fails(table_commit(t, &change, &test_error), FLOE_INVALID, "'release' is a tag");
    change.branch = "other";
    assert_fails(table_commit(t, &change, &test_error), FLOE_NOT_FOUND, "no branch 'other'");
    change.branch = "side";
    assert_ok(table_commit(t, &change, &test_error));
    require(floe_metadata_ref(t->head, "side", NULL) == newest(t) && t->head->snapshot_log.len == log_length);
    assert_summary(t, "total-records", "25");

    assert_ok(table_append(t, "data/d", 1, &test_error));
    require(newest(t)->sequence_number == 3 && newest(t)->parent_id == t->head->snapshots[0].id);
    floe_files *files = table_files(t);
    require(!floe_files_find(files, "data/c") && floe_files_find(files, "data/d")->first_row_id == 25);
    floe_files_free(files);
    table_free(t);
    place_free(&p);
}

static void times_never_go_back(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    test_table *t = with_two_files(p.backend);
    int64_t first = newest(t)->time_ms;
    t->now_us -= 3600000000;
    assert_ok(table_append(t, "data/c", 1, &test_error));
    require(newest(t)->time_ms == first && t->head->last_updated_ms == first);
    t->now_us += 3600005000;
    assert_ok(table_append(t, "data/d", 1, &test_error));
    require(newest(t)->time_ms == first + 5);
    table_free(t);
    place_free(&p);
}

static floe_status copy_object(void *context, const floe_object *object, floe_error *err) {
    floe_backend **from_and_to = context;
    floe_buf bytes = {0};
    assert_ok(floe_backend_get(from_and_to[0], object->name, 0, FLOE_MIB, &bytes, &test_error));
    floe_status s = floe_backend_put(from_and_to[1], object->name, 0, floe_buf_view(&bytes), err);
    floe_buf_release(&bytes);
    return s;
}

static void a_moved_table_reads_at_its_new_place(void **state) {
    (void)state;
    place old = place_new(PLACE_LOCAL), new = place_new(PLACE_MEMORY);
    table_free(with_two_files(old.backend));
    floe_backend *from_and_to[] = {old.backend, new.backend};
    assert_ok(floe_backend_list(old.backend, NULL, copy_object, from_and_to, &test_error));
    char *old_path = floe_format("file://%s/data/a", floe_backend_location(old.backend));
    place_free(&old);

    test_table *t = table_new(new.backend, 2, false);
    assert_ok(table_refresh(t, &test_error));
    floe_files *files = table_files(t);
    require(files->count == 2 && !strcmp(files->files[0].vector.name, "data/v"));
    assert_string_equal(files->files[0].path, old_path);
    floe_files_free(files);
    free(old_path);
    table_free(t);
    place_free(&new);
}

/* ---- Faults ---- */

/* A reader finds the table of with_two_files, or that table after commit_a_mix. Says whether the latter. */
static bool has_the_mix(floe_backend *storage) {
    test_table *reader = table_new(storage, 2, false);
    assert_ok(table_refresh(reader, &test_error));
    floe_files *files = table_files(reader);
    bool changed = reader->head->number == 3;
    require(changed || reader->head->number == 2);
    require(files->count == 2 && files->files[0].vector.cardinality == (changed ? 3 : 2));
    assert_string_equal(files->files[1].name, changed ? "data/c" : "data/b");
    floe_files_free(files);
    table_free(reader);
    return changed;
}

static floe_status commit_a_mix(test_table *t) {
    floe_change change = {.operation = "overwrite",
                          ADDS(made_up_file("data/c", 1)),
                          MARKS(made_up_vector("data/a", "data/w", 3)),
                          REMOVES("data/b")};
    FLOE_TRY(table_refresh(t, &test_error));
    return table_commit(t, &change, &test_error);
}

/* Returns whether the fault was reached. */
static bool commit_with_fault(size_t nth, fault_kind fault, bool single_writer) {
    place p = place_new(PLACE_MEMORY);
    table_free(with_two_files(p.backend));
    char *before = place_names(p.backend, "");
    test_table *t = table_new(p.backend, 3, single_writer);
    faulty_reset(t->f, nth, fault);
    floe_status s = commit_a_mix(t);
    bool fired = t->f->fired, changed = has_the_mix(p.backend);
    if (s == FLOE_UNKNOWN_OUTCOME)
        require(fault == FAIL_FOR_GOOD && single_writer);
    else
        require(changed == !s && (s == FLOE_OK || (s == FLOE_IO && fault != FAIL_FLIP)));
    char *after = place_names(p.backend, "");
    if (s && fault != FAIL_FOR_GOOD) assert_string_equal(before, after);
    free(before);
    free(after);
    table_free(t);
    place_free(&p);
    return fired;
}

static void any_call_may_fail(void **state) {
    (void)state;
    for (int single_writer = 0; single_writer < 2; single_writer++) {
        for (fault_kind fault = FAIL_ONCE; fault <= FAIL_FLIP; fault++) {
            size_t nth = 1;
            while (commit_with_fault(nth, fault, single_writer)) nth++;
            require(nth > 20);
        }
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    bool reached = true;
    for (uint64_t nth = 1; reached; nth++) {
        place p = place_new(PLACE_MEMORY);
        table_free(with_two_files(p.backend));
        test_table *t = table_new(p.backend, 3, false);
        test_fail_allocation(nth);
        floe_status s = commit_a_mix(t);
        reached = !test_fail_allocation(0);
        require(s == FLOE_OK || (reached && s == FLOE_NO_MEMORY));
        require(has_the_mix(p.backend) == !s);
        table_free(t);
        place_free(&p);
    }
}

static void damaged_manifests_are_named(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    test_table *t = with_two_files(p.backend);
    char *names = place_names(p.backend, "metadata/"), *rest = names;
    size_t tried = 0;
    for (const char *name; (name = strsep(&rest, " ")) && strstr(name, ".avro"); tried++) {
        floe_buf good = {0};
        floe_files *files;
        assert_ok(floe_backend_get(p.backend, name, 0, FLOE_MIB, &good, &test_error));
        assert_ok(floe_backend_remove(p.backend, &name, 1, &test_error));
        assert_fails(floe_files_load(p.backend, t->head, newest(t), &files, &test_error), FLOE_NOT_FOUND,
                     name);
        for (size_t length = 0; length < good.len; length += 97) {
            assert_ok(floe_backend_put(p.backend, name, 0, (floe_view){good.data, length}, &test_error));
            assert_fails(floe_files_load(p.backend, t->head, newest(t), &files, &test_error), FLOE_CORRUPT,
                         name);
        }
        good.data[good.len - 20] ^= 1;
        assert_ok(floe_backend_put(p.backend, name, 0, floe_buf_view(&good), &test_error));
        assert_fails(floe_files_load(p.backend, t->head, newest(t), &files, &test_error), FLOE_CORRUPT,
                     "checksum");
        good.data[good.len - 20] ^= 1;
        assert_ok(floe_backend_put(p.backend, name, 0, floe_buf_view(&good), &test_error));
        floe_buf_release(&good);
    }
    require(tried == 3);
    free(names);
    table_free(t);
    place_free(&p);
}

int main(void) {
    const struct CMUnitTest everywhere[] = {cmocka_unit_test(commits_read_back)};
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_commits_match_a_model),
                                       cmocka_unit_test(small_appends_merge_in_tiers),
                                       cmocka_unit_test(a_removal_rewrites_one_manifest),
                                       cmocka_unit_test(bad_changes_are_refused),
                                       cmocka_unit_test(a_branch_moves_alone),
                                       cmocka_unit_test(times_never_go_back),
                                       cmocka_unit_test(a_moved_table_reads_at_its_new_place),
                                       cmocka_unit_test(any_call_may_fail),
                                       cmocka_unit_test(any_allocation_may_fail),
                                       cmocka_unit_test(damaged_manifests_are_named)};
    return run_in_each_place(everywhere) + cmocka_run_group_tests(tests, NULL, NULL);
}
