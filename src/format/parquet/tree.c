/* Follows Parquet's LogicalTypes.md, with its rules for the lists and maps of old writers. */
#include "format/parquet/tree.h"

#include <stdlib.h>

enum { INT96_BYTES = 12, UUID_BYTES = 16, HALF_BYTES = 2, INTERVAL_BYTES = 12, MOST_SCALE = 76 };

/* ---- Annotations ---- */

/* What an element says that its values mean. FLOE_DATA_STRUCT if it says nothing. */
typedef struct {
    floe_data_kind kind;
    int scale;
} meaning;

static meaning converted_meaning(const floe_parquet_element *e) {
    /* In the order of ConvertedType. */
    static const meaning meanings[] = {
        {FLOE_DATA_STRING, 0},    {FLOE_DATA_MAP, 0},       {FLOE_DATA_MAP, 0},
        {FLOE_DATA_LIST, 0},      {FLOE_DATA_STRING, 0},    {FLOE_DATA_DECIMAL, 0},
        {FLOE_DATA_DATE, 0},      {FLOE_DATA_TIME, 3},      {FLOE_DATA_TIME, 6},
        {FLOE_DATA_TIMESTAMP, 3}, {FLOE_DATA_TIMESTAMP, 6}, {FLOE_DATA_UNSIGNED, 0},
        {FLOE_DATA_UNSIGNED, 0},  {FLOE_DATA_UNSIGNED, 0},  {FLOE_DATA_UNSIGNED, 0},
        {FLOE_DATA_INTEGER, 0},   {FLOE_DATA_INTEGER, 0},   {FLOE_DATA_INTEGER, 0},
        {FLOE_DATA_INTEGER, 0},   {FLOE_DATA_STRING, 0},    {FLOE_DATA_FIXED_BYTES, 0},
        {FLOE_DATA_INTERVAL, 3}};
    if ((size_t)e->converted >= FLOE_COUNT(meanings)) return (meaning){FLOE_DATA_STRUCT, 0};
    meaning found = meanings[e->converted];
    if (found.kind == FLOE_DATA_DECIMAL) found.scale = e->scale;
    return found;
}

/* Which member of a union is set: 0 for one past `count`. */
static floe_status read_choice(floe_cursor c, size_t count, size_t *member, floe_cursor *body,
                               floe_error *err) {
    enum { MOST_MEMBERS = 20 };
    uint8_t shape[MOST_MEMBERS];
    floe_thrift_field f[MOST_MEMBERS];
    memset(shape, FLOE_THRIFT_STRUCT, sizeof shape);
    FLOE_TRY(floe_thrift_read(&c, "a logical type", shape, count, f, err));
    for (*member = count - 1; *member && !f[*member].present;) --*member;
    *body = f[*member].body;
    return FLOE_OK;
}

static floe_status read_parameter(floe_cursor c, size_t id, uint8_t rule, floe_thrift_field *out,
                                  floe_error *err) {
    uint8_t shape[3] = {0};
    floe_thrift_field f[3];
    shape[id] = rule | FLOE_THRIFT_REQUIRED;
    FLOE_TRY(floe_thrift_read(&c, "a logical type", shape, FLOE_COUNT(f), f, err));
    *out = f[id];
    return FLOE_OK;
}

static floe_status read_meaning(const floe_parquet_element *e, meaning *out, floe_error *err) {
    /* In the order of LogicalType. An unknown one, such as a geometry, is read as it is stored. */
    static const floe_data_kind kinds[] = {FLOE_DATA_FIXED_BYTES, FLOE_DATA_STRING,      FLOE_DATA_MAP,
                                           FLOE_DATA_LIST,        FLOE_DATA_STRING,      FLOE_DATA_DECIMAL,
                                           FLOE_DATA_DATE,        FLOE_DATA_TIME,        FLOE_DATA_TIMESTAMP,
                                           FLOE_DATA_FIXED_BYTES, FLOE_DATA_INTEGER,     FLOE_DATA_NULL,
                                           FLOE_DATA_STRING,      FLOE_DATA_FIXED_BYTES, FLOE_DATA_UUID,
                                           FLOE_DATA_HALF,        FLOE_DATA_UNSUPPORTED /* a variant */};
    enum { SCALE = 1, UNIT = 2, IS_SIGNED = 2, UNITS = 4 };
    floe_thrift_field parameter;
    floe_cursor body;
    size_t member;
    *out = converted_meaning(e);
    if (!e->logical.present) return FLOE_OK;
    FLOE_TRY(read_choice(e->logical.body, FLOE_COUNT(kinds), &member, &body, err));
    *out = (meaning){kinds[member], 0};
    if (out->kind == FLOE_DATA_DECIMAL) {
        FLOE_TRY(read_parameter(body, SCALE, FLOE_THRIFT_I32, &parameter, err));
        out->scale = (int)parameter.number;
    } else if (out->kind == FLOE_DATA_INTEGER) {
        FLOE_TRY(read_parameter(body, IS_SIGNED, FLOE_THRIFT_BOOL, &parameter, err));
        if (!parameter.number) out->kind = FLOE_DATA_UNSIGNED;
    } else if (out->kind == FLOE_DATA_TIME || out->kind == FLOE_DATA_TIMESTAMP) {
        FLOE_TRY(read_parameter(body, UNIT, FLOE_THRIFT_STRUCT, &parameter, err));
        FLOE_TRY(read_choice(parameter.body, UNITS, &member, &body, err));
        *out = (meaning){member ? out->kind : FLOE_DATA_UNSUPPORTED, 3 * (int)member};
    }
    return FLOE_OK;
}

