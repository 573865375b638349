/* Reads and writes manifest lists. */
#include "iceberg/manifest_list.h"

#include "iceberg/fetch.h"
#include "iceberg/location.h"
#include "iceberg/schema.h"
#include "util/cursor.h"
#include "util/json.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PATH,
    LENGTH,
    SPEC_ID,
    CONTENT,
    SEQUENCE_NUMBER,
    MIN_SEQUENCE_NUMBER,
    SNAPSHOT_ID,
    ADDED_FILES,
    EXISTING_FILES,
    DELETED_FILES,
    ADDED_ROWS,
    EXISTING_ROWS,
    DELETED_ROWS,
    PARTITIONS,
    KEY_METADATA,
    FIRST_ROW_ID,
    FIELDS
};
static const int files_field[FLOE_ENTRY_STATUSES] = {EXISTING_FILES, ADDED_FILES, DELETED_FILES};
static const int rows_field[FLOE_ENTRY_STATUSES] = {EXISTING_ROWS, ADDED_ROWS, DELETED_ROWS};

static const floe_avro_field partition_summary[] = {
    {509, "contains_null", FLOE_AVRO_BOOLEAN, .optional = false},
    {518, "contains_nan", FLOE_AVRO_BOOLEAN, .optional = true},
    {510, "lower_bound", FLOE_AVRO_BYTES, .optional = true},
    {511, "upper_bound", FLOE_AVRO_BYTES, .optional = true}};

static const floe_avro_field fields[FIELDS] = {
    [PATH] = {500, "manifest_path", .kind = FLOE_AVRO_STRING},
    [LENGTH] = {501, "manifest_length", .kind = FLOE_AVRO_LONG},
    [SPEC_ID] = {502, "partition_spec_id", .kind = FLOE_AVRO_INT},
    [CONTENT] = {517, "content", .kind = FLOE_AVRO_INT},
    [SEQUENCE_NUMBER] = {515, "sequence_number", .kind = FLOE_AVRO_LONG},
    [MIN_SEQUENCE_NUMBER] = {516, "min_sequence_number", .kind = FLOE_AVRO_LONG},
    [SNAPSHOT_ID] = {503, "added_snapshot_id", .kind = FLOE_AVRO_LONG},
    [ADDED_FILES] = {504, "added_files_count", .kind = FLOE_AVRO_INT},
    [EXISTING_FILES] = {505, "existing_files_count", .kind = FLOE_AVRO_INT},
    [DELETED_FILES] = {506, "deleted_files_count", .kind = FLOE_AVRO_INT},
    [ADDED_ROWS] = {512, "added_rows_count", .kind = FLOE_AVRO_LONG},
    [EXISTING_ROWS] = {513, "existing_rows_count", .kind = FLOE_AVRO_LONG},
    [DELETED_ROWS] = {514, "deleted_rows_count", .kind = FLOE_AVRO_LONG},
    [PARTITIONS] = {507, "partitions", FLOE_AVRO_RECORD_LIST, .optional = true,
                    .count = FLOE_COUNT(partition_summary), .parts = partition_summary, .element_id = 508},
    [KEY_METADATA] = {519, "key_metadata", FLOE_AVRO_BYTES, .optional = true},
    [FIRST_ROW_ID] = {520, "first_row_id", FLOE_AVRO_LONG, .optional = true}};

const floe_avro_layout floe_manifest_list_layout = {"manifest_file", fields, FIELDS};

const char *const floe_total_files_key[FLOE_MANIFEST_KINDS] = {"total-data-files", "total-delete-files"};
const char *const floe_total_rows_key[FLOE_MANIFEST_KINDS] = {"total-records", "total-position-deletes"};

floe_tally floe_manifest_list_tally(const floe_manifest_list *list, floe_manifest_kind kind) {
    floe_tally tally = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (list->manifests[i].kind != kind) continue;
        tally.files += floe_manifest_live_files(&list->manifests[i]);
        tally.rows += floe_manifest_live_rows(&list->manifests[i]);
    }
    return tally;
}

void floe_manifest_list_release(floe_manifest_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->manifests[i].path);
    free(list->manifests);
    *list = (floe_manifest_list){0};
}

