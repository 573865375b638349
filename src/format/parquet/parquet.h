/* The part of Parquet that every engine reads: flat columns and lists, version 1 data pages, PLAIN values,
 * deltas of integers and run-length levels. Encoders append to a buffer, whose status the caller checks. */
#ifndef FLOE_FORMAT_PARQUET_H
#define FLOE_FORMAT_PARQUET_H

#include "util/buf.h"
#include "util/cursor.h"

#define FLOE_PARQUET_MAGIC "PAR1"

enum {
    FLOE_PARQUET_MAGIC_BYTES = 4,
    FLOE_PARQUET_LENGTH_BYTES = 4, /* before a byte array, before levels, and after the footer */
    FLOE_PARQUET_MAX_KEYS = 16,
    FLOE_PARQUET_MAX_ZSTD_PAGE = 4 << 20, /* uncompressed */
    FLOE_PARQUET_MAX_LIST_PAGE = 8 << 20, /* a long of one digit has four times the bytes of its JSON */
    FLOE_PARQUET_BOUND_BYTES = 64         /* a longer string is shortened for a bound */
};

typedef enum {
    FLOE_PARQUET_INT32,
    FLOE_PARQUET_INT64,
    FLOE_PARQUET_TIMESTAMP, /* microseconds, UTC */
    FLOE_PARQUET_STRING,
    FLOE_PARQUET_BINARY,
    FLOE_PARQUET_DOUBLE,
    FLOE_PARQUET_FLOAT,
    FLOE_PARQUET_BOOLEAN,
    FLOE_PARQUET_DATE /* days since 1970 */
} floe_parquet_type;

typedef struct {
    const char *name;
    int32_t id;
    floe_parquet_type type;
    bool optional;
    bool bounded; /* gets a lower and an upper bound. Not for FLOE_PARQUET_BINARY */
    bool delta;   /* is written as DELTA_BINARY_PACKED. Only for a required FLOE_PARQUET_INT32 */
    bool list;    /* an optional list of optional values, whose own id is the next one. Not bounded */
} floe_parquet_field;

/* The bytes of a fixed-width value, or 0 for a byte array. */
static inline size_t floe_parquet_width(floe_parquet_type type) {
    switch (type) {
    case FLOE_PARQUET_STRING:
    case FLOE_PARQUET_BINARY: return 0;
    case FLOE_PARQUET_BOOLEAN: return 1; /* but a bit in a page */
    case FLOE_PARQUET_INT32:
    case FLOE_PARQUET_FLOAT:
    case FLOE_PARQUET_DATE: return 4;
    default: return 8;
    }
}

static inline bool floe_parquet_is_real(floe_parquet_type type) {
    return type == FLOE_PARQUET_DOUBLE || type == FLOE_PARQUET_FLOAT;
}

/* Orders two values of a fixed width, by the bits that they have at that width. */
static inline int floe_parquet_order(floe_parquet_type type, uint64_t a, uint64_t b) {
    uint64_t sign = (uint64_t)1 << (8 * floe_parquet_width(type) - 1), all = sign | (sign - 1);
    if (floe_parquet_is_real(type) && a & b & sign) return floe_order(b & all, a & all);
    return floe_order((a ^ sign) & all, (b ^ sign) & all);
}

typedef struct {
    bool null;
    int64_t number; /* for a double or a float, its bits */
    floe_view bytes;
    /* In a column of lists, each element is a value. So is a list that has none, which is also `null`. */
    enum { FLOE_PARQUET_ELEMENT, FLOE_PARQUET_EMPTY_LIST, FLOE_PARQUET_NO_LIST } kind;
    bool has_next; /* in the same list */
} floe_parquet_value;

/* ---- Bounds ---- */

/* A PLAIN value, without a length. `bytes` lies in `storage` or in one of the column's values. */
typedef struct {
    floe_view bytes;
    bool exact;
    uint8_t storage[FLOE_PARQUET_BOUND_BYTES + 1];
} floe_parquet_bound;

/* Valid UTF-8 that is not above, or not below, the valid UTF-8 `text`. */
void floe_parquet_bound_below(floe_view text, floe_parquet_bound *out);
void floe_parquet_bound_above(floe_view text, floe_parquet_bound *out);

/* ---- Pages ---- */

/* An entry of an offset index. */
typedef struct {
    uint64_t offset;
    uint32_t length; /* with the header */
    uint32_t first_row;
} floe_parquet_page;

typedef struct {
    floe_parquet_page *items; /* the owner frees it */
    size_t count, cap;
} floe_parquet_pages;

floe_status floe_parquet_pages_add(floe_parquet_pages *pages, floe_parquet_page page, floe_error *err);
void floe_parquet_index_write(floe_buf *out, const floe_parquet_pages *pages);
/* Appends to `pages`. The entries are not checked against each other. */
floe_status floe_parquet_index_read(floe_cursor *c, floe_parquet_pages *pages, floe_error *err);

typedef struct {
    uint32_t rows, plain_length, stored_length;
    bool delta;
} floe_parquet_page_header;

