/* Fuzzes the reader of other programs' Parquet, up to the labels of each row. The input is a whole file, or a
 * recipe for one: a schema, and the headers and bodies of its pages. */
#include "format/parquet/codes.h"
#include "format/parquet/reader.h"
#include "ops/labels/data_rows.h"
#include "table/attributes.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MOST_ROWS = 64, MOST_ELEMENTS = 24, MOST_DEPTH = 4 };

typedef struct {
    floe_view recipe;
    floe_buf file, schema, chunks;
    size_t elements, leaves;
} maker;

static int pick(maker *m, int below) {
    if (!m->recipe.len) return 0;
    m->recipe = floe_view_from(m->recipe, 1);
    return m->recipe.data[-1] % below;
}

/* Returns how many values it claims. */
static int add_page(maker *m, int kind) {
    floe_thrift_struct page = {.out = &m->file};
    int values = pick(m, 40), length = pick(m, 256);
    length = (int)floe_min((size_t)length, m->recipe.len);
    floe_view body = {m->recipe.data, (size_t)length};
    m->recipe = floe_view_from(m->recipe, body.len);
    floe_thrift_i32(&page, 1, kind);
    floe_thrift_i32(&page, 2, length + pick(m, 2) * (pick(m, 256) - length));
    floe_thrift_i32(&page, 3, length);
    floe_thrift_struct data = floe_thrift_nested(&page, kind == PAGE_DATA         ? 5
                                                        : kind == PAGE_DICTIONARY ? 7
                                                                                  : 8);
    floe_thrift_i32(&data, 1, values);
    int first = kind == PAGE_DATA_2 ? 4 : 2;
    floe_thrift_i32(&data, first, pick(m, 11));
    for (int id = first + 1; id <= first + 2; id++)
        floe_thrift_i32(&data, id, kind == PAGE_DATA_2 ? pick(m, 8) : ENCODING_RLE);
    floe_thrift_end(&data);
    floe_thrift_end(&page);
    floe_buf_view_append(&m->file, body);
    return kind == PAGE_DICTIONARY ? 0 : values;
}

static void add_chunk(maker *m, int physical) {
    int64_t start = (int64_t)m->file.len, values = 0;
    if (pick(m, 2)) add_page(m, PAGE_DICTIONARY);
    for (int pages = 1 + pick(m, 2); pages; pages--)
        values += add_page(m, pick(m, 2) ? PAGE_DATA_2 : PAGE_DATA);
    floe_thrift_struct chunk = {.out = &m->chunks}, meta = floe_thrift_nested(&chunk, 3);
    floe_thrift_i32(&meta, 1, physical);
    floe_thrift_i32(&meta, 4, pick(m, 2) * pick(m, 8));
    floe_thrift_i64(&meta, 5, values);
    for (int id = 6; id <= 7; id++) floe_thrift_i64(&meta, id, (int64_t)m->file.len - start);
    floe_thrift_i64(&meta, 9, start);
    floe_thrift_end(&meta);
    floe_thrift_end(&chunk);
    m->leaves++;
}

static void add_field(maker *m, int depth) {
    floe_thrift_struct element = {.out = &m->schema};
    int children = !depth                                              ? 1 + pick(m, 2)
                   : depth < MOST_DEPTH && m->elements < MOST_ELEMENTS ? pick(m, 3)
                                                                       : 0;
    int physical = pick(m, 8), converted = pick(m, 23), logical = pick(m, 2) * pick(m, 20);
    m->elements++;
    if (!children) floe_thrift_i32(&element, 1, physical);
    floe_thrift_i32(&element, 2, 1 + pick(m, 40));
    floe_thrift_i32(&element, 3, pick(m, 3));
    floe_thrift_binary(&element, 4,
                       (floe_view){(const uint8_t *)"array" + m->elements % 5, 5 - m->elements % 5});
    floe_thrift_i32(&element, 5, children);
    if (converted) floe_thrift_i32(&element, 6, converted - 1);
    floe_thrift_i32(&element, 7, pick(m, 100) - 10);
    if (logical && logical <= 15) floe_thrift_end_as_choice(floe_thrift_nested(&element, 10), logical);
    floe_thrift_end(&element);
    if (!children) add_chunk(m, physical);
    while (children--) add_field(m, depth + 1);
}

static void make_file(maker *m) {
    int rows = 1 + pick(m, 40);
    floe_buf_text(&m->file, FLOE_PARQUET_MAGIC);
    add_field(m, 0);
    size_t start = m->file.len;
    floe_thrift_struct footer = {.out = &m->file}, group = footer;
    floe_thrift_list(&footer, 2, FLOE_THRIFT_STRUCT, m->elements);
    floe_buf_view_append(&m->file, floe_buf_view(&m->schema));
    floe_thrift_i64(&footer, 3, rows);
    floe_thrift_list(&footer, 4, FLOE_THRIFT_STRUCT, 1);
    floe_thrift_list(&group, 1, FLOE_THRIFT_STRUCT, m->leaves);
    floe_buf_view_append(&m->file, floe_buf_view(&m->chunks));
    floe_thrift_i64(&group, 3, rows);
    floe_thrift_end(&group);
    floe_thrift_end(&footer);
    floe_buf_le(&m->file, m->file.len - start, FLOE_PARQUET_LENGTH_BYTES);
    floe_buf_text(&m->file, FLOE_PARQUET_MAGIC);
}

static void read_rows(floe_dataframe *dataframe, floe_error *err) {
    floe_lines lines = {.options.name = "input"};
    floe_data_rows rows;
    floe_buf checked = {0};
    bool found = !floe_data_rows_init(&rows, dataframe, &lines, 1, err) && !floe_data_rows_start(&rows, err);
    while (found && lines.number < MOST_ROWS && !floe_data_rows_next(&rows, &found, err))
        if (rows.labels.len && floe_attributes_check(floe_buf_string(&rows.labels), &checked, err)) abort();
    floe_buf_release(&checked);
    floe_data_rows_release(&rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    maker m = {.recipe = floe_view_at(data, size)};
    floe_source *source;
    floe_dataframe *dataframe;
    floe_error error;
    bool is_whole = floe_view_starts(m.recipe, floe_view_of(FLOE_PARQUET_MAGIC));
    if (!is_whole) make_file(&m);
    if (floe_source_open_memory(is_whole ? m.recipe : floe_buf_view(&m.file), "input", &source, &error))
        abort();
    if (!floe_parquet_open(source, &dataframe, &error)) read_rows(dataframe, &error);
    floe_dataframe_close(dataframe);
    floe_source_close(source);
    floe_buf_release(&m.file);
    floe_buf_release(&m.schema);
    floe_buf_release(&m.chunks);
    return 0;
}