static bool can_mean(const floe_parquet_node *leaf, floe_data_kind kind) {
    bool is_integer = leaf->physical == TYPE_INT32 || leaf->physical == TYPE_INT64;
    bool is_fixed = leaf->physical == TYPE_FIXED, is_bytes = is_fixed || leaf->physical == TYPE_BYTE_ARRAY;
    switch (kind) {
    case FLOE_DATA_NULL:
    case FLOE_DATA_UNSUPPORTED: return true;
    case FLOE_DATA_UNSIGNED:
    case FLOE_DATA_TIMESTAMP: return leaf->physical == TYPE_INT64;
    case FLOE_DATA_DATE:
    case FLOE_DATA_TIME: return is_integer;
    case FLOE_DATA_DECIMAL: return is_integer || is_bytes;
    case FLOE_DATA_STRING:
    case FLOE_DATA_FIXED_BYTES: return is_bytes;
    case FLOE_DATA_UUID: return is_fixed && leaf->width == UUID_BYTES;
    case FLOE_DATA_HALF: return is_fixed && leaf->width == HALF_BYTES;
    case FLOE_DATA_INTERVAL: return is_fixed && leaf->width == INTERVAL_BYTES;
    default: return false;
    }
}

/* ---- The tree ---- */

typedef struct {
    floe_parquet_tree *tree;
    floe_thrift_field schema; /* the elements that have not been read */
    floe_error *err;
} builder;

/* Those of what encloses a type. */
typedef struct {
    uint32_t defined, repeated, depth;
} levels;

static floe_status make_leaf(builder *b, floe_data_type *type, const floe_parquet_element *e, meaning says) {
    /* In the order of Type. */
    static const struct {
        meaning plain;
        size_t width;
    } stored[] = {{{FLOE_DATA_BOOLEAN, 0}, 0}, {{FLOE_DATA_INTEGER, 0}, 4},
                  {{FLOE_DATA_INTEGER, 0}, 8}, {{FLOE_DATA_TIMESTAMP, 6}, INT96_BYTES},
                  {{FLOE_DATA_FLOAT, 0}, 4},   {{FLOE_DATA_DOUBLE, 0}, 8},
                  {{FLOE_DATA_BYTES, 0}, 0},   {{FLOE_DATA_FIXED_BYTES, 0}, 0}};
    floe_parquet_node *leaf = floe_parquet_node_of(b->tree, type);
    if ((size_t)e->physical >= FLOE_COUNT(stored) || (e->physical == TYPE_FIXED && e->length <= 0))
        return floe_cursor_fail(&b->schema.body, b->err, "the field %s has no type that Parquet knows",
                                floe_quote_view(e->name));
    leaf->physical = e->physical;
    leaf->width = e->physical == TYPE_FIXED ? (size_t)e->length : stored[e->physical].width;
    leaf->is_unsigned = says.kind == FLOE_DATA_UNSIGNED;
    if (!can_mean(leaf, says.kind)) says = stored[e->physical].plain;
    type->kind = says.scale < -MOST_SCALE || says.scale > MOST_SCALE ? FLOE_DATA_UNSUPPORTED : says.kind;
    type->scale = says.scale;
    b->tree->leaves++;
    return FLOE_OK;
}

static floe_status add_children(builder *b, floe_data_type *type, floe_data_kind kind, size_t count) {
    floe_parquet_tree *tree = b->tree;
    if (count > tree->cap - tree->count)
        return floe_cursor_fail(&b->schema.body, b->err, "the schema is cut short");
    type->kind = kind;
    type->children = tree->types + tree->count;
    type->count = count;
    tree->count += count;
    return FLOE_OK;
}

static floe_status build_field(builder *b, floe_data_type *type, levels above);
static floe_status build(builder *b, floe_data_type *type, const floe_parquet_element *e, levels at,
                         bool repeats);

static bool is_tuple_of(floe_view name, floe_view list) {
    return floe_view_starts(name, list) &&
           floe_view_equal(floe_view_from(name, list.len), floe_view_of("_tuple"));
}

/* Whether the repeated field of a list is the element itself, and not a layer around it. */
static floe_status is_element(const builder *b, const floe_parquet_element *repeated, floe_view list,
                              bool *out) {
    floe_thrift_field ahead = b->schema;
    floe_parquet_element inner;
    *out = repeated->children != 1 || floe_view_equal(repeated->name, floe_view_of("array")) ||
           is_tuple_of(repeated->name, list);
    if (*out) return FLOE_OK;
    FLOE_TRY(floe_parquet_element_read(&ahead, &inner, b->err));
    *out = inner.repetition == REPETITION_REPEATED;
    return FLOE_OK;
}

