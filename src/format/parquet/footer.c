/* The footers that floeberg writes. Field ids are those of parquet.thrift. */
#include "format/parquet/metadata.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_COLUMNS = 1 << 16 }; /* bounds the memory that a footer can ask for */

/* ---- Writing ---- */

enum { PLAIN = FLOE_PARQUET_UNSET };
static const struct {
    int32_t physical, converted, logical;
} types[] = {[FLOE_PARQUET_INT32] = {TYPE_INT32, PLAIN, PLAIN},
             [FLOE_PARQUET_INT64] = {TYPE_INT64, PLAIN, PLAIN},
             [FLOE_PARQUET_TIMESTAMP] = {TYPE_INT64, CONVERTED_TIMESTAMP_MICROS, LOGICAL_TIMESTAMP},
             [FLOE_PARQUET_STRING] = {TYPE_BYTE_ARRAY, CONVERTED_UTF8, LOGICAL_STRING},
             [FLOE_PARQUET_BINARY] = {TYPE_BYTE_ARRAY, PLAIN, PLAIN},
             [FLOE_PARQUET_DOUBLE] = {TYPE_DOUBLE, PLAIN, PLAIN},
             [FLOE_PARQUET_FLOAT] = {TYPE_FLOAT, PLAIN, PLAIN},
             [FLOE_PARQUET_BOOLEAN] = {TYPE_BOOLEAN, PLAIN, PLAIN},
             [FLOE_PARQUET_DATE] = {TYPE_INT32, CONVERTED_DATE, LOGICAL_DATE}};

/* A list is a group, with a repeated group inside, with the element inside. */
#define REPEATED_NAME "list"
#define ELEMENT_NAME "element"

static void write_timestamp_type(floe_thrift_struct logical) {
    floe_thrift_struct timestamp = floe_thrift_nested(&logical, LOGICAL_TIMESTAMP);
    floe_thrift_bool(&timestamp, 1, true); /* isAdjustedToUTC */
    floe_thrift_end_as_choice(floe_thrift_nested(&timestamp, 2), UNIT_MICROS);
    floe_thrift_end(&timestamp);
    floe_thrift_end(&logical);
}

static void write_list_groups(floe_buf *out, const floe_parquet_field *field) {
    floe_thrift_struct list = {.out = out}, repeated = {.out = out};
    floe_thrift_i32(&list, 3, REPETITION_OPTIONAL);
    floe_thrift_binary(&list, 4, floe_view_of(field->name));
    floe_thrift_i32(&list, 5, 1); /* num_children */
    floe_thrift_i32(&list, 6, CONVERTED_LIST);
    floe_thrift_i32(&list, 9, field->id);
    floe_thrift_end_as_choice(floe_thrift_nested(&list, 10), LOGICAL_LIST);
    floe_thrift_end(&list);
    floe_thrift_i32(&repeated, 3, REPETITION_REPEATED);
    floe_thrift_binary(&repeated, 4, floe_view_of(REPEATED_NAME));
    floe_thrift_i32(&repeated, 5, 1);
    floe_thrift_end(&repeated);
}

static void write_schema_element(floe_buf *out, const floe_parquet_field *field) {
    floe_thrift_struct element = {.out = out};
    if (field->list) write_list_groups(out, field);
    floe_thrift_i32(&element, 1, types[field->type].physical);
    floe_thrift_i32(&element, 3, field->optional ? REPETITION_OPTIONAL : REPETITION_REQUIRED);
    floe_thrift_binary(&element, 4, floe_view_of(field->list ? ELEMENT_NAME : field->name));
    if (types[field->type].converted != PLAIN) floe_thrift_i32(&element, 6, types[field->type].converted);
    floe_thrift_i32(&element, 9, field->id + field->list);
    if (field->type == FLOE_PARQUET_TIMESTAMP)
        write_timestamp_type(floe_thrift_nested(&element, 10));
    else if (types[field->type].logical != PLAIN)
        floe_thrift_end_as_choice(floe_thrift_nested(&element, 10), types[field->type].logical);
    floe_thrift_end(&element);
}

