/* Reads and writes manifests. */
#include "iceberg/manifest.h"

#include "iceberg/fetch.h"
#include "iceberg/location.h"
#include "iceberg/new_file.h"
#include "iceberg/schema.h"
#include "util/cursor.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#define OPTIONAL(id, name, kind)                                                                             \
    { id, name, kind, .optional = true }
/* Iceberg numbers a map's key and value one after the other. */
#define MAP(id, name, key_id, value_kind)                                                                    \
    {                                                                                                        \
        id, name, FLOE_AVRO_MAP, .optional = true, .count = 2, .parts = (const floe_avro_field[]) {          \
            {key_id, "key", .kind = FLOE_AVRO_INT}, { (key_id) + 1, "value", .kind = (value_kind) }          \
        }                                                                                                    \
    }
#define LIST(id, name, item_id, item_kind)                                                                   \
    {                                                                                                        \
        id, name, FLOE_AVRO_LIST, .optional = true, .count = 1, .parts = (const floe_avro_field[]) {         \
            { item_id, "element", .kind = (item_kind) }                                                      \
        }                                                                                                    \
    }

static const floe_avro_field fields[FLOE_ENTRY_FIELDS] = {
    [FLOE_ENTRY_STATUS] = {0, "status", .kind = FLOE_AVRO_INT},
    [FLOE_ENTRY_SNAPSHOT_ID] = OPTIONAL(1, "snapshot_id", FLOE_AVRO_LONG),
    [FLOE_ENTRY_SEQUENCE_NUMBER] = OPTIONAL(3, "sequence_number", FLOE_AVRO_LONG),
    [FLOE_ENTRY_FILE_SEQUENCE_NUMBER] = OPTIONAL(4, "file_sequence_number", FLOE_AVRO_LONG),
    [FLOE_ENTRY_FILE] = {2, "data_file", FLOE_AVRO_RECORD, .count = FLOE_ENTRY_FIELDS - FLOE_ENTRY_CONTENT},
    [FLOE_ENTRY_CONTENT] = {134, "content", .kind = FLOE_AVRO_INT},
    [FLOE_ENTRY_PATH] = {100, "file_path", .kind = FLOE_AVRO_STRING},
    [FLOE_ENTRY_FORMAT] = {101, "file_format", .kind = FLOE_AVRO_STRING},
    [FLOE_ENTRY_PARTITION] = {102, "partition", .kind = FLOE_AVRO_RECORD},
    [FLOE_ENTRY_ROWS] = {103, "record_count", .kind = FLOE_AVRO_LONG},
    [FLOE_ENTRY_FILE_SIZE] = {104, "file_size_in_bytes", .kind = FLOE_AVRO_LONG},
    [FLOE_ENTRY_COLUMN_SIZES] = MAP(108, "column_sizes", 117, FLOE_AVRO_LONG),
    [FLOE_ENTRY_VALUE_COUNTS] = MAP(109, "value_counts", 119, FLOE_AVRO_LONG),
    [FLOE_ENTRY_NULL_COUNTS] = MAP(110, "null_value_counts", 121, FLOE_AVRO_LONG),
    [FLOE_ENTRY_NAN_COUNTS] = MAP(137, "nan_value_counts", 138, FLOE_AVRO_LONG),
    [FLOE_ENTRY_LOWER_BOUNDS] = MAP(125, "lower_bounds", 126, FLOE_AVRO_BYTES),
    [FLOE_ENTRY_UPPER_BOUNDS] = MAP(128, "upper_bounds", 129, FLOE_AVRO_BYTES),
    [FLOE_ENTRY_KEY_METADATA] = OPTIONAL(131, "key_metadata", FLOE_AVRO_BYTES),
    [FLOE_ENTRY_SPLIT_OFFSETS] = LIST(132, "split_offsets", 133, FLOE_AVRO_LONG),
    [FLOE_ENTRY_EQUALITY_IDS] = LIST(135, "equality_ids", 136, FLOE_AVRO_INT),
    [FLOE_ENTRY_SORT_ORDER_ID] = OPTIONAL(140, "sort_order_id", FLOE_AVRO_INT),
    [FLOE_ENTRY_FIRST_ROW_ID] = OPTIONAL(142, "first_row_id", FLOE_AVRO_LONG),
    [FLOE_ENTRY_REFERENCED_FILE] = OPTIONAL(143, "referenced_data_file", FLOE_AVRO_STRING),
    [FLOE_ENTRY_CONTENT_OFFSET] = OPTIONAL(144, "content_offset", FLOE_AVRO_LONG),
    [FLOE_ENTRY_CONTENT_SIZE] = OPTIONAL(145, "content_size_in_bytes", FLOE_AVRO_LONG)};

