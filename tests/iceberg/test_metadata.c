/* Metadata files: ours, another engine's, and damaged ones. And the paths in them. */
#include "iceberg/location.h"
#include "iceberg/metadata_text.h"
#include "pack/schema.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/places.h"
#include "support/tables.h"
#include "util/json.h"
#include "util/text.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    place place;
    test_table *t; /* with two snapshots */
} rig;

static int set_up(void **state) {
    rig *r = *state = malloc(sizeof *r);
    require(r);
    r->place = place_new(PLACE_MEMORY);
    r->t = table_new(r->place.backend, 1, false);
    assert_ok(table_create(r->t, &test_error));
    assert_ok(table_append(r->t, "data/a", 1, &test_error));
    assert_ok(table_append(r->t, "data/b", 1, &test_error));
    return 0;
}

static int tear_down(void **state) {
    rig *r = *state;
    table_free(r->t);
    place_free(&r->place);
    free(r);
    return 0;
}

static floe_status decode(floe_view text, floe_metadata **out) {
    floe_buf copy = {0};
    assert_ok(floe_buf_set(&copy, text, &test_error));
    return floe_metadata_decode(&copy, 3, "v3.metadata.json", out, &test_error);
}

static json_t *parse(floe_view text) {
    json_t *json;
    assert_ok(floe_json_parse(floe_cursor_at(text, "a test", 0), "the text", &json, &test_error));
    return json;
}

/* Sets the member or item at a path such as "snapshots/0/summary" to the JSON `value`, or removes it. */
static void edit(json_t *json, const char *path, const char *value) {
    char *copy = strdup(path), *rest = copy, *part;
    uint64_t index;
    while ((part = strsep(&rest, "/")) && rest)
        json = floe_parse_decimal(floe_view_of(part), &index) ? json_array_get(json, index)
                                                              : json_object_get(json, part);
    require(
        !(value ? json_object_set_new(json, part, parse(floe_view_of(value))) : json_object_del(json, part)));
    free(copy);
}

/* The head as another engine might write it, with one edit. */
static floe_status decode_foreign(const test_table *t, const char *path, const char *value,
                                  floe_metadata **out) {
    json_t *json = parse(floe_buf_view(&t->head->text));
    edit(json, FLOE_CHECKSUM_MEMBER, NULL);
    edit(json, FLOE_COMMIT_MEMBER, NULL);
    json_t *snapshots = json_object_get(json, "snapshots");
    require(!json_array_append(snapshots, json_array_get(snapshots, 0)) && !json_array_remove(snapshots, 0));
    edit(json, path, value);
    char *text = json_dumps(json, JSON_INDENT(2) | JSON_SORT_KEYS);
    floe_status s = decode(floe_view_of(text), out);
    free(text);
    json_decref(json);
    return s;
}

static void our_files_are_plain_json(void **state) {
    const floe_metadata *head = ((rig *)*state)->t->head;
    floe_view text = floe_buf_view(&head->text);
    require(floe_view_starts(text, floe_view_of("{\"floeberg-checksum\":\"XXH3:")));
    require(!memcmp(text.data + FLOE_METADATA_IDENTITY_SIZE - 32, head->commit_id, 32));
    json_t *json = parse(text);
    require(json_array_size(json_object_get(json, "snapshots")) == 2);
    require(json_array_size(json_object_get(json, "snapshot-log")) == 2);
    require(floe_json_integer(json, "current-snapshot-id", 0) == head->snapshots[1].id);
    json_decref(json);

    require(head->uuid[14] == '4' && strchr("89ab", head->uuid[19]));
    assert_string_equal(floe_metadata_property(head, "gc.enabled"), "false");
    require(!floe_metadata_property(head, "other") && !floe_metadata_ref(head, "other", NULL));
    require(floe_metadata_snapshot_at(head, 2) == floe_metadata_snapshot(head, head->snapshots[1].id));
    require(!floe_metadata_snapshot_at(head, 3) && head->snapshots[0].parent_id == FLOE_NO_SNAPSHOT);
}

