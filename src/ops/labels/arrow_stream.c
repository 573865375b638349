/* The interface gives no lengths of buffers, so those are the producer's promise. The shapes of arrays, and
 * the indexes that lead from one to another, are checked. */
#include "ops/labels/arrow_stream.h"

#include <errno.h>
#include <stdlib.h>

enum {
    DAY_MS = 86400000,
    VIEW_BYTES = 16,
    INLINE_BYTES = 12,
    DECIMAL_BYTES = 32,
    MOST_SCALE = 76,
    UUID_BYTES = 16
};

/* How values lie in an array. `width` is that of a value or an offset, or the length of a FIXED_LIST. */
typedef enum {
    NOTHING,
    BITS,
    SIGNED,
    UNSIGNED,
    DATE_MS,
    DAYS_AND_MS,
    MONTHS,
    MONTHS_DAYS_AND_NS,
    DECIMAL,
    FIXED,
    VARIABLE,
    VIEWS,
    LIST,
    LIST_VIEWS,
    FIXED_LIST,
    STRUCT,
    RUNS
} layout;

typedef struct node {
    layout layout;
    size_t width;
    const floe_data_type *type;
    /* A dictionary and the values of runs stand in for their array, and so share its type. */
    struct node *children, *dictionary;
    size_t count;
    floe_data_type *child_types;
} node;

typedef struct {
    floe_dataframe dataframe;
    struct ArrowArrayStream *stream;
    const char *name;
    struct ArrowSchema schema;
    struct ArrowArray batch;
    int64_t row; /* in the batch */
    floe_data_type type;
    node root;
    size_t fields;
    floe_data_visitor visitor;
} reader;

/* ---- The schema ---- */

static floe_view take_text(const char **at) {
    int32_t length;
    memcpy(&length, *at, sizeof length);
    floe_view text = floe_view_at(*at + sizeof length, (size_t)length);
    *at += sizeof length + text.len;
    return text;
}

static floe_view metadata_of(const struct ArrowSchema *schema, const char *key) {
    int32_t count = 0;
    if (schema->metadata) memcpy(&count, schema->metadata, sizeof count);
    for (const char *at = count > 0 ? schema->metadata + sizeof count : NULL; count > 0; count--) {
        bool is_found = floe_view_equal(take_text(&at), floe_view_of(key));
        floe_view value = take_text(&at);
        if (is_found) return value;
    }
    return floe_view_of("");
}

static bool is_extension(const struct ArrowSchema *schema, const char *name) {
    return floe_view_equal(metadata_of(schema, "ARROW:extension:name"), floe_view_of(name));
}

/* "precision,scale", and then perhaps the bits. */
static bool parse_decimal(const char *text, node *n, floe_data_type *type) {
    char *end;
    if (!(text = strchr(text, ','))) return false;
    long scale = strtol(text + 1, &end, 10), bits = *end == ',' ? strtol(end + 1, NULL, 10) : 128;
    type->scale = (int)scale;
    n->width = (size_t)bits / 8;
    return scale >= -MOST_SCALE && scale <= MOST_SCALE && n->width && n->width <= DECIMAL_BYTES;
}

