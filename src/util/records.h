/* Records that lie one after another in memory, and their order. A record is two 4-byte lengths, key, NUL and
 * value. */
#ifndef FLOE_UTIL_RECORDS_H
#define FLOE_UTIL_RECORDS_H

#include "util/bytes.h"
#include "util/sorter.h"

enum { FLOE_RECORD_HEADER = 8 };

static inline size_t floe_record_length(const uint8_t *raw) {
    return FLOE_RECORD_HEADER + 1 + (size_t)floe_load_le(raw, 4) + (size_t)floe_load_le(raw + 4, 4);
}

static inline floe_sorted floe_record_decode(const uint8_t *raw) {
    floe_view key = {raw + FLOE_RECORD_HEADER, (size_t)floe_load_le(raw, 4)};
    return (floe_sorted){key, {key.data + key.len + 1, (size_t)floe_load_le(raw + 4, 4)}};
}

/* By key, and then by value. */
static inline int floe_record_compare(floe_sorted a, floe_sorted b) {
    int order = floe_view_compare(a.key, b.key);
    return order ? order : floe_view_compare(a.value, b.value);
}

typedef struct {
    size_t offset;
    uint64_t digit; /* the sort's own */
} floe_record_place;

/* Puts `places` in the order of their records, which lie at their offsets from `base`. */
void floe_records_sort(floe_record_place *places, size_t count, const uint8_t *base);

#endif