static void write_schema(floe_thrift_struct *file, const floe_parquet_footer *footer) {
    size_t elements = 1;
    for (size_t i = 0; i < footer->column_count; i++) elements += footer->columns[i].field.list ? 3 : 1;
    floe_thrift_list(file, 2, FLOE_THRIFT_STRUCT, elements);
    floe_thrift_struct root = {.out = file->out};
    floe_thrift_binary(&root, 4, floe_view_of("table"));
    floe_thrift_i32(&root, 5, (int32_t)footer->column_count); /* num_children */
    floe_thrift_end(&root);
    for (size_t i = 0; i < footer->column_count; i++)
        write_schema_element(file->out, &footer->columns[i].field);
}

static void write_statistics(floe_thrift_struct statistics, const floe_parquet_column *column,
                             uint64_t rows) {
    floe_thrift_i64(&statistics, 3, (int64_t)column->nulls);
    if (column->field.bounded && column->nulls < rows) {
        floe_thrift_binary(&statistics, 5, column->upper.bytes);
        floe_thrift_binary(&statistics, 6, column->lower.bytes);
        floe_thrift_bool(&statistics, 7, column->upper.exact);
        floe_thrift_bool(&statistics, 8, column->lower.exact);
    }
    floe_thrift_end(&statistics);
}

static void write_column_chunk(floe_buf *out, const floe_parquet_column *column, uint64_t rows) {
    floe_thrift_struct chunk = {.out = out};
    floe_thrift_i64(&chunk, 2, 0); /* file_offset: required, deprecated, and 0 by the specification */
    floe_thrift_struct meta = floe_thrift_nested(&chunk, 3);
    floe_thrift_i32(&meta, 1, types[column->field.type].physical);
    floe_thrift_list(&meta, 2, FLOE_THRIFT_I32, 2);
    floe_buf_varint(out, floe_zigzag(column->field.delta ? ENCODING_DELTA : ENCODING_PLAIN));
    floe_buf_varint(out, floe_zigzag(ENCODING_RLE));
    floe_thrift_list(&meta, 3, FLOE_THRIFT_BINARY, column->field.list ? 3 : 1); /* path_in_schema */
    floe_buf_counted(out, floe_view_of(column->field.name));
    if (column->field.list) {
        floe_buf_counted(out, floe_view_of(REPEATED_NAME));
        floe_buf_counted(out, floe_view_of(ELEMENT_NAME));
    }
    floe_thrift_i32(&meta, 4, column->zstd ? CODEC_ZSTD : CODEC_NONE);
    floe_thrift_i64(&meta, 5, (int64_t)(column->field.list ? column->values : rows));
    floe_thrift_i64(&meta, 6, (int64_t)column->plain_length);
    floe_thrift_i64(&meta, 7, (int64_t)column->length);
    floe_thrift_i64(&meta, 9, (int64_t)column->offset);
    write_statistics(floe_thrift_nested(&meta, 12), column, rows);
    floe_thrift_end(&meta);
    if (column->index_length) {
        floe_thrift_i64(&chunk, 4, (int64_t)column->index_offset);
        floe_thrift_i32(&chunk, 5, (int32_t)column->index_length);
    }
    floe_thrift_end(&chunk);
}

void floe_parquet_groups_add(floe_parquet_groups *groups, const floe_parquet_column *columns, size_t count,
                             uint64_t rows) {
    floe_thrift_struct group = {.out = &groups->bytes};
    uint64_t length = 0, plain_length = 0;
    floe_thrift_list(&group, 1, FLOE_THRIFT_STRUCT, count);
    for (size_t i = 0; i < count; i++) {
        write_column_chunk(group.out, &columns[i], rows);
        length += columns[i].length;
        plain_length += columns[i].plain_length;
    }
    floe_thrift_i64(&group, 2, (int64_t)plain_length);
    floe_thrift_i64(&group, 3, (int64_t)rows);
    floe_thrift_i64(&group, 5, (int64_t)columns[0].offset);
    floe_thrift_i64(&group, 6, (int64_t)length);
    floe_thrift_end(&group);
    groups->count++;
    groups->rows += rows;
}

