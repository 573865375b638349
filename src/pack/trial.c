/* The trial that decides what is compressed. A wrong yes costs time only, since a page that does not shrink
 * is stored raw after all. */
#include "pack/trial.h"

#include <zstd.h>

enum { SPOT_BYTES = 16, LEAST_BYTES = 2 * SPOT_BYTES };

/* Text, tables and programs use few of the 256 values. Compressed formats use all, and floats nearly all. */
static bool has_few_values(floe_view bytes) {
    /* The limits are three quarters of what random bytes give. */
    static const struct {
        size_t from_length, spots;
        unsigned most_values;
    } samples[] = {{16 << 10, 16, 121}, {128, 8, 75}, {64, 4, 42}, {LEAST_BYTES, 2, 23}};
    size_t which = 0;
    while (bytes.len < samples[which].from_length) which++;
    size_t spots = samples[which].spots, step = bytes.len / spots;
    uint8_t seen[256] = {0};
    for (const uint8_t *spot = bytes.data + (step - SPOT_BYTES) / 2; spots--; spot += spots ? step : 0)
        for (size_t i = 0; i < SPOT_BYTES; i++) seen[spot[i]] = 1;
    uint64_t sums = 0; /* eight of them, side by side */
    for (size_t i = 0; i < sizeof seen; i += sizeof sums) sums += floe_load_le(seen + i, sizeof sums);
    unsigned values = 0;
    for (; sums; sums >>= 8) values += (unsigned)(sums & 0xff);
    return values <= samples[which].most_values;
}

/* Finds what uses all values, but over and over. */
static bool repeats(floe_view bytes) {
    enum { LEAST_SEARCH = 256, MOST_SEARCH = 64 << 10 };
    size_t reach = (size_t)floe_min(bytes.len / 16, MOST_SEARCH);
    if (reach < LEAST_SEARCH) return false;
    const uint8_t *word = bytes.data + bytes.len / 2, *end = word + reach + 1;
    for (const uint8_t *at = word + 1; (at = memchr(at, *word, (size_t)(end - at))); at++)
        if (!memcmp(at, word, SPOT_BYTES)) return true;
    return false;
}

bool floe_trial_may_shrink(floe_view bytes) {
    return bytes.len >= LEAST_BYTES && (has_few_values(bytes) || repeats(bytes));
}

bool floe_trial_may_halve(ZSTD_CCtx *zstd, floe_view bytes) {
    enum {
        SAMPLE_BYTES = 16 << 10,
        MOST_SAMPLES = 8,
        PERCENT = 60 /* a whole page does better than its samples */
    };
    if (!floe_trial_may_shrink(bytes)) return false;
    size_t samples = (size_t)floe_min(bytes.len / FLOE_MIB + 1, MOST_SAMPLES), step = bytes.len / samples;
    size_t length = (size_t)floe_min(step, SAMPLE_BYTES), stored = 0;
    uint8_t out[SAMPLE_BYTES];
    for (size_t i = 0; i < samples; i++) {
        size_t got =
            ZSTD_compressCCtx(zstd, out, length, bytes.data + i * step + (step - length) / 2, length, 1);
        stored += ZSTD_isError(got) ? length : got;
    }
    return stored * 100 <= samples * length * PERCENT;
}