const floe_avro_layout floe_manifest_layout = {"manifest_entry", fields, FLOE_ENTRY_FIELDS};

static bool has_format(const floe_avro_value *entry, const char *name) {
    floe_view format = entry[FLOE_ENTRY_FORMAT].bytes;
    return format.len == strlen(name) && !strncasecmp((const char *)format.data, name, format.len);
}

/* Fills in what the entry leaves to its manifest. False if it must not leave that much. */
static bool inherit(floe_avro_value *entry, const floe_manifest *manifest, int64_t *next_row_id) {
    bool added = entry[FLOE_ENTRY_STATUS].number == FLOE_ADDED;
    if (!entry[FLOE_ENTRY_SNAPSHOT_ID].present)
        entry[FLOE_ENTRY_SNAPSHOT_ID] = floe_avro_number(manifest->snapshot_id);
    for (size_t i = FLOE_ENTRY_SEQUENCE_NUMBER; added && i <= FLOE_ENTRY_FILE_SEQUENCE_NUMBER; i++)
        if (!entry[i].present) entry[i] = floe_avro_number(manifest->sequence_number);
    if (entry[FLOE_ENTRY_STATUS].number == FLOE_DELETED) return true;
    if (*next_row_id != FLOE_NO_ROW_ID && !entry[FLOE_ENTRY_FIRST_ROW_ID].present) {
        entry[FLOE_ENTRY_FIRST_ROW_ID] = floe_avro_number(*next_row_id);
        if (__builtin_add_overflow(*next_row_id, entry[FLOE_ENTRY_ROWS].number, next_row_id)) return false;
    }
    return entry[FLOE_ENTRY_SEQUENCE_NUMBER].present;
}

/* The index of a field whose value cannot be right, or FLOE_ENTRY_FIELDS. */
static size_t bad_field(const floe_avro_value *entry, floe_manifest_kind kind) {
    for (size_t i = 0; i < FLOE_ENTRY_FIELDS; i++)
        if ((entry[i].number < 0 && i != FLOE_ENTRY_SNAPSHOT_ID) ||
            (fields[i].kind == FLOE_AVRO_STRING && memchr(entry[i].bytes.data, 0, entry[i].bytes.len)))
            return i;
    int64_t content = entry[FLOE_ENTRY_CONTENT].number;
    if (entry[FLOE_ENTRY_STATUS].number >= FLOE_ENTRY_STATUSES) return FLOE_ENTRY_STATUS;
    if (content > FLOE_CONTENT_EQUALITY_DELETES ||
        (content == FLOE_CONTENT_DATA) != (kind == FLOE_DATA_MANIFEST))
        return FLOE_ENTRY_CONTENT;
    if (content != FLOE_CONTENT_POSITION_DELETES || !has_format(entry, "puffin")) return FLOE_ENTRY_FIELDS;
    for (size_t i = FLOE_ENTRY_REFERENCED_FILE; i <= FLOE_ENTRY_CONTENT_SIZE; i++)
        if (!entry[i].present) return i;
    bool fits = floe_fits((uint64_t)entry[FLOE_ENTRY_CONTENT_OFFSET].number,
                          (uint64_t)entry[FLOE_ENTRY_CONTENT_SIZE].number,
                          (uint64_t)entry[FLOE_ENTRY_FILE_SIZE].number);
    return fits ? FLOE_ENTRY_FIELDS : FLOE_ENTRY_CONTENT_SIZE;
}

typedef struct {
    const floe_manifest_list *list;
    floe_manifest_visitor visit;
    void *context;
} reading;

static floe_status decode_manifest(void *context, size_t position, const char *object,
                                   floe_avro_reader *reader, floe_error *err) {
    const reading *r = context;
    const floe_manifest *manifest = &r->list->manifests[position];
    int64_t next_row_id = manifest->kind == FLOE_DATA_MANIFEST ? manifest->first_row_id : FLOE_NO_ROW_ID;
    uint64_t seen[FLOE_ENTRY_STATUSES] = {0};
    for (;;) {
        floe_avro_value *entry;
        FLOE_TRY(floe_avro_reader_next(reader, &entry, err));
        if (!entry) break;
        size_t bad = bad_field(entry, manifest->kind);
        if (bad < FLOE_ENTRY_FIELDS)
            return floe_damaged(err, object, floe_avro_reader_offset(reader),
                                "an entry has a missing or impossible '%s'", fields[bad].name);
        if (!inherit(entry, manifest, &next_row_id))
            return floe_damaged(err, object, floe_avro_reader_offset(reader),
                                "an entry cannot inherit its sequence number or its row ids");
        seen[entry[FLOE_ENTRY_STATUS].number]++;
        FLOE_TRY(r->visit(r->context, position, entry, err));
    }
    if (!memcmp(seen, manifest->files, sizeof seen)) return FLOE_OK;
    return floe_damaged(err, object, floe_avro_reader_offset(reader),
                        "the entries are not as many as the manifest list says, with the last");
}

