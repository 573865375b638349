/* Puts rows together from the leaves of a Parquet file.
 *
 * Each leaf has a pair of levels for every value, null or empty list. The definition level tells how many of
 * the optional and repeated fields above it are there, and the repetition level which list it continues. The
 * first leaf below a type decides what that type holds, and the levels of the others must agree with it. */
#include "format/parquet/reader.h"

#include "format/parquet/leaf.h"

#include <assert.h>
#include <stdlib.h>
#include <strings.h>

#define ENCRYPTED_MAGIC "PARE"

enum {
    TAIL_BYTES = 64 << 10,
    LONGEST_FOOTER = 256 << 20,
    /* A row group up to this size takes one read. The leaves of a larger one read ahead as much together. */
    GROUP_BYTES = 32 << 20,
    MOST_READ_AHEAD = 8 << 20,
    /* Pages may take this much memory, and so many times the file's size. */
    LEAST_MEMORY = 256 << 20,
    MEMORY_RATIO = 16,
    DECIMAL_BYTES = 32
};
#define MOST_MEMORY ((uint64_t)4 << 30)

typedef struct {
    floe_dataframe dataframe;
    floe_parquet_input input;
    floe_buf tail;
    floe_parquet_metadata metadata;
    floe_parquet_tree tree;
    floe_parquet_leaf *leaves; /* those that are not read have no input */
    floe_parquet_block group;
    uint64_t rows_left; /* in the row group */
    floe_data_visitor visitor;
} reader;

bool floe_parquet_is_start(floe_view start) {
    if (!floe_view_starts(start, floe_view_of(FLOE_PARQUET_MAGIC)) &&
        !floe_view_starts(start, floe_view_of(ENCRYPTED_MAGIC)))
        return false;
    for (size_t i = FLOE_PARQUET_MAGIC_BYTES; i < floe_min(start.len, FLOE_PARQUET_SIGN_BYTES); i++)
        if (start.data[i] < ' ' && !floe_is_space(start.data[i])) return true;
    return false;
}

bool floe_parquet_is_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && !strcasecmp(dot, ".parquet");
}

/* ---- Cells ---- */

static floe_status peek(floe_parquet_leaf *leaf, floe_error *err) {
    return leaf->has_levels ? FLOE_OK : floe_parquet_leaf_read_levels(leaf, err);
}

static floe_status refuse_levels(const floe_parquet_leaf *leaf, floe_error *err) {
    return floe_parquet_leaf_damaged(leaf, "has levels that contradict each other", err);
}

static floe_status take_levels(floe_parquet_leaf *leaf, uint32_t repetition, uint32_t definition,
                               floe_error *err) {
    FLOE_TRY(peek(leaf, err));
    leaf->has_levels = false;
    if (leaf->repetitions.value == repetition && leaf->definitions.value == definition) return FLOE_OK;
    return refuse_levels(leaf, err);
}

/* Nanoseconds of the day, and the Julian day. Sums wrap around, as they did in Spark for the late years. */
static int64_t microseconds_of_int96(const uint8_t *bytes) {
    const uint64_t day_of_1970 = 2440588, day_us = 86400000000;
    uint64_t days = (uint64_t)(int32_t)floe_load_le(bytes + 8, 4) - day_of_1970;
    return (int64_t)(days * day_us + (uint64_t)((int64_t)floe_load_le(bytes, 8) / 1000));
}

