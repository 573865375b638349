/* Reads CSV and TSV: the header gives keys, and each row an object of strings. */
#include "format/text/quotes.h"
#include "ops/labels/parse.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>

typedef struct {
    floe_lines *lines;
    floe_naming *naming;
    floe_csv_row header, row;
    bool has_header, knows_quotes, had_comma;
    size_t path_column; /* SIZE_MAX with a template, whose columns are labels too */
    size_t named;       /* the columns up to the last one with a name */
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

static floe_status check_name(const table *t, size_t column, floe_error *err) {
    floe_view name = name_of(t, column);
    /* Such as the end of a name whose first line was taken for a title. */
    if (t->header.line > 1 && !t->header.quotes_are_text && !t->header.cells[column].quoted && name.len &&
        name.data[name.len - 1] == '"')
        return floe_lines_refuse(t->lines, t->header.line, err, "has a stray quote in the column name %s",
                                 floe_quote_view(name));
    if (t->naming->is_given || column == t->path_column ||
        floe_naming_fit(t->naming, name) < FLOE_FIT_ANY_CASE)
        return FLOE_OK;
    return floe_lines_refuse(t->lines, t->header.line, err, "has two columns named %.200s",
                             floe_buf_string(&t->naming->fields[0].name));
}

static floe_status find_path_column(table *t, floe_error *err) {
    floe_view *names = calloc(t->header.count, sizeof *names);
    if (!names) return floe_no_memory(err);
    for (size_t i = 0; i < t->header.count; i++)
        if ((names[i] = name_of(t, i)).len) t->named = i + 1;
    floe_status s = floe_naming_choose(t->naming, names, t->header.count, t->lines, t->header.line, err);
    free(names);
    if (!t->naming->is_template) t->path_column = t->naming->fields[0].column;
    for (size_t i = 0; !s && i < t->header.count; i++) s = check_name(t, i, err);
    return s;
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
        floe_lines_warn(t->lines, FLOE_GUESS_CASE, t->header.line,
                        "has names like %s, which become keys like %s. To keep them, give %s%s",
                        floe_quote_view(name), floe_quote(key), floe_text_column_option(&t->lines->options),
                        floe_quote_view(name_of(t, t->path_column)));
    floe_buf_json_string(&t->keys, floe_buf_view(&t->name));
    floe_buf_byte(&t->keys, ':');
    return floe_buf_status(&t->keys, err);
}

static bool has_capital(floe_view name) {
    while (name.len && (name.data[0] < 'A' || name.data[0] > 'Z')) name = floe_view_from(name, 1);
    return name.len;
}

static floe_status read_header(table *t, floe_error *err) {
    FLOE_TRY(floe_csv_split(&t->header, t->lines, err));
    FLOE_TRY(find_path_column(t, err));
    /* "Path" or "PATH" shows that capitals are the header's style, and not part of its names. */
    bool lower = !t->naming->is_given && has_capital(name_of(t, t->path_column));
    for (size_t i = 0; i < t->header.count; i++) t->knows_quotes |= t->header.cells[i].quoted;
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

/* Without a header, the first row tells how many columns there are. */
static floe_status number_columns(table *t, floe_error *err) {
    t->named = t->row.count;
    if (!(t->key_starts = calloc(t->named + 1, sizeof *t->key_starts))) return floe_no_memory(err);
    for (size_t i = 0; i < t->named; i++) {
        floe_buf_printf(&t->keys, "\"column%zu\":", i + 1);
        t->key_starts[i + 1] = t->keys.len;
    }
    return floe_buf_status(&t->keys, err);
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

static floe_status split_row(table *t, floe_error *err) {
    floe_lines *lines = t->lines;
    size_t columns = t->named ? t->named : floe_csv_count_cells(lines->line, t->row.separator);
    if (!t->knows_quotes && memchr(lines->line.data, '"', lines->line.len)) {
        t->knows_quotes = true;
        FLOE_TRY(floe_csv_settle_quotes(&t->row, lines, floe_max(columns, t->header.count),
                                        t->naming->fields[0].column, t->had_comma, err));
    }
    if (!t->knows_quotes && !t->had_comma) t->had_comma = memchr(lines->line.data, ',', lines->line.len);
    FLOE_TRY(floe_csv_split(&t->row, lines, err));
    if (lines->options.quotes) return FLOE_OK;
    return floe_csv_check_merged(&t->row, lines, columns, t->naming->fields[0].column, err);
}

static floe_status make_path(table *t, floe_view *path, floe_error *err) {
    for (floe_naming_field *field = t->naming->fields; field < t->naming->fields + t->naming->count;
         field++) {
        floe_view value = floe_csv_text(&t->row, field->column);
        if (!value.len)
            return floe_lines_refuse(t->lines, t->row.line, err, "has values, but no path in column %zu",
                                     field->column + 1);
        if (t->row.cells[field->column].padded && !(t->has_header && t->header.cells[field->column].padded))
            floe_lines_warn(t->lines, FLOE_GUESS_SPACES, t->row.line,
                            "has white space around %s, which is dropped. To keep it, put the path in quotes",
                            floe_quote_view(value));
        FLOE_TRY(floe_buf_set(&field->value, value, err));
    }
    return floe_naming_path(t->naming, path, err);
}

static floe_status read_row(table *t, floe_label_sink sink, floe_error *err) {
    floe_csv_row *row = &t->row;
    floe_view path;
    FLOE_TRY(split_row(t, err));
    if (!t->key_starts) FLOE_TRY(number_columns(t, err));
    if (!row->text.len || (t->has_header && repeats_header(t))) return FLOE_OK;
    floe_buf_clear(&t->changes);
    for (size_t i = 0; i < row->count; i++) FLOE_TRY(add_cell(t, i, err));
    if (t->changes.len) floe_buf_byte(&t->changes, '}');
    FLOE_TRY(floe_buf_status(&t->changes, err));
    if (row->count < t->named)
        floe_lines_warn(t->lines, FLOE_GUESS_SHORT_ROW, row->line,
                        "has %zu of %zu cells, so the last count as empty", row->count, t->named);
    FLOE_TRY(make_path(t, &path, err));
    return sink.take(sink.self, row->line, path, floe_buf_view(&t->changes), err);
}

floe_status floe_labels_parse_cells(floe_lines *lines, char separator, bool has_header, floe_naming *naming,
                                    floe_label_sink sink, floe_error *err) {
    const char *quotes = lines->options.quotes;
    floe_csv_row row = {.separator = separator, .quotes_are_text = quotes && !strcmp(quotes, "text")};
    table t = {.lines = lines,
               .naming = naming,
               .header = row,
               .row = row,
               .has_header = has_header,
               .knows_quotes = quotes || separator == ',' || separator == ';',
               .path_column = naming->is_template ? SIZE_MAX : naming->fields[0].column};
    floe_status s = has_header ? read_header(&t, err) : read_row(&t, sink, err);
    while (!s && !(s = floe_lines_next(lines, err)) && !lines->ended) s = read_row(&t, sink, err);
    floe_csv_release(&t.header);
    floe_csv_release(&t.row);
    floe_buf_release(&t.keys);
    floe_buf_release(&t.name);
    floe_buf_release(&t.changes);
    free(t.key_starts);
    return s;
}
