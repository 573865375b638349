/* Picks the typed columns that a reader needs of a row group, and merges them with the JSON of its rows. */
#include "pack/listing_layout.h"
#include "pack/typed_value.h"
#include "util/hash.h"
#include "util/json.h"

#include <stdlib.h>

const floe_keys floe_light_keys = {.hash = 2};

floe_keys floe_keys_of(const char *const *names, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) hash += floe_hash(floe_view_of(names[i]));
    return (floe_keys){names, count, .hash = hash | 1};
}

floe_keys floe_keys_apart(floe_keys keys) {
    return (floe_keys){keys.names, keys.count, ~keys.hash | 1, .apart = true};
}

floe_keys floe_keys_packed(const floe_typed_columns *columns, bool with_rest) {
    uint64_t hash = floe_hash(floe_view_at(&with_rest, sizeof with_rest));
    for (size_t i = 0; i < floe_typed_count(columns); i++)
        hash += floe_hash(floe_view_at(&columns->fields[i].id, sizeof columns->fields[i].id));
    return (floe_keys){.hash = hash | 1, .with_rest = with_rest, columns};
}

static bool is_heavy(const floe_listing_footer *footer, size_t group, size_t column) {
    const floe_listing_group_place *place = &footer->groups[group];
    return floe_chunk_is_heavy(floe_listing_field(footer, column),
                               floe_listing_chunk_at(footer, group, column)->plain_length,
                               place->end - place->first);
}

bool floe_projection_needs(floe_projection wanted, const floe_listing_footer *footer, size_t group,
                           size_t column) {
    bool typed = column >= FLOE_LISTING_COLUMNS;
    const floe_keys *keys = wanted.keys;
    if (!(wanted.columns >> (typed ? FLOE_COLUMN_ATTRIBUTES : column) & 1) ||
        !floe_listing_chunk_at(footer, group, column)->length)
        return false;
    if (!keys || keys->with_rest || !footer->typed || (!typed && column != FLOE_COLUMN_ATTRIBUTES))
        return true;
    if (keys == &floe_light_keys) return !is_heavy(footer, group, column);
    for (size_t i = 0; i < (keys->packed ? keys->packed->count : keys->count); i++) {
        const char *name = keys->packed ? keys->packed->fields[i].name : keys->names[i];
        if (typed ? !strcmp(name, floe_listing_field(footer, column)->name)
                  : !floe_typed_find(footer->typed, floe_view_of(name)))
            return true;
    }
    return false;
}

/* Each column is decoded to the text that it adds to each row, which starts with a comma. */
typedef struct {
    const floe_parquet_field *field;
    floe_buf text, key;
    uint32_t *ends; /* by column and row */
    uint32_t *column_ends;
    bool in_list;
} merging;

static bool end_row(merging *m, size_t row) {
    m->column_ends[row] = (uint32_t)m->text.len;
    return true;
}

static bool set_json(void *context, size_t row, const floe_parquet_value *value) {
    merging *m = context;
    floe_view json = value->bytes;
    if (json.len > 2) {
        floe_buf_byte(&m->text, ',');
        floe_buf_append(&m->text, json.data + 1, json.len - 2);
    }
    return m->text.len <= FLOE_LISTING_MAX_TEXT && end_row(m, row);
}

static bool set_typed(void *context, size_t row, const floe_parquet_value *value) {
    merging *m = context;
    bool list = m->field->list;
    if (list ? value->kind == FLOE_PARQUET_NO_LIST : value->null) return end_row(m, row);
    if (!m->in_list) floe_buf_view_append(&m->text, floe_buf_view(&m->key));
    if (list) floe_buf_byte(&m->text, m->in_list ? ',' : '[');
    if (value->kind == FLOE_PARQUET_ELEMENT && !floe_typed_spell(&m->text, m->field->type, value))
        return false;
    if (!(m->in_list = value->has_next) && list) floe_buf_byte(&m->text, ']');
    return !m->text.failed && m->text.len <= FLOE_LISTING_MAX_TEXT && end_row(m, row);
}

