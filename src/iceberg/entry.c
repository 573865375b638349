/* Fills in the entries of new data files and deletion vectors. */
#include "iceberg/entry.h"

/* The column of a position delete file that names the data file. */
enum { DELETE_FILE_PATH_ID = 2147483546 };

void floe_new_entry_release(floe_new_entry *entry) {
    for (size_t i = 0; i < FLOE_ENTRY_FIELDS; i++) floe_buf_release(&entry->items[i]);
}

/* Sequence numbers and row ids are left for readers to take from the manifest list. */
static void begin(floe_new_entry *entry, int64_t snapshot_id, int content, const char *path,
                  const char *format) {
    memset(entry->values, 0, sizeof entry->values);
    for (size_t i = 0; i < FLOE_ENTRY_FIELDS; i++) floe_buf_clear(&entry->items[i]);
    entry->values[FLOE_ENTRY_STATUS] = floe_avro_number(FLOE_ADDED);
    entry->values[FLOE_ENTRY_SNAPSHOT_ID] = floe_avro_number(snapshot_id);
    entry->values[FLOE_ENTRY_CONTENT] = floe_avro_number(content);
    entry->values[FLOE_ENTRY_PATH] = floe_avro_bytes(floe_view_of(path));
    entry->values[FLOE_ENTRY_FORMAT] = floe_avro_bytes(floe_view_of(format));
}

static floe_status end(const floe_new_entry *entry, floe_error *err) {
    for (size_t i = 0; i < FLOE_ENTRY_FIELDS; i++) FLOE_TRY(floe_buf_status(&entry->items[i], err));
    return FLOE_OK;
}

static floe_avro_value number(uint64_t value) { return floe_avro_number((int64_t)value); }

/* Adds to a map. A list takes `first` alone. */
static void add_item(floe_new_entry *entry, size_t field, uint64_t first, floe_avro_value second) {
    const floe_avro_field *array = &floe_manifest_layout.fields[field];
    floe_avro_encode(&entry->items[field], array->parts, array->count,
                     (floe_avro_value[]){number(first), second});
    entry->values[field] =
        floe_avro_items((size_t)entry->values[field].number + 1, floe_buf_view(&entry->items[field]));
}

floe_status floe_new_entry_of_file(floe_new_entry *entry, int64_t snapshot_id, const char *path,
                                   const floe_new_file *file, floe_error *err) {
    begin(entry, snapshot_id, FLOE_CONTENT_DATA, path, "PARQUET");
    entry->values[FLOE_ENTRY_ROWS] = number(file->rows);
    entry->values[FLOE_ENTRY_FILE_SIZE] = number(file->file_size);
    for (floe_cursor c = floe_cursor_at(file->metrics, path, 0); floe_cursor_left(&c);) {
        floe_metric_kind kind;
        floe_column_metrics m;
        FLOE_TRY(floe_metrics_next(&c, &kind, &m, err));
        if (kind == FLOE_METRIC_SPLIT)
            add_item(entry, FLOE_ENTRY_SPLIT_OFFSETS, m.bytes, (floe_avro_value){0});
        if (kind == FLOE_METRIC_WEIGHT)
            add_item(entry, FLOE_ENTRY_COLUMN_SIZES, FLOE_SIZE_FIELD_ID, number(m.bytes));
        if (kind != FLOE_METRIC_COLUMN) continue;
        add_item(entry, FLOE_ENTRY_COLUMN_SIZES, m.field_id, number(m.bytes));
        add_item(entry, FLOE_ENTRY_VALUE_COUNTS, m.field_id, number(file->rows));
        add_item(entry, FLOE_ENTRY_NULL_COUNTS, m.field_id, number(m.nulls));
        if (m.lower.len) add_item(entry, FLOE_ENTRY_LOWER_BOUNDS, m.field_id, floe_avro_bytes(m.lower));
        if (m.upper.len) add_item(entry, FLOE_ENTRY_UPPER_BOUNDS, m.field_id, floe_avro_bytes(m.upper));
    }
    return end(entry, err);
}

floe_status floe_new_entry_of_vector(floe_new_entry *entry, int64_t snapshot_id, const char *path,
                                     const char *data_path, const floe_vector_place *place, floe_error *err) {
    floe_avro_value data_file = floe_avro_bytes(floe_view_of(data_path));
    begin(entry, snapshot_id, FLOE_CONTENT_POSITION_DELETES, path, "PUFFIN");
    entry->values[FLOE_ENTRY_ROWS] = number(place->cardinality);
    entry->values[FLOE_ENTRY_FILE_SIZE] = number(place->file_size);
    entry->values[FLOE_ENTRY_REFERENCED_FILE] = data_file;
    entry->values[FLOE_ENTRY_CONTENT_OFFSET] = number(place->offset);
    entry->values[FLOE_ENTRY_CONTENT_SIZE] = number(place->length);
    /* PyIceberg finds a vector's file by these bounds. Without them it tries every vector on every file. */
    add_item(entry, FLOE_ENTRY_LOWER_BOUNDS, DELETE_FILE_PATH_ID, data_file);
    add_item(entry, FLOE_ENTRY_UPPER_BOUNDS, DELETE_FILE_PATH_ID, data_file);
    return end(entry, err);
}