static floe_status begin_list(builder *b, floe_data_type *type, floe_data_kind kind, levels *at) {
    at->defined++;
    floe_parquet_node_of(b->tree, type)->repeated = ++at->repeated;
    return add_children(b, type, kind, 1);
}

/* A map without values reads as a list of its keys. */
static floe_status build_list(builder *b, floe_data_type *type, const floe_parquet_element *e, bool is_map,
                              levels at) {
    floe_parquet_element repeated;
    bool is_whole;
    FLOE_TRY(floe_parquet_element_read(&b->schema, &repeated, b->err));
    if (e->children != 1 || repeated.repetition != REPETITION_REPEATED)
        return floe_cursor_fail(&b->schema.body, b->err, "the list or map %s has no one repeated field",
                                floe_quote_view(e->name));
    FLOE_TRY(begin_list(b, type, is_map && repeated.children == 2 ? FLOE_DATA_MAP : FLOE_DATA_LIST, &at));
    FLOE_TRY(is_element(b, &repeated, e->name, &is_whole));
    if (!is_whole) return build_field(b, type->children, at);
    if (type->kind == FLOE_DATA_MAP) {
        repeated.converted = FLOE_PARQUET_UNSET;
        repeated.logical.present = false;
    }
    return build(b, type->children, &repeated, at, false);
}

static floe_status build_group(builder *b, floe_data_type *type, const floe_parquet_element *e, meaning says,
                               levels at) {
    if (says.kind == FLOE_DATA_LIST || says.kind == FLOE_DATA_MAP)
        return build_list(b, type, e, says.kind == FLOE_DATA_MAP, at);
    FLOE_TRY(add_children(b, type, says.kind == FLOE_DATA_UNSUPPORTED ? says.kind : FLOE_DATA_STRUCT,
                          (size_t)e->children));
    for (size_t i = 0; i < type->count; i++) FLOE_TRY(build_field(b, &type->children[i], at));
    return FLOE_OK;
}

/* A field that `repeats` outside of any list's annotation is a list of itself. */
static floe_status build(builder *b, floe_data_type *type, const floe_parquet_element *e, levels at,
                         bool repeats) {
    floe_parquet_node *node = floe_parquet_node_of(b->tree, type);
    meaning says;
    if (++at.depth > FLOE_DATAFRAME_MAX_DEPTH)
        return floe_parquet_beyond(&b->schema.body, b->err,
                                   "a schema that nests past the limit of 64 levels");
    *type = (floe_data_type){e->name, .id = e->id};
    *node = (floe_parquet_node){at.defined, at.repeated, .first_leaf = b->tree->leaves};
    FLOE_TRY(read_meaning(e, &says, b->err));
    if (repeats) {
        FLOE_TRY(begin_list(b, type, FLOE_DATA_LIST, &at));
        FLOE_TRY(build(b, type->children, e, at, false));
    } else {
        FLOE_TRY(e->children ? build_group(b, type, e, says, at) : make_leaf(b, type, e, says));
    }
    node->end_leaf = b->tree->leaves;
    return FLOE_OK;
}

static floe_status build_field(builder *b, floe_data_type *type, levels above) {
    floe_parquet_element e;
    FLOE_TRY(floe_parquet_element_read(&b->schema, &e, b->err));
    if (e.repetition > REPETITION_REPEATED)
        return floe_cursor_fail(&b->schema.body, b->err, "the field %s has an unknown repetition",
                                floe_quote_view(e.name));
    above.defined += e.repetition == REPETITION_OPTIONAL;
    return build(b, type, &e, above, e.repetition == REPETITION_REPEATED);
}

floe_status floe_parquet_tree_read(floe_thrift_field schema, floe_parquet_tree *out, floe_error *err) {
    builder b = {out, schema, err};
    floe_parquet_element root;
    *out = (floe_parquet_tree){.count = 1};
    FLOE_TRY(floe_parquet_element_read(&b.schema, &root, err));
    if (b.schema.number > FLOE_DATAFRAME_MAX_FIELDS)
        return floe_parquet_beyond(&schema.body, err, "a schema past the limit of 16384 fields");
    out->cap = 2 * (size_t)schema.number;
    out->types = calloc(out->cap, sizeof *out->types);
    out->nodes = calloc(out->cap, sizeof *out->nodes);
    if (!out->types || !out->nodes) return floe_no_memory(err);
    FLOE_TRY(build_group(&b, out->types, &root, (meaning){FLOE_DATA_STRUCT, 0}, (levels){0}));
    return b.schema.number ? floe_cursor_fail(&b.schema.body, err, "the schema has a field in no group")
                           : FLOE_OK;
}

void floe_parquet_tree_release(floe_parquet_tree *tree) {
    free(tree->types);
    free(tree->nodes);
}
