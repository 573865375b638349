/* Reads the cells of a row into one JSON object, and knows what pandas does with its index. */
#include "ops/labels/data_rows.h"

#include "table/attributes.h"
#include "util/env.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>

#define UNNAMED_INDEX "__index_level_"

enum { ROWS_BETWEEN_CHECKS = 256, LONGEST_METADATA = 16 << 20 };
/* A few bytes of Parquet can state any number of rows. Each counts for its labels and so much more, and all
 * may take some gibibytes and so many times the file's size. */
enum { ROW_BYTES = 64, SPARE_GIB = 2, MOST_RATIO = 1000 };

#define refuse_table(rows, err, ...) floe_lines_refuse((rows)->lines, 0, err, __VA_ARGS__)
#define refuse_row(rows, err, ...) floe_lines_refuse((rows)->lines, (rows)->lines->number, err, __VA_ARGS__)

/* ---- Columns ---- */

floe_data_column *floe_data_rows_find(const floe_data_rows *rows, const char *name) {
    for (size_t i = 0; i < rows->count; i++)
        if (floe_view_equal(rows->names[i], floe_view_of(name))) return &rows->columns[i];
    return NULL;
}

floe_data_column *floe_data_rows_add(floe_data_rows *rows, floe_view name, floe_data_kind kind) {
    floe_data_type *type = &rows->own_types[rows->count - rows->dataframe->column_count];
    *type = (floe_data_type){name, .kind = kind};
    rows->names[rows->count] = name;
    rows->columns[rows->count].type = type;
    return &rows->columns[rows->count++];
}

/* pandas stores an index of evenly spaced numbers only as a note. A table that was cut keeps a stale one. */
static void add_range_index(floe_data_rows *rows) {
    floe_view note = rows->dataframe->metadata(rows->dataframe, "pandas");
    if (!note.len || note.len > LONGEST_METADATA) return;
    rows->pandas = json_loadb((const char *)note.data, note.len, 0, NULL);
    const json_t *range = json_array_get(json_object_get(rows->pandas, "index_columns"), 0);
    const char *name = floe_json_string(range, "name");
    int64_t start = floe_json_integer(range, "start", 0), step = floe_json_integer(range, "step", 0);
    if (!name || !step || floe_data_rows_find(rows, name)) return;
    uint64_t span = (uint64_t)floe_json_integer(range, "stop", start) - (uint64_t)start,
             size = (uint64_t)step;
    if (step < 0) span = 0 - span, size = 0 - size;
    if (span / size + (span % size != 0) != rows->dataframe->rows) return;
    floe_data_column *index = floe_data_rows_add(rows, floe_view_of(name), FLOE_DATA_INTEGER);
    index->is_label = index->is_counted = true;
    index->start = start;
    index->step = step;
}

floe_status floe_data_rows_init(floe_data_rows *rows, floe_dataframe *dataframe, floe_lines *lines,
                                uint64_t file_bytes, floe_error *err) {
    size_t count = dataframe->column_count, added = count + 3;
    *rows = (floe_data_rows){dataframe,
                             lines,
                             .columns = calloc(count + added, sizeof *rows->columns),
                             .names = calloc(count + added, sizeof *rows->names),
                             .own_types = calloc(added, sizeof *rows->own_types),
                             .most_spent = file_bytes ? ((uint64_t)SPARE_GIB << 30) + MOST_RATIO * file_bytes
                                                      : UINT64_MAX};
    lines->unit = "row";
    if (!rows->columns || !rows->names || !rows->own_types) return floe_no_memory(err);
    for (; rows->count < count; rows->count++) {
        floe_data_type *type = &dataframe->columns[rows->count];
        rows->names[rows->count] = type->name;
        rows->columns[rows->count] =
            (floe_data_column){type, .is_label = !floe_view_starts(type->name, floe_view_of(UNNAMED_INDEX))};
    }
    add_range_index(rows);
    return FLOE_OK;
}

