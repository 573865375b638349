/* CRC-32: folds the input with carry-less multiplication, or leaves it to zlib. */
#include "util/crc32.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

#define CARRY_LESS __attribute__((target("pclmul")))
enum { LANE = 16, STRIDE = 4 * LANE };

static __m128i load(const uint8_t *at) { return _mm_loadu_si128((const __m128i *)at); }

/* Moves `lane` forward over n bits, onto `next`, without changing the remainder of the whole. `by` holds
 * x^(n+32) and x^(n-32) modulo the polynomial, with their 33 bits reversed. */
CARRY_LESS static __m128i fold(__m128i lane, __m128i by, __m128i next) {
    return _mm_clmulepi64_si128(lane, by, 0x00) ^ _mm_clmulepi64_si128(lane, by, 0x11) ^ next;
}

/* Needs at least STRIDE bytes. Four lanes hide the latency of the multiplier. */
CARRY_LESS static uint32_t crc32_folded(const uint8_t *at, size_t left) {
    const __m128i by_stride = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    const __m128i by_lane = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
    __m128i a = load(at) ^ _mm_cvtsi32_si128(-1); /* the register starts as all ones */
    __m128i b = load(at + LANE), c = load(at + 2 * LANE), d = load(at + 3 * LANE);
    for (at += STRIDE, left -= STRIDE; left >= STRIDE; at += STRIDE, left -= STRIDE) {
        a = fold(a, by_stride, load(at));
        b = fold(b, by_stride, load(at + LANE));
        c = fold(c, by_stride, load(at + 2 * LANE));
        d = fold(d, by_stride, load(at + 3 * LANE));
    }
    a = fold(fold(fold(a, by_lane, b), by_lane, c), by_lane, d);
    for (; left >= LANE; at += LANE, left -= LANE) a = fold(a, by_lane, load(at));

    /* The last lane has the remainder of all before it. zlib inverts its seed, so this one means zero. */
    uint8_t last[LANE];
    _mm_storeu_si128((__m128i *)last, a);
    return (uint32_t)crc32_z(crc32_z(UINT32_MAX, last, LANE), at, left);
}
#endif

uint32_t floe_crc32(floe_view bytes) {
#ifdef __x86_64__
    if (bytes.len >= STRIDE && __builtin_cpu_supports("pclmul")) return crc32_folded(bytes.data, bytes.len);
#endif
    return (uint32_t)crc32_z(0, bytes.data, bytes.len);
}
