/* Parses an Avro schema, and finds the wanted fields in it. */
#include "format/avro/schema.h"

#include "util/json.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_TEXT = 1 << 20, MOST_NODES = 2048, MOST_DEPTH = 32, NAME_SIZE = 256, NO_ID = -1 };

typedef struct {
    floe_cursor text;
    floe_avro_node *nodes;
    size_t count, cap;
    json_t *named; /* the node of each finished type, by full name */
    floe_error *err;
} parser;

static floe_status parse_type(parser *p, const json_t *type, floe_view space, size_t depth);

static floe_status malformed(const parser *p, const char *what) {
    return floe_cursor_fail(&p->text, p->err, "the schema has %s", what);
}

static floe_status too_complex(const parser *p) {
    return floe_fail(p->err, FLOE_UNSUPPORTED, "the schema of %s has over %d bytes, %d types or %d levels",
                     floe_quote(p->text.object), MOST_TEXT, MOST_NODES, MOST_DEPTH);
}

static floe_status make_room(parser *p, size_t extra) {
    if (p->count + extra > MOST_NODES) return too_complex(p);
    return floe_array_reserve(p->nodes, p->cap, p->count + extra) ? FLOE_OK : floe_no_memory(p->err);
}

static floe_status add_node(parser *p, floe_avro_node_type type, uint64_t size) {
    FLOE_TRY(make_room(p, 1));
    p->nodes[p->count++] =
        (floe_avro_node){.type = type, .span = 1, .height = 1, .size = size, .field_id = NO_ID};
    return FLOE_OK;
}

static floe_status add_child(parser *p, size_t parent, const json_t *type, floe_view space, size_t depth) {
    size_t child = p->count;
    FLOE_TRY(parse_type(p, type, space, depth + 1));
    floe_avro_node *node = &p->nodes[parent];
    node->size++;
    node->span = p->count - parent;
    node->height = (size_t)floe_max(node->height, p->nodes[child].height + 1);
    return FLOE_OK;
}

static floe_status full_name(const parser *p, const char *name, floe_view space, char out[NAME_SIZE]) {
    if (!name) return malformed(p, "a type without a name");
    if (strchr(name, '.')) space.len = 0;
    int length = snprintf(out, NAME_SIZE, "%.*s%s%s", (int)space.len, (const char *)space.data,
                          space.len ? "." : "", name);
    return length < NAME_SIZE ? FLOE_OK : malformed(p, "too long a name");
}

/* Copies the type, so that each use of it can stand for a field of its own. */
static floe_status parse_reference(parser *p, const char *name, floe_view space, size_t depth) {
    char full[NAME_SIZE];
    FLOE_TRY(full_name(p, name, space, full));
    const json_t *found = json_object_get(p->named, full);
    if (!found && !(found = json_object_get(p->named, name)))
        return floe_cursor_fail(&p->text, p->err, "the schema has the unknown or recursive type %s",
                                floe_quote(name));
    size_t from = (size_t)json_integer_value(found), span = p->nodes[from].span;
    if (depth + p->nodes[from].height > MOST_DEPTH) return too_complex(p);
    FLOE_TRY(make_room(p, span));
    memcpy(&p->nodes[p->count], &p->nodes[from], span * sizeof *p->nodes);
    p->nodes[p->count].field_id = NO_ID;
    p->count += span;
    return FLOE_OK;
}

static floe_status parse_name(parser *p, const char *name, floe_view space, size_t depth) {
    static const struct {
        const char *name;
        floe_avro_node_type type;
        uint64_t size;
    } primitives[] = {{"null", FLOE_AVRO_NODE_NULL, 0},   {"boolean", FLOE_AVRO_NODE_BOOLEAN, 0},
                      {"int", FLOE_AVRO_NODE_NUMBER, 0},  {"long", FLOE_AVRO_NODE_NUMBER, 0},
                      {"float", FLOE_AVRO_NODE_FIXED, 4}, {"double", FLOE_AVRO_NODE_FIXED, 8},
                      {"bytes", FLOE_AVRO_NODE_BYTES, 0}, {"string", FLOE_AVRO_NODE_BYTES, 0}};
    for (size_t i = 0; i < FLOE_COUNT(primitives); i++)
        if (!strcmp(name, primitives[i].name)) return add_node(p, primitives[i].type, primitives[i].size);
    return parse_reference(p, name, space, depth);
}