void floe_parquet_footer_write(floe_buf *out, const floe_parquet_footer *footer,
                               const floe_parquet_groups *groups) {
    size_t start = out->len;
    floe_thrift_struct file = {.out = out};
    floe_thrift_i32(&file, 1, 1); /* version */
    write_schema(&file, footer);
    floe_thrift_i64(&file, 3, (int64_t)groups->rows);
    floe_thrift_list(&file, 4, FLOE_THRIFT_STRUCT, groups->count);
    floe_buf_view_append(out, floe_buf_view(&groups->bytes));
    out->failed |= groups->bytes.failed;
    floe_thrift_list(&file, 5, FLOE_THRIFT_STRUCT, footer->key_count);
    for (size_t i = 0; i < footer->key_count; i++) {
        floe_thrift_struct pair = {.out = out};
        floe_thrift_binary(&pair, 1, footer->keys[i].key);
        floe_thrift_binary(&pair, 2, footer->keys[i].value);
        floe_thrift_end(&pair);
    }
    floe_thrift_binary(&file, 6, footer->created_by);
    floe_thrift_list(&file, 7, FLOE_THRIFT_STRUCT,
                     footer->column_count); /* without these, bounds are ignored */
    for (size_t i = 0; i < footer->column_count; i++)
        floe_thrift_end_as_choice((floe_thrift_struct){.out = out}, ORDER_BY_TYPE);
    floe_thrift_end(&file);
    floe_buf_le(out, out->len - start, FLOE_PARQUET_LENGTH_BYTES);
    floe_buf_text(out, FLOE_PARQUET_MAGIC);
}

/* ---- Reading ---- */

/* An annotation that is not known here leaves the plain type. */
static bool find_type(const floe_parquet_element *leaf, floe_parquet_type *out) {
    bool found = false;
    for (floe_parquet_type type = 0; type < FLOE_COUNT(types); type++) {
        if (types[type].physical != leaf->physical) continue;
        if (types[type].converted != leaf->converted && (found || types[type].converted != PLAIN)) continue;
        *out = type;
        found = true;
    }
    return found && !leaf->children && leaf->repetition <= REPETITION_OPTIONAL;
}

static floe_status read_field(floe_thrift_field *list, floe_parquet_column *out, floe_error *err) {
    floe_parquet_element top, repeated, leaf;
    FLOE_TRY(floe_parquet_element_read(list, &top, err));
    leaf = top;
    if (top.children) {
        FLOE_TRY(floe_parquet_element_read(list, &repeated, err));
        if (top.children != 1 || top.repetition != REPETITION_OPTIONAL || repeated.children != 1 ||
            repeated.repetition != REPETITION_REPEATED)
            return floe_parquet_beyond(&list->body, err, "a nested schema");
        FLOE_TRY(floe_parquet_element_read(list, &leaf, err));
    }
    out->name = top.name;
    out->field = (floe_parquet_field){
        .id = (int32_t)top.id, .optional = leaf.repetition == REPETITION_OPTIONAL, .list = top.children};
    if (find_type(&leaf, &out->field.type) && (out->field.optional || !out->field.list)) return FLOE_OK;
    return floe_parquet_beyond(&list->body, err, "the type of the column");
}

static floe_status read_schema(floe_thrift_field *list, floe_parquet_footer *out, floe_error *err) {
    floe_parquet_element root;
    FLOE_TRY(floe_parquet_element_read(list, &root, err));
    if (root.children > list->number) return floe_parquet_beyond(&list->body, err, "a nested schema");
    if (root.children > MOST_COLUMNS) return floe_parquet_beyond(&list->body, err, "so many columns");
    if (!(out->columns = calloc((size_t)root.children + 1, sizeof *out->columns))) return floe_no_memory(err);
    out->column_count = (size_t)root.children;
    for (size_t i = 0; i < out->column_count; i++) FLOE_TRY(read_field(list, &out->columns[i], err));
    return list->number ? floe_parquet_beyond(&list->body, err, "a nested schema") : FLOE_OK;
}

