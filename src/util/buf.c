/* A growing byte buffer, and growing arrays. */
#include "util/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *floe_array_grow(void *items, size_t *cap, size_t count, size_t item_size) {
    size_t wanted = (size_t)floe_max(floe_max(count, 8), *cap + *cap / 2);
    void *grown = wanted <= PTRDIFF_MAX / item_size ? realloc(items, wanted * item_size) : NULL;
    if (!grown) return items;
    *cap = wanted;
    return grown;
}

bool floe_buf_grow(floe_buf *buf, size_t extra) {
    if (buf->failed || extra >= PTRDIFF_MAX - buf->len ||
        !floe_array_reserve(buf->data, buf->cap, (size_t)floe_max(buf->len + extra + 1, 64)))
        buf->failed = true;
    return !buf->failed;
}

void floe_buf_release(floe_buf *buf) {
    free(buf->data);
    *buf = (floe_buf){0};
}

void floe_buf_varint(floe_buf *buf, uint64_t value) {
    if (floe_buf_reserve(buf, 10))
        buf->len = (size_t)(floe_store_varint(buf->data + buf->len, value) - buf->data);
}

void floe_buf_counted(floe_buf *buf, floe_view bytes) {
    floe_buf_varint(buf, bytes.len);
    floe_buf_view_append(buf, bytes);
}

void floe_buf_printf(floe_buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int n = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (n < 0) buf->failed = true;
    uint8_t *to = n < 0 ? NULL : floe_buf_extend(buf, (size_t)n);
    if (!to) return;
    va_start(args, format);
    vsnprintf((char *)to, (size_t)n + 1, format, args);
    va_end(args);
}

static floe_status write_to_buf(void *self, floe_view bytes, floe_error *err) {
    floe_buf_view_append(self, bytes);
    return floe_buf_status(self, err);
}

floe_sink floe_buf_sink(floe_buf *buf) { return (floe_sink){write_to_buf, buf}; }
