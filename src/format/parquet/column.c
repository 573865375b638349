/* Whole columns, as zstd-compressed pages. */
#include "format/parquet/codes.h"
#include "format/parquet/delta.h"
#include "format/parquet/parquet.h"

#include <assert.h>
#include <zstd.h>

enum { PAGE_BYTES = 256 << 10, ZSTD_LEVEL = 1 };

void floe_parquet_scratch_release(floe_parquet_scratch *scratch) {
    floe_buf_release(&scratch->repeats);
    floe_buf_release(&scratch->levels);
    floe_buf_release(&scratch->values);
    floe_buf_release(&scratch->plain);
    floe_buf_release(&scratch->stored);
    ZSTD_freeCCtx(scratch->compressor);
    ZSTD_freeDCtx(scratch->decompressor);
    *scratch = (floe_parquet_scratch){0};
}

static size_t longest_page(const floe_parquet_field *field) {
    return field->list ? FLOE_PARQUET_MAX_LIST_PAGE : FLOE_PARQUET_MAX_ZSTD_PAGE;
}

/* ---- Writing ---- */

/* The definition level of a value in a list. Each kind of null is one lower than the kind before. */
enum { IN_LIST = 3 };

/* A run of equal levels that has yet to be written. */
typedef struct {
    uint32_t count;
    uint8_t level;
} run;

typedef struct {
    floe_parquet_scratch *scratch;
    floe_parquet_column *column;
    floe_parquet_getter get;
    void *context;
    size_t row, rows;
    floe_parquet_value least, greatest;
    /* Of the page. */
    uint32_t values, bits;
    run repeats, levels;
} encoder;

static bool is_below(const floe_parquet_value *a, const floe_parquet_value *b, floe_parquet_type type) {
    return (floe_parquet_width(type) ? floe_parquet_order(type, (uint64_t)a->number, (uint64_t)b->number)
                                     : floe_view_compare(a->bytes, b->bytes)) < 0;
}

static void encode_value(encoder *e, const floe_parquet_value *value) {
    floe_parquet_type type = e->column->field.type;
    size_t width = floe_parquet_width(type);
    floe_buf *values = &e->scratch->values;
    if (width == 8) {
        floe_buf_le(values, (uint64_t)value->number, 8);
    } else if (type == FLOE_PARQUET_BOOLEAN) {
        if (e->bits % 8 == 0) floe_buf_byte(values, 0);
        if (!values->failed) values->data[values->len - 1] |= (uint8_t)(value->number << e->bits % 8);
        e->bits++;
    } else {
        floe_buf_le(values, width ? (uint64_t)value->number : value->bytes.len, 4);
        if (!width) floe_buf_view_append(values, value->bytes);
    }
    if (!e->column->field.bounded) return;
    if (e->least.null || is_below(value, &e->least, type)) e->least = *value;
    if (e->greatest.null || is_below(&e->greatest, value, type)) e->greatest = *value;
}

static void end_run(run *r, floe_buf *out) {
    floe_buf_varint(out, (uint64_t)r->count << 1);
    floe_buf_byte(out, r->level);
    r->count = 0;
}

static void add_level(run *r, uint8_t level, floe_buf *out) {
    if (r->count && level != r->level) end_run(r, out);
    r->level = level;
    r->count++;
}

static void append_levels(run *r, floe_buf *levels, floe_buf *plain) {
    end_run(r, levels);
    floe_buf_le(plain, levels->len, FLOE_PARQUET_LENGTH_BYTES);
    floe_buf_view_append(plain, floe_buf_view(levels));
}

static void encode_row(encoder *e) {
    const floe_parquet_field *field = &e->column->field;
    for (bool first = true, more = true; more; first = false, e->values++) {
        floe_parquet_value value = e->get(e->context, e->row);
        assert(!value.null || field->optional);
        more = value.has_next;
        if (field->list) add_level(&e->repeats, !first, &e->scratch->repeats);
        add_level(&e->levels, (uint8_t)((field->list ? IN_LIST : 1) - value.null - (int)value.kind),
                  &e->scratch->levels);
        e->column->nulls += value.null;
        if (!value.null) encode_value(e, &value);
    }
}

