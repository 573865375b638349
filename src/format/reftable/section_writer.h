/* Writes sorted keys and their encoded values as blocks, and then an index of those blocks. */
#ifndef FLOE_REFTABLE_SECTION_WRITER_H
#define FLOE_REFTABLE_SECTION_WRITER_H

#include "format/reftable/format.h"

#include <zlib.h>

enum { REFTABLE_MAX_VARINT = 10 };

/* Starts as {.sink = ..., .options = ...}, with the file's header in `block`. */
typedef struct {
    floe_sink sink;
    floe_reftable_writer_options options;
    uint64_t written;
    size_t padding; /* owed by the last block, and written only if an aligned block follows */

    uint8_t type;
    floe_buf block, restarts, last_key;
    size_t records;       /* in `block` */
    size_t until_restart; /* records that may still have a prefix */
    size_t body;          /* where the block's records start */
    uint64_t blocks;      /* written in this section or index level */
    floe_buf index;       /* for each of those: its position, its last key's length, that key */
    floe_buf deflated;
    z_stream deflater; /* set up for the first log */
} floe_section_writer;

/* A value in two parts, so that a long one is copied only once. */
typedef struct {
    unsigned kind;
    floe_view head, tail;
} floe_record_content;

/* git's offset encoding. Returns the position after it. */
REFTABLE_INLINE uint8_t *floe_put_varint(uint8_t *to, uint64_t value) {
    size_t more = 0;
    for (uint64_t rest = value >> 7; rest; rest = (rest - 1) >> 7) more++;
    to[more] = value & 0x7f;
    for (size_t i = more; i--;) {
        value = (value >> 7) - 1;
        to[i] = (uint8_t)(value | 0x80);
    }
    return to + more + 1;
}

static inline void floe_append_varint(floe_buf *buf, uint64_t value) {
    if (floe_buf_reserve(buf, REFTABLE_MAX_VARINT))
        buf->len = (size_t)(floe_put_varint(buf->data + buf->len, value) - buf->data);
}

/* The position of the block that is being filled. */
static inline uint64_t floe_section_position(const floe_section_writer *w) { return w->written + w->padding; }

void floe_section_begin(floe_section_writer *w, uint8_t type);
/* Whether a record with a key and a value of these lengths fits in a block of `type`, and in the index. */
bool floe_section_can_hold(const floe_section_writer *w, uint8_t type, size_t key, size_t value);
/* The record must fit. `key` comes after `last_key`, and has `shared` bytes in common with it. */
floe_status floe_section_add(floe_section_writer *w, floe_view key, size_t shared,
                             const floe_record_content *content, floe_error *err);
/* Writes the block that is being filled, if it has records. */
floe_status floe_section_flush(floe_section_writer *w, floe_error *err);
/* After the last flush. Sets `*position` to the index's top level, or to 0 if one block needs none. */
floe_status floe_section_write_index(floe_section_writer *w, uint64_t *position, floe_error *err);
/* Hands bytes to the sink, with no padding before them. */
floe_status floe_section_emit(floe_section_writer *w, floe_view bytes, floe_error *err);
void floe_section_writer_release(floe_section_writer *w);

#endif