void floe_data_rows_release(floe_data_rows *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        floe_buf_release(&rows->columns[i].text);
        floe_buf_release(&rows->columns[i].key);
    }
    free(rows->columns);
    free(rows->names);
    free(rows->own_types);
    json_decref(rows->pandas);
    floe_buf_release(&rows->labels);
    floe_buf_release(&rows->scratch);
}

/* ---- Paths ---- */

static bool is_indexed_by_path(const floe_data_rows *rows, const floe_naming *naming) {
    const floe_data_column *index = floe_data_rows_find(rows, UNNAMED_INDEX "0__");
    if (naming->is_given || !index || index->type->kind != FLOE_DATA_STRING) return false;
    for (size_t i = 0; i < rows->count; i++)
        if (floe_naming_fit(naming, rows->names[i]) > FLOE_FIT_ID) return false;
    return true;
}

floe_status floe_data_rows_name_files(floe_data_rows *rows, floe_naming *naming, floe_error *err) {
    if (is_indexed_by_path(rows, naming))
        FLOE_TRY(floe_buf_set(&naming->fields[0].name, floe_view_of(UNNAMED_INDEX "0__"), err));
    FLOE_TRY(floe_naming_choose(naming, rows->names, rows->count, rows->lines, 0, err));
    for (const floe_naming_field *field = naming->fields; field < naming->fields + naming->count; field++) {
        floe_data_column *column = &rows->columns[field->column];
        const floe_data_type *type = column->type;
        column->text_type = type->count ? floe_data_member(type, "path", FLOE_DATA_STRING) : type;
        if (!column->text_type || column->bytes_type == type)
            return refuse_table(rows, err, "has no paths in the column %s: name another with %sNAME",
                                floe_quote_view(type->name), floe_text_column_option(&rows->lines->options));
        if (!naming->is_template || type->count) column->is_label = false;
    }
    return FLOE_OK;
}

floe_status floe_data_rows_path(floe_data_rows *rows, floe_naming *naming, floe_view *path,
                                floe_view *lacking, floe_error *err) {
    *path = floe_view_of("");
    for (floe_naming_field *field = naming->fields; field < naming->fields + naming->count; field++) {
        *lacking = rows->names[field->column];
        FLOE_TRY(floe_buf_set(&field->value, floe_buf_view(&rows->columns[field->column].text), err));
        if (!field->value.len) return FLOE_OK;
    }
    return floe_naming_path(naming, path, err);
}

/* ---- Keys ---- */

static bool has_kind(const floe_data_type *type, floe_data_kind kind) {
    for (size_t i = 0; i < type->count; i++)
        if (has_kind(&type->children[i], kind)) return true;
    return type->kind == kind;
}

/* `seen` has the keys so far. */
static floe_status make_key(floe_data_rows *rows, floe_data_column *column, json_t *seen, floe_error *err) {
    floe_view name = column->type->name;
    if (!name.len && column == rows->columns) {
        floe_lines_warn(rows->lines, FLOE_GUESS_ROW_NUMBERS, 0,
                        "gives the first column no name, so it is left out");
        column->is_label = false;
        return FLOE_OK;
    }
    if (!name.len || memchr(name.data, 0, name.len) || floe_utf8_valid_prefix(name) != name.len)
        return refuse_table(rows, err, "has a column named %s: a name is UTF-8, not empty and without NUL",
                            floe_quote_view(name));
    if (has_kind(column->type, FLOE_DATA_UNSUPPORTED))
        return refuse_table(rows, err,
                            "has a type that floeberg cannot read in the column %s, such as a union or a "
                            "variant: convert it or leave it out",
                            floe_quote_view(name));
    FLOE_TRY(floe_buf_set(&rows->scratch, name, err));
    const char *key = floe_buf_string(&rows->scratch);
    if (json_object_get(seen, key))
        return refuse_table(rows, err, "has two columns named %s", floe_quote(key));
    if (json_object_set_new_nocheck(seen, key, json_true())) return floe_no_memory(err);
    column->has_objects = has_kind(column->type, FLOE_DATA_STRUCT);
    floe_buf_json_string(&column->key, name);
    floe_buf_byte(&column->key, ':');
    return floe_buf_status(&column->key, err);
}