static bool parse_format(const struct ArrowSchema *schema, node *n, floe_data_type *type) {
    /* A format that ends in a colon has parameters. */
    static const struct {
        const char *format;
        floe_data_kind kind;
        layout layout;
        uint8_t width, scale;
    } formats[] = {{"n", FLOE_DATA_NULL, NOTHING, 0, 0},
                   {"b", FLOE_DATA_BOOLEAN, BITS, 0, 0},
                   {"c", FLOE_DATA_INTEGER, SIGNED, 1, 0},
                   {"C", FLOE_DATA_INTEGER, UNSIGNED, 1, 0},
                   {"s", FLOE_DATA_INTEGER, SIGNED, 2, 0},
                   {"S", FLOE_DATA_INTEGER, UNSIGNED, 2, 0},
                   {"i", FLOE_DATA_INTEGER, SIGNED, 4, 0},
                   {"I", FLOE_DATA_INTEGER, UNSIGNED, 4, 0},
                   {"l", FLOE_DATA_INTEGER, SIGNED, 8, 0},
                   {"L", FLOE_DATA_UNSIGNED, UNSIGNED, 8, 0},
                   {"e", FLOE_DATA_HALF, UNSIGNED, 2, 0},
                   {"f", FLOE_DATA_FLOAT, UNSIGNED, 4, 0},
                   {"g", FLOE_DATA_DOUBLE, UNSIGNED, 8, 0},
                   {"d:", FLOE_DATA_DECIMAL, DECIMAL, 0, 0},
                   {"z", FLOE_DATA_BYTES, VARIABLE, 4, 0},
                   {"Z", FLOE_DATA_BYTES, VARIABLE, 8, 0},
                   {"u", FLOE_DATA_STRING, VARIABLE, 4, 0},
                   {"U", FLOE_DATA_STRING, VARIABLE, 8, 0},
                   {"vz", FLOE_DATA_BYTES, VIEWS, 0, 0},
                   {"vu", FLOE_DATA_STRING, VIEWS, 0, 0},
                   {"w:", FLOE_DATA_FIXED_BYTES, FIXED, 0, 0},
                   {"tdD", FLOE_DATA_DATE, SIGNED, 4, 0},
                   {"tdm", FLOE_DATA_DATE, DATE_MS, 8, 0},
                   {"tts", FLOE_DATA_TIME, SIGNED, 4, 0},
                   {"ttm", FLOE_DATA_TIME, SIGNED, 4, 3},
                   {"ttu", FLOE_DATA_TIME, SIGNED, 8, 6},
                   {"ttn", FLOE_DATA_TIME, SIGNED, 8, 9},
                   {"tss:", FLOE_DATA_TIMESTAMP, SIGNED, 8, 0},
                   {"tsm:", FLOE_DATA_TIMESTAMP, SIGNED, 8, 3},
                   {"tsu:", FLOE_DATA_TIMESTAMP, SIGNED, 8, 6},
                   {"tsn:", FLOE_DATA_TIMESTAMP, SIGNED, 8, 9},
                   {"tDs", FLOE_DATA_DURATION, SIGNED, 8, 0},
                   {"tDm", FLOE_DATA_DURATION, SIGNED, 8, 3},
                   {"tDu", FLOE_DATA_DURATION, SIGNED, 8, 6},
                   {"tDn", FLOE_DATA_DURATION, SIGNED, 8, 9},
                   {"tiM", FLOE_DATA_INTERVAL, MONTHS, 4, 0},
                   {"tiD", FLOE_DATA_INTERVAL, DAYS_AND_MS, 8, 3},
                   {"tin", FLOE_DATA_INTERVAL, MONTHS_DAYS_AND_NS, 16, 9},
                   {"+l", FLOE_DATA_LIST, LIST, 4, 0},
                   {"+L", FLOE_DATA_LIST, LIST, 8, 0},
                   {"+vl", FLOE_DATA_LIST, LIST_VIEWS, 4, 0},
                   {"+vL", FLOE_DATA_LIST, LIST_VIEWS, 8, 0},
                   {"+w:", FLOE_DATA_LIST, FIXED_LIST, 0, 0},
                   {"+m", FLOE_DATA_MAP, LIST, 4, 0},
                   {"+s", FLOE_DATA_STRUCT, STRUCT, 0, 0},
                   {"+r", FLOE_DATA_NULL, RUNS, 0, 0}};
    size_t i = 0, length = strcspn(schema->format, ":");
    while (i < FLOE_COUNT(formats) && strncmp(formats[i].format, schema->format, length + 1)) i++;
    if (i == FLOE_COUNT(formats)) return false;
    const char *parameters = schema->format + length + 1;
    n->layout = formats[i].layout;
    n->width =
        n->layout == FIXED || n->layout == FIXED_LIST ? strtoul(parameters, NULL, 10) : formats[i].width;
    type->kind = formats[i].kind;
    type->scale = formats[i].scale;
    if (n->layout == FIXED && n->width == UUID_BYTES && is_extension(schema, "arrow.uuid"))
        type->kind = FLOE_DATA_UUID;
    if (n->layout == SIGNED && is_extension(schema, "arrow.bool8")) type->kind = FLOE_DATA_BOOLEAN;
    if (n->layout == DECIMAL) return parse_decimal(parameters, n, type);
    return n->width <= INT32_MAX &&
           (n->layout == STRUCT || schema->n_children == (n->layout == RUNS ? 2 : n->layout >= LIST));
}

static bool is_index(const node *n) { return n->layout == SIGNED || n->layout == UNSIGNED; }

