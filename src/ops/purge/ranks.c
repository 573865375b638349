/* Keeps a running count beside each word of a bitmap. */
#include "ops/purge/ranks.h"

#include "util/bytes.h"

#include <stdlib.h>

enum { WORD_BITS = 64 };

struct floe_ranks {
    uint64_t bits, before;
};

floe_ranks *floe_ranks_new(const floe_bitmap *bitmap, uint64_t end) {
    size_t words = (size_t)(end / WORD_BITS + 1);
    floe_ranks *ranks = calloc(words, sizeof *ranks);
    uint64_t before = 0;
    for (size_t i = 0; ranks && i < words; i++) {
        uint8_t unset[WORD_BITS / 8];
        size_t set = WORD_BITS - floe_bitmap_keep_mask(bitmap, i * WORD_BITS, WORD_BITS, unset);
        ranks[i] = (floe_ranks){~floe_load_le(unset, sizeof unset), before};
        before += set;
    }
    return ranks;
}

uint32_t floe_rank(const floe_ranks *ranks, uint32_t position) {
    const floe_ranks *word = &ranks[position / WORD_BITS];
    uint64_t below = word->bits & ((UINT64_C(1) << position % WORD_BITS) - 1);
    return (uint32_t)word->before + (uint32_t)__builtin_popcountll(below);
}
