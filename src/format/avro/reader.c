/* Decodes the records of an Avro file by the schema in its header. */
#include "format/avro/container.h"
#include "format/avro/schema.h"

#include <stdlib.h>

struct floe_avro_reader {
    floe_avro_container container;
    const floe_avro_layout *layout;
    floe_avro_node *schema;
    floe_avro_block block;
    /* Each record and item takes a byte of its own, unless its type is empty. That must not buy time. */
    uint64_t items_left;
    uint64_t record_offset;
    floe_buf *items; /* for each field, or NULL if items are not wanted */
    floe_avro_value values[];
};

floe_status floe_avro_reader_new(floe_view file, const char *object, const floe_avro_layout *layout,
                                 bool with_items, floe_avro_reader **out, floe_error *err) {
    *out = NULL;
    if (file.len > FLOE_AVRO_MAX)
        return floe_fail(err, FLOE_UNSUPPORTED, "%s is over %zu bytes long", floe_quote(object),
                         FLOE_AVRO_MAX);
    floe_avro_reader *r = calloc(1, sizeof *r + layout->count * sizeof *r->values);
    if (!r) return floe_no_memory(err);
    r->layout = layout;
    floe_status s = floe_avro_container_init(&r->container, file, object, err);
    if (!s) s = floe_avro_schema_parse(r->container.schema, layout, &r->schema, err);
    if (!s && with_items && !(r->items = calloc(layout->count, sizeof *r->items))) s = floe_no_memory(err);
    if (s)
        floe_avro_reader_free(r);
    else
        *out = r;
    return s;
}

void floe_avro_reader_free(floe_avro_reader *reader) {
    if (!reader) return;
    for (size_t i = 0; reader->items && i < reader->layout->count; i++) floe_buf_release(&reader->items[i]);
    floe_avro_container_release(&reader->container);
    free(reader->items);
    free(reader->schema);
    free(reader);
}

static floe_status read_value(floe_avro_reader *r, const floe_avro_node *node, floe_avro_value *values,
                              floe_error *err);

static floe_status count_items(floe_avro_reader *r, uint64_t count, floe_error *err) {
    if (count > r->items_left)
        return floe_cursor_fail(&r->block.records, err, "a block has more items than bytes");
    r->items_left -= count;
    return FLOE_OK;
}

/* Reads a record or an item, and checks it against `fields`. */
static floe_status read_whole(floe_avro_reader *r, const floe_avro_node *node, const floe_avro_field *fields,
                              size_t count, floe_avro_value *values, floe_error *err) {
    for (size_t i = 0; i < count; i++) values[i] = (floe_avro_value){.bytes = floe_view_of("")};
    FLOE_TRY(read_value(r, node, values, err));
    for (size_t i = 0; i < count; i++) {
        if (!values[i].present && !fields[i].optional)
            return floe_cursor_fail(&r->block.records, err, "a record ends without '%s' (field %d)",
                                    fields[i].name, fields[i].id);
        if (fields[i].kind == FLOE_AVRO_INT && values[i].number != (int32_t)values[i].number)
            return floe_cursor_fail(&r->block.records, err, "'%s' is too large a number", fields[i].name);
    }
    return FLOE_OK;
}

/* If `items` is not NULL, the item goes there in the layout's own encoding. */
static floe_status read_item(floe_avro_reader *r, const floe_avro_node *array, floe_buf *items,
                             floe_error *err) {
    floe_avro_value parts[FLOE_AVRO_MAX_PARTS];
    floe_view key;
    if (array->type == FLOE_AVRO_NODE_MAP)
        FLOE_TRY(floe_avro_read_bytes(&r->block.records, "a key", &key, err));
    if (!items) return read_value(r, array + 1, parts, err);
    FLOE_TRY(read_whole(r, array + 1, array->field->parts, array->field->count, parts, err));
    floe_avro_encode(items, array->field->parts, array->field->count, parts);
    return floe_buf_status(items, err);
}

static floe_status read_array(floe_avro_reader *r, const floe_avro_node *array, floe_avro_value *out,
                              floe_error *err) {
    floe_buf *items = array->field && r->items ? &r->items[array->slot] : NULL;
    if (items) floe_buf_clear(items);
    out->number = 0;
    for (uint64_t count = 1; count; out->number += (int64_t)count) {
        FLOE_TRY(floe_avro_read_count(&r->block.records, &count, err));
        FLOE_TRY(count_items(r, count, err));
        for (uint64_t i = 0; i < count; i++) FLOE_TRY(read_item(r, array, items, err));
    }
    if (items) out->bytes = floe_buf_view(items);
    return FLOE_OK;
}