floe_status floe_manifest_list_add(floe_manifest_list *list, const floe_manifest *manifest, floe_view path,
                                   floe_error *err) {
    if (!floe_array_reserve(list->manifests, list->cap, list->count + 1)) return floe_no_memory(err);
    floe_manifest *copy = &list->manifests[list->count];
    *copy = *manifest;
    if (!(copy->path = strndup((const char *)path.data, path.len))) return floe_no_memory(err);
    list->count++;
    return FLOE_OK;
}

/* The name of a field whose value cannot be right, or NULL. */
static const char *bad_field(const floe_avro_value *values) {
    for (size_t i = 0; i < FIELDS; i++)
        if (values[i].number < 0 && i != SNAPSHOT_ID) return fields[i].name;
    if (memchr(values[PATH].bytes.data, 0, values[PATH].bytes.len)) return fields[PATH].name;
    if (!values[LENGTH].number) return fields[LENGTH].name;
    return values[CONTENT].number < FLOE_MANIFEST_KINDS ? NULL : fields[CONTENT].name;
}

static floe_status decode_list(floe_avro_reader *reader, const char *object, floe_manifest_list *list,
                               floe_error *err) {
    for (;;) {
        floe_avro_value *values;
        FLOE_TRY(floe_avro_reader_next(reader, &values, err));
        if (!values) return FLOE_OK;
        const char *bad = bad_field(values);
        if (bad)
            return floe_damaged(err, object, floe_avro_reader_offset(reader),
                                "a manifest has an impossible '%s'", bad);
        if (values[KEY_METADATA].present)
            return floe_fail(err, FLOE_UNSUPPORTED, "%s lists an encrypted manifest", floe_quote(object));
        floe_manifest manifest = {.length = (uint64_t)values[LENGTH].number,
                                  .kind = (floe_manifest_kind)values[CONTENT].number,
                                  .partitioned = values[PARTITIONS].number != 0,
                                  .spec_id = values[SPEC_ID].number,
                                  .snapshot_id = values[SNAPSHOT_ID].number,
                                  .sequence_number = values[SEQUENCE_NUMBER].number,
                                  .min_sequence_number = values[MIN_SEQUENCE_NUMBER].number,
                                  .first_row_id = values[FIRST_ROW_ID].present ? values[FIRST_ROW_ID].number
                                                                               : FLOE_NO_ROW_ID};
        for (size_t i = 0; i < FLOE_ENTRY_STATUSES; i++) {
            manifest.files[i] = (uint64_t)values[files_field[i]].number;
            manifest.rows[i] = (uint64_t)values[rows_field[i]].number;
        }
        FLOE_TRY(floe_manifest_list_add(list, &manifest, values[PATH].bytes, err));
    }
}

typedef struct {
    const floe_snapshot *snapshot;
    floe_manifest_list *list;
} loading;

/* A list without a checksum that is cut between two blocks is still good Avro. Only the summary can tell. */
static floe_status check_complete(const loading *l, const char *url, uint64_t end, floe_error *err) {
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) {
        uint64_t listed = floe_manifest_list_tally(l->list, kind).files, stated = 0;
        FLOE_TRY(floe_snapshot_figure(l->snapshot, floe_total_files_key[kind], &stated, err));
        if (listed < stated)
            return floe_damaged(err, url, end,
                                "'%s' is %" PRIu64 ", but the list reaches only %" PRIu64
                                " with its last manifest",
                                floe_total_files_key[kind], stated, listed);
    }
    return FLOE_OK;
}

floe_status floe_manifest_list_read(floe_avro_reader *reader, const char *object,
                                    const floe_snapshot *snapshot, floe_manifest_list *list,
                                    floe_error *err) {
    FLOE_TRY(decode_list(reader, object, list, err));
    if (!snapshot || floe_avro_reader_has_checksum(reader)) return FLOE_OK;
    return check_complete(&(loading){snapshot, list}, object, floe_avro_reader_offset(reader), err);
}

static floe_status decode_arrival(void *context, size_t index, const char *url, floe_avro_reader *reader,
                                  floe_error *err) {
    (void)index;
    const loading *l = context;
    return floe_manifest_list_read(reader, url, l->snapshot, l->list, err);
}

floe_status floe_manifest_list_load(floe_backend *backend, const floe_metadata *metadata,
                                    const floe_snapshot *snapshot, floe_manifest_list *list,
                                    floe_error *err) {
    if (!snapshot) return FLOE_OK;
    const char *path;
    floe_avro_object object = {0};
    FLOE_TRY(floe_snapshot_manifest_list(snapshot, &path, err));
    FLOE_TRY(floe_location_name(metadata->location, path, &object.name, err));
    return floe_fetch_avro(backend, &object, 1, &floe_manifest_list_layout, false, decode_arrival,
                           &(loading){snapshot, list}, err);
}

