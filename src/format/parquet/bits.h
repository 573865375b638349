/* Numbers that Parquet packs side by side, from the lowest bit up. */
#ifndef FLOE_FORMAT_PARQUET_BITS_H
#define FLOE_FORMAT_PARQUET_BITS_H

#include "util/bytes.h"

/* The `count` bits, up to 64, from bit `at` on. They lie within `packed`. */
static inline uint64_t floe_parquet_bits(floe_view packed, uint64_t at, unsigned count) {
    if (!count) return 0;
    const uint8_t *from = packed.data + at / 8;
    size_t room = packed.len - (size_t)(at / 8);
    unsigned shift = at % 8;
    uint64_t value = (room >= 8 ? floe_load_le(from, 8) : floe_load_le(from, room)) >> shift;
    if (shift + count > 64) value |= (uint64_t)from[8] << (64 - shift);
    return value & UINT64_MAX >> (64 - count);
}

#endif
