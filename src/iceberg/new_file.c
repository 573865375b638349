/* Keeps a new file's metrics as one byte string, which is easy to copy and to send. */
#include "iceberg/new_file.h"

static void add_number(floe_buf *metrics, floe_metric_kind kind, uint64_t number) {
    floe_buf_varint(metrics, kind);
    floe_buf_varint(metrics, number);
}

void floe_metrics_add_column(floe_buf *metrics, floe_column_metrics column) {
    add_number(metrics, FLOE_METRIC_COLUMN, column.bytes);
    floe_buf_varint(metrics, column.field_id);
    floe_buf_varint(metrics, column.nulls);
    floe_buf_counted(metrics, floe_view_at(column.lower.data, column.lower.len));
    floe_buf_counted(metrics, floe_view_at(column.upper.data, column.upper.len));
}

void floe_metrics_add_split(floe_buf *metrics, uint64_t offset) {
    add_number(metrics, FLOE_METRIC_SPLIT, offset);
}

void floe_metrics_add_weight(floe_buf *metrics, uint64_t bytes) {
    add_number(metrics, FLOE_METRIC_WEIGHT, bytes);
}

floe_status floe_metrics_next(floe_cursor *c, floe_metric_kind *kind, floe_column_metrics *out,
                              floe_error *err) {
    static const char what[] = "a file's metrics";
    uint64_t code;
    *out = (floe_column_metrics){0};
    FLOE_TRY(floe_cursor_varint(c, what, &code, err));
    FLOE_TRY(floe_cursor_varint(c, what, &out->bytes, err));
    if (code > FLOE_METRIC_WEIGHT || out->bytes > INT64_MAX)
        return floe_cursor_fail(c, err, "%s are out of range", what);
    if ((*kind = (floe_metric_kind)code) != FLOE_METRIC_COLUMN) return FLOE_OK;
    FLOE_TRY(floe_cursor_varint(c, what, &out->field_id, err));
    FLOE_TRY(floe_cursor_varint(c, what, &out->nulls, err));
    FLOE_TRY(floe_cursor_counted(c, what, &out->lower, err));
    return floe_cursor_counted(c, what, &out->upper, err);
}

floe_status floe_new_file_check(const floe_new_file *file, const char *object, floe_error *err) {
    floe_cursor c = floe_cursor_at(file->metrics, object, 0);
    bool fits = file->rows <= INT64_MAX && file->file_size <= INT64_MAX;
    while (fits && floe_cursor_left(&c)) {
        floe_metric_kind kind;
        floe_column_metrics m;
        FLOE_TRY(floe_metrics_next(&c, &kind, &m, err));
        fits = (kind == FLOE_METRIC_WEIGHT || m.bytes <= file->file_size) && m.nulls <= file->rows &&
               m.field_id <= INT32_MAX;
    }
    return fits ? FLOE_OK : floe_cursor_fail(&c, err, "a file's sizes do not fit together");
}