void floe_parquet_page_header_write(floe_buf *out, floe_parquet_page_header header);
floe_status floe_parquet_page_header_read(floe_cursor *c, floe_parquet_page_header *out, floe_error *err);

/* One run of definition levels. */
void floe_parquet_run_write(floe_buf *out, uint32_t rows, bool null);

/* All that comes before the values, in an uncompressed page of an optional column that has no nulls. It takes
 * at most FLOE_PARQUET_MAX_PAGE_START bytes. */
enum { FLOE_PARQUET_MAX_PAGE_START = 48 };
void floe_parquet_page_start_write(floe_buf *out, uint32_t rows, uint32_t values_length);

/* ---- Columns ---- */

/* One column of one row group: a chunk. */
typedef struct {
    floe_parquet_field field; /* when read, its name is `name` */
    floe_view name;
    bool zstd;
    uint64_t offset, length;             /* of its pages */
    uint64_t index_offset, index_length; /* 0 if it has no offset index */
    uint64_t plain_length, nulls;
    uint64_t values;                 /* only of a column of lists, when it is written */
    floe_parquet_bound lower, upper; /* empty unless the field is bounded and has a value */
} floe_parquet_column;

/* Adds a chunk's lengths, nulls and bounds to `total`, which starts as {0}. A bound that does not lie in the
 * chunk's own storage stays borrowed. */
void floe_parquet_column_add(floe_parquet_column *total, const floe_parquet_column *chunk);

/* Buffers and zstd state, to be used for one column after another. Starts as {0}. */
typedef struct {
    floe_buf repeats, levels, values, plain, stored;
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
} floe_parquet_scratch;
void floe_parquet_scratch_release(floe_parquet_scratch *scratch);

/* The value's bytes last until the next call; those of a bounded field, for as long as the bounds are used.
 * They take at most half of FLOE_PARQUET_MAX_ZSTD_PAGE. For a column of lists, the call is repeated with the
 * same row while the value `has_next`. */
typedef floe_parquet_value (*floe_parquet_getter)(void *context, size_t row);

/* Appends the zstd pages of `column->field` to `out`, whose first byte lies at `base` in the file, and their
 * places to `pages`, unless that is NULL. Fills in `column`, all but the place of its index. */
floe_status floe_parquet_column_write(floe_parquet_scratch *scratch, floe_parquet_column *column, size_t rows,
                                      floe_parquet_getter get, void *context, floe_buf *out, uint64_t base,
                                      floe_parquet_pages *pages, floe_error *err);

/* Gets a value, lent for the call. False refuses it, as damage. */
typedef bool (*floe_parquet_setter)(void *context, size_t row, const floe_parquet_value *value);

/* Reads the zstd pages that fill `c`, which must hold exactly `rows` values of `field`. */
floe_status floe_parquet_column_read(floe_parquet_scratch *scratch, floe_cursor *c,
                                     const floe_parquet_field *field, size_t rows, floe_parquet_setter set,
                                     void *context, floe_error *err);

/* The same for a required column of numbers, at once: `out` gets them at their width, in the host's order. */
floe_status floe_parquet_numbers_read(floe_parquet_scratch *scratch, floe_cursor *c,
                                      const floe_parquet_field *field, size_t rows, void *out,
                                      floe_error *err);

/* ---- The footer ---- */

typedef struct {
    floe_view key, value;
} floe_parquet_key;

/* The row groups that have been written, as the footer holds them. Starts as {0}; release `bytes`. */
typedef struct {
    floe_buf bytes;
    size_t count;
    uint64_t rows;
} floe_parquet_groups;

void floe_parquet_groups_add(floe_parquet_groups *groups, const floe_parquet_column *columns, size_t count,
                             uint64_t rows);

typedef struct {
    uint64_t rows; /* when written, `groups` tells this and their count */
    size_t group_count;
    floe_parquet_column *columns; /* the fields, and when read the chunks of the latest row group */
    size_t column_count;
    floe_parquet_key keys[FLOE_PARQUET_MAX_KEYS];
    size_t key_count;
    floe_view created_by;

    /* The row groups that have not been read. */
    floe_cursor unread;
    uint64_t unread_groups, unread_rows;
} floe_parquet_footer;

/* Appends the footer, its length and the magic. */
void floe_parquet_footer_write(floe_buf *out, const floe_parquet_footer *footer,
                               const floe_parquet_groups *groups);

/* Reads the footer that `tail`, the end of a file, ends with. `out` borrows from it, and is released on
 * failure too. */
floe_status floe_parquet_footer_read(floe_cursor tail, floe_parquet_footer *out, floe_error *err);
void floe_parquet_footer_release(floe_parquet_footer *footer);
/* Reads the next of the `group_count` row groups into `columns`. Their rows must add up to the file's. */
floe_status floe_parquet_footer_next_group(floe_parquet_footer *footer, uint64_t *rows, floe_error *err);

/* NULL if there is none. */
const floe_parquet_column *floe_parquet_footer_column(const floe_parquet_footer *footer, int32_t id);
/* Empty if there is none. */
floe_view floe_parquet_footer_value(const floe_parquet_footer *footer, const char *key);

#endif