/* Encodes the next page's worth of rows into the scratch's `plain`. */
static floe_status encode_page(encoder *e, floe_error *err) {
    floe_parquet_scratch *s = e->scratch;
    floe_buf_clear(&s->repeats);
    floe_buf_clear(&s->levels);
    floe_buf_clear(&s->values);
    floe_buf_clear(&s->plain);
    e->values = e->bits = e->levels.count = 0;
    for (; e->row < e->rows && s->repeats.len + s->levels.len + s->values.len < PAGE_BYTES; e->row++)
        encode_row(e);
    if (e->column->field.list) append_levels(&e->repeats, &s->repeats, &s->plain);
    if (e->column->field.optional) append_levels(&e->levels, &s->levels, &s->plain);
    if (e->column->field.delta)
        floe_parquet_delta_write(&s->plain, floe_buf_view(&s->values));
    else
        floe_buf_view_append(&s->plain, floe_buf_view(&s->values));
    assert(s->plain.len <= longest_page(&e->column->field));
    return s->repeats.failed || s->levels.failed || s->values.failed || s->plain.failed ? floe_no_memory(err)
                                                                                        : FLOE_OK;
}

static floe_status compress_page(floe_parquet_scratch *scratch, floe_error *err) {
    size_t room = ZSTD_compressBound(scratch->plain.len);
    floe_buf_clear(&scratch->stored);
    if (!scratch->compressor) scratch->compressor = ZSTD_createCCtx();
    if (!scratch->compressor || !floe_buf_reserve(&scratch->stored, room)) return floe_no_memory(err);
    size_t length = ZSTD_compressCCtx(scratch->compressor, scratch->stored.data, room, scratch->plain.data,
                                      scratch->plain.len, ZSTD_LEVEL);
    if (ZSTD_isError(length))
        return floe_no_memory(err); /* with room for the worst case, nothing else fails */
    scratch->stored.len = length;
    return FLOE_OK;
}

static void bound_by_number(int64_t number, size_t width, floe_parquet_bound *out) {
    floe_store_le(out->storage, (uint64_t)number, 8);
    out->bytes = (floe_view){out->storage, width};
    out->exact = true;
}

static void set_bounds(const encoder *e) {
    size_t width = floe_parquet_width(e->column->field.type);
    if (floe_parquet_is_real(e->column->field.type)) {
        /* Some readers tell the two zeros apart, and some do not. */
        uint64_t sign = (uint64_t)1 << (8 * width - 1), size = sign - 1;
        bound_by_number((uint64_t)e->least.number & size ? e->least.number : (int64_t)sign, width,
                        &e->column->lower);
        bound_by_number((uint64_t)e->greatest.number & size ? e->greatest.number : 0, width,
                        &e->column->upper);
    } else if (width) {
        bound_by_number(e->least.number, width, &e->column->lower);
        bound_by_number(e->greatest.number, width, &e->column->upper);
    } else {
        floe_parquet_bound_below(e->least.bytes, &e->column->lower);
        floe_parquet_bound_above(e->greatest.bytes, &e->column->upper);
    }
}

floe_status floe_parquet_column_write(floe_parquet_scratch *scratch, floe_parquet_column *column, size_t rows,
                                      floe_parquet_getter get, void *context, floe_buf *out, uint64_t base,
                                      floe_parquet_pages *pages, floe_error *err) {
    encoder e = {scratch, column, get, context, 0, rows, .least = {.null = true}, .greatest = {.null = true}};
    *column = (floe_parquet_column){.field = column->field, .zstd = true, .offset = base + out->len};
    while (e.row < rows) {
        size_t first = e.row, start = out->len;
        FLOE_TRY(encode_page(&e, err));
        FLOE_TRY(compress_page(scratch, err));
        floe_parquet_page_header header = {e.values, (uint32_t)scratch->plain.len,
                                           (uint32_t)scratch->stored.len, column->field.delta};
        floe_parquet_page_header_write(out, header);
        column->plain_length += out->len - start + header.plain_length;
        floe_buf_view_append(out, floe_buf_view(&scratch->stored));
        floe_parquet_page page = {base + start, (uint32_t)(out->len - start), (uint32_t)first};
        if (pages) FLOE_TRY(floe_parquet_pages_add(pages, page, err));
        column->length += page.length;
        if (column->field.list) column->values += e.values;
    }
    if (!e.least.null) set_bounds(&e);
    return floe_buf_status(out, err);
}