static floe_status read_value(reader *r, const floe_data_type *type, floe_parquet_leaf *leaf,
                              floe_error *err) {
    floe_datum value;
    FLOE_TRY(floe_parquet_leaf_read_value(leaf, &value, err));
    const uint8_t *bytes = value.bytes.data;
    switch (type->kind) {
    case FLOE_DATA_NULL: return r->visitor.take(r->visitor.self, FLOE_EVENT_NULL, type, NULL, err);
    case FLOE_DATA_INTEGER:
        if (leaf->node->is_unsigned) value.number = (uint32_t)value.number;
        break;
    case FLOE_DATA_HALF: value.number = (int64_t)floe_load_le(bytes, 2); break;
    case FLOE_DATA_TIMESTAMP:
        if (leaf->node->physical == TYPE_INT96) value.number = microseconds_of_int96(bytes);
        break;
    case FLOE_DATA_INTERVAL:
        value.months = (int64_t)floe_load_le(bytes, 4);
        value.days = (int64_t)floe_load_le(bytes + 4, 4);
        value.number = (int64_t)floe_load_le(bytes + 8, 4);
        break;
    case FLOE_DATA_DECIMAL:
        if (value.bytes.len > DECIMAL_BYTES)
            return floe_parquet_leaf_damaged(leaf, "has a decimal past the limit of 32 bytes", err);
        break;
    default: break;
    }
    return r->visitor.take(r->visitor.self, FLOE_EVENT_VALUE, type, &value, err);
}

static floe_status read_cell(reader *r, const floe_data_type *type, uint32_t repetition, uint32_t least,
                             floe_error *err);

static floe_status read_elements(reader *r, const floe_data_type *list, uint32_t repetition,
                                 floe_error *err) {
    const floe_parquet_node *node = floe_parquet_node_of(&r->tree, list);
    floe_parquet_leaf *first = &r->leaves[node->first_leaf];
    do {
        FLOE_TRY(read_cell(r, list->children, repetition, node->defined + 1, err));
        if (!first->has_levels && !first->unread) break;
        FLOE_TRY(peek(first, err));
        repetition = node->repeated;
    } while (first->repetitions.value == repetition);
    return FLOE_OK;
}

/* What encloses the cell is there, so its definition level is at `least` that. */
static floe_status read_cell(reader *r, const floe_data_type *type, uint32_t repetition, uint32_t least,
                             floe_error *err) {
    const floe_parquet_node *node = floe_parquet_node_of(&r->tree, type);
    floe_parquet_leaf *first = &r->leaves[node->first_leaf];
    FLOE_TRY(peek(first, err));
    uint32_t definition = first->definitions.value;
    bool is_list = type->kind == FLOE_DATA_LIST || type->kind == FLOE_DATA_MAP;
    bool has_children = type->count && definition >= node->defined + is_list;
    if (definition < least) return refuse_levels(first, err);
    for (size_t i = node->first_leaf; !has_children && i < node->end_leaf; i++)
        FLOE_TRY(take_levels(&r->leaves[i], repetition, definition, err));
    if (definition < node->defined) return r->visitor.take(r->visitor.self, FLOE_EVENT_NULL, type, NULL, err);
    if (!type->count) return read_value(r, type, first, err);

    FLOE_TRY(r->visitor.take(r->visitor.self, FLOE_EVENT_BEGIN, type, NULL, err));
    if (is_list && has_children) FLOE_TRY(read_elements(r, type, repetition, err));
    for (size_t i = 0; !is_list && i < type->count; i++)
        FLOE_TRY(read_cell(r, &type->children[i], repetition, node->defined, err));
    return r->visitor.take(r->visitor.self, FLOE_EVENT_END, type, NULL, err);
}

static floe_status read_column(floe_dataframe *self, size_t column, floe_data_visitor visitor,
                               floe_error *err) {
    reader *r = (reader *)self;
    assert(!self->columns[column].is_skipped);
    r->visitor = visitor;
    return read_cell(r, &self->columns[column], 0, 0, err);
}

/* ---- Row groups ---- */

static void add_leaves(reader *r, const floe_data_type *type, floe_view column) {
    const floe_parquet_node *node = floe_parquet_node_of(&r->tree, type);
    for (size_t i = 0; i < type->count; i++) add_leaves(r, &type->children[i], column);
    if (!type->count) r->leaves[node->first_leaf] = (floe_parquet_leaf){&r->input, node, .column = column};
}

static floe_status make_leaves(reader *r, floe_error *err) {
    if (!(r->leaves = calloc(r->tree.leaves + 1, sizeof *r->leaves))) return floe_no_memory(err);
    for (size_t i = 0; i < r->dataframe.column_count; i++) {
        const floe_data_type *column = &r->dataframe.columns[i];
        if (!column->is_skipped) add_leaves(r, column, column->name);
    }
    r->input.read_ahead = (size_t)floe_min(GROUP_BYTES / (r->tree.leaves + 1), MOST_READ_AHEAD);
    return FLOE_OK;
}

