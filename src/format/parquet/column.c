/* Whole columns, as zstd-compressed pages. */
#include "format/parquet/codes.h"
#include "format/parquet/delta.h"
#include "format/parquet/parquet.h"

#include <assert.h>
#include <zstd.h>

enum { PAGE_BYTES = 256 << 10, ZSTD_LEVEL = 1 };

void floe_parquet_scratch_release(floe_parquet_scratch *scratch) {
    floe_buf_release(&scratch->levels);
    floe_buf_release(&scratch->values);
    floe_buf_release(&scratch->plain);
    floe_buf_release(&scratch->stored);
    ZSTD_freeCCtx(scratch->compressor);
    ZSTD_freeDCtx(scratch->decompressor);
    *scratch = (floe_parquet_scratch){0};
}

/* ---- Writing ---- */

typedef struct {
    floe_parquet_scratch *scratch;
    floe_parquet_column *column;
    floe_parquet_getter get;
    void *context;
    size_t row, rows;
    floe_parquet_value least, greatest;
} encoder;

static bool is_below(const floe_parquet_value *a, const floe_parquet_value *b, size_t width) {
    return width ? a->number < b->number : floe_view_compare(a->bytes, b->bytes) < 0;
}

static void encode_value(encoder *e, const floe_parquet_value *value) {
    size_t width = floe_parquet_width(e->column->field.type);
    floe_buf *values = &e->scratch->values;
    if (width == 8) {
        floe_buf_le(values, (uint64_t)value->number, 8);
    } else {
        floe_buf_le(values, width ? (uint64_t)value->number : value->bytes.len, 4);
        if (!width) floe_buf_view_append(values, value->bytes);
    }
    if (!e->column->field.bounded) return;
    if (e->least.null || is_below(value, &e->least, width)) e->least = *value;
    if (e->greatest.null || is_below(&e->greatest, value, width)) e->greatest = *value;
}

/* Encodes the next page's worth of rows into the scratch's `plain`. */
static floe_status encode_page(encoder *e, floe_error *err) {
    floe_buf *levels = &e->scratch->levels, *values = &e->scratch->values, *plain = &e->scratch->plain;
    floe_buf_clear(levels);
    floe_buf_clear(values);
    floe_buf_clear(plain);
    uint32_t run = 0;
    bool run_null = false;
    for (; e->row < e->rows && levels->len + values->len < PAGE_BYTES; e->row++, run++) {
        floe_parquet_value value = e->get(e->context, e->row);
        assert(!value.null || e->column->field.optional);
        if (run && value.null != run_null) {
            floe_parquet_run_write(levels, run, run_null);
            run = 0;
        }
        run_null = value.null;
        e->column->nulls += value.null;
        if (!value.null) encode_value(e, &value);
    }
    if (e->column->field.optional) {
        floe_parquet_run_write(levels, run, run_null);
        floe_buf_le(plain, levels->len, FLOE_PARQUET_LENGTH_BYTES);
        floe_buf_view_append(plain, floe_buf_view(levels));
    }
    if (e->column->field.delta)
        floe_parquet_delta_write(plain, floe_buf_view(values));
    else
        floe_buf_view_append(plain, floe_buf_view(values));
    assert(plain->len <= FLOE_PARQUET_MAX_ZSTD_PAGE);
    return levels->failed || values->failed || plain->failed ? floe_no_memory(err) : FLOE_OK;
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
    if (width) {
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
    encoder e = {scratch, column, get, context, 0, rows, {.null = true}, {.null = true}};
    *column = (floe_parquet_column){.field = column->field, .zstd = true, .offset = base + out->len};
    while (e.row < rows) {
        size_t first = e.row, start = out->len;
        FLOE_TRY(encode_page(&e, err));
        FLOE_TRY(compress_page(scratch, err));
        floe_parquet_page_header header = {(uint32_t)(e.row - first), (uint32_t)scratch->plain.len,
                                           (uint32_t)scratch->stored.len, column->field.delta};
        floe_parquet_page_header_write(out, header);
        column->plain_length += out->len - start + header.plain_length;
        floe_buf_view_append(out, floe_buf_view(&scratch->stored));
        floe_parquet_page page = {base + start, (uint32_t)(out->len - start), (uint32_t)first};
        if (pages) FLOE_TRY(floe_parquet_pages_add(pages, page, err));
        column->length += page.length;
    }
    if (!e.least.null) set_bounds(&e);
    return floe_buf_status(out, err);
}

/* ---- Reading ---- */

typedef struct {
    const floe_parquet_field *field;
    floe_parquet_setter set;
    void *context;
    size_t row;
} decoder;

static floe_status decompress_page(floe_parquet_scratch *scratch, floe_cursor *c,
                                   floe_parquet_page_header header, floe_error *err) {
    floe_cursor start = *c;
    floe_view stored;
    FLOE_TRY(floe_cursor_take(c, header.stored_length, "a page", &stored, err));
    if (header.plain_length > FLOE_PARQUET_MAX_ZSTD_PAGE)
        return floe_parquet_beyond(&start, err, "a compressed page of more than 4 MiB");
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

static bool decode_run(decoder *d, floe_cursor *values, size_t rows, bool null) {
    size_t width = floe_parquet_width(d->field->type);
    floe_parquet_value value = {.null = null, .bytes = floe_view_of("")};
    for (size_t end = d->row + rows; d->row < end; d->row++)
        if ((!null && !decode_value(values, width, &value)) || !d->set(d->context, d->row, &value))
            return false;
    return true;
}

/* A place in a decompressed page is no place in the file, so the caller words the failure. */
static bool decode_page(decoder *d, floe_view plain, size_t rows) {
    floe_cursor values = floe_cursor_at(plain, "", 0);
    if (!d->field->optional) return decode_run(d, &values, rows, false) && !floe_cursor_left(&values);
    floe_parquet_value runs; /* levels are framed like a byte array */
    if (!decode_value(&values, 0, &runs)) return false;
    floe_cursor levels = floe_cursor_at(runs.bytes, "", 0);
    while (rows) {
        uint64_t header, level;
        if (floe_cursor_varint(&levels, "", &header, NULL) || floe_cursor_le(&levels, 1, "", &level, NULL))
            return false;
        bool bit_packed = header & 1;
        if (bit_packed || header / 2 > rows || level > 1 || !decode_run(d, &values, header / 2, !level))
            return false;
        rows -= header / 2;
    }
    return !floe_cursor_left(&levels) && !floe_cursor_left(&values);
}

/* Leaves the next page, which has at most `most` rows, in the scratch's `plain` with PLAIN values. */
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
    FLOE_TRY(decompress_page(scratch, c, header, err));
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
    decoder d = {field, set, context, 0};
    for (size_t count; d.row < rows || floe_cursor_left(c);) {
        floe_cursor start = *c;
        FLOE_TRY(read_page(scratch, c, field, rows - d.row, &count, err));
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