static floe_status build(reader *r, const struct ArrowSchema *schema, node *n, floe_data_type *type,
                         unsigned depth, floe_error *err);

static floe_status build_children(reader *r, const struct ArrowSchema *schema, node *n, floe_data_type *type,
                                  unsigned depth, floe_error *err) {
    size_t count = (size_t)schema->n_children;
    if (count > FLOE_DATAFRAME_MAX_FIELDS || (r->fields += count) > FLOE_DATAFRAME_MAX_FIELDS)
        return floe_fail(err, FLOE_INVALID, "%.200s is past the limit of %d fields", r->name,
                         FLOE_DATAFRAME_MAX_FIELDS);
    n->children = calloc(count, sizeof *n->children);
    n->child_types = calloc(count, sizeof *n->child_types);
    if (!n->children || !n->child_types) return floe_no_memory(err);
    n->count = count;
    if (n->layout != RUNS) type->children = n->child_types, type->count = count;
    for (size_t i = 0; i < count; i++) {
        n->child_types[i].name = floe_view_of(schema->children[i]->name);
        FLOE_TRY(build(r, schema->children[i], &n->children[i],
                       n->layout == RUNS && i ? type : &n->child_types[i], depth + 1, err));
    }
    if ((n->layout == RUNS && !is_index(n->children)) ||
        (n->layout == LIST && type->kind == FLOE_DATA_MAP && type->children->count != 2))
        type->kind = FLOE_DATA_UNSUPPORTED, n->layout = NOTHING;
    return FLOE_OK;
}

static floe_status build(reader *r, const struct ArrowSchema *schema, node *n, floe_data_type *type,
                         unsigned depth, floe_error *err) {
    if (depth > FLOE_DATAFRAME_MAX_DEPTH)
        return floe_fail(err, FLOE_INVALID, "%.200s nests past the limit of %d levels", r->name,
                         FLOE_DATAFRAME_MAX_DEPTH);
    n->type = type;
    if (!parse_format(schema, n, type) || (schema->dictionary && !is_index(n))) {
        n->layout = NOTHING;
        type->kind = FLOE_DATA_UNSUPPORTED;
        return FLOE_OK;
    }
    if (!schema->dictionary)
        return schema->n_children ? build_children(r, schema, n, type, depth, err) : FLOE_OK;
    if (!(n->dictionary = calloc(1, sizeof *n->dictionary))) return floe_no_memory(err);
    return build(r, schema->dictionary, n->dictionary, type, depth + 1, err);
}

static void release_node(node *n) {
    for (size_t i = 0; i < n->count; i++) release_node(&n->children[i]);
    if (n->dictionary) release_node(n->dictionary);
    free(n->dictionary);
    free(n->children);
    free(n->child_types);
}

/* ---- Cells ---- */

static floe_status refuse_array(const reader *r, const node *n, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "%.200s has an array that is not valid Arrow, in the field %s",
                     r->name, floe_quote_view(n->type->name));
}

static int64_t integer_at(const void *buffer, int64_t index, size_t width) {
    switch (width) {
    case 1: return ((const int8_t *)buffer)[index];
    case 2: {
        int16_t value;
        return memcpy(&value, (const char *)buffer + 2 * index, 2), value;
    }
    case 4: {
        int32_t value;
        return memcpy(&value, (const char *)buffer + 4 * index, 4), value;
    }
    default: {
        int64_t value;
        return memcpy(&value, (const char *)buffer + 8 * index, 8), value;
    }
    }
}

static int64_t number_at(const node *n, const struct ArrowArray *array, int64_t at) {
    uint64_t number = (uint64_t)integer_at(array->buffers[1], at, n->width);
    return (int64_t)(n->layout == UNSIGNED ? number & UINT64_MAX >> (64 - 8 * n->width) : number);
}

static bool bit_at(const void *buffer, int64_t at) { return ((const uint8_t *)buffer)[at / 8] >> at % 8 & 1; }

