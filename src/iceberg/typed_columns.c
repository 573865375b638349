/* Keeps sets of typed columns, and knows which keys and types they may have. */
#include "iceberg/typed_columns.h"

#include "util/text.h"

#include <stdlib.h>
#include <strings.h>

floe_typed_columns *floe_typed_retain(const floe_typed_columns *columns) {
    floe_typed_columns *shared = (floe_typed_columns *)columns;
    if (shared) shared->references++;
    return shared;
}

static void destroy(floe_typed_columns *columns) {
    for (size_t i = 0; i < columns->count; i++) free((char *)columns->fields[i].name);
    free(columns);
}

void floe_typed_release(floe_typed_columns *columns) {
    if (columns && !--columns->references) destroy(columns);
}

const floe_parquet_field *floe_typed_find(const floe_typed_columns *columns, floe_view key) {
    for (size_t i = 0; key.len && i < floe_typed_count(columns); i++) {
        const char *name = columns->fields[i].name;
        if ((uint8_t)*name == *key.data && floe_view_equal(floe_view_of(name), key))
            return &columns->fields[i];
    }
    return NULL;
}

static bool are_same(const floe_parquet_field *a, const floe_parquet_field *b) {
    return a->id == b->id && a->type == b->type && a->list == b->list && !strcmp(a->name, b->name);
}

bool floe_typed_has(const floe_typed_columns *columns, const floe_parquet_field *field) {
    const floe_parquet_field *found = floe_typed_find(columns, floe_view_of(field->name));
    return found && are_same(found, field);
}

bool floe_typed_equal(const floe_typed_columns *a, const floe_typed_columns *b) {
    bool equal = floe_typed_count(a) == floe_typed_count(b);
    for (size_t i = 0; equal && a != b && i < floe_typed_count(a); i++)
        equal = are_same(&a->fields[i], &b->fields[i]);
    return equal;
}

static bool push(floe_typed_columns *columns, floe_view key, floe_parquet_field field) {
    const char *name = strndup((const char *)key.data, key.len);
    if (name)
        columns->fields[columns->count++] = (floe_parquet_field){
            name, field.id, field.type, .optional = true, .bounded = !field.list, .list = field.list};
    return name;
}

static size_t bytes_of(size_t count) {
    return sizeof(floe_typed_columns) + count * sizeof(floe_parquet_field);
}

/* Makes `*columns` a set that nobody shares, with room for one more. */
static floe_status take_over(floe_typed_columns **columns, floe_error *err) {
    floe_typed_columns *old = *columns;
    size_t count = floe_typed_count(old);
    bool alone = old && old->references == 1;
    floe_typed_columns *own = realloc(alone ? old : NULL, bytes_of(count + 1));
    if (!own) return floe_no_memory(err);
    if (!alone) {
        *own = (floe_typed_columns){.references = 1};
        for (size_t i = 0; i < count; i++) {
            if (push(own, floe_view_of(old->fields[i].name), old->fields[i])) continue;
            destroy(own);
            return floe_no_memory(err);
        }
        floe_typed_release(old);
    }
    *columns = own;
    return FLOE_OK;
}