static floe_status parse_record(parser *p, const json_t *fields, floe_view space, size_t depth) {
    size_t record = p->count;
    if (!json_is_array(fields)) return malformed(p, "a record without fields");
    FLOE_TRY(add_node(p, FLOE_AVRO_NODE_RECORD, 0));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        size_t child = p->count;
        FLOE_TRY(add_child(p, record, json_object_get(field, "type"), space, depth));
        p->nodes[child].field_id = floe_json_integer(field, "field-id", NO_ID);
    }
    return FLOE_OK;
}

static floe_status parse_named(parser *p, const json_t *type, const char *kind, floe_view space,
                               size_t depth) {
    char name[NAME_SIZE];
    const char *own_space = floe_json_string(type, "namespace");
    FLOE_TRY(full_name(p, floe_json_string(type, "name"), own_space ? floe_view_of(own_space) : space, name));
    size_t node = p->count;
    if (!strcmp(kind, "record")) {
        const char *dot = strrchr(name, '.');
        FLOE_TRY(parse_record(p, json_object_get(type, "fields"),
                              floe_view_at(name, dot ? (size_t)(dot - name) : 0), depth));
    } else if (!strcmp(kind, "fixed")) {
        int64_t size = floe_json_integer(type, "size", -1);
        FLOE_TRY(size < 0 ? malformed(p, "a fixed type without a size")
                          : add_node(p, FLOE_AVRO_NODE_FIXED, (uint64_t)size));
    } else {
        FLOE_TRY(add_node(p, FLOE_AVRO_NODE_NUMBER, 0));
    }
    return json_object_set_new(p->named, name, json_integer((json_int_t)node)) ? floe_no_memory(p->err)
                                                                               : FLOE_OK;
}

static floe_status parse_type(parser *p, const json_t *type, floe_view space, size_t depth) {
    size_t node = p->count;
    if (depth >= MOST_DEPTH) return too_complex(p);
    if (json_is_string(type)) return parse_name(p, json_string_value(type), space, depth);
    if (json_is_array(type)) {
        FLOE_TRY(add_node(p, FLOE_AVRO_NODE_UNION, 0));
        for (size_t i = 0; i < json_array_size(type); i++)
            FLOE_TRY(add_child(p, node, json_array_get(type, i), space, depth));
        return FLOE_OK;
    }
    const char *kind = floe_json_string(type, "type");
    if (!kind) return malformed(p, "something that is not a type");
    if (!strcmp(kind, "record") || !strcmp(kind, "fixed") || !strcmp(kind, "enum"))
        return parse_named(p, type, kind, space, depth);
    bool is_map = !strcmp(kind, "map");
    if (!is_map && strcmp(kind, "array")) return parse_name(p, kind, space, depth);
    FLOE_TRY(add_node(p, is_map ? FLOE_AVRO_NODE_MAP : FLOE_AVRO_NODE_ARRAY, 0));
    return add_child(p, node, json_object_get(type, is_map ? "values" : "items"), space, depth);
}

static floe_status parse_text(parser *p) {
    json_t *schema = NULL;
    floe_status s = p->text.in.len > MOST_TEXT ? too_complex(p) : FLOE_OK;
    if (!s) s = floe_json_parse(p->text, "the schema", &schema, p->err);
    if (!s && !(p->named = json_object())) s = floe_no_memory(p->err);
    if (!s) s = parse_type(p, schema, floe_view_of(""), 0);
    json_decref(p->named);
    json_decref(schema);
    return s;
}

/* ---- Schemas that were parsed before ---- */

enum { FREE, TAKEN, FILLED };

/* All manifests of a table have one schema, and parsing it costs far more than reading a small one. So the
 * process keeps the first few. A slot is written once and needs no lock, which suits fork too. */
static struct {
    atomic_int state;
    size_t length, count;
    uint8_t text[8 << 10];
    floe_avro_node nodes[128];
} known[4];