floe_status floe_data_rows_start(floe_data_rows *rows, floe_error *err) {
    json_t *seen = json_object();
    floe_status s = seen ? FLOE_OK : floe_no_memory(err);
    for (floe_data_column *column = rows->columns; !s && column < rows->columns + rows->count; column++) {
        if (column->is_label) s = make_key(rows, column, seen, err);
        column->type->is_skipped = !column->is_label && !column->text_type && !column->bytes_type;
    }
    json_decref(seen);
    return s;
}

floe_status floe_data_rows_keys(const floe_data_rows *rows, bool as_lists, floe_table_keys *keys,
                                floe_error *err) {
    for (const floe_data_column *column = rows->columns; column < rows->columns + rows->count; column++) {
        floe_parquet_field field = {0};
        if (!column->is_label) continue;
        bool is_typed = floe_cell_column(column->type, &field) && !column->is_past_long &&
                        (rows->lines->ended || !has_kind(column->type, FLOE_DATA_UNSIGNED));
        if (column->class_names) field.list = rows->columns[column->source].type->kind == FLOE_DATA_LIST;
        if (as_lists && field.list) is_typed = false;
        field.list |= as_lists;
        FLOE_TRY(floe_table_keys_add(keys, column->type->name, is_typed ? &field : NULL, err));
    }
    return FLOE_OK;
}

/* ---- Rows ---- */

/* The source is a number or a list of them. One without a name, such as -1 for "not labelled", gives null. */
static floe_status name_classes(floe_data_rows *rows, floe_data_column *column, floe_error *err) {
    const floe_data_column *source = &rows->columns[column->source];
    floe_buf *out = &rows->labels;
    FLOE_TRY(floe_buf_set(
        &rows->scratch,
        floe_view_at(floe_buf_view(out).data + source->json_start, source->json_end - source->json_start),
        err));
    const char *at = floe_buf_string(&rows->scratch);
    if (!*at) floe_buf_text(out, "null");
    for (size_t length; *at && out->len <= FLOE_MAX_ATTRIBUTES; at += length ? length : 1) {
        uint64_t number;
        if (!(length = strcspn(at, "[,]"))) {
            floe_buf_byte(out, (uint8_t)*at);
            continue;
        }
        const json_t *name = floe_parse_decimal(floe_view_at(at, length), &number)
                                 ? json_array_get(column->class_names, number)
                                 : NULL;
        if (!json_is_string(name)) {
            floe_buf_text(out, "null");
            continue;
        }
        floe_buf_json_string(out, floe_view_of(json_string_value(name)));
        if (column->text_type && source->type->kind != FLOE_DATA_LIST)
            floe_buf_text(&column->text, json_string_value(name));
    }
    return FLOE_OK;
}

static floe_status visit_cell(floe_data_rows *rows, floe_data_column *column, floe_error *err) {
    floe_cell *cell = &rows->cell;
    floe_status s;
    cell->json = column->is_label ? &rows->labels : NULL;
    cell->text_type = column->text_type;
    cell->text = &column->text;
    cell->bytes_type = column->bytes_type;
    cell->is_past_long = cell->has_base64 = cell->has_nanoseconds = false;
    floe_data_visitor visitor = floe_cell_visitor(cell);
    if (column->is_counted) {
        floe_datum count = {.number =
                                (int64_t)((uint64_t)column->start + (uint64_t)column->step * rows->done)};
        s = visitor.take(cell, FLOE_EVENT_VALUE, column->type, &count, err);
    } else {
        s = rows->dataframe->read(rows->dataframe, (size_t)(column - rows->columns), visitor, err);
    }
    column->bytes = cell->bytes;
    FLOE_TRY(floe_buf_status(&rows->labels, err));
    if (!s || !cell->flaw) return s;
    return refuse_row(rows, err, "has %s, in the column %s", cell->flaw, floe_quote_view(column->type->name));
}