floe_status floe_typed_add(floe_typed_columns **columns, floe_view key, floe_parquet_field field,
                           floe_error *err) {
    if (floe_typed_count(*columns) == FLOE_MAX_COLUMNS)
        return floe_fail(err, FLOE_INVALID, "a column for %s would be past the limit of %d typed columns",
                         floe_quote_view(key), FLOE_MAX_COLUMNS);
    FLOE_TRY(take_over(columns, err));
    return push(*columns, key, field) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_typed_remove(floe_typed_columns **columns, floe_view key, floe_error *err) {
    const floe_parquet_field *found = floe_typed_find(*columns, key);
    if (!found) return FLOE_OK;
    size_t at = (size_t)(found - (*columns)->fields);
    FLOE_TRY(take_over(columns, err));
    floe_parquet_field *field = &(*columns)->fields[at];
    free((char *)field->name);
    memmove(field, field + 1, (--(*columns)->count - at) * sizeof *field);
    return FLOE_OK;
}

/* ---- Keys ---- */

/* The columns of listings and packs, and those that Iceberg gives every table. */
static const char *const built_in[] = {
    "path",         "size",           "modified",        "checksum",
    "mode",         "attributes",     "content",         "content_pack",
    "content_item", "content_offset", "_row_id",         "_last_updated_sequence_number",
    "_file",        "_pos",           "_deleted",        "_spec_id",
    "_partition",   "_change_type",   "_change_ordinal", "_commit_snapshot_id"};

static const char *flaw_of(floe_view key) {
    floe_view element = floe_view_of(".element"); /* Iceberg's name for what a list holds */
    if (!key.len || key.len > FLOE_MAX_COLUMN_NAME) return "a column's name has 1 to 128 bytes";
    if (floe_utf8_valid_prefix(key) != key.len) return "it is not valid UTF-8";
    for (size_t i = 0; i < key.len; i++)
        if (key.data[i] < ' ') return "it has a control character";
    if (key.len >= element.len &&
        !strncasecmp((const char *)key.data + key.len - element.len, (const char *)element.data, element.len))
        return "Iceberg keeps that ending for lists";
    return NULL;
}

/* Engines match names in any case. */
static floe_status check_unlike(const floe_typed_columns *columns, floe_view key, floe_buf *lower,
                                floe_buf *other, floe_error *err) {
    floe_buf_lower_case(lower, key);
    for (size_t i = 0; i < FLOE_COUNT(built_in) + floe_typed_count(columns); i++) {
        bool typed = i >= FLOE_COUNT(built_in);
        const char *name = typed ? columns->fields[i - FLOE_COUNT(built_in)].name : built_in[i];
        floe_buf_clear(other);
        floe_buf_lower_case(other, floe_view_of(name));
        if (lower->failed || other->failed) return floe_no_memory(err);
        if (floe_view_equal(floe_buf_view(lower), floe_buf_view(other)))
            return floe_fail(err, FLOE_INVALID,
                             "the key %s cannot have a column: engines would take it for the %scolumn %s",
                             floe_quote_view(key), typed ? "" : "built-in ", floe_quote(name));
    }
    return FLOE_OK;
}

floe_status floe_typed_check_key(const floe_typed_columns *columns, floe_view key, floe_error *err) {
    const char *flaw = flaw_of(key);
    if (flaw)
        return floe_fail(err, FLOE_INVALID, "the key %s cannot have a column: %s", floe_quote_view(key),
                         flaw);
    floe_buf lower = {0}, other = {0};
    floe_status s = check_unlike(columns, key, &lower, &other, err);
    floe_buf_release(&lower);
    floe_buf_release(&other);
    return s;
}

/* ---- Types ---- */

static const char *const type_names[][2] = {
    [FLOE_PARQUET_INT64] = {"long", "long[]"},      [FLOE_PARQUET_TIMESTAMP] = {"timestamp", "timestamp[]"},
    [FLOE_PARQUET_STRING] = {"string", "string[]"}, [FLOE_PARQUET_DOUBLE] = {"double", "double[]"},
    [FLOE_PARQUET_FLOAT] = {"float", "float[]"},    [FLOE_PARQUET_BOOLEAN] = {"boolean", "boolean[]"},
    [FLOE_PARQUET_DATE] = {"date", "date[]"}};

const char *floe_typed_name(const floe_parquet_field *field) { return type_names[field->type][field->list]; }

floe_status floe_typed_parse(floe_view name, floe_parquet_field *out, floe_error *err) {
    for (size_t i = 0; i < 2 * FLOE_COUNT(type_names); i++) {
        const char *known = type_names[i / 2][i % 2];
        if (!known || strlen(known) != name.len || strncasecmp(known, (const char *)name.data, name.len))
            continue;
        out->type = (floe_parquet_type)(i / 2);
        out->list = i % 2;
        return FLOE_OK;
    }
    return floe_fail(
        err, FLOE_INVALID,
        "there is no type %s: there are string, long, double, float, boolean, date and timestamp, "
        "and lists of each, such as float[]",
        floe_quote_view(name));
}
