/* Thrift's compact protocol. */
#include "format/parquet/thrift.h"

#include <assert.h>

enum { TYPE_MASK = 0x0f, LONG_LIST = 15, MAX_DEPTH = 32 };

static void put_header(floe_thrift_struct *s, int id, floe_thrift_type type) {
    assert(id > s->last_id && id - s->last_id <= 15);
    floe_buf_byte(s->out, (uint8_t)((id - s->last_id) << 4 | (int)type));
    s->last_id = id;
}

void floe_thrift_bool(floe_thrift_struct *s, int id, bool value) {
    put_header(s, id, value ? FLOE_THRIFT_TRUE : FLOE_THRIFT_FALSE);
}

void floe_thrift_i32(floe_thrift_struct *s, int id, int32_t value) {
    put_header(s, id, FLOE_THRIFT_I32);
    floe_buf_varint(s->out, floe_zigzag(value));
}

void floe_thrift_i64(floe_thrift_struct *s, int id, int64_t value) {
    put_header(s, id, FLOE_THRIFT_I64);
    floe_buf_varint(s->out, floe_zigzag(value));
}

void floe_thrift_binary(floe_thrift_struct *s, int id, floe_view value) {
    put_header(s, id, FLOE_THRIFT_BINARY);
    floe_buf_counted(s->out, value);
}

void floe_thrift_list(floe_thrift_struct *s, int id, floe_thrift_type element, size_t count) {
    put_header(s, id, FLOE_THRIFT_LIST);
    floe_buf_byte(s->out, (uint8_t)(floe_min(count, LONG_LIST) << 4 | element));
    if (count >= LONG_LIST) floe_buf_varint(s->out, count);
}

floe_thrift_struct floe_thrift_nested(floe_thrift_struct *s, int id) {
    put_header(s, id, FLOE_THRIFT_STRUCT);
    return (floe_thrift_struct){.out = s->out};
}

void floe_thrift_end(floe_thrift_struct *s) { floe_buf_byte(s->out, FLOE_THRIFT_ABSENT); }

void floe_thrift_end_as_choice(floe_thrift_struct s, int member) {
    floe_thrift_struct empty = floe_thrift_nested(&s, member);
    floe_thrift_end(&empty);
    floe_thrift_end(&s);
}

typedef struct {
    floe_cursor *c;
    const char *what;
    floe_error *err;
} reader;

/* `*id` is that of the field before. At the end of the struct, `*type` is FLOE_THRIFT_ABSENT. */
static floe_status read_header(const reader *r, int64_t *id, unsigned *type) {
    uint64_t byte, long_id = 0;
    FLOE_TRY(floe_cursor_le(r->c, 1, r->what, &byte, r->err));
    *type = byte & TYPE_MASK;
    if (!byte) return FLOE_OK;
    if (byte >> 4 == 0) FLOE_TRY(floe_cursor_varint(r->c, r->what, &long_id, r->err));
    *id = byte >> 4 ? *id + (int64_t)(byte >> 4) : floe_unzigzag(long_id);
    if (*type && *id >= INT16_MIN && *id <= INT16_MAX) return FLOE_OK;
    return floe_cursor_fail(r->c, r->err, "%s has a bad field header", r->what);
}

static floe_status read_list_header(const reader *r, uint64_t *count, unsigned *element) {
    uint64_t byte;
    FLOE_TRY(floe_cursor_le(r->c, 1, r->what, &byte, r->err));
    *element = byte & TYPE_MASK;
    *count = byte >> 4;
    return *count == LONG_LIST ? floe_cursor_varint(r->c, r->what, count, r->err) : FLOE_OK;
}

static floe_status skip_value(const reader *r, unsigned type, unsigned depth);

/* A boolean field lies wholly in its header; a boolean element takes a byte. */
static floe_status skip_field(const reader *r, unsigned type, unsigned depth) {
    return type <= FLOE_THRIFT_FALSE ? FLOE_OK : skip_value(r, type, depth);
}

static floe_status skip_struct(const reader *r, unsigned depth) {
    for (int64_t id = 0;;) {
        unsigned type;
        FLOE_TRY(read_header(r, &id, &type));
        if (!type) return FLOE_OK;
        FLOE_TRY(skip_field(r, type, depth));
    }
}

static floe_status skip_map(const reader *r, unsigned depth) {
    uint64_t count, types = 0;
    FLOE_TRY(floe_cursor_varint(r->c, r->what, &count, r->err));
    if (count) FLOE_TRY(floe_cursor_le(r->c, 1, r->what, &types, r->err));
    for (; count; count--) {
        FLOE_TRY(skip_value(r, (unsigned)types >> 4, depth));
        FLOE_TRY(skip_value(r, types & TYPE_MASK, depth));
    }
    return FLOE_OK;
}

