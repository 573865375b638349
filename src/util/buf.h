/* A growing byte buffer, and growing arrays. */
#ifndef FLOE_UTIL_BUF_H
#define FLOE_UTIL_BUF_H

#include "util/bytes.h"
#include "util/error.h"

/* Starts as {0}. A failed allocation is remembered and makes later appends do nothing, so an encoder
 * appends freely and asks floe_buf_status once. */
typedef struct {
    uint8_t *data;
    size_t len, cap;
    bool failed;
} floe_buf;

bool floe_buf_grow(floe_buf *buf, size_t extra);
void floe_buf_release(floe_buf *buf);

/* Makes room for `extra` more bytes and a NUL after them. */
static inline bool floe_buf_reserve(floe_buf *buf, size_t extra) {
    return (buf->data && !buf->failed && extra < buf->cap - buf->len) || floe_buf_grow(buf, extra);
}
/* Adds `n` bytes for the caller to fill. NULL on failure. */
static inline uint8_t *floe_buf_extend(floe_buf *buf, size_t n) {
    if (!floe_buf_reserve(buf, n)) return NULL;
    buf->len += n;
    return buf->data + buf->len - n;
}
static inline void floe_buf_append(floe_buf *buf, const void *data, size_t n) {
    uint8_t *to = floe_buf_extend(buf, n);
    if (to && n) memcpy(to, data, n);
}
static inline void floe_buf_view_append(floe_buf *buf, floe_view v) { floe_buf_append(buf, v.data, v.len); }
static inline void floe_buf_text(floe_buf *buf, const char *text) {
    floe_buf_append(buf, text, strlen(text));
}
static inline void floe_buf_byte(floe_buf *buf, uint8_t byte) { floe_buf_append(buf, &byte, 1); }
static inline void floe_buf_le(floe_buf *buf, uint64_t value, size_t width) {
    uint8_t *to = floe_buf_extend(buf, width);
    if (to) floe_store_le(to, value, width);
}
static inline void floe_buf_be(floe_buf *buf, uint64_t value, size_t width) {
    uint8_t *to = floe_buf_extend(buf, width);
    if (to) floe_store_be(to, value, width);
}
/* Unsigned LEB128, as in Avro, Thrift and Parquet. */
void floe_buf_varint(floe_buf *buf, uint64_t value);
/* A varint length, then the bytes. */
void floe_buf_counted(floe_buf *buf, floe_view bytes);
void floe_buf_printf(floe_buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Empties the buffer, keeps its memory, and forgets a failure. */
static inline void floe_buf_clear(floe_buf *buf) {
    buf->len = 0;
    buf->failed = false;
}
static inline floe_status floe_buf_status(const floe_buf *buf, floe_error *err) {
    return buf->failed ? floe_no_memory(err) : FLOE_OK;
}
/* Replaces the content with `bytes`, which must lie elsewhere. */
static inline floe_status floe_buf_set(floe_buf *buf, floe_view bytes, floe_error *err) {
    floe_buf_clear(buf);
    floe_buf_view_append(buf, bytes);
    return floe_buf_status(buf, err);
}
static inline floe_view floe_buf_view(const floe_buf *buf) { return floe_view_at(buf->data, buf->len); }
/* The content as a C string, until the next change. */
static inline const char *floe_buf_string(floe_buf *buf) {
    if (!buf->data) return "";
    buf->data[buf->len] = 0;
    return (const char *)buf->data;
}

/* Loops over the strings of a buffer that holds some, each with its NUL. */
#define FLOE_EACH_STRING(text, buf)                                                                          \
    for (const char *(text) = (const char *)(buf)->data;                                                     \
         (text) && (text) < (const char *)(buf)->data + (buf)->len; (text) += strlen(text) + 1)

floe_sink floe_buf_sink(floe_buf *buf);

/* Makes the array `items` (a pointer variable) hold at least `count` elements, and updates `cap` (a size_t
 * variable). False on failure, with the array as it was. */
#define floe_array_reserve(items, cap, count)                                                                \
    (((items) && (count) <= (cap)) ||                                                                        \
     ((items) = floe_array_grow(items, &(cap), count, sizeof(__typeof__(*(items)))),                         \
      (items) && (count) <= (cap)))
void *floe_array_grow(void *items, size_t *cap, size_t count, size_t item_size);

#endif
