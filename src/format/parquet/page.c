/* Page headers, level runs and offset indexes. */
#include "format/parquet/metadata.h"

void floe_parquet_page_header_write(floe_buf *out, floe_parquet_page_header header) {
    floe_thrift_struct page = {.out = out};
    floe_thrift_i32(&page, 1, PAGE_DATA);
    floe_thrift_i32(&page, 2, (int32_t)header.plain_length);
    floe_thrift_i32(&page, 3, (int32_t)header.stored_length);
    floe_thrift_struct data = floe_thrift_nested(&page, 5);
    floe_thrift_i32(&data, 1, (int32_t)header.rows);
    floe_thrift_i32(&data, 2, header.delta ? ENCODING_DELTA : ENCODING_PLAIN);
    floe_thrift_i32(&data, 3, ENCODING_RLE); /* definition levels */
    floe_thrift_i32(&data, 4, ENCODING_RLE); /* repetition levels, which a flat column lacks */
    floe_thrift_end(&data);
    floe_thrift_end(&page);
}

floe_status floe_parquet_page_header_read(floe_cursor *c, floe_parquet_page_header *out, floe_error *err) {
    floe_parquet_header any;
    floe_cursor start = *c;
    FLOE_TRY(floe_parquet_header_read(c, &any, err));
    if (any.kind != PAGE_DATA) return floe_parquet_beyond(&start, err, "this kind of page");
    bool delta = any.encoding == ENCODING_DELTA;
    if ((!delta && any.encoding != ENCODING_PLAIN) || any.definition_encoding != ENCODING_RLE)
        return floe_parquet_beyond(&start, err, "the encoding of the page");
    *out = (floe_parquet_page_header){any.values, any.plain_length, any.stored_length, delta};
    return FLOE_OK;
}

void floe_parquet_run_write(floe_buf *out, uint32_t rows, bool null) {
    floe_buf_varint(out, (uint64_t)rows << 1);
    floe_buf_byte(out, !null);
}

void floe_parquet_page_start_write(floe_buf *out, uint32_t rows, uint32_t values_length) {
    uint32_t run_length = 2;
    for (uint32_t rest = rows >> 6; rest; rest >>= 7) run_length++;
    uint32_t length = FLOE_PARQUET_LENGTH_BYTES + run_length + values_length;
    floe_parquet_page_header_write(out, (floe_parquet_page_header){rows, length, .stored_length = length});
    floe_buf_le(out, run_length, FLOE_PARQUET_LENGTH_BYTES);
    floe_parquet_run_write(out, rows, false);
}

floe_status floe_parquet_pages_add(floe_parquet_pages *pages, floe_parquet_page page, floe_error *err) {
    if (!floe_array_reserve(pages->items, pages->cap, pages->count + 1)) return floe_no_memory(err);
    pages->items[pages->count++] = page;
    return FLOE_OK;
}

void floe_parquet_index_write(floe_buf *out, const floe_parquet_pages *pages) {
    floe_thrift_struct index = {.out = out};
    floe_thrift_list(&index, 1, FLOE_THRIFT_STRUCT, pages->count);
    for (size_t i = 0; i < pages->count; i++) {
        floe_thrift_struct page = {.out = out};
        floe_thrift_i64(&page, 1, (int64_t)pages->items[i].offset);
        floe_thrift_i32(&page, 2, (int32_t)pages->items[i].length);
        floe_thrift_i64(&page, 3, pages->items[i].first_row);
        floe_thrift_end(&page);
    }
    floe_thrift_end(&index);
}

floe_status floe_parquet_index_read(floe_cursor *c, floe_parquet_pages *pages, floe_error *err) {
    enum { PAGES = 1, INDEX_FIELDS };
    enum { OFFSET = 1, LENGTH = 2, FIRST_ROW = 3, PAGE_FIELDS };
    static const uint8_t index_shape[] = {[PAGES] = NEED_LIST};
    static const uint8_t page_shape[] = {[OFFSET] = NEED_I64, [LENGTH] = NEED_I32, [FIRST_ROW] = NEED_I64};
    floe_thrift_field index[INDEX_FIELDS], f[PAGE_FIELDS];
    FLOE_TRY(floe_thrift_read(c, "an offset index", index_shape, INDEX_FIELDS, index, err));
    for (int64_t i = 0; i < index[PAGES].number; i++) {
        FLOE_TRY(floe_thrift_read(&index[PAGES].body, "a page's location", page_shape, PAGE_FIELDS, f, err));
        if (f[FIRST_ROW].number > UINT32_MAX)
            return floe_parquet_beyond(&f[FIRST_ROW].body, err, "so many rows");
        floe_parquet_page page = {(uint64_t)f[OFFSET].number, (uint32_t)f[LENGTH].number,
                                  (uint32_t)f[FIRST_ROW].number};
        FLOE_TRY(floe_parquet_pages_add(pages, page, err));
    }
    return FLOE_OK;
}
