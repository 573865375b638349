/* Fuzzes the Parquet and Thrift readers. The first byte of the input picks what the rest is: a footer, an
 * offset index, a column, the inside of a page, or edits to a valid footer. */
#include "format/parquet/parquet.h"

#include <stdlib.h>
#include <zstd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static floe_error error;
static floe_parquet_scratch scratch;
static volatile uint8_t last_byte;

/* Lets the sanitizer see a view that passes the end of its memory. */
static void touch(floe_view bytes) {
    if (bytes.len) last_byte = bytes.data[bytes.len - 1];
}

static floe_cursor cursor(floe_view bytes) { return floe_cursor_at(bytes, "input", 0); }

static void read_footer(floe_view bytes) {
    floe_parquet_footer footer;
    floe_parquet_column total = {0};
    uint64_t rows;
    floe_status s = floe_parquet_footer_read(cursor(bytes), &footer, &error);
    touch(footer.created_by);
    for (size_t i = 0; !s && i < footer.key_count; i++) {
        touch(footer.keys[i].key);
        touch(footer.keys[i].value);
    }
    for (size_t i = 0; !s && i < footer.group_count; i++) {
        s = floe_parquet_footer_next_group(&footer, &rows, &error);
        if (!s && footer.column_count) floe_parquet_column_add(&total, &footer.columns[0]);
    }
    touch(total.upper.bytes);
    floe_parquet_footer_release(&footer);
}

static void read_as_footer(floe_view input, floe_buf *file) {
    floe_buf_view_append(file, input);
    floe_buf_le(file, input.len, FLOE_PARQUET_LENGTH_BYTES);
    floe_buf_text(file, FLOE_PARQUET_MAGIC);
    read_footer(floe_buf_view(file));
}

static void read_edited_footer(floe_view edits, floe_buf *file) {
    floe_parquet_column columns[5] = {0};
    floe_parquet_groups groups = {0};
    floe_parquet_footer footer = {
        .columns = columns, .column_count = 5, .key_count = 1, .created_by = floe_view_of("me")};
    footer.keys[0] = (floe_parquet_key){floe_view_of("key"), floe_view_of("value")};
    for (int i = 0; i < 5; i++)
        columns[i].field = (floe_parquet_field){"name", i, (floe_parquet_type)i, .optional = i % 2};
    for (uint64_t rows = 3; rows < 5; rows++) floe_parquet_groups_add(&groups, columns, 5, rows);
    floe_parquet_footer_write(file, &footer, &groups);
    floe_buf_release(&groups.bytes);
    for (; edits.len >= 3; edits = floe_view_from(edits, 3))
        file->data[floe_load_le(edits.data, 2) % file->len] = edits.data[2];
    read_footer(floe_buf_view(file));
}

static void read_index(floe_view input) {
    floe_cursor c = cursor(input);
    floe_parquet_pages pages = {0};
    floe_parquet_index_read(&c, &pages, &error);
    free(pages.items);
}

static bool take_value(void *context, size_t row, const floe_parquet_value *value) {
    if (row != (*(size_t *)context)++) abort();
    touch(value->bytes);
    return true;
}

static void read_column(floe_view bytes, uint8_t kind, size_t rows) {
    floe_parquet_field field = {"name", 1, (floe_parquet_type)(kind % 5), .optional = kind / 5 % 2};
    floe_cursor c = cursor(bytes);
    size_t seen = 0;
    floe_status s = floe_parquet_column_read(&scratch, &c, &field, rows, take_value, &seen, &error);
    if (s ? seen > rows : seen != rows) abort();
}

static void read_as_page(floe_view plain, uint8_t kind, uint32_t rows, floe_buf *column) {
    size_t room = ZSTD_compressBound(plain.len);
    uint8_t *stored = malloc(room);
    if (!stored) abort();
    size_t length = ZSTD_compress(stored, room, plain.data, plain.len, 1);
    if (ZSTD_isError(length)) abort();
    floe_parquet_page_header_write(
        column, (floe_parquet_page_header){rows, (uint32_t)plain.len, (uint32_t)length, kind / 10 % 2});
    floe_buf_append(column, stored, length);
    free(stored);
    read_column(floe_buf_view(column), kind, rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    floe_view rest = {data + 2, size - 2};
    floe_buf made = {0};
    uint8_t kind = data[0] / 5, rows = data[1];
    switch (data[0] % 5) {
    case 0: read_as_footer(rest, &made); break;
    case 1: read_index(rest); break;
    case 2: read_column(rest, kind, rows); break;
    case 3: read_as_page(rest, kind, rows, &made); break;
    default: read_edited_footer(rest, &made); break;
    }
    floe_buf_release(&made);
    return 0;
}