/* Every value takes a byte or more, so a false count ends with the input. */
static floe_status skip_value(const reader *r, unsigned type, unsigned depth) {
    floe_view bytes;
    uint64_t number;
    if (depth > MAX_DEPTH) return floe_cursor_fail(r->c, r->err, "%s is nested too deeply", r->what);
    switch (type) {
    case FLOE_THRIFT_TRUE:
    case FLOE_THRIFT_FALSE:
    case FLOE_THRIFT_I8: return floe_cursor_take(r->c, 1, r->what, &bytes, r->err);
    case FLOE_THRIFT_DOUBLE: return floe_cursor_take(r->c, 8, r->what, &bytes, r->err);
    case FLOE_THRIFT_UUID: return floe_cursor_take(r->c, 16, r->what, &bytes, r->err);
    case FLOE_THRIFT_I16:
    case FLOE_THRIFT_I32:
    case FLOE_THRIFT_I64: return floe_cursor_varint(r->c, r->what, &number, r->err);
    case FLOE_THRIFT_BINARY: return floe_cursor_counted(r->c, r->what, &bytes, r->err);
    case FLOE_THRIFT_STRUCT: return skip_struct(r, depth + 1);
    case FLOE_THRIFT_MAP: return skip_map(r, depth + 1);
    case FLOE_THRIFT_LIST:
    case FLOE_THRIFT_SET:
        FLOE_TRY(read_list_header(r, &number, &type));
        for (; number; number--) FLOE_TRY(skip_value(r, type, depth + 1));
        return FLOE_OK;
    default: return floe_cursor_fail(r->c, r->err, "%s has a value of unknown type %u", r->what, type);
    }
}

/* Takes what `field` needs from the start of its body, and says whether that suits `rule`. The body has been
 * skipped once, so it is whole. */
static bool open_field(floe_thrift_field *field, unsigned rule) {
    reader r = {&field->body, "", NULL};
    unsigned type = rule & TYPE_MASK, element;
    uint64_t raw;
    if (type == FLOE_THRIFT_STRUCT) return true;
    if (type == FLOE_THRIFT_LIST) {
        if (read_list_header(&r, &raw, &element)) return false;
        field->number = (int64_t)raw;
        return !raw || element == FLOE_THRIFT_STRUCT;
    }
    if (floe_cursor_varint(r.c, r.what, &raw, NULL)) return false;
    field->number = floe_unzigzag(raw);
    if (type == FLOE_THRIFT_I32 && raw > UINT32_MAX) return false;
    return !(rule & FLOE_THRIFT_NATURAL) || field->number >= 0;
}

static floe_status read_field(const reader *r, int64_t id, unsigned type, unsigned rule,
                              floe_thrift_field *field) {
    floe_cursor start = *r->c;
    FLOE_TRY(skip_field(r, type, 0));
    *field = (floe_thrift_field){.present = true, .body = start};
    field->body.in.len = r->c->pos;
    field->number = type == FLOE_THRIFT_TRUE;
    if ((rule & TYPE_MASK) == FLOE_THRIFT_BOOL && type <= FLOE_THRIFT_FALSE) return FLOE_OK;
    if (type == (rule & TYPE_MASK) && open_field(field, rule)) return FLOE_OK;
    return floe_cursor_fail(&start, r->err, "field %" PRId64 " of %s has a bad type or value", id, r->what);
}

floe_status floe_thrift_read(floe_cursor *c, const char *what, const uint8_t *shape, size_t count,
                             floe_thrift_field *fields, floe_error *err) {
    reader r = {c, what, err};
    floe_cursor nothing = floe_cursor_at(floe_view_of(""), c->object, c->base + c->pos);
    for (size_t i = 0; i < count; i++) fields[i] = (floe_thrift_field){.body = nothing};
    for (int64_t id = 0;;) {
        unsigned type;
        FLOE_TRY(read_header(&r, &id, &type));
        if (!type) break;
        bool wanted = (uint64_t)id < count && shape[id];
        FLOE_TRY(wanted ? read_field(&r, id, type, shape[id], &fields[id]) : skip_field(&r, type, 0));
    }
    for (size_t i = 0; i < count; i++)
        if (shape[i] & FLOE_THRIFT_REQUIRED && !fields[i].present)
            return floe_cursor_fail(&nothing, err, "%s lacks field %zu", what, i);
    return FLOE_OK;
}
