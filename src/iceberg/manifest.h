/* Manifests: one entry for each data file or deletion vector. */
#ifndef FLOE_ICEBERG_MANIFEST_H
#define FLOE_ICEBERG_MANIFEST_H

#include "iceberg/files.h"
#include "iceberg/manifest_list.h"

/* An entry is an array of floe_avro_value with these indexes: every field of Iceberg's version 3. */
enum {
    FLOE_ENTRY_STATUS,
    FLOE_ENTRY_SNAPSHOT_ID,
    FLOE_ENTRY_SEQUENCE_NUMBER,
    FLOE_ENTRY_FILE_SEQUENCE_NUMBER,
    FLOE_ENTRY_FILE,
    FLOE_ENTRY_CONTENT,
    FLOE_ENTRY_PATH,
    FLOE_ENTRY_FORMAT,
    FLOE_ENTRY_PARTITION,
    FLOE_ENTRY_ROWS,
    FLOE_ENTRY_FILE_SIZE,
    FLOE_ENTRY_COLUMN_SIZES,
    FLOE_ENTRY_VALUE_COUNTS,
    FLOE_ENTRY_NULL_COUNTS,
    FLOE_ENTRY_NAN_COUNTS,
    FLOE_ENTRY_LOWER_BOUNDS,
    FLOE_ENTRY_UPPER_BOUNDS,
    FLOE_ENTRY_KEY_METADATA,
    FLOE_ENTRY_SPLIT_OFFSETS,
    FLOE_ENTRY_EQUALITY_IDS,
    FLOE_ENTRY_SORT_ORDER_ID,
    FLOE_ENTRY_FIRST_ROW_ID,
    FLOE_ENTRY_REFERENCED_FILE,
    FLOE_ENTRY_CONTENT_OFFSET,
    FLOE_ENTRY_CONTENT_SIZE,
    FLOE_ENTRY_FIELDS
};
enum { FLOE_CONTENT_DATA, FLOE_CONTENT_POSITION_DELETES, FLOE_CONTENT_EQUALITY_DELETES };

extern const floe_avro_layout floe_manifest_layout;

/* ---- Reading ---- */

/* Gets an entry of the manifest at `position` in its list, lent for the call and free to change. What the
 * entry inherits is filled in, no number but an id is negative, and no path holds a NUL. */
typedef floe_status (*floe_manifest_visitor)(void *context, size_t position, floe_avro_value *entry,
                                             floe_error *err);

/* Reads the manifests of a list in parallel, visits every entry, deleted ones too, and checks their number.
 * `wanted` picks among them, or is NULL for all that have live files. Without `with_metrics`, the
 * entries' maps and lists lack their items. */
floe_status floe_manifests_read(floe_backend *backend, const floe_metadata *metadata,
                                const floe_manifest_list *list, const bool *wanted, bool with_metrics,
                                floe_manifest_visitor visit, void *context, floe_error *err);

/* FLOE_UNSUPPORTED with the reason unless the entry is a plain Parquet file or a deletion vector. */
floe_status floe_entry_check(const floe_avro_value *entry, floe_error *err);

/* A data file without its names and its vector. Without the entry's metrics, it has what they do not tell. */
floe_data_file floe_entry_numbers(const floe_avro_value *entry);

/* Where the vector of an entry lies, in the object `name`. */
static inline floe_vector_place floe_entry_vector(const floe_avro_value *entry, const char *name) {
    return (floe_vector_place){
        name, (uint64_t)entry[FLOE_ENTRY_FILE_SIZE].number, (uint64_t)entry[FLOE_ENTRY_CONTENT_OFFSET].number,
        (uint64_t)entry[FLOE_ENTRY_CONTENT_SIZE].number, (uint64_t)entry[FLOE_ENTRY_ROWS].number};
}

/* Gets the stored path of a file, and its lower or its upper bound. */
typedef floe_status (*floe_bound_visitor)(void *context, floe_view file, floe_view bound, floe_error *err);

/* Visits the bound of one column, if the entry has it. `field` picks the lower or the upper bounds. */
floe_status floe_bounds_visit(const floe_avro_value *entry, size_t field, const char *object, int field_id,
                              floe_bound_visitor visit, void *context, floe_error *err);

/* Visits the bounds of one column in all entries, deleted ones too. `object` names `manifest` in messages. */
floe_status floe_manifest_bounds(floe_view manifest, const char *object, int field_id,
                                 floe_bound_visitor visit, void *context, floe_error *err);

/* ---- Writing ---- */

typedef struct {
    floe_manifest manifest;   /* what its list will say, but for the path and the first row id */
    uint64_t rows_without_id; /* the row ids that readers will assign, counting from that one */
    uint64_t count;
    floe_buf records;
} floe_manifest_writer;

/* Starts a manifest of `snapshot`. The caller releases `records`. */
floe_manifest_writer floe_manifest_writer_start(floe_manifest_kind kind,
                                                const floe_snapshot_identity *snapshot);
void floe_manifest_writer_add(floe_manifest_writer *writer, const floe_avro_value *entry);
/* Writes the file under a new name. `*path` is as stored, from malloc. */
floe_status floe_manifest_put(floe_manifest_output to, floe_manifest_writer *writer, char **path,
                              floe_error *err);

#endif
