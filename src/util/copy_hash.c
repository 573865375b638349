/* Copies bytes and hashes them in one pass.
 *
 * A copy out of a large buffer mostly waits for memory, and hashing fits into those waits. xxHash has no such
 * call, so this is XXH3's rule for long inputs, from its specification, for AVX2. */
#include "util/hash.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx2")))
enum { LONG_ABOVE = 240, STRIPE = 64, HALF = 32, STRIPES_A_BLOCK = 16, FETCH_AHEAD = 2048 };
/* Where each use of the secret starts. */
enum { SCRAMBLE_KEY = 128, LAST_STRIPE_KEY = 121, MERGE_KEY = 11 };

static const uint64_t secret[24] = {
    0xbe4ba423396cfeb8, 0x1cad21f72c81017c, 0xdb979083e96dd4de, 0x1f67b3b7a4a44072, 0x78e5c0cc4ee679cb,
    0x2172ffcc7dd05a82, 0x8e2443f7744608b8, 0x4c263a81e69035e0, 0xcb00c391bb52283c, 0xa32e531b8b65d088,
    0x4ef90da297486471, 0xd8acdea946ef1938, 0x3f349ce33f76faa8, 0x1d4f0bc7c7bbdcf9, 0x3159b4cd4be0518a,
    0x647378d9c97e9fc8, 0xc3ebd33483acc5ea, 0xeb6313faffa081c5, 0x49daf0b751dd0d17, 0x9e68d429265516d3,
    0xfca1477d58be162b, 0xce31d07ad1b8f88f, 0x280416958f3acb45, 0x7e404bbbcafbd7af};
static const uint64_t seeds[8] = {0xc2b2ae3d,         0x9e3779b185ebca87, 0xc2b2ae3d27d4eb4f,
                                  0x165667b19e3779f9, 0x85ebca77c2b2ae63, 0x85ebca77,
                                  0x27d4eb2f165667c5, 0x9e3779b1};

WIDE static __m256i load(const void *from, size_t at) {
    return _mm256_loadu_si256((const __m256i *)((const uint8_t *)from + at));
}

/* What is stored is what is hashed, even if `from` changes meanwhile. */
WIDE static __m256i pass(__m256i sums, uint8_t *to, const uint8_t *from, size_t at, size_t key) {
    __m256i data = load(from, at), keyed = data ^ load(secret, key);
    _mm256_storeu_si256((__m256i *)(to + at), data);
    __m256i product = _mm256_mul_epu32(keyed, _mm256_srli_epi64(keyed, 32));
    return _mm256_add_epi64(sums, _mm256_add_epi64(product, _mm256_shuffle_epi32(data, 0x4e)));
}

WIDE static __m256i scramble(__m256i sums, size_t key) {
    __m256i mixed = sums ^ _mm256_srli_epi64(sums, 47) ^ load(secret, key);
    __m256i prime = _mm256_set1_epi64x((int64_t)seeds[7]);
    __m256i high = _mm256_mul_epu32(_mm256_srli_epi64(mixed, 32), prime);
    return _mm256_add_epi64(_mm256_mul_epu32(mixed, prime), _mm256_slli_epi64(high, 32));
}

WIDE static uint64_t merge(__m256i sums, size_t key) {
    __m256i keyed = sums ^ load(secret, key);
    __uint128_t a = (__uint128_t)(uint64_t)keyed[0] * (uint64_t)keyed[1];
    __uint128_t b = (__uint128_t)(uint64_t)keyed[2] * (uint64_t)keyed[3];
    return (uint64_t)(a ^ a >> 64) + (uint64_t)(b ^ b >> 64);
}

WIDE static uint64_t copy_hash_long(uint8_t *to, floe_view from, const uint8_t *next) {
    __m256i low = load(seeds, 0), high = load(seeds, HALF);
    size_t ahead = from.len < FETCH_AHEAD ? from.len : FETCH_AHEAD;
    /* Numbers, since they may point past both files, which does a prefetch no harm. */
    uintptr_t within = (uintptr_t)from.data + ahead, beyond = (uintptr_t)next + ahead - from.len;
    if (!next) beyond = (uintptr_t)from.data;
    for (size_t at = 0; at < ahead; at += STRIPE) __builtin_prefetch(from.data + at);
    for (size_t at = 0, stripe = 0; at + STRIPE < from.len; at += STRIPE) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)((at + ahead < from.len ? within : beyond) + at));
        low = pass(low, to, from.data, at, 8 * stripe);
        high = pass(high, to, from.data, at + HALF, 8 * stripe + HALF);
        if (++stripe < STRIPES_A_BLOCK) continue;
        low = scramble(low, SCRAMBLE_KEY);
        high = scramble(high, SCRAMBLE_KEY + HALF);
        stripe = 0;
    }
    low = pass(low, to, from.data, from.len - STRIPE, LAST_STRIPE_KEY);
    high = pass(high, to, from.data, from.len - HALF, LAST_STRIPE_KEY + HALF);
    uint64_t hash = from.len * seeds[1] + merge(low, MERGE_KEY) + merge(high, MERGE_KEY + HALF);
    hash = (hash ^ hash >> 37) * 0x165667919e3779f9;
    return hash ^ hash >> 32;
}
#endif

uint64_t floe_copy_hash(void *to, floe_view from, const void *next) {
#ifdef __x86_64__
    if (from.len > LONG_ABOVE && __builtin_cpu_supports("avx2")) return copy_hash_long(to, from, next);
#endif
    __builtin_prefetch(next);
    return floe_hash((floe_view){memcpy(to, from.data, from.len), from.len});
}