static void no_damage_passes(void **state) {
    const floe_metadata *head = ((rig *)*state)->t->head;
    floe_buf text = {0};
    floe_metadata *m;
    assert_ok(floe_buf_set(&text, floe_buf_view(&head->text), &test_error));
    for (size_t length = 0; length < text.len; length++)
        assert_fails(decode(floe_view_at(text.data, length), &m), FLOE_CORRUPT, "of 'v3.metadata.json'");
    for (size_t bit = 0; bit < 8 * text.len; bit += bit < 800 ? 1 : 7) {
        text.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        floe_status s = decode(floe_buf_view(&text), &m);
        /* A damaged name of the checksum hides it, but then all that it covers is intact. */
        require(s == FLOE_CORRUPT || (!s && bit / 8 < strlen(FLOE_CHECKSUM_MEMBER) + 2));
        if (!s) assert_string_equal(m->commit_id, head->commit_id);
        floe_metadata_release(m);
        text.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    floe_buf_release(&text);
}

static void another_engines_file_can_be_built_on(void **state) {
    test_table *t = ((rig *)*state)->t;
    static const floe_property edits[] = {
        {"refs", NULL},
        {"snapshot-log", NULL},
        {"snapshots/1/parent-snapshot-id", "null"},
        {"snapshots/0/summary", "{\"operation\": \"append\"}"},
        {"metadata-log", "[{\"timestamp-ms\": 1, \"metadata-file\": \"x\"}]"},
        {"statistics", "[{\"note\": \"a\\n\\\"snapshots\\\":[\"}]"}};
    for (size_t i = 0; i < FLOE_COUNT(edits); i++) {
        floe_metadata *ours = t->head, *foreign, *next;
        assert_ok(decode_foreign(t, edits[i].key, edits[i].value, &foreign));
        require(!foreign->commit_id[0] && foreign->snapshot_count == 2);
        require(floe_metadata_ref(foreign, FLOE_MAIN_BRANCH, NULL) == &foreign->snapshots[1]);
        t->head = foreign;
        floe_new_file file = made_up_file("data/c", 1);
        floe_change change = {.operation = "append", .added = &file, .added_count = 1};
        assert_ok(table_stage(t, &change, &next, &test_error));
        t->head = ours;

        const char *records;
        json_t *json = parse(floe_buf_view(&next->text));
        assert_ok(floe_snapshot_summary(&next->snapshots[2], "total-records", &records, &test_error));
        assert_string_equal(records, "3");
        require(next->snapshots[2].parent_id == ours->snapshots[1].id &&
                !json_object_get(json, "metadata-log"));
        require(!json_object_get(json, "statistics") == !json_object_get(foreign->root, "statistics"));
        json_decref(json);
        floe_metadata_release(next);
        floe_metadata_release(foreign);
    }
}

/* The next commit would copy the line, and then could not read its own file. */
static void a_broken_snapshot_is_refused_behind_a_right_checksum(void **state) {
    floe_buf text = {0};
    floe_metadata *m;
    assert_ok(floe_buf_set(&text, floe_buf_view(&((rig *)*state)->t->head->text), &test_error));
    char *end = strstr(floe_buf_string(&text), "}\n]");
    require(end);
    *end = '[';
    assert_ok(floe_metadata_text_seal(&text, &test_error));
    assert_fails(floe_metadata_decode(&text, 3, "v3", &m, &test_error), FLOE_CORRUPT,
                 "a snapshot is cut short");
}

static void what_cannot_be_followed_is_refused(void **state) {
    static const struct {
        const char *path, *value;
        floe_status status;
        const char *message;
    } cases[] = {{"properties/" FLOE_FORMAT_PROPERTY, NULL, FLOE_UNSUPPORTED, "not a floeberg store"},
                 {"properties/" FLOE_FORMAT_PROPERTY, "\"3\"", FLOE_UNSUPPORTED, "upgrade floeberg"},
                 {"format-version", "4", FLOE_UNSUPPORTED, "Iceberg format 4"},
                 {"format-version", NULL, FLOE_CORRUPT, "'format-version'"},
                 {"table-uuid", "\"../../../../../../../../../../../../\"", FLOE_CORRUPT, "'table-uuid'"},
                 {"location", "7", FLOE_CORRUPT, "'location'"},
                 {"next-row-id", "-1", FLOE_CORRUPT, "'next-row-id'"},
                 {"last-sequence-number", "1", FLOE_CORRUPT, "impossible 'sequence-number'"},
                 {"last-sequence-number", "9223372036854775807", FLOE_CORRUPT, "'last-sequence-number'"},
                 {"snapshots", "{}", FLOE_CORRUPT, "'snapshots'"},
                 {"snapshots/0/sequence-number", "1", FLOE_CORRUPT, "impossible 'sequence-number'"},
                 {"snapshots/1/snapshot-id", "-1", FLOE_CORRUPT, "impossible 'snapshot-id'"},
                 {"snapshots/1/timestamp-ms", "\"noon\"", FLOE_CORRUPT, "without 'timestamp-ms'"},
                 {"refs/old", "{\"snapshot-id\": 5, \"type\": \"tag\"}", FLOE_CORRUPT, "the ref 'old'"},
                 {"refs/main/type", "\"tag\"", FLOE_CORRUPT, "the branch 'main'"},
                 {"current-snapshot-id", "null", FLOE_CORRUPT, "the branch 'main'"},
                 {"schemas/0/fields/1/name", "\"bytes\"", FLOE_UNSUPPORTED, "changed the column 'size'"},
                 {"schemas/0/fields/4/type", "\"long\"", FLOE_UNSUPPORTED, "changed the column 'mode'"},
                 {"schemas/0/fields/2/required", "false", FLOE_UNSUPPORTED, "changed the column 'modified'"},
                 {"schemas/0/fields/6/id", "7", FLOE_UNSUPPORTED, "dropped the column 'content_pack'"},
                 {"partition-specs/0/fields", "[{}]", FLOE_UNSUPPORTED, "partitioned"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_metadata *m;
        floe_status s = decode_foreign(((rig *)*state)->t, cases[i].path, cases[i].value, &m);
        assert_fails(s ? s : floe_metadata_check_schema(m, &floe_listing_schema, &test_error),
                     cases[i].status, cases[i].message);
        floe_metadata_release(m);
    }
}

static void any_allocation_may_fail_in_decoding(void **state) {
    json_t *json = parse(floe_buf_view(&((rig *)*state)->t->head->text));
    char *foreign = json_dumps(json, JSON_INDENT(1));
    for (uint64_t nth = 1, reached = true; reached; nth++) {
        floe_buf text = {0};
        floe_metadata *m;
        floe_buf_text(&text, foreign);
        test_fail_allocation(nth);
        floe_status s = floe_metadata_decode(&text, 3, "v3", &m, &test_error);
        reached = !test_fail_allocation(0);
        require(s == (reached ? FLOE_NO_MEMORY : FLOE_OK) && !text.data && (m == NULL) == reached);
        floe_metadata_release(m);
    }
    free(foreign);
    json_decref(json);
}

static void *read_summaries(void *metadata) {
    const floe_metadata *m = floe_metadata_retain(metadata);
    const char *value = NULL;
    for (size_t i = 0; i < m->snapshot_count; i++)
        floe_snapshot_summary(&m->snapshots[i], "operation", &value, NULL);
    floe_metadata_release(metadata);
    return (void *)value;
}

static void threads_share_one_parse(void **state) {
    floe_metadata *m;
    pthread_t threads[4];
    void *values[FLOE_COUNT(threads)];
    assert_ok(decode(floe_buf_view(&((rig *)*state)->t->head->text), &m));
    require(!m->snapshots[0].json && !m->snapshots[1].json);
    for (size_t i = 0; i < FLOE_COUNT(threads); i++)
        require(!pthread_create(&threads[i], NULL, read_summaries, m));
    for (size_t i = 0; i < FLOE_COUNT(threads); i++) require(!pthread_join(threads[i], &values[i]));
    for (size_t i = 0; i < FLOE_COUNT(threads); i++) require(values[i] == values[0] && values[i]);
    floe_metadata_release(m);
}

/* ---- Locations ---- */

static void some_locations_are_refused(void **state) {
    (void)state;
    static const floe_property cases[] = {
        {"/a/b c+%é", NULL},  {"/a?b", "'?'"},         {"s3://bucket/p+q r%", NULL},
        {"/a#b", "'#'"},      {"s3://b/a#", "'#'"},    {"s3://b/a?b", "'?'"},
        {"/a\nb", "control"}, {"/a\xff", "not UTF-8"}, {"a/b", "absolute"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_metadata *m;
        floe_status s = floe_metadata_create(cases[i].key, &floe_listing_schema, floe_table_properties, NULL,
                                             &m, &test_error);
        if (cases[i].value)
            assert_fails(s, FLOE_INVALID, cases[i].value);
        else
            require(!s && !strcmp(m->location, cases[i].key[0] == '/' ? "file:///a/b c+%é" : cases[i].key) &&
                    m->number == 1 && !m->snapshot_count);
        floe_metadata_release(m);
    }
}

static void paths_become_names(void **state) {
    (void)state;
    static const struct {
        const char *location, *path, *name;
    } cases[] = {{"/t", "/t/data/a", "data/a"},
                 {"/t/", "file:/t/data/a", "data/a"},
                 {"file:///t", "/t/x/y/z", "x/y/z"},
                 {"s3://b/t", "s3a://b/t/data/a%20", "data/a%20"},
                 {"/t", "/t2/data/a", NULL},
                 {"/t", "/t", NULL},
                 {"/t", "/t/data/", NULL},
                 {"/t", "/t/data/../../a", NULL},
                 {"/t", "/t//a", NULL},
                 {"/t", "", NULL},
                 {"s3://b/t", "b/t/data/a", NULL},
                 {"s3://b", "s3://b2/data/a", NULL}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        const char *name;
        floe_status s = floe_location_name(cases[i].location, cases[i].path, &name, &test_error);
        if (cases[i].name)
            require(!s && !strcmp(name, cases[i].name));
        else
            assert_fails(s, FLOE_UNSUPPORTED, "not inside it");
    }
}

static void a_link_is_the_same_place(void **state) {
    (void)state;
    char *folder = test_folder_new();
    char *real = floe_location_path(folder, "real"), *link = floe_format("file://%s/link/", folder);
    char *link_path = floe_location_path(folder, "link"), *file = floe_location_path(link, "metadata/m.avro");
    const char *name;
    require(!mkdir(real, 0700) && !symlink(real, link_path));
    require(floe_location_same(real, link) && !floe_location_same(real, folder));
    require(floe_location_same("s3://b/t/", "s3a://b/t") && !floe_location_same("s3://b/t", "s3://b/t2"));
    assert_ok(floe_location_name(real, file, &name, &test_error));
    assert_string_equal(name, "metadata/m.avro");
    free(real);
    free(link);
    free(link_path);
    free(file);
    test_folder_remove(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(our_files_are_plain_json),
                                       cmocka_unit_test(no_damage_passes),
                                       cmocka_unit_test(a_broken_snapshot_is_refused_behind_a_right_checksum),
                                       cmocka_unit_test(another_engines_file_can_be_built_on),
                                       cmocka_unit_test(what_cannot_be_followed_is_refused),
                                       cmocka_unit_test(any_allocation_may_fail_in_decoding),
                                       cmocka_unit_test(threads_share_one_parse),
                                       cmocka_unit_test(some_locations_are_refused),
                                       cmocka_unit_test(paths_become_names),
                                       cmocka_unit_test(a_link_is_the_same_place)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