floe_status floe_manifest_list_check(const floe_manifest_list *list, floe_error *err) {
    for (size_t i = 0; i < list->count; i++)
        if (list->manifests[i].partitioned && floe_manifest_live_files(&list->manifests[i]))
            return floe_fail(err, FLOE_UNSUPPORTED,
                             "another engine has added partitioned files, in %s" FLOE_WAY_BACK,
                             floe_quote(list->manifests[i].path));
    return FLOE_OK;
}

static void encode_manifest(floe_buf *out, const floe_manifest *manifest) {
    floe_avro_value values[FIELDS] = {[PATH] = floe_avro_bytes(floe_view_of(manifest->path)),
                                      [LENGTH] = floe_avro_number((int64_t)manifest->length),
                                      [SPEC_ID] = floe_avro_number(manifest->spec_id),
                                      [CONTENT] = floe_avro_number(manifest->kind),
                                      [SEQUENCE_NUMBER] = floe_avro_number(manifest->sequence_number),
                                      [MIN_SEQUENCE_NUMBER] = floe_avro_number(manifest->min_sequence_number),
                                      [SNAPSHOT_ID] = floe_avro_number(manifest->snapshot_id),
                                      [PARTITIONS] = floe_avro_items(0, floe_view_of(""))};
    for (size_t i = 0; i < FLOE_ENTRY_STATUSES; i++) {
        values[files_field[i]] = floe_avro_number((int64_t)manifest->files[i]);
        values[rows_field[i]] = floe_avro_number((int64_t)manifest->rows[i]);
    }
    if (manifest->first_row_id >= 0) values[FIRST_ROW_ID] = floe_avro_number(manifest->first_row_id);
    floe_avro_encode(out, fields, FIELDS, values);
}

floe_status floe_manifest_list_encode(const floe_manifest_list *list, const floe_snapshot_identity *snapshot,
                                      floe_buf *out, floe_error *err) {
    const char *parent = snapshot->parent_id == FLOE_NO_SNAPSHOT ? "null" : floe_decimal(snapshot->parent_id);
    // clang-format off
    const char *const header[] = {
        "format-version", "3",
        "snapshot-id", floe_decimal(snapshot->id),
        "parent-snapshot-id", parent,
        "sequence-number", floe_decimal(snapshot->sequence_number),
        "first-row-id", floe_decimal(snapshot->first_row_id),
        FLOE_LIST_FORMAT_KEY, floe_decimal(FLOE_FORMAT_VERSION),
        snapshot->branch ? FLOE_LIST_BRANCH_KEY : NULL, snapshot->branch,
        NULL};
    // clang-format on
    floe_buf records = {0};
    for (size_t i = 0; i < list->count; i++) encode_manifest(&records, &list->manifests[i]);
    floe_status s = floe_avro_write(&floe_manifest_list_layout, header, &records, list->count, out, err);
    floe_buf_release(&records);
    return s;
}

floe_manifest_output floe_manifest_output_of(const floe_draft *draft, floe_write_queue *write_queue) {
    return (floe_manifest_output){write_queue, draft->env, floe_json_string(draft->root, "location"),
                                  draft->root, floe_json_integer(draft->root, "current-schema-id", 0)};
}

floe_status floe_avro_put(floe_manifest_output to, const char *kind, const floe_buf *file, char **path,
                          floe_error *err) {
    char name[48];
    snprintf(name, sizeof name, "metadata/%s-%016" PRIx64 ".avro", kind, floe_random(to.env));
    FLOE_TRY(floe_write_queue_put(to.write_queue, name, floe_buf_view(file), err));
    return (*path = floe_location_path(to.location, name)) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_manifest_list_put(floe_manifest_output to, const floe_manifest_list *list,
                                   const floe_snapshot_identity *snapshot, char **path, floe_error *err) {
    floe_buf file = {0};
    floe_status s = floe_manifest_list_encode(list, snapshot, &file, err);
    if (!s) s = floe_avro_put(to, floe_identity_is_content(snapshot) ? "content" : "snap", &file, path, err);
    floe_buf_release(&file);
    return s;
}