/* Leaves the parser without nodes if its text is new. */
static floe_status recall(parser *p) {
    for (size_t i = 0; i < FLOE_COUNT(known); i++) {
        if (known[i].state != FILLED ||
            !floe_view_equal(floe_view_at(known[i].text, known[i].length), p->text.in))
            continue;
        FLOE_TRY(make_room(p, known[i].count));
        p->count = known[i].count;
        memcpy(p->nodes, known[i].nodes, p->count * sizeof *p->nodes);
        break;
    }
    return FLOE_OK;
}

static void remember(const parser *p) {
    if (p->text.in.len > sizeof known->text || p->count > FLOE_COUNT(known->nodes)) return;
    for (size_t i = 0; i < FLOE_COUNT(known); i++) {
        int expected = FREE;
        if (!atomic_compare_exchange_strong(&known[i].state, &expected, TAKEN)) {
            /* Another thread has probably come with the same. */
            if (expected == TAKEN ||
                floe_view_equal(floe_view_at(known[i].text, known[i].length), p->text.in))
                return;
            continue;
        }
        known[i].length = p->text.in.len;
        known[i].count = p->count;
        memcpy(known[i].text, p->text.in.data, p->text.in.len);
        memcpy(known[i].nodes, p->nodes, p->count * sizeof *p->nodes);
        known[i].state = FILLED;
        return;
    }
}

/* ---- Matching fields ---- */

static floe_status bind_field(const parser *p, floe_avro_node *node, const floe_avro_field *fields,
                              size_t slot);

static floe_avro_node_type node_type_for(floe_avro_kind kind) {
    switch (kind) {
    case FLOE_AVRO_BOOLEAN: return FLOE_AVRO_NODE_BOOLEAN;
    case FLOE_AVRO_INT:
    case FLOE_AVRO_LONG: return FLOE_AVRO_NODE_NUMBER;
    case FLOE_AVRO_STRING:
    case FLOE_AVRO_BYTES: return FLOE_AVRO_NODE_BYTES;
    case FLOE_AVRO_RECORD: return FLOE_AVRO_NODE_RECORD;
    default: return FLOE_AVRO_NODE_ARRAY;
    }
}

/* Binds the fields of `record` to `fields[first]` up to `fields[end]`. */
static floe_status bind_record(const parser *p, floe_avro_node *record, const floe_avro_field *fields,
                               size_t first, size_t end) {
    if (record->type != FLOE_AVRO_NODE_RECORD) return malformed(p, "another type where a record belongs");
    for (floe_avro_node *child = record + 1; child < record + record->span; child += child->span)
        for (size_t i = first; i < end; i += 1 + (fields[i].kind == FLOE_AVRO_RECORD ? fields[i].count : 0))
            if (fields[i].id == child->field_id) FLOE_TRY(bind_field(p, child, fields, i));
    return FLOE_OK;
}

static floe_status bind_field(const parser *p, floe_avro_node *node, const floe_avro_field *fields,
                              size_t slot) {
    const floe_avro_field *field = &fields[slot];
    if (node->type == FLOE_AVRO_NODE_NULL) return FLOE_OK;
    if (node->type == FLOE_AVRO_NODE_UNION) {
        for (floe_avro_node *branch = node + 1; branch < node + node->span; branch += branch->span)
            FLOE_TRY(bind_field(p, branch, fields, slot));
        return FLOE_OK;
    }
    if (node->type != node_type_for(field->kind))
        return floe_cursor_fail(&p->text, p->err, "the schema gives '%s' the wrong type", field->name);
    node->field = field;
    node->slot = slot;
    if (field->kind == FLOE_AVRO_RECORD)
        return bind_record(p, node, fields, slot + 1, slot + 1 + field->count);
    if (field->kind == FLOE_AVRO_LIST) return bind_field(p, node + 1, field->parts, 0);
    return field->parts ? bind_record(p, node + 1, field->parts, 0, field->count) : FLOE_OK;
}

floe_status floe_avro_schema_parse(floe_cursor json, const floe_avro_layout *layout, floe_avro_node **out,
                                   floe_error *err) {
    parser p = {.text = json, .err = err};
    *out = NULL;
    floe_status s = recall(&p);
    if (!s && !p.count && !(s = parse_text(&p))) remember(&p);
    if (!s) s = bind_record(&p, p.nodes, layout->fields, 0, layout->count);
    if (s)
        free(p.nodes);
    else
        *out = p.nodes;
    return s;
}