static floe_status read_statistics(floe_thrift_field *statistics, floe_parquet_column *out, floe_error *err) {
    enum { NULLS = 3, UPPER = 5, LOWER = 6, FIELDS };
    static const uint8_t shape[] = {
        [NULLS] = MAY_I64, [UPPER] = FLOE_THRIFT_BINARY, [LOWER] = FLOE_THRIFT_BINARY};
    floe_thrift_field f[FIELDS];
    FLOE_TRY(floe_thrift_read(&statistics->body, "a column's statistics", shape, FIELDS, f, err));
    out->nulls = (uint64_t)f[NULLS].number;
    if (!f[LOWER].present || !f[UPPER].present) return FLOE_OK;
    out->lower.bytes = floe_thrift_bytes(&f[LOWER]);
    out->upper.bytes = floe_thrift_bytes(&f[UPPER]);
    size_t width = floe_parquet_width(out->field.type);
    if (!width || (out->lower.bytes.len == width && out->upper.bytes.len == width)) return FLOE_OK;
    return floe_cursor_fail(&f[LOWER].body, err, "a column's bounds are not of its type");
}

static floe_status read_column_chunk(floe_cursor *c, floe_parquet_column *out, floe_error *err) {
    floe_cursor start = *c;
    floe_parquet_chunk chunk;
    FLOE_TRY(floe_parquet_chunk_read(c, &chunk, err));
    *out = (floe_parquet_column){.field = out->field,
                                 .name = out->name,
                                 .zstd = chunk.codec == CODEC_ZSTD,
                                 .offset = chunk.offset,
                                 .length = chunk.length,
                                 .index_offset = chunk.index_offset,
                                 .index_length = chunk.index_length,
                                 .plain_length = chunk.plain_length};
    if (!out->zstd && chunk.codec != CODEC_NONE)
        return floe_parquet_beyond(&start, err, "the compression of the column");
    return chunk.statistics.present ? read_statistics(&chunk.statistics, out, err) : FLOE_OK;
}

floe_status floe_parquet_footer_next_group(floe_parquet_footer *footer, uint64_t *rows, floe_error *err) {
    floe_thrift_field chunks;
    floe_cursor start = footer->unread;
    assert(footer->unread_groups);
    FLOE_TRY(floe_parquet_group_read(&footer->unread, &chunks, rows, err));
    bool last = !--footer->unread_groups;
    if ((uint64_t)chunks.number != footer->column_count || *rows > footer->unread_rows ||
        (last && *rows < footer->unread_rows))
        return floe_cursor_fail(&start, err, "the row group does not have the file's columns and rows");
    footer->unread_rows -= *rows;
    for (size_t i = 0; i < footer->column_count; i++)
        FLOE_TRY(read_column_chunk(&chunks.body, &footer->columns[i], err));
    return FLOE_OK;
}

static floe_status read_keys(floe_thrift_field *list, floe_parquet_footer *out, floe_error *err) {
    if (list->number > FLOE_PARQUET_MAX_KEYS) return floe_parquet_beyond(&list->body, err, "so many keys");
    out->key_count = (size_t)list->number;
    for (size_t i = 0; i < out->key_count; i++)
        FLOE_TRY(floe_parquet_key_read(&list->body, &out->keys[i], err));
    return FLOE_OK;
}

floe_status floe_parquet_footer_read(floe_cursor tail, floe_parquet_footer *out, floe_error *err) {
    floe_parquet_metadata metadata;
    *out = (floe_parquet_footer){0};
    FLOE_TRY(floe_parquet_metadata_read(tail, &metadata, err));
    out->rows = out->unread_rows = metadata.rows;
    out->unread_groups = out->group_count = (size_t)metadata.groups.number;
    out->unread = metadata.groups.body;
    out->created_by = metadata.created_by;
    FLOE_TRY(read_schema(&metadata.schema, out, err));
    return read_keys(&metadata.keys, out, err);
}

void floe_parquet_footer_release(floe_parquet_footer *footer) {
    free(footer->columns);
    footer->columns = NULL;
}

const floe_parquet_column *floe_parquet_footer_column(const floe_parquet_footer *footer, int32_t id) {
    for (size_t i = 0; i < footer->column_count; i++)
        if (footer->columns[i].field.id == id) return &footer->columns[i];
    return NULL;
}

floe_view floe_parquet_footer_value(const floe_parquet_footer *footer, const char *key) {
    for (size_t i = 0; i < footer->key_count; i++)
        if (floe_view_equal(footer->keys[i].key, floe_view_of(key))) return footer->keys[i].value;
    return floe_view_of("");
}