static void warn_of_cell(floe_data_rows *rows, floe_data_column *column) {
    floe_lines *lines = rows->lines;
    const floe_cell *cell = &rows->cell;
    if (!cell->is_past_long && !cell->has_base64 && !cell->has_nanoseconds) return;
    char name[FLOE_QUOTE_SIZE];
    floe_quote_into(name, column->type->name);
    column->is_past_long |= cell->is_past_long;
    if (cell->is_past_long)
        floe_lines_warn(lines, FLOE_GUESS_PAST_LONG, lines->number,
                        "has a number that is too great for a long, so %s gets no typed column", name);
    if (cell->has_base64)
        floe_lines_warn(lines, FLOE_GUESS_BASE64, lines->number,
                        "has bytes in the column %s, which become base64", name);
    if (cell->has_nanoseconds)
        floe_lines_warn(lines, FLOE_GUESS_NANOSECONDS, lines->number,
                        "has nanoseconds in the column %s, which are cut to microseconds", name);
}

/* A map or a struct may repeat a key, or have a NUL in one. */
static floe_status check_objects(floe_data_rows *rows, const floe_data_column *column, floe_error *err) {
    floe_buf object = {0};
    floe_error flaw;
    floe_buf_json_member(&object, floe_view_of("\"\""),
                         floe_view_from(floe_buf_view(&rows->labels), column->json_start));
    floe_buf_byte(&object, '}');
    floe_status s = floe_buf_status(&object, &flaw);
    if (!s) s = floe_attributes_check(floe_buf_string(&object), &rows->scratch, &flaw);
    floe_buf_release(&object);
    if (s != FLOE_INVALID) return s ? floe_error_copy(err, &flaw) : FLOE_OK;
    return refuse_row(rows, err, "has a bad value in the column %s: %s", floe_quote_view(column->type->name),
                      flaw.message);
}

static floe_status read_cell(floe_data_rows *rows, floe_data_column *column, floe_error *err) {
    floe_buf *out = &rows->labels;
    size_t before = out->len;
    floe_buf_clear(&column->text);
    if (column->is_label) {
        floe_buf_byte(out, before ? ',' : '{');
        floe_buf_view_append(out, floe_buf_view(&column->key));
    }
    column->json_start = out->len;
    FLOE_TRY((column->class_names ? name_classes : visit_cell)(rows, column, err));
    FLOE_TRY(floe_buf_status(&column->text, err));
    FLOE_TRY(floe_buf_status(out, err));
    if (!column->is_label) return FLOE_OK;
    if (out->len >= FLOE_MAX_ATTRIBUTES)
        return refuse_row(rows, err, "has attributes past the limit of %d bytes", FLOE_MAX_ATTRIBUTES);
    if (!column->class_names) warn_of_cell(rows, column);
    if (out->data[column->json_start] == 'n')
        out->len = column->json_start = before;
    else if (column->has_objects)
        FLOE_TRY(check_objects(rows, column, err));
    column->json_end = out->len;
    return FLOE_OK;
}

floe_status floe_data_rows_next(floe_data_rows *rows, bool *found, floe_error *err) {
    const floe_text_options *options = &rows->lines->options;
    floe_env env = {.interrupted = options->interrupted, .interrupted_context = options->context};
    if (rows->done % ROWS_BETWEEN_CHECKS == 0) FLOE_TRY(floe_check_interrupt(&env, err));
    FLOE_TRY(rows->dataframe->next_row(rows->dataframe, found, err));
    if ((rows->lines->ended = !*found)) return FLOE_OK;
    rows->lines->number++;
    floe_buf_clear(&rows->labels);
    for (floe_data_column *column = rows->columns; column < rows->columns + rows->count; column++) {
        if (!column->type->is_skipped) FLOE_TRY(read_cell(rows, column, err));
        rows->spent += column->text.len + 1;
    }
    if (rows->labels.len) floe_buf_byte(&rows->labels, '}');
    rows->done++;
    if ((rows->spent += ROW_BYTES + rows->labels.len) <= rows->most_spent)
        return floe_buf_status(&rows->labels, err);
    return refuse_row(rows, err,
                      "takes the labels past the limit of %d times the file's size and %d GiB more: if that "
                      "is meant, split the file",
                      MOST_RATIO, SPARE_GIB);
}