/* ---- Reading ---- */

typedef struct {
    const floe_parquet_field *field;
    floe_parquet_setter set;
    void *context;
    size_t row, rows;
} decoder;

static floe_status decompress_page(floe_parquet_scratch *scratch, floe_cursor *c,
                                   floe_parquet_page_header header, size_t longest, floe_error *err) {
    floe_cursor start = *c;
    floe_view stored;
    FLOE_TRY(floe_cursor_take(c, header.stored_length, "a page", &stored, err));
    if (header.plain_length > longest)
        return floe_parquet_beyond(&start, err,
                                   longest == FLOE_PARQUET_MAX_ZSTD_PAGE
                                       ? "a compressed page of more than 4 MiB"
                                       : "a page of lists of more than 8 MiB");
    floe_buf_clear(&scratch->plain);
    uint8_t *plain = floe_buf_extend(&scratch->plain, header.plain_length);
    if (!scratch->decompressor) scratch->decompressor = ZSTD_createDCtx();
    if (!plain || !scratch->decompressor) return floe_no_memory(err);
    size_t length =
        ZSTD_decompressDCtx(scratch->decompressor, plain, header.plain_length, stored.data, stored.len);
    if (length == header.plain_length) return FLOE_OK;
    return floe_cursor_fail(&start, err, "a page does not decompress (%s)",
                            ZSTD_isError(length) ? ZSTD_getErrorName(length) : "too short");
}

static bool decode_value(floe_cursor *c, size_t width, floe_parquet_value *value) {
    uint64_t raw;
    if (width == 8 ? floe_cursor_le(c, 8, "", &raw, NULL) : floe_cursor_le(c, 4, "", &raw, NULL))
        return false;
    value->number = width == 4 ? (int32_t)(uint32_t)raw : (int64_t)raw;
    return width || !floe_cursor_take(c, raw, "", &value->bytes, NULL);
}

/* Runs of levels, as they are read. */
typedef struct {
    floe_cursor runs;
    uint64_t left, level;
} levels;

static bool take_levels(floe_cursor *page, levels *out) {
    floe_parquet_value runs; /* they are framed like a byte array */
    if (!decode_value(page, 0, &runs)) return false;
    *out = (levels){.runs = floe_cursor_at(runs.bytes, "", 0)};
    return true;
}

static bool next_level(levels *l, uint64_t most) {
    while (!l->left) {
        uint64_t header;
        if (floe_cursor_varint(&l->runs, "", &header, NULL) ||
            floe_cursor_le(&l->runs, 1, "", &l->level, NULL))
            return false;
        bool bit_packed = header & 1;
        if (bit_packed || l->level > most) return false;
        l->left = header / 2;
    }
    l->left--;
    return true;
}

static bool is_used_up(const levels *l) { return !l->left && !floe_cursor_left(&l->runs); }

/* `*bits` holds the rest of a byte, below a mark, and starts as 1. */
static bool decode_bit(floe_cursor *c, uint64_t *bits, floe_parquet_value *value) {
    if (*bits == 1) {
        if (floe_cursor_le(c, 1, "", bits, NULL)) return false;
        *bits |= 1 << 8;
    }
    value->number = (int64_t)(*bits & 1);
    *bits >>= 1;
    return true;
}