static bool read_view(const struct ArrowArray *array, int64_t at, floe_view *out) {
    const uint8_t *view = (const uint8_t *)array->buffers[1] + at * VIEW_BYTES;
    int64_t length = integer_at(view, 0, 4), buffer = integer_at(view, 2, 4), offset = integer_at(view, 3, 4);
    *out = (floe_view){view + 4, (size_t)length};
    if (length <= INLINE_BYTES) return length >= 0;
    /* The last buffer has the sizes of those before it. */
    if (buffer < 0 || buffer >= array->n_buffers - 3 ||
        !floe_fits((uint64_t)offset, (uint64_t)length,
                   (uint64_t)integer_at(array->buffers[array->n_buffers - 1], buffer, 8)))
        return false;
    out->data = (const uint8_t *)array->buffers[2 + buffer] + offset;
    return true;
}

static bool read_value(const node *n, const struct ArrowArray *array, int64_t at, uint8_t *decimal,
                       floe_datum *out) {
    const uint8_t *values = array->buffers[1];
    size_t start = (size_t)at * n->width;
    switch (n->layout) {
    case BITS: out->number = bit_at(values, at); return true;
    case VIEWS: return read_view(array, at, &out->bytes);
    case FIXED: out->bytes = floe_view_at(n->width ? values + start : NULL, n->width); return true;
    case MONTHS: out->months = number_at(n, array, at); return true;
    case DAYS_AND_MS:
        out->days = integer_at(values + start, 0, 4);
        out->number = integer_at(values + start, 1, 4);
        return true;
    case MONTHS_DAYS_AND_NS:
        out->months = integer_at(values + start, 0, 4);
        out->days = integer_at(values + start, 1, 4);
        out->number = integer_at(values + start, 1, 8);
        return true;
    case DECIMAL:
        for (size_t i = 0; i < n->width; i++)
            decimal[i] = values[start + (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? n->width - 1 - i : i)];
        out->bytes = (floe_view){decimal, n->width};
        return true;
    case VARIABLE: {
        int64_t first = number_at(n, array, at), end = number_at(n, array, at + 1);
        if (first < 0 || end < first) return false;
        if (end > first)
            out->bytes = (floe_view){(const uint8_t *)array->buffers[2] + first, (size_t)(end - first)};
        return true;
    }
    default:
        out->number = number_at(n, array, at);
        if (n->layout == DATE_MS) out->number = out->number / DAY_MS - (out->number % DAY_MS < 0);
        return true;
    }
}

