/* Avro container files as Iceberg uses them: a field is known by its `field-id`, not by name or position. */
#ifndef FLOE_FORMAT_AVRO_AVRO_H
#define FLOE_FORMAT_AVRO_AVRO_H

#include "util/buf.h"

/* The most that a file may hold, stored or unpacked. */
#define FLOE_AVRO_MAX (256 * FLOE_MIB)
enum { FLOE_AVRO_MAX_PARTS = 4 };

typedef enum {
    FLOE_AVRO_BOOLEAN,
    FLOE_AVRO_INT,
    FLOE_AVRO_LONG,
    FLOE_AVRO_STRING,
    FLOE_AVRO_BYTES,
    FLOE_AVRO_RECORD, /* never optional: it holds the `count` fields that follow it */
    /* Arrays, whose items are made of `count` parts, none of them a record or an array. */
    FLOE_AVRO_LIST,       /* of one bare value */
    FLOE_AVRO_MAP,        /* of a key and a value */
    FLOE_AVRO_RECORD_LIST /* of a record, which has the id `element_id` */
} floe_avro_kind;

typedef struct floe_avro_field {
    int id;
    const char *name;
    floe_avro_kind kind;
    bool optional;
    size_t count;
    const struct floe_avro_field *parts;
    int element_id;
} floe_avro_field;

/* The fields of a file's records, nested ones included, in the order in which they are written. */
typedef struct {
    const char *name;
    const floe_avro_field *fields;
    size_t count;
} floe_avro_layout;

/* A record is an array of these, one for each field. */
typedef struct {
    bool present;
    int64_t number;  /* or how many items an array has, or how many fields the file gives a nested record */
    floe_view bytes; /* or an array's items, each encoded by floe_avro_encode from the field's parts */
} floe_avro_value;

static inline floe_avro_value floe_avro_number(int64_t number) {
    return (floe_avro_value){true, number, floe_view_of("")};
}
static inline floe_avro_value floe_avro_bytes(floe_view bytes) { return (floe_avro_value){true, 0, bytes}; }
static inline floe_avro_value floe_avro_items(size_t count, floe_view items) {
    return (floe_avro_value){true, (int64_t)count, items};
}

/* ---- Writing ---- */

/* Appends one record, or one item of an array. */
void floe_avro_encode(floe_buf *out, const floe_avro_field *fields, size_t count,
                      const floe_avro_value *values);

/* Replaces `out` with a file of `count` encoded records. `header` holds keys and values in turn, then NULL.
 * The file's header starts with a checksum of all that follows it. */
floe_status floe_avro_write(const floe_avro_layout *layout, const char *const *header,
                            const floe_buf *records, uint64_t count, floe_buf *out, floe_error *err);

/* ---- Reading ---- */

typedef struct floe_avro_reader floe_avro_reader;

/* Borrows all its arguments, and checks the checksum if there is one. The file may have any schema: fields
 * that `layout` lacks are skipped. Without `with_items`, arrays are only counted. */
floe_status floe_avro_reader_new(floe_view file, const char *object, const floe_avro_layout *layout,
                                 bool with_items, floe_avro_reader **out, floe_error *err);
void floe_avro_reader_free(floe_avro_reader *reader);

/* Lends a record, which the caller may change, until the next call. NULL marks the end. Every field that is
 * not optional is present, and the others are zero if they are not. */
floe_status floe_avro_reader_next(floe_avro_reader *reader, floe_avro_value **out, floe_error *err);

/* For messages: where the last record lies in the file, or its block if that is compressed. */
uint64_t floe_avro_reader_offset(const floe_avro_reader *reader);
bool floe_avro_reader_has_checksum(const floe_avro_reader *reader);
/* A value of the file's header. Empty if there is no such key. */
floe_view floe_avro_reader_header(const floe_avro_reader *reader, const char *key);

#endif
