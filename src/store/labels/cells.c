/* Reads CSV and TSV: the header gives keys, and each row an object of strings. */
#include "format/text/csv.h"
#include "store/labels/parse.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>

typedef struct {
    floe_lines *lines;
    floe_csv_row header, row;
    size_t path_column, named; /* the latter: the columns up to the last one with a name */
    floe_buf keys, name, changes;
    size_t *key_starts; /* in `keys`, of each column and of the end. A key is in JSON, with its colon */
} table;

static floe_view name_of(const table *t, size_t column) {
    return floe_text_trim(floe_csv_text(&t->header, column));
}

static floe_view key_of(const table *t, size_t column) {
    if (column >= t->named) return floe_view_of("");
    return floe_view_at(floe_buf_view(&t->keys).data + t->key_starts[column],
                        t->key_starts[column + 1] - t->key_starts[column]);
}

static floe_status find_path_column(table *t, floe_error *err) {
    t->path_column = SIZE_MAX;
    for (size_t i = 0; i < t->header.count; i++) {
        floe_view name = name_of(t, i);
        if (name.len) t->named = i + 1;
        /* Such as the end of a name whose first line was taken for a title. */
        if (!t->header.cells[i].quoted && name.len && name.data[name.len - 1] == '"')
            return floe_lines_refuse(t->lines, t->header.line, err, "has a stray quote in the column name %s",
                                     floe_quote_view(name));
        if (!floe_csv_is_named(name, "path")) continue;
        if (t->path_column != SIZE_MAX)
            return floe_lines_refuse(t->lines, t->header.line, err, "has two columns named path");
        t->path_column = i;
    }
    if (t->path_column != SIZE_MAX) return FLOE_OK;
    return floe_lines_refuse(t->lines, t->header.line, err, "has no column named path");
}

/* `seen` has the keys so far. */
static floe_status add_key(table *t, floe_view name, bool lower, json_t *seen, floe_error *err) {
    floe_buf_clear(&t->name);
    (lower ? floe_buf_lower_case : floe_buf_view_append)(&t->name, name);
    FLOE_TRY(floe_buf_status(&t->name, err));
    const char *key = floe_buf_string(&t->name);
    if (json_object_get(seen, key))
        return floe_lines_refuse(t->lines, t->header.line, err, "has two columns named %s", floe_quote(key));
    if (json_object_set_new_nocheck(seen, key, json_true())) return floe_no_memory(err);
    if (!floe_view_equal(name, floe_buf_view(&t->name)))
        floe_lines_warn(
            t->lines, FLOE_GUESS_CASE, t->header.line,
            "has names like %s, which become keys like %s. To keep them, write path in small letters",
            floe_quote_view(name), floe_quote(key));
    floe_buf_json_string(&t->keys, floe_buf_view(&t->name));
    floe_buf_byte(&t->keys, ':');
    return floe_buf_status(&t->keys, err);
}

static floe_status read_header(table *t, floe_error *err) {
    FLOE_TRY(floe_csv_split(&t->header, t->lines, err));
    FLOE_TRY(find_path_column(t, err));
    /* "Path" or "PATH" shows that capitals are the header's style, and not part of its names. */
    bool lower = !floe_view_equal(name_of(t, t->path_column), floe_view_of("path"));
    json_t *seen = json_object();
    t->key_starts = calloc(t->named + 1, sizeof *t->key_starts);
    floe_status s = seen && t->key_starts ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < t->named; i++) {
        if (i != t->path_column && name_of(t, i).len) s = add_key(t, name_of(t, i), lower, seen, err);
        t->key_starts[i + 1] = t->keys.len;
    }
    json_decref(seen);
    return s;
}

/* Tables get joined with cat. */
static bool repeats_header(const table *t) {
    for (size_t i = 0; i < floe_max(t->row.count, t->named); i++)
        if (!floe_view_equal(floe_csv_text(&t->row, i), floe_csv_text(&t->header, i))) return false;
    return true;
}

static floe_status add_cell(table *t, size_t column, floe_error *err) {
    floe_view key = key_of(t, column), value = floe_csv_text(&t->row, column);
    if (!value.len || column == t->path_column) return FLOE_OK;
    if (key.len) {
        floe_buf_byte(&t->changes, t->changes.len ? ',' : '{');
        floe_buf_view_append(&t->changes, key);
        floe_buf_json_string(&t->changes, value);
        if (t->changes.len < FLOE_MAX_ATTRIBUTES) return FLOE_OK;
        return floe_lines_refuse(t->lines, t->row.line, err, "has attributes past the limit of %d bytes",
                                 FLOE_MAX_ATTRIBUTES);
    }
    if (column)
        return floe_lines_refuse(
            t->lines, t->row.line, err,
            "has %s in column %zu, which has no name: name it, or put quotes around a cell that "
            "holds the separator",
            floe_quote_view(value), column + 1);
    /* pandas and R number their rows so. */
    floe_lines_warn(t->lines, FLOE_GUESS_ROW_NUMBERS, t->header.line,
                    "gives the first column no name, so it is left out");
    return FLOE_OK;
}

static floe_status read_row(table *t, floe_label_sink sink, floe_error *err) {
    floe_csv_row *row = &t->row;
    FLOE_TRY(floe_csv_split(row, t->lines, err));
    if (!row->text.len || repeats_header(t)) return FLOE_OK;
    floe_view path = floe_csv_text(row, t->path_column);
    if (!path.len)
        return floe_lines_refuse(t->lines, row->line, err, "has values, but no path in column %zu",
                                 t->path_column + 1);
    floe_buf_clear(&t->changes);
    for (size_t i = 0; i < row->count; i++) FLOE_TRY(add_cell(t, i, err));
    if (t->changes.len) floe_buf_byte(&t->changes, '}');
    FLOE_TRY(floe_buf_status(&t->changes, err));
    if (row->count < t->named)
        floe_lines_warn(t->lines, FLOE_GUESS_SHORT_ROW, row->line,
                        "has %zu of %zu cells, so the last count as empty", row->count, t->named);
    if (row->cells[t->path_column].padded && !t->header.cells[t->path_column].padded)
        floe_lines_warn(t->lines, FLOE_GUESS_SPACES, row->line,
                        "has white space around %s, which is dropped. To keep it, put the path in quotes",
                        floe_quote_view(path));
    return sink.take(sink.self, row->line, path, floe_buf_view(&t->changes), err);
}

floe_status floe_labels_parse_cells(floe_lines *lines, char separator, floe_label_sink sink,
                                    floe_error *err) {
    table t = {.lines = lines, .header.separator = separator, .row.separator = separator};
    floe_status s = read_header(&t, err);
    while (!s && !(s = floe_lines_next(lines, err)) && !lines->ended) s = read_row(&t, sink, err);
    floe_csv_release(&t.header);
    floe_csv_release(&t.row);
    floe_buf_release(&t.keys);
    floe_buf_release(&t.name);
    floe_buf_release(&t.changes);
    free(t.key_starts);
    return s;
}