static int64_t find_run(const node *n, const struct ArrowArray *ends, int64_t at) {
    int64_t low = 0;
    for (int64_t high = ends->length; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (number_at(n, ends, ends->offset + middle) > at)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static floe_status read_cell(reader *r, const node *n, const struct ArrowArray *array, int64_t index,
                             floe_error *err);

static floe_status read_children(reader *r, const node *n, const struct ArrowArray *array, int64_t at,
                                 floe_error *err) {
    if (n->layout == STRUCT) {
        for (size_t i = 0; i < n->count; i++)
            FLOE_TRY(read_cell(r, &n->children[i], array->children[i], at, err));
        return FLOE_OK;
    }
    int64_t first = n->layout == FIXED_LIST ? at * (int64_t)n->width : number_at(n, array, at);
    if (first < 0) return refuse_array(r, n, err);
    uint64_t count = n->layout == FIXED_LIST ? n->width
                     : n->layout == LIST     ? (uint64_t)number_at(n, array, at + 1) - (uint64_t)first
                                             : (uint64_t)integer_at(array->buffers[2], at, n->width);
    for (; count; count--) FLOE_TRY(read_cell(r, n->children, array->children[0], first++, err));
    return FLOE_OK;
}

static floe_status read_cell(reader *r, const node *n, const struct ArrowArray *array, int64_t index,
                             floe_error *err) {
    floe_data_visitor v = r->visitor;
    if (index < 0 || index >= array->length) return refuse_array(r, n, err);
    int64_t at = array->offset + index;
    if (n->layout == RUNS)
        return read_cell(r, &n->children[1], array->children[1],
                         find_run(n->children, array->children[0], at), err);
    if (n->layout == NOTHING || (array->null_count && array->buffers[0] && !bit_at(array->buffers[0], at)))
        return v.take(v.self, FLOE_EVENT_NULL, n->type, NULL, err);
    if (n->dictionary) return read_cell(r, n->dictionary, array->dictionary, number_at(n, array, at), err);
    if (n->layout >= LIST) {
        FLOE_TRY(v.take(v.self, FLOE_EVENT_BEGIN, n->type, NULL, err));
        FLOE_TRY(read_children(r, n, array, at, err));
        return v.take(v.self, FLOE_EVENT_END, n->type, NULL, err);
    }
    uint8_t decimal[DECIMAL_BYTES];
    floe_datum value = {.bytes = floe_view_at(NULL, 0)};
    if (!read_value(n, array, at, decimal, &value)) return refuse_array(r, n, err);
    return v.take(v.self, FLOE_EVENT_VALUE, n->type, &value, err);
}

static floe_status read_column(floe_dataframe *self, size_t column, floe_data_visitor visitor,
                               floe_error *err) {
    reader *r = (reader *)self;
    r->visitor = visitor;
    return read_cell(r, &r->root.children[column], r->batch.children[column], r->batch.offset + r->row, err);
}

/* ---- Batches ---- */

static floe_status check_shape(const reader *r, const node *n, const struct ArrowArray *array,
                               floe_error *err) {
    if (!array) return refuse_array(r, n, err);
    if (n->layout == NOTHING) return FLOE_OK;
    int64_t buffers = n->layout == RUNS                                                        ? 0
                      : n->layout == STRUCT || n->layout == FIXED_LIST                         ? 1
                      : n->layout == VARIABLE || n->layout == VIEWS || n->layout == LIST_VIEWS ? 3
                                                                                               : 2;
    if (array->n_buffers < buffers || (size_t)array->n_children != n->count || array->offset < 0)
        return refuse_array(r, n, err);
    for (size_t i = 0; i < n->count; i++) FLOE_TRY(check_shape(r, &n->children[i], array->children[i], err));
    return n->dictionary ? check_shape(r, n->dictionary, array->dictionary, err) : FLOE_OK;
}

static floe_status stream_failed(const reader *r, int number, floe_error *err) {
    const char *cause = r->stream->get_last_error(r->stream);
    if (!cause) return floe_fail_errno(err, number, "cannot read %.200s", r->name);
    return floe_fail(err,
                     number == ENOMEM   ? FLOE_NO_MEMORY
                     : number == EINVAL ? FLOE_INVALID
                                        : FLOE_IO,
                     "cannot read %.200s: %.700s", r->name, cause);
}

static floe_status next_row(floe_dataframe *self, bool *found, floe_error *err) {
    reader *r = (reader *)self;
    for (r->row++; !(*found = r->row < r->batch.length); r->row = 0) {
        struct ArrowArray next = {0};
        if (r->batch.release) r->batch.release(&r->batch);
        r->batch = next;
        int failure = r->stream->get_next(r->stream, &next);
        if (failure) return stream_failed(r, failure, err);
        if (!next.release) return FLOE_OK;
        r->batch = next;
        FLOE_TRY(check_shape(r, &r->root, &r->batch, err));
    }
    return FLOE_OK;
}

static floe_view find_metadata(const floe_dataframe *self, const char *key) {
    return metadata_of(&((const reader *)self)->schema, key);
}

static void close_reader(floe_dataframe *self) {
    reader *r = (reader *)self;
    if (r->batch.release) r->batch.release(&r->batch);
    if (r->schema.release) r->schema.release(&r->schema);
    release_node(&r->root);
    free(r);
}

static floe_status read_schema(reader *r, floe_error *err) {
    if (!r->stream->release) return floe_fail(err, FLOE_INVALID, "%.200s has been read already", r->name);
    int failure = r->stream->get_schema(r->stream, &r->schema);
    if (failure) {
        r->schema.release = NULL;
        return stream_failed(r, failure, err);
    }
    r->type.name = floe_view_of("");
    FLOE_TRY(build(r, &r->schema, &r->root, &r->type, 0, err));
    if (r->root.layout == STRUCT) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%.200s is a single column: give a table, with a column of paths",
                     r->name);
}

floe_status floe_arrow_stream_open(struct ArrowArrayStream *stream, const char *name, floe_dataframe **out,
                                   floe_error *err) {
    reader *r = calloc(1, sizeof *r);
    *out = NULL;
    if (!r) return floe_no_memory(err);
    r->stream = stream;
    r->name = name;
    floe_status s = read_schema(r, err);
    r->dataframe = (floe_dataframe){r->type.children, r->type.count, UINT64_MAX,  find_metadata,
                                    next_row,         read_column,   close_reader};
    if (s)
        close_reader(&r->dataframe);
    else
        *out = &r->dataframe;
    return s;
}
