/* Staged commits read back as the files that they describe. */
#include "iceberg/draft.h"
#include "iceberg/manifest.h"
#include "io/backend.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(commits_read_back)};
    return run_in_each_place(tests);
}
