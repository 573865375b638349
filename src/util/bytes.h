/* Views, fixed-width integers in either byte order, and small arithmetic. */
#ifndef FLOE_UTIL_BYTES_H
#define FLOE_UTIL_BYTES_H

#include <floeberg/base.h>

#include <string.h>

#define FLOE_KIB ((size_t)1 << 10)
#define FLOE_MIB ((size_t)1 << 20)
#define FLOE_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t floe_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t floe_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
/* -1, 0 or 1. */
static inline int floe_order(uint64_t a, uint64_t b) { return (a > b) - (a < b); }
static inline int floe_order_signed(int64_t a, int64_t b) { return (a > b) - (a < b); }

/* Whether `length` bytes at `offset` lie within `total`, without a sum that could wrap. */
static inline bool floe_fits(uint64_t offset, uint64_t length, uint64_t total) {
    return offset <= total && length <= total - offset;
}

/* A view's data is never NULL, so that it can go to memcpy and memcmp. */
static inline floe_view floe_view_at(const void *data, size_t len) {
    return (floe_view){data ? (const uint8_t *)data : (const uint8_t *)"", len};
}
static inline floe_view floe_view_of(const char *text) { return floe_view_at(text, text ? strlen(text) : 0); }
static inline floe_view floe_view_from(floe_view v, size_t start) {
    return (floe_view){v.data + start, v.len - start};
}
static inline int floe_view_compare(floe_view a, floe_view b) {
    int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);
    return order ? order : floe_order(a.len, b.len);
}
static inline bool floe_view_equal(floe_view a, floe_view b) {
    return a.len == b.len && !memcmp(a.data, b.data, a.len);
}
static inline bool floe_view_starts(floe_view v, floe_view prefix) {
    return v.len >= prefix.len && !memcmp(v.data, prefix.data, prefix.len);
}
/* What follows the last slash, or all of `path`. */
static inline const char *floe_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
static inline bool floe_is_space(uint8_t c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
/* Without ASCII white space at either end. */
static inline floe_view floe_view_trim(floe_view v) {
    while (v.len && floe_is_space(v.data[0])) v = floe_view_from(v, 1);
    while (v.len && floe_is_space(v.data[v.len - 1])) v.len--;
    return v;
}
/* Takes what precedes the first `separator` off `*v`, with the separator. False if there is none. */
static inline bool floe_view_split(floe_view *v, char separator, floe_view *before) {
    const uint8_t *at = memchr(v->data, separator, v->len);
    if (!at) return false;
    *before = (floe_view){v->data, (size_t)(at - v->data)};
    *v = floe_view_from(*v, before->len + 1);
    return true;
}

/* `width` is 1 to 8 bytes. With a constant width these compile to single moves. */
static inline uint64_t floe_load_le(const void *from, size_t width) {
    uint64_t value = 0;
    memcpy(&value, from, width);
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? value : __builtin_bswap64(value);
}
static inline uint64_t floe_load_be(const void *from, size_t width) {
    return __builtin_bswap64(floe_load_le(from, width)) >> (64 - 8 * width);
}
static inline void floe_store_le(void *to, uint64_t value, size_t width) {
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) value = __builtin_bswap64(value);
    memcpy(to, &value, width);
}
static inline void floe_store_be(void *to, uint64_t value, size_t width) {
    floe_store_le(to, __builtin_bswap64(value << (64 - 8 * width)), width);
}

/* Unsigned LEB128, of at most 10 bytes. Returns its end. */
static inline uint8_t *floe_store_varint(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

static inline uint64_t floe_zigzag(int64_t v) { return ((uint64_t)v << 1) ^ (v < 0 ? UINT64_MAX : 0); }
static inline int64_t floe_unzigzag(uint64_t v) { return (int64_t)((v >> 1) ^ (0 - (v & 1))); }

/* Fills the struct `*to` from a caller's struct that starts with its size, which may be shorter, longer or
 * NULL. Fields that the caller's lacks are zero. */
#define floe_sized_copy(to, from) floe_sized_copy_bytes(to, sizeof *(to), from)
static inline void floe_sized_copy_bytes(void *to, size_t size, const void *from) {
    memset(to, 0, size);
    if (from) memcpy(to, from, (size_t)floe_min(size, *(const size_t *)from));
    memcpy(to, &size, sizeof size);
}

/* The reverse, for results: fills as much of the caller's struct as it has, and keeps its size. */
#define floe_sized_return(to, from) floe_sized_return_bytes(to, from, sizeof *(from))
static inline void floe_sized_return_bytes(void *to, const void *from, size_t size) {
    size_t shared = to ? (size_t)floe_min(size, *(size_t *)to) : 0;
    if (shared > sizeof size) memcpy((size_t *)to + 1, (const size_t *)from + 1, shared - sizeof size);
}

#endif
