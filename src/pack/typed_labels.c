/* Splits labels by their columns, and spells them as those do. */
#include "pack/typed_labels.h"

#include "util/json.h"
#include "util/json_scan.h"
#include "util/real.h"

#include <ctype.h>

enum { SHOWN_BYTES = 60 };

floe_status floe_labels_split(const floe_typed_columns *columns, floe_view labels, floe_buf *rest,
                              floe_view *values, floe_error *err) {
    floe_buf text = {0};
    size_t start = rest->len;
    for (size_t i = 0; i < floe_typed_count(columns); i++) values[i] = floe_view_of("");
    for (floe_json_member m; floe_json_next_member(&labels, &m);) {
        floe_view key;
        const floe_parquet_field *field =
            floe_typed_unquote(m.key, &text, &key) ? floe_typed_find(columns, key) : NULL;
        if (field) {
            values[field - columns->fields] = m.value;
            continue;
        }
        floe_buf_byte(rest, rest->len > start ? ',' : '{');
        floe_buf_append(rest, m.key.data, (size_t)(m.value.data + m.value.len - m.key.data));
    }
    if (rest->len > start) floe_buf_byte(rest, '}');
    rest->failed |= text.failed;
    floe_buf_release(&text);
    return floe_buf_status(rest, err);
}

typedef struct {
    floe_buf *out; /* NULL to check only */
    floe_buf text, cell;
    floe_view misfit;
    bool in_list;
    bool exact, loses;
    bool is_spelled; /* the next value needs no conversion */
} converter;

/* Whether the number that `json` spells, perhaps as a string, says more than `spelled`. */
static bool says_more(floe_view json, floe_view spelled) {
    double before, after;
    if (*json.data == '"') json = (floe_view){json.data + 1, json.len - 2};
    if (!json.len || floe_view_equal(json, spelled)) return false;
    size_t sign = *json.data == '-' || *json.data == '+', end = sign;
    while (end < json.len && isdigit(json.data[end])) end++;
    if (end - sign > 1 && json.data[sign] == '0') return true;
    if (!floe_real_parse(json, false, &before) || !floe_real_parse(spelled, false, &after)) return false;
    return before < after || before > after;
}

static bool convert_scalar(converter *c, floe_parquet_type type, floe_view json, floe_parquet_value *value) {
    c->text.len = 0;
    c->misfit = json;
    size_t start = c->out ? c->out->len : 0;
    if (!floe_typed_read(type, json, &c->text, value) || (c->out && !floe_typed_spell(c->out, type, value)))
        return false;
    bool is_number = type == FLOE_PARQUET_INT64 || type == FLOE_PARQUET_DOUBLE || type == FLOE_PARQUET_FLOAT;
    c->loses =
        c->exact && c->out && is_number && says_more(json, floe_view_from(floe_buf_view(c->out), start));
    return !c->loses;
}

static void mark(converter *c, char byte) {
    if (c->out) floe_buf_byte(c->out, (uint8_t)byte);
}

static bool convert(converter *c, const floe_parquet_field *field, floe_view json, bool *is_null) {
    floe_parquet_value value;
    floe_view elements, element;
    c->in_list = false;
    if (!field->list || floe_view_equal(json, floe_view_of("null"))) {
        bool fits = convert_scalar(c, field->type, json, &value);
        *is_null = value.null;
        return fits;
    }
    *is_null = false;
    c->misfit = json;
    c->cell.len = 0;
    /* A CSV cell holds a list as text. */
    if (*json.data == '"' && floe_typed_read(FLOE_PARQUET_STRING, json, &c->cell, &value)) json = value.bytes;
    if (!floe_typed_open_list(json, &elements)) return false;
    c->in_list = true;
    mark(c, '[');
    for (bool more = elements.len; more;) {
        more = floe_typed_next_element(&elements, &element);
        if (!convert_scalar(c, field->type, element, &value)) return false;
        if (more) mark(c, ',');
    }
    mark(c, ']');
    return true;
}

static floe_status refuse(const converter *c, const floe_parquet_field *field, floe_view path,
                          floe_error *err) {
    size_t shown = (size_t)floe_min(c->misfit.len, SHOWN_BYTES);
    while (shown && shown < c->misfit.len && (c->misfit.data[shown] & 0xc0) == 0x80) shown--;
    if (c->text.failed || c->cell.failed) return floe_no_memory(err);
    /* 04/03/2025 looks like a date to whoever wrote it. */
    const char *example = c->loses                                ? " without a loss"
                          : field->type == FLOE_PARQUET_DATE      ? ": write it as in 2025-01-31"
                          : field->type == FLOE_PARQUET_TIMESTAMP ? ": write it as in 2025-01-31T12:00:00Z"
                                                                  : "";
    return floe_fail(
        err, FLOE_INVALID, "the label %s of %s %s %.*s%s, which does not fit its column of type %s%s",
        floe_quote(field->name), floe_quote_view(path), c->in_list ? "has the element" : "is", (int)shown,
        (const char *)c->misfit.data, shown < c->misfit.len ? "..." : "", floe_typed_name(field), example);
}

