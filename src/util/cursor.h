/* Bounds-checked reading. Every parser uses it, so every message names the object and the offset. */
#ifndef FLOE_UTIL_CURSOR_H
#define FLOE_UTIL_CURSOR_H

#include "util/bytes.h"
#include "util/error.h"

typedef struct {
    floe_view in;
    size_t pos;
    const char *object; /* its name, for messages */
    uint64_t base;      /* where `in` lies in the object */
} floe_cursor;

static inline floe_cursor floe_cursor_at(floe_view in, const char *object, uint64_t base) {
    return (floe_cursor){in, 0, object, base};
}
static inline size_t floe_cursor_left(const floe_cursor *c) { return c->in.len - c->pos; }

/* FLOE_CORRUPT: "<formatted text> at byte N of <object>". */
void floe_error_set_damaged(floe_error *err, const char *object, uint64_t offset, const char *format, ...)
    __attribute__((format(printf, 4, 5), cold));
#define floe_damaged(err, object, offset, ...)                                                               \
    (floe_error_set_damaged(err, object, offset, __VA_ARGS__), FLOE_CORRUPT)
#define floe_cursor_fail(c, err, ...) floe_damaged(err, (c)->object, (c)->base + (c)->pos, __VA_ARGS__)

/* In all of these, `what` says what is being read, such as "a page header". */
static inline floe_status floe_cursor_take(floe_cursor *c, uint64_t n, const char *what, floe_view *out,
                                           floe_error *err) {
    if (n > floe_cursor_left(c)) return floe_cursor_fail(c, err, "%s is cut short", what);
    *out = (floe_view){c->in.data + c->pos, (size_t)n};
    c->pos += (size_t)n;
    return FLOE_OK;
}

static inline floe_status floe_cursor_le(floe_cursor *c, size_t width, const char *what, uint64_t *out,
                                         floe_error *err) {
    floe_view bytes;
    FLOE_TRY(floe_cursor_take(c, width, what, &bytes, err));
    *out = floe_load_le(bytes.data, width);
    return FLOE_OK;
}

/* Unsigned LEB128. */
static inline floe_status floe_cursor_varint(floe_cursor *c, const char *what, uint64_t *out,
                                             floe_error *err) {
    uint64_t value = 0;
    for (size_t at = c->pos, shift = 0; at < c->in.len; at++, shift += 7) {
        uint8_t byte = c->in.data[at];
        if (shift == 63 && byte > 1) return floe_cursor_fail(c, err, "%s is too large a number", what);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            c->pos = at + 1;
            *out = value;
            return FLOE_OK;
        }
    }
    return floe_cursor_fail(c, err, "%s is cut short", what);
}

/* A varint length, then the bytes. */
static inline floe_status floe_cursor_counted(floe_cursor *c, const char *what, floe_view *out,
                                              floe_error *err) {
    uint64_t n;
    FLOE_TRY(floe_cursor_varint(c, what, &n, err));
    return floe_cursor_take(c, n, what, out, err);
}

#endif
