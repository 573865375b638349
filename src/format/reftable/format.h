/* What the reader and the writer share: the layout's constants, and keys. */
#ifndef FLOE_REFTABLE_FORMAT_H
#define FLOE_REFTABLE_FORMAT_H

#include <floeberg/reftable.h>

#include "util/buf.h"

#define REFTABLE_INLINE static inline __attribute__((always_inline))

enum { REF_BLOCK = 'r', INDEX_BLOCK = 'i', OBJECT_BLOCK = 'o', LOG_BLOCK = 'g' };

enum {
    REFTABLE_HEADER_V1 = 24,
    REFTABLE_HEADER_V2 = 28,
    REFTABLE_FOOTER_FIELDS = 44, /* after the footer's copy of the header: five positions and a CRC */
    REFTABLE_BLOCK_HEADER = 4,   /* the type and the length */
    REFTABLE_RESTART = 3,
    REFTABLE_RESTART_COUNT = 2,
    REFTABLE_MAX_BLOCK = 0xffffff,
    REFTABLE_DEFAULT_BLOCK = 4096,
    REFTABLE_LOG_KEY_TAIL = 9, /* a NUL and the inverted update index */
    REFTABLE_MAX_KEY = FLOE_REFTABLE_MAX_NAME + REFTABLE_LOG_KEY_TAIL,
};

static inline size_t floe_reftable_header_length(unsigned version) {
    return version == 1 ? REFTABLE_HEADER_V1 : REFTABLE_HEADER_V2;
}

/* How many leading bytes two keys share. Keys are short, so a call to memcmp would cost more. */
REFTABLE_INLINE size_t floe_key_shared(floe_view a, floe_view b) {
    size_t n = a.len < b.len ? a.len : b.len, at = 0;
    if (n < 8) {
        while (at < n && a.data[at] == b.data[at]) at++;
        return at;
    }
    for (;; at += 8) {
        if (at > n - 8) at = n - 8;
        uint64_t difference = floe_load_le(a.data + at, 8) ^ floe_load_le(b.data + at, 8);
        if (difference) return at + (size_t)__builtin_ctzll(difference) / 8;
        if (at == n - 8) return n;
    }
}

/* Whether `a` sorts before `b`, given how many bytes they share. */
REFTABLE_INLINE bool floe_key_before_at(floe_view a, floe_view b, size_t shared) {
    return shared < b.len && (shared == a.len || a.data[shared] < b.data[shared]);
}
REFTABLE_INLINE bool floe_key_before(floe_view a, floe_view b) {
    return floe_key_before_at(a, b, floe_key_shared(a, b));
}
REFTABLE_INLINE bool floe_key_equal(floe_view a, floe_view b) {
    return a.len == b.len && floe_key_shared(a, b) == a.len;
}

/* Makes the name in `key` the key of a log. */
static inline void floe_key_append_update(floe_buf *key, uint64_t update_index) {
    floe_buf_byte(key, 0);
    floe_buf_be(key, ~update_index, 8);
}

#endif
