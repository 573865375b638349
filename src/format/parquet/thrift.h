/* Thrift's compact protocol, in which Parquet writes its page headers and its footer. */
#ifndef FLOE_FORMAT_PARQUET_THRIFT_H
#define FLOE_FORMAT_PARQUET_THRIFT_H

#include "util/buf.h"
#include "util/cursor.h"

/* As numbered on the wire. */
typedef enum {
    FLOE_THRIFT_ABSENT, /* also ends a struct */
    FLOE_THRIFT_TRUE,
    FLOE_THRIFT_FALSE,
    FLOE_THRIFT_I8,
    FLOE_THRIFT_I16,
    FLOE_THRIFT_I32,
    FLOE_THRIFT_I64,
    FLOE_THRIFT_DOUBLE,
    FLOE_THRIFT_BINARY,
    FLOE_THRIFT_LIST,
    FLOE_THRIFT_SET,
    FLOE_THRIFT_MAP,
    FLOE_THRIFT_STRUCT,
    FLOE_THRIFT_UUID
} floe_thrift_type;

/* ---- Writing ---- */

/* One open struct: {out} starts one that stands alone or in a list. Each field's id must be 1 to 15 more than
 * the one before, since some Parquet readers know only the short form of a field header. */
typedef struct {
    floe_buf *out;
    int last_id;
} floe_thrift_struct;

void floe_thrift_bool(floe_thrift_struct *s, int id, bool value);
void floe_thrift_i32(floe_thrift_struct *s, int id, int32_t value);
void floe_thrift_i64(floe_thrift_struct *s, int id, int64_t value);
void floe_thrift_binary(floe_thrift_struct *s, int id, floe_view value);
/* The caller appends the elements. */
void floe_thrift_list(floe_thrift_struct *s, int id, floe_thrift_type element, size_t count);
floe_thrift_struct floe_thrift_nested(floe_thrift_struct *s, int id);
void floe_thrift_end(floe_thrift_struct *s);
/* A union whose member `member` is an empty struct. Ends `s`. */
void floe_thrift_end_as_choice(floe_thrift_struct s, int member);

/* ---- Reading ---- */

typedef struct {
    bool present;
    int64_t number;   /* an integer's or a boolean's value, or a list's length */
    floe_cursor body; /* over a binary's bytes, a list's elements or a struct's fields */
} floe_thrift_field;

static inline floe_view floe_thrift_bytes(const floe_thrift_field *binary) {
    return floe_view_from(binary->body.in, binary->body.pos);
}

/* In a shape, for either value. */
enum { FLOE_THRIFT_BOOL = FLOE_THRIFT_TRUE };
/* Added to a type in a shape. */
enum { FLOE_THRIFT_REQUIRED = 0x10, FLOE_THRIFT_NATURAL = 0x20 /* not negative */ };

/* Reads one struct. `shape` and `fields` have `count` entries, indexed by field id: a field with a type in
 * `shape` is checked and returned, and any other is skipped. A list that is returned holds structs. */
floe_status floe_thrift_read(floe_cursor *c, const char *what, const uint8_t *shape, size_t count,
                             floe_thrift_field *fields, floe_error *err);

#endif