floe_status floe_manifests_read(floe_backend *backend, const floe_metadata *metadata,
                                const floe_manifest_list *list, const bool *wanted, bool with_metrics,
                                floe_manifest_visitor visit, void *context, floe_error *err) {
    floe_avro_object *objects = calloc(list->count + 1, sizeof *objects);
    floe_status s = objects ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < list->count; i++) {
        const floe_manifest *manifest = &list->manifests[i];
        objects[i].length = manifest->length;
        if (wanted ? wanted[i] : floe_manifest_live_files(manifest) > 0)
            s = floe_location_name(metadata->location, manifest->path, &objects[i].name, err);
    }
    if (!s)
        s = floe_fetch_avro(backend, objects, list->count, &floe_manifest_layout, with_metrics,
                            decode_manifest, &(reading){list, visit, context}, err);
    free(objects);
    return s;
}

static const char *strangeness(const floe_avro_value *entry) {
    if (entry[FLOE_ENTRY_PARTITION].number) return "a partitioned file";
    if (entry[FLOE_ENTRY_KEY_METADATA].present) return "an encrypted file";
    switch (entry[FLOE_ENTRY_CONTENT].number) {
    case FLOE_CONTENT_DATA: return has_format(entry, "parquet") ? NULL : "a data file that is not Parquet";
    case FLOE_CONTENT_POSITION_DELETES: return has_format(entry, "puffin") ? NULL : "a position delete file";
    default: return "an equality delete file";
    }
}

floe_status floe_entry_check(const floe_avro_value *entry, floe_error *err) {
    const char *what = strangeness(entry);
    if (!what) return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED, "another engine has added %s, %s" FLOE_WAY_BACK, what,
                     floe_quote_view(entry[FLOE_ENTRY_PATH].bytes));
}

floe_status floe_bounds_visit(const floe_avro_value *entry, size_t field, const char *object, int field_id,
                              floe_bound_visitor visit, void *context, floe_error *err) {
    floe_cursor items = floe_cursor_at(entry[field].bytes, object, 0);
    for (int64_t i = 0; i < entry[field].number; i++) {
        uint64_t key, length;
        floe_view bound;
        FLOE_TRY(floe_cursor_varint(&items, "a bound", &key, err));
        FLOE_TRY(floe_cursor_varint(&items, "a bound", &length, err));
        FLOE_TRY(floe_cursor_take(&items, (uint64_t)floe_unzigzag(length), "a bound", &bound, err));
        if (floe_unzigzag(key) == field_id)
            FLOE_TRY(visit(context, entry[FLOE_ENTRY_PATH].bytes, bound, err));
    }
    return FLOE_OK;
}

static floe_status keep_bound(void *out, floe_view file, floe_view bound, floe_error *err) {
    (void)file, (void)err;
    *(floe_view *)out = bound;
    return FLOE_OK;
}

/* The bound of one column as a number, if the entry has it in `width` bytes. */
static bool find_bound(const floe_avro_value *entry, size_t field, int field_id, size_t width,
                       uint64_t *out) {
    floe_view bound = {0};
    floe_bounds_visit(entry, field, "", field_id, keep_bound, &bound, NULL);
    if (bound.len == width) *out = floe_load_le(bound.data, width);
    return bound.len == width;
}

static uint64_t find_column_size(const floe_avro_value *entry, int field_id) {
    floe_cursor items = floe_cursor_at(entry[FLOE_ENTRY_COLUMN_SIZES].bytes, "", 0);
    for (uint64_t key, size;
         !floe_cursor_varint(&items, "", &key, NULL) && !floe_cursor_varint(&items, "", &size, NULL);)
        if (floe_unzigzag(key) == field_id) return size >> 1;
    return 0;
}