static floe_status read_union(floe_avro_reader *r, const floe_avro_node *node, floe_avro_value *values,
                              floe_error *err) {
    int64_t index;
    FLOE_TRY(floe_avro_read_long(&r->block.records, "a union's branch", &index, err));
    if ((uint64_t)index >= node->size)
        return floe_cursor_fail(&r->block.records, err, "a union has no branch %" PRId64, index);
    const floe_avro_node *branch = node + 1;
    while (index--) branch += branch->span;
    return read_value(r, branch, values, err);
}

static floe_status read_value(floe_avro_reader *r, const floe_avro_node *node, floe_avro_value *values,
                              floe_error *err) {
    floe_cursor *c = &r->block.records;
    floe_avro_value skipped, *value = node->field ? &values[node->slot] : &skipped;
    value->present = true;
    switch (node->type) {
    case FLOE_AVRO_NODE_NULL: return FLOE_OK;
    case FLOE_AVRO_NODE_NUMBER: return floe_avro_read_long(c, "a number", &value->number, err);
    case FLOE_AVRO_NODE_BYTES: return floe_avro_read_bytes(c, "a string", &value->bytes, err);
    case FLOE_AVRO_NODE_FIXED: return floe_cursor_take(c, node->size, "a value", &value->bytes, err);
    case FLOE_AVRO_NODE_UNION: return read_union(r, node, values, err);
    case FLOE_AVRO_NODE_BOOLEAN:
        FLOE_TRY(floe_cursor_take(c, 1, "a boolean", &value->bytes, err));
        value->number = value->bytes.data[0] != 0;
        return FLOE_OK;
    case FLOE_AVRO_NODE_RECORD:
        value->number = (int64_t)node->size;
        for (const floe_avro_node *child = node + 1; child < node + node->span; child += child->span)
            FLOE_TRY(read_value(r, child, values, err));
        return FLOE_OK;
    default: return read_array(r, node, value, err);
    }
}

static bool is_compressed(const floe_avro_reader *r) { return r->container.codec != FLOE_AVRO_PLAIN; }

static floe_status read_record(floe_avro_reader *r, floe_error *err) {
    FLOE_TRY(count_items(r, 1, err));
    FLOE_TRY(read_whole(r, r->schema, r->layout->fields, r->layout->count, r->values, err));
    if (!--r->block.count && floe_cursor_left(&r->block.records))
        return floe_cursor_fail(&r->block.records, err, "a block goes on after its last record");
    return FLOE_OK;
}

floe_status floe_avro_reader_next(floe_avro_reader *reader, floe_avro_value **out, floe_error *err) {
    floe_avro_block *block = &reader->block;
    *out = NULL;
    while (!block->count) {
        if (!floe_cursor_left(&reader->container.file)) return FLOE_OK;
        FLOE_TRY(floe_avro_container_next(&reader->container, block, err));
        reader->items_left = block->records.in.len;
        if (!block->count && reader->items_left)
            return floe_damaged(err, block->records.object, block->offset, "a block has bytes but no record");
    }
    reader->record_offset = is_compressed(reader) ? block->offset : block->records.base + block->records.pos;
    floe_status s = read_record(reader, err);
    if (s == FLOE_CORRUPT && is_compressed(reader))
        return floe_wrap(err, s, "counting within the unpacked block from byte %" PRIu64, block->offset);
    if (!s) *out = reader->values;
    return s;
}

uint64_t floe_avro_reader_offset(const floe_avro_reader *reader) { return reader->record_offset; }

bool floe_avro_reader_has_checksum(const floe_avro_reader *reader) { return reader->container.has_checksum; }

floe_view floe_avro_reader_header(const floe_avro_reader *reader, const char *key) {
    floe_cursor c = reader->container.file;
    floe_view found = floe_view_of(""), value = found;
    c.pos = strlen(FLOE_AVRO_MAGIC);
    for (uint64_t count; !floe_avro_read_count(&c, &count, NULL) && count;)
        while (count-- && !floe_avro_read_bytes(&c, "", &found, NULL) &&
               !floe_avro_read_bytes(&c, "", &value, NULL))
            if (floe_view_equal(found, floe_view_of(key))) return value;
    return floe_view_of("");
}
