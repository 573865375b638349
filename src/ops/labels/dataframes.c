/* Reads a dataframe as a table of labels. */
#include "ops/labels/data_rows.h"
#include "ops/labels/parse.h"
#include "table/attributes.h"

/* A listing, as `to_arrow` or an engine gives it, has the first six. They are not labels there. */
static const char *const listed[] = {"attributes", "path",    "size",         "modified",    "checksum",
                                     "mode",       "content", "content_pack", "content_item"};
enum { ALWAYS_LISTED = 6 };

typedef struct {
    floe_data_rows rows;
    floe_naming *naming;
    floe_label_sink sink;
    floe_data_column *attributes; /* of a listing */
    floe_buf stored, merged;
} table;

static void find_listing(table *t) {
    for (size_t i = 0; i < ALWAYS_LISTED; i++)
        if (!floe_data_rows_find(&t->rows, listed[i])) return;
    if (floe_data_rows_find(&t->rows, "attributes")->type->kind != FLOE_DATA_STRING) return;
    for (size_t i = 0; i < FLOE_COUNT(listed); i++) {
        floe_data_column *column = floe_data_rows_find(&t->rows, listed[i]);
        if (column) column->is_label = false;
    }
    t->attributes = floe_data_rows_find(&t->rows, "attributes");
    t->attributes->bytes_type = t->attributes->type;
}

/* Lays the row's other columns over its attributes. */
static floe_status merge_listed(table *t, floe_view *changes, floe_error *err) {
    floe_view text = t->attributes->bytes;
    floe_error flaw;
    text.len = (size_t)floe_min(text.len, FLOE_MAX_ATTRIBUTES + 1);
    FLOE_TRY(floe_buf_set(&t->merged, text, err));
    floe_status s = memchr(text.data, 0, text.len)
                        ? floe_fail(&flaw, FLOE_INVALID, "they hold a NUL")
                        : floe_attributes_check(floe_buf_string(&t->merged), &t->stored, &flaw);
    if (!s) s = floe_attributes_merge(floe_buf_view(&t->stored), *changes, &t->merged, &flaw);
    *changes = floe_buf_view(&t->merged);
    if (s != FLOE_INVALID) return s ? floe_error_copy(err, &flaw) : FLOE_OK;
    return floe_lines_refuse(t->rows.lines, t->rows.lines->number, err, "has bad attributes: %s",
                             flaw.message);
}

static floe_status take_row(table *t, floe_error *err) {
    floe_lines *lines = t->rows.lines;
    floe_view path, lacking, changes = floe_buf_view(&t->rows.labels);
    FLOE_TRY(floe_data_rows_path(&t->rows, t->naming, &path, &lacking, err));
    if (t->attributes && t->attributes->bytes.len) FLOE_TRY(merge_listed(t, &changes, err));
    if (path.len) return t->sink.take(t->sink.self, lines->number, path, changes, err);
    if (!changes.len) return FLOE_OK;
    return floe_lines_refuse(lines, lines->number, err, "has values, but no path in the column %s",
                             floe_quote_view(lacking));
}

static floe_status take_rows(table *t, floe_table_keys *keys, floe_error *err) {
    find_listing(t);
    FLOE_TRY(floe_data_rows_name_files(&t->rows, t->naming, err));
    FLOE_TRY(floe_data_rows_start(&t->rows, err));
    for (bool found;;) {
        FLOE_TRY(floe_data_rows_next(&t->rows, &found, err));
        if (!found) break;
        FLOE_TRY(take_row(t, err));
    }
    if (t->attributes) keys->are_all = false;
    return floe_data_rows_keys(&t->rows, t->rows.lines->options.flags & FLOE_TEXT_GATHER, keys, err);
}

floe_status floe_labels_parse_dataframe(floe_dataframe *dataframe, uint64_t file_bytes, floe_lines *lines,
                                        floe_naming *naming, floe_label_sink sink, floe_table_keys *keys,
                                        floe_error *err) {
    table t = {.naming = naming, .sink = sink};
    floe_status s = floe_data_rows_init(&t.rows, dataframe, lines, file_bytes, err);
    if (!s) s = take_rows(&t, keys, err);
    floe_data_rows_release(&t.rows);
    floe_buf_release(&t.stored);
    floe_buf_release(&t.merged);
    return s;
}