static floe_status add_member(converter *c, const floe_parquet_field *field, floe_view json, unsigned flags,
                              floe_view path, floe_error *err) {
    floe_buf *out = c->out;
    bool is_null;
    if (!out) return convert(c, field, json, &is_null) ? FLOE_OK : refuse(c, field, path, err);
    size_t start = out->len;
    floe_buf_byte(out, start ? ',' : '{');
    floe_buf_json_string(out, floe_view_of(field->name));
    floe_buf_byte(out, ':');
    size_t value_start = out->len;
    if (c->is_spelled) {
        floe_buf_view_append(out, json);
        return FLOE_OK;
    }
    if (convert(c, field, json, &is_null)) {
        if (is_null && !(flags & FLOE_CONFORM_CHANGES)) out->len = start;
        return FLOE_OK;
    }
    if (!(flags & FLOE_CONFORM_LENIENT)) return refuse(c, field, path, err);
    out->len = value_start;
    floe_buf_view_append(out, json);
    return FLOE_OK;
}

/* `rest` gets the members that have no column, and is `out` unless that is NULL. */
static floe_status convert_all(const floe_typed_columns *columns, floe_view labels,
                               const floe_merged_from *from, unsigned flags, floe_view path, floe_buf *rest,
                               floe_buf *out, floe_error *err) {
    floe_view values[FLOE_MAX_COLUMNS], given[FLOE_MAX_COLUMNS];
    converter c = {.out = out, .exact = flags & FLOE_CONFORM_EXACT};
    bool is_all_given = from && floe_view_equal(labels, from->changes);
    floe_status s = floe_labels_split(columns, labels, rest, values, err);
    if (!s && from && !is_all_given) s = floe_labels_split(columns, from->changes, &c.cell, given, err);
    if (rest->len) rest->len--; /* the brace */
    for (size_t i = 0; !s && i < columns->count; i++) {
        const floe_parquet_field *field = &columns->fields[i];
        if (!values[i].len) continue;
        c.is_spelled =
            from && (is_all_given || given[i].len ? from->are_spelled : floe_typed_has(from->stored, field));
        s = add_member(&c, field, values[i], flags, path, err);
    }
    if (rest->len) floe_buf_byte(rest, '}');
    rest->failed |= c.text.failed || c.cell.failed;
    floe_buf_release(&c.text);
    floe_buf_release(&c.cell);
    return s ? s : floe_buf_status(rest, err);
}

static floe_status conform(const floe_typed_columns *columns, floe_view labels, const floe_merged_from *from,
                           unsigned flags, floe_view path, floe_buf *out, floe_error *err) {
    if (!floe_typed_count(columns) || !labels.len) return floe_buf_set(out, labels, err);
    floe_buf_clear(out);
    FLOE_TRY(convert_all(columns, labels, from, flags, path, out, out, err));
    if (out->len <= FLOE_MAX_ATTRIBUTES || flags & FLOE_CONFORM_LENIENT) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID,
                     "the attributes of %s have %zu bytes once they are typed, past the limit of %d",
                     floe_quote_view(path), out->len, FLOE_MAX_ATTRIBUTES);
}

floe_status floe_labels_conform(const floe_typed_columns *columns, floe_view labels, unsigned flags,
                                floe_view path, floe_buf *out, floe_error *err) {
    return conform(columns, labels, NULL, flags, path, out, err);
}

floe_status floe_labels_conform_merged(const floe_typed_columns *columns, floe_view labels,
                                       floe_merged_from from, floe_view path, floe_buf *out,
                                       floe_error *err) {
    return conform(columns, labels, &from, 0, path, out, err);
}

floe_status floe_labels_conform_in(const floe_typed_columns *columns, floe_buf *labels, unsigned flags,
                                   floe_view path, floe_error *err) {
    floe_buf given = *labels;
    if (!floe_typed_count(columns) || !given.len) return FLOE_OK;
    *labels = (floe_buf){0};
    floe_status s = floe_labels_conform(columns, floe_buf_view(&given), flags, path, labels, err);
    floe_buf_release(&given);
    return s;
}

floe_status floe_labels_check_types(const floe_typed_columns *columns, floe_view labels, floe_view path,
                                    floe_error *err) {
    floe_buf rest = {0};
    floe_status s =
        floe_typed_count(columns) ? convert_all(columns, labels, NULL, 0, path, &rest, NULL, err) : FLOE_OK;
    floe_buf_release(&rest);
    return s;
}