/* Reads the chunks of the row group at once, if they are short and lie close together, and did not come with
 * the footer. */
static floe_status start_leaves(reader *r, floe_error *err) {
    uint64_t start = UINT64_MAX, end = 0, needed = 0;
    floe_view bytes = floe_view_of("");
    for (const floe_parquet_leaf *leaf = r->leaves; leaf < r->leaves + r->tree.leaves; leaf++) {
        if (!leaf->input) continue;
        start = floe_min(start, leaf->chunk.offset);
        end = floe_max(end, leaf->chunk.offset + leaf->chunk.length);
        needed += leaf->chunk.length;
    }
    uint64_t tail_start = floe_source_length(r->input.source) - r->tail.len;
    if (start >= tail_start) {
        bytes = floe_view_at(r->tail.data, (size_t)(r->input.data_end - tail_start));
        start = tail_start;
    } else if (start < end && end - start <= floe_min(GROUP_BYTES, 2 * needed + FLOE_MIB)) {
        FLOE_TRY(floe_parquet_block_fit(&r->input, &r->group, end - start, start, err));
        bytes = (floe_view){r->group.data, (size_t)(end - start)};
        FLOE_TRY(floe_source_read(r->input.source, start, bytes.len, r->group.data, err));
    }
    for (floe_parquet_leaf *leaf = r->leaves; leaf < r->leaves + r->tree.leaves; leaf++)
        if (leaf->input) floe_parquet_leaf_start(leaf, bytes, start);
    return FLOE_OK;
}

static floe_status enter_group(reader *r, floe_error *err) {
    floe_thrift_field chunks;
    r->metadata.groups.number--;
    FLOE_TRY(floe_parquet_group_read(&r->metadata.groups.body, &chunks, &r->rows_left, err));
    if (!r->rows_left) return FLOE_OK;
    if ((uint64_t)chunks.number != r->tree.leaves)
        return floe_cursor_fail(&chunks.body, err, "the row group does not have the file's columns");
    for (floe_parquet_leaf *leaf = r->leaves; leaf < r->leaves + r->tree.leaves; leaf++) {
        floe_cursor start = chunks.body;
        FLOE_TRY(floe_parquet_chunk_read(&chunks.body, &leaf->chunk, err));
        if (leaf->input && (leaf->chunk.physical != leaf->node->physical ||
                            !floe_fits(leaf->chunk.offset, leaf->chunk.length, r->input.data_end)))
            return floe_cursor_fail(&start, err, "the column %s has a chunk of another type or past the end",
                                    floe_quote_view(leaf->column));
    }
    return start_leaves(r, err);
}

static floe_status next_row(floe_dataframe *self, bool *found, floe_error *err) {
    reader *r = (reader *)self;
    if (!r->leaves) FLOE_TRY(make_leaves(r, err));
    for (size_t i = 0; !r->rows_left && i < r->tree.leaves; i++)
        if (r->leaves[i].unread || r->leaves[i].has_levels)
            return floe_parquet_leaf_damaged(&r->leaves[i], "has more rows than its row group", err);
    while (!r->rows_left && r->metadata.groups.number) FLOE_TRY(enter_group(r, err));
    *found = r->rows_left > 0;
    r->rows_left -= *found;
    return FLOE_OK;
}

/* ---- The file ---- */

static floe_view find_metadata(const floe_dataframe *self, const char *key) {
    floe_thrift_field keys = ((const reader *)self)->metadata.keys;
    for (floe_parquet_key pair; keys.number-- && !floe_parquet_key_read(&keys.body, &pair, NULL);)
        if (floe_view_equal(pair.key, floe_view_of(key))) return pair.value;
    return floe_view_of("");
}

