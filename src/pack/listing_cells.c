/* Decodes typed columns of a row group to plain values, for readers that need no JSON.
 *
 * They follow the text of the group's attributes. First comes, for each of the listing's typed columns, where
 * its cells start, or 0. The cells of each are followed by their text. */
#include "pack/listing_layout.h"

enum { ALIGNMENT = 8 };

typedef struct {
    floe_buf *out;
    size_t start;
    bool is_text;
} filling;

static size_t aligned(size_t length) { return length + -length % ALIGNMENT; }

/* Returns where they start. */
static size_t append_zeros(floe_buf *out, size_t count) {
    size_t start = aligned(out->len), length = start - out->len + count;
    uint8_t *to = floe_buf_extend(out, length);
    if (to) memset(to, 0, length);
    return start;
}

static bool set_cell(void *context, size_t row, const floe_parquet_value *value) {
    const filling *f = context;
    floe_listing_cell cell = {value->number, .null = value->null};
    if (f->is_text && !value->null) {
        cell = (floe_listing_cell){(int64_t)(f->out->len - f->start), .length = (uint32_t)value->bytes.len};
        floe_buf_view_append(f->out, value->bytes);
        if (f->out->failed || f->out->len > 2 * (size_t)FLOE_LISTING_MAX_TEXT) return false;
    }
    ((floe_listing_cell *)(f->out->data + f->start))[row] = cell;
    return true;
}

floe_status floe_listing_cells_decode(const floe_listing_footer *footer, size_t index, floe_projection wanted,
                                      const floe_view *chunks, floe_parquet_scratch *scratch, floe_buf *out,
                                      floe_error *err) {
    size_t rows = footer->groups[index].end - footer->groups[index].first;
    size_t table = append_zeros(out, footer->typed->count * sizeof(size_t));
    for (size_t i = FLOE_LISTING_COLUMNS; i < floe_listing_column_count(footer); i++) {
        if (!floe_projection_sets_apart(wanted, footer, i) ||
            !floe_projection_needs(wanted, footer, index, i))
            continue;
        const floe_parquet_field *field = floe_listing_field(footer, i);
        filling f = {out, append_zeros(out, rows * sizeof(floe_listing_cell)),
                     field->type == FLOE_PARQUET_STRING};
        FLOE_TRY(floe_buf_status(out, err));
        ((size_t *)(out->data + table))[i - FLOE_LISTING_COLUMNS] = f.start;
        floe_cursor c =
            floe_cursor_at(chunks[i], footer->file.name, floe_listing_chunk_at(footer, index, i)->offset);
        floe_status s = floe_parquet_column_read(scratch, &c, field, rows, set_cell, &f, err);
        if (s) return out->failed ? floe_no_memory(err) : s;
    }
    return floe_buf_status(out, err);
}

const floe_listing_cell *floe_listing_group_cells(const floe_listing_group *group, size_t typed_column) {
    const uint8_t *attributes = group->values[FLOE_COLUMN_ATTRIBUTES];
    size_t rows = group->end - group->first;
    size_t table = aligned((rows + 1) * sizeof(uint32_t) + ((const uint32_t *)attributes)[rows]);
    size_t start = ((const size_t *)(attributes + table))[typed_column];
    return start ? (const floe_listing_cell *)(attributes + start) : NULL;
}