floe_data_file floe_entry_numbers(const floe_avro_value *entry) {
    const floe_avro_value *first_row_id = &entry[FLOE_ENTRY_FIRST_ROW_ID];
    floe_data_file file = {.rows = (uint64_t)entry[FLOE_ENTRY_ROWS].number,
                           .size = (uint64_t)entry[FLOE_ENTRY_FILE_SIZE].number,
                           .first_row_id = first_row_id->present ? first_row_id->number : FLOE_NO_ROW_ID,
                           .sequence_number = entry[FLOE_ENTRY_SEQUENCE_NUMBER].number,
                           .file_sequence_number = entry[FLOE_ENTRY_FILE_SEQUENCE_NUMBER].number,
                           .weight = find_column_size(entry, FLOE_SIZE_FIELD_ID)};
    uint64_t bound;
    /* A link's mode is above that of every regular file. */
    file.may_have_links =
        !find_bound(entry, FLOE_ENTRY_UPPER_BOUNDS, FLOE_MODE_FIELD_ID, 4, &bound) || bound >= S_IFLNK;
    file.has_one_pack = find_bound(entry, FLOE_ENTRY_LOWER_BOUNDS, FLOE_PACK_FIELD_ID, 8, &file.pack) &&
                        find_bound(entry, FLOE_ENTRY_UPPER_BOUNDS, FLOE_PACK_FIELD_ID, 8, &bound) &&
                        bound == file.pack;
    if (find_bound(entry, FLOE_ENTRY_UPPER_BOUNDS, FLOE_ITEM_FIELD_ID, 4, &bound)) file.items = bound + 1;
    return file;
}

floe_status floe_manifest_bounds(floe_view manifest, const char *object, int field_id,
                                 floe_bound_visitor visit, void *context, floe_error *err) {
    floe_avro_reader *reader;
    floe_avro_value *entry;
    FLOE_TRY(floe_avro_reader_new(manifest, object, &floe_manifest_layout, true, &reader, err));
    floe_status s = FLOE_OK;
    while (!s && !(s = floe_avro_reader_next(reader, &entry, err)) && entry)
        for (size_t field = FLOE_ENTRY_LOWER_BOUNDS; !s && field <= FLOE_ENTRY_UPPER_BOUNDS; field++)
            s = floe_bounds_visit(entry, field, object, field_id, visit, context, err);
    floe_avro_reader_free(reader);
    return s;
}

/* ---- Writing ---- */

floe_manifest_writer floe_manifest_writer_start(floe_manifest_kind kind,
                                                const floe_snapshot_identity *snapshot) {
    return (floe_manifest_writer){.manifest = {.kind = kind,
                                               .snapshot_id = snapshot->id,
                                               .sequence_number = snapshot->sequence_number,
                                               .min_sequence_number = snapshot->sequence_number,
                                               .first_row_id = FLOE_NO_ROW_ID}};
}

/* Saturates where no table's count of rows can be, so that the limit on row ids is met instead. */
static void add_rows(uint64_t *sum, const floe_avro_value *entry) {
    *sum = floe_min(*sum + (uint64_t)entry[FLOE_ENTRY_ROWS].number, INT64_MAX);
}

void floe_manifest_writer_add(floe_manifest_writer *writer, const floe_avro_value *entry) {
    floe_manifest *manifest = &writer->manifest;
    const floe_avro_value *sequence_number = &entry[FLOE_ENTRY_SEQUENCE_NUMBER];
    int64_t status = entry[FLOE_ENTRY_STATUS].number;
    floe_avro_encode(&writer->records, fields, FLOE_ENTRY_FIELDS, entry);
    writer->count++;
    manifest->files[status]++;
    add_rows(&manifest->rows[status], entry);
    if (status == FLOE_DELETED) return;
    if (sequence_number->present && sequence_number->number < manifest->min_sequence_number)
        manifest->min_sequence_number = sequence_number->number;
    if (manifest->kind == FLOE_DATA_MANIFEST && !entry[FLOE_ENTRY_FIRST_ROW_ID].present)
        add_rows(&writer->rows_without_id, entry);
}

floe_status floe_manifest_put(floe_manifest_output to, floe_manifest_writer *writer, char **path,
                              floe_error *err) {
    floe_buf schema = {0}, file = {0};
    floe_buf_json(&schema, floe_schema_find(to.root, to.schema_id));
    writer->manifest.spec_id = floe_json_integer(to.root, "default-spec-id", 0);
    // clang-format off
    const char *const header[] = {
        "format-version", "3",
        "content", writer->manifest.kind == FLOE_DATA_MANIFEST ? "data" : "deletes",
        "schema", floe_buf_string(&schema),
        "schema-id", floe_decimal(to.schema_id),
        "partition-spec", "[]",
        "partition-spec-id", floe_decimal(writer->manifest.spec_id),
        NULL};
    // clang-format on
    floe_status s = floe_buf_status(&schema, err);
    if (!s) s = floe_avro_write(&floe_manifest_layout, header, &writer->records, writer->count, &file, err);
    if (!s) s = floe_avro_put(to, "manifest", &file, path, err);
    writer->manifest.length = file.len;
    floe_buf_release(&file);
    floe_buf_release(&schema);
    return s;
}