static void close_reader(floe_dataframe *self) {
    reader *r = (reader *)self;
    for (size_t i = 0; r->leaves && i < r->tree.leaves; i++) floe_parquet_leaf_release(&r->leaves[i]);
    free(r->leaves);
    free(r->group.data);
    floe_parquet_codecs_release(&r->input.codecs);
    floe_parquet_tree_release(&r->tree);
    floe_buf_release(&r->tail);
    free(r);
}

static floe_status read_tail(reader *r, uint64_t length, floe_cursor *out, floe_error *err) {
    floe_source *source = r->input.source;
    uint64_t offset = floe_source_length(source) - length;
    floe_buf_clear(&r->tail);
    if (!floe_buf_extend(&r->tail, (size_t)length)) return floe_no_memory(err);
    *out = floe_cursor_at(floe_buf_view(&r->tail), floe_source_name(source), offset);
    return floe_source_read(source, offset, (size_t)length, r->tail.data, err);
}

static floe_status refuse_encryption(const floe_cursor *tail, floe_error *err) {
    return floe_fail(err, FLOE_UNSUPPORTED, "cannot read %s, which is encrypted Parquet",
                     floe_quote(tail->object));
}

static floe_status read_footer(reader *r, floe_error *err) {
    uint64_t size = floe_source_length(r->input.source), length = 0;
    floe_cursor tail;
    FLOE_TRY(read_tail(r, floe_min(size, TAIL_BYTES), &tail, err));
    if (size >= FLOE_PARQUET_TRAILER_BYTES) {
        floe_view magic = floe_view_from(tail.in, tail.in.len - FLOE_PARQUET_MAGIC_BYTES);
        if (floe_view_equal(magic, floe_view_of(ENCRYPTED_MAGIC))) return refuse_encryption(&tail, err);
        if (floe_view_equal(magic, floe_view_of(FLOE_PARQUET_MAGIC)))
            length = floe_load_le(magic.data - FLOE_PARQUET_LENGTH_BYTES, FLOE_PARQUET_LENGTH_BYTES) +
                     FLOE_PARQUET_TRAILER_BYTES;
    }
    if (length > LONGEST_FOOTER && length <= size)
        return floe_parquet_beyond(&tail, err, "a footer past the limit of 256 MiB");
    if (length > tail.in.len && length <= size) FLOE_TRY(read_tail(r, length, &tail, err));
    FLOE_TRY(floe_parquet_metadata_read(tail, &r->metadata, err));
    r->input.data_end = size - length;
    return r->metadata.is_encrypted ? refuse_encryption(&tail, err) : FLOE_OK;
}

/* An old writer left the footer's own count at 0. */
static floe_status count_rows(reader *r, floe_error *err) {
    floe_thrift_field groups = r->metadata.groups, chunks;
    bool wraps = false;
    for (uint64_t rows; groups.number--;) {
        FLOE_TRY(floe_parquet_group_read(&groups.body, &chunks, &rows, err));
        wraps |= (r->dataframe.rows += rows) > INT64_MAX;
    }
    if (!wraps && (r->dataframe.rows == r->metadata.rows || !r->metadata.rows)) return FLOE_OK;
    return floe_cursor_fail(&r->metadata.groups.body, err, "the row groups do not have the file's rows");
}

floe_status floe_parquet_open(floe_source *source, floe_dataframe **out, floe_error *err) {
    reader *r = calloc(1, sizeof *r);
    *out = NULL;
    if (!r) return floe_no_memory(err);
    r->dataframe = (floe_dataframe){
        .metadata = find_metadata, .next_row = next_row, .read = read_column, .close = close_reader};
    r->input.source = source;
    r->input.memory = floe_min(
        LEAST_MEMORY + MEMORY_RATIO * floe_min(floe_source_length(source), MOST_MEMORY), MOST_MEMORY);
    floe_status s = read_footer(r, err);
    if (!s) s = count_rows(r, err);
    if (!s) s = floe_parquet_tree_read(r->metadata.schema, &r->tree, err);
    if (s) {
        close_reader(&r->dataframe);
        return s;
    }
    r->dataframe.columns = r->tree.types->children;
    r->dataframe.column_count = r->tree.types->count;
    *out = &r->dataframe;
    return FLOE_OK;
}