/* A place in a decompressed page is no place in the file, so the caller words the failure. */
static bool decode_page(decoder *d, floe_view plain, size_t count) {
    const floe_parquet_field *field = d->field;
    floe_cursor values = floe_cursor_at(plain, "", 0);
    size_t width = floe_parquet_width(field->type);
    uint64_t defined = field->list ? IN_LIST : field->optional, bits = 1;
    levels repeats = {0}, definitions = {0};
    if (field->list && (!take_levels(&values, &repeats) || !next_level(&repeats, 0) || repeats.level))
        return false;
    if (field->optional && !take_levels(&values, &definitions)) return false;
    for (bool continues = false; count--; d->row += !continues) {
        if (d->row == d->rows || (field->optional && !next_level(&definitions, defined)) ||
            (field->list && count && !next_level(&repeats, 1)))
            return false;
        floe_parquet_value value = {definitions.level < defined, .bytes = floe_view_of(""),
                                    .has_next = count && repeats.level};
        if (value.null) value.kind = (unsigned)(defined - 1 - definitions.level);
        if (value.kind && (continues || value.has_next)) return false;
        if (!value.null &&
            !(width == 1 ? decode_bit(&values, &bits, &value) : decode_value(&values, width, &value)))
            return false;
        if (!d->set(d->context, d->row, &value)) return false;
        continues = value.has_next;
    }
    return is_used_up(&repeats) && is_used_up(&definitions) && !floe_cursor_left(&values);
}

/* Leaves the next page, which has at most `most` values, in the scratch's `plain` with PLAIN values. */
static floe_status read_page(floe_parquet_scratch *scratch, floe_cursor *c, const floe_parquet_field *field,
                             size_t most, size_t *rows, floe_error *err) {
    floe_cursor start = *c;
    floe_parquet_page_header header;
    FLOE_TRY(floe_parquet_page_header_read(c, &header, err));
    if (!header.rows || header.rows > most)
        return floe_cursor_fail(&start, err, "a page of column %s has a bad row count", field->name);
    if (header.delta && (field->optional || field->type != FLOE_PARQUET_INT32))
        return floe_parquet_beyond(&start, err, "the encoding of the page");
    *rows = header.rows;
    FLOE_TRY(decompress_page(scratch, c, header, longest_page(field), err));
    if (!header.delta) return FLOE_OK;
    floe_buf deltas = scratch->plain;
    scratch->plain = scratch->values;
    scratch->values = deltas;
    floe_buf_clear(&scratch->plain);
    uint8_t *values = floe_buf_extend(&scratch->plain, *rows * sizeof(int32_t));
    if (!values) return floe_no_memory(err);
    if (floe_parquet_delta_read(floe_buf_view(&deltas), *rows, values)) return FLOE_OK;
    return floe_cursor_fail(&start, err, "the deltas of column %s are bad, in the page", field->name);
}

floe_status floe_parquet_column_read(floe_parquet_scratch *scratch, floe_cursor *c,
                                     const floe_parquet_field *field, size_t rows, floe_parquet_setter set,
                                     void *context, floe_error *err) {
    decoder d = {field, set, context, 0, rows};
    for (size_t count; d.row < rows || floe_cursor_left(c);) {
        floe_cursor start = *c;
        FLOE_TRY(read_page(scratch, c, field, field->list ? SIZE_MAX : rows - d.row, &count, err));
        if (!decode_page(&d, floe_buf_view(&scratch->plain), count))
            return floe_cursor_fail(&start, err, "row %zu of column %s is bad, in the page", d.row,
                                    field->name);
    }
    return FLOE_OK;
}

floe_status floe_parquet_numbers_read(floe_parquet_scratch *scratch, floe_cursor *c,
                                      const floe_parquet_field *field, size_t rows, void *out,
                                      floe_error *err) {
    size_t width = floe_parquet_width(field->type);
    assert(width && !field->optional);
    for (size_t row = 0, count; row < rows || floe_cursor_left(c); row += count) {
        floe_cursor start = *c;
        FLOE_TRY(read_page(scratch, c, field, rows - row, &count, err));
        const uint8_t *values = scratch->plain.data;
        if (scratch->plain.len != count * width)
            return floe_cursor_fail(&start, err, "column %s has too many or too few values, in the page",
                                    field->name);
        if (width == 8)
            for (size_t i = 0; i < count; i++) ((uint64_t *)out)[row + i] = floe_load_le(values + i * 8, 8);
        else
            for (size_t i = 0; i < count; i++)
                ((uint32_t *)out)[row + i] = (uint32_t)floe_load_le(values + i * 4, 4);
    }
    return FLOE_OK;
}
