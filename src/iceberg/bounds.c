/* Picks one column's values out of the entries' maps of bounds. */
#include "iceberg/bounds.h"

#include "iceberg/manifest.h"
#include "util/cursor.h"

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