static bool set_packed(void *context, size_t row, const floe_parquet_value *value) {
    merging *m = context;
    if (value->kind != FLOE_PARQUET_ELEMENT) return set_typed(context, row, value);
    if (!m->in_list) {
        floe_buf_view_append(&m->text, floe_buf_view(&m->key));
        floe_buf_text(&m->text, FLOE_PACKED_START);
    }
    floe_typed_pack(&m->text, m->field->type, value);
    if (!(m->in_list = value->has_next)) floe_buf_text(&m->text, FLOE_PACKED_END);
    return !m->text.failed && m->text.len <= FLOE_LISTING_MAX_TEXT && end_row(m, row);
}

static floe_parquet_setter setter_of(const floe_keys *keys, size_t column, const floe_parquet_field *field) {
    if (column < FLOE_LISTING_COLUMNS) return set_json;
    bool packs =
        keys && field->list && floe_parquet_is_real(field->type) && floe_typed_has(keys->packed, field);
    return packs ? set_packed : set_typed;
}

static floe_status join(const merging *m, size_t columns, size_t rows, size_t longest, const char *object,
                        floe_buf *out, floe_error *err) {
    size_t start = (rows + 1) * sizeof(uint32_t);
    if (!floe_buf_reserve(out, start + m->text.len + rows)) return floe_no_memory(err);
    uint32_t *starts = (uint32_t *)floe_buf_extend(out, start);
    starts[0] = 0;
    for (size_t row = 0; row < rows; row++) {
        size_t first = out->len;
        for (size_t at = row; at < columns * rows; at += rows) {
            uint32_t from = at ? m->ends[at - 1] : 0;
            if (m->ends[at] > from) floe_buf_append(out, m->text.data + from, m->ends[at] - from);
        }
        if (out->len > first) {
            out->data[first] = '{';
            floe_buf_byte(out, '}');
        }
        if (out->len - first > longest)
            return floe_fail(err, FLOE_CORRUPT, "the attributes of a row of %s are too long", object);
        starts[row + 1] = (uint32_t)(out->len - start);
    }
    return FLOE_OK;
}

floe_status floe_listing_attributes_decode(const floe_listing_footer *footer, size_t index,
                                           floe_projection wanted, const floe_view *chunks,
                                           floe_parquet_scratch *scratch, floe_buf *out, bool *lacks_heavy,
                                           floe_error *err) {
    size_t rows = footer->groups[index].end - footer->groups[index].first, columns = 0, cap = 0;
    merging m = {0};
    floe_status s = FLOE_OK;
    *lacks_heavy = false;
    for (size_t i = FLOE_COLUMN_ATTRIBUTES; !s && i < floe_listing_column_count(footer);
         i = floe_max(i + 1, FLOE_LISTING_COLUMNS)) {
        const floe_listing_chunk *chunk = floe_listing_chunk_at(footer, index, i);
        bool needed = floe_projection_needs(wanted, footer, index, i);
        if (needed ? floe_projection_sets_apart(wanted, footer, i) : wanted.keys != &floe_light_keys)
            continue;
        columns++;
        if (!floe_array_reserve(m.ends, cap, columns * rows)) {
            s = floe_no_memory(err);
            break;
        }
        m.field = floe_listing_field(footer, i);
        m.column_ends = m.ends + (columns - 1) * rows;
        floe_buf_set(&m.key, floe_view_of(","), NULL);
        floe_buf_json_string(&m.key, floe_view_of(m.field->name));
        floe_buf_text(&m.key, needed ? ":" : ":null");
        *lacks_heavy |= !needed;
        floe_cursor c = floe_cursor_at(chunks[i], footer->file.name, chunk->offset);
        if (needed)
            s = floe_parquet_column_read(scratch, &c, m.field, rows, setter_of(wanted.keys, i, m.field), &m,
                                         err);
        for (size_t row = 0; !needed && row < rows && m.text.len <= FLOE_LISTING_MAX_TEXT; end_row(&m, row++))
            floe_buf_view_append(&m.text, floe_buf_view(&m.key));
        if (!s && m.text.len > FLOE_LISTING_MAX_TEXT)
            s = floe_cursor_fail(&c, err, "a row group is too long");
        if (m.text.failed || m.key.failed) s = floe_no_memory(err);
    }
    size_t growth = wanted.keys && wanted.keys->packed ? FLOE_PACKED_MOST_GROWTH : *lacks_heavy ? 2 : 1;
    if (!s) s = join(&m, columns, rows, growth * FLOE_MAX_ATTRIBUTES, footer->file.name, out, err);
    floe_buf_release(&m.text);
    floe_buf_release(&m.key);
    free(m.ends);
    return s;
}
