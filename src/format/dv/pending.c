/* Turns pending positions into a container. */
#include "format/dv/pending.h"

static void fill_bitset(const uint16_t *values, size_t count, uint8_t *bitset) {
    memset(bitset, 0, FLOE_ROARING_BITSET_LENGTH);
    /* The word stays in a register: reading it back would wait for the store before. */
    uint64_t word = 0;
    size_t previous = 0;
    for (size_t i = 0; i < count;) {
        /* Values ascend, so the ends of a stretch tell whether it fills a word. */
        if (values[i] % 64 == 0 && i + 63 < count && values[i + 63] == values[i] + 63) {
            floe_store_le(bitset + values[i] / 8, UINT64_MAX, 8);
            i += 64;
            continue;
        }
        size_t index = values[i] / 64;
        word = (word & -(uint64_t)(index == previous)) | UINT64_C(1) << values[i++] % 64;
        floe_store_le(bitset + 8 * index, word, 8);
        previous = index;
    }
}

/* The stored form is the one way to give CRoaring a whole container that all its releases share. */
static roaring_bitmap_t *make_container(uint16_t key, const uint16_t *values, size_t count) {
    enum { HEADER = 16 };
    uint8_t bytes[HEADER + FLOE_ROARING_BITSET_LENGTH];
    floe_store_le(bytes, FLOE_ROARING_PLAIN_COOKIE, 4);
    floe_store_le(bytes + 4, 1, 4); /* containers */
    floe_store_le(bytes + 8, key, 2);
    floe_store_le(bytes + 10, count - 1, 2);
    floe_store_le(bytes + 12, HEADER, 4); /* its offset */
    if (count > FLOE_ROARING_MOST_ARRAY)
        fill_bitset(values, count, bytes + HEADER);
    else if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        memcpy(bytes + HEADER, values, 2 * count);
    else
        for (size_t i = 0; i < count; i++) floe_store_le(bytes + HEADER + 2 * i, values[i], 2);
    return roaring_bitmap_portable_deserialize_safe((const char *)bytes, sizeof bytes);
}

static void add_each(const floe_dv_pending *pending, uint16_t key) {
    uint32_t lows[256];
    for (size_t done = 0, n; (n = (size_t)floe_min(FLOE_COUNT(lows), pending->count - done)); done += n) {
        for (size_t i = 0; i < n; i++) lows[i] = (uint32_t)key << 16 | pending->values[done + i];
        roaring_bitmap_add_many(pending->target, n, lows);
    }
}

void floe_dv_pending_drain(floe_dv_pending *pending) {
    uint16_t key = (uint16_t)((uint64_t)(pending->next - 1) >> 16);
    /* A union allocates, and walks past every lower container: too dear for a few positions. */
    bool worth_a_union = pending->count > 16u + key / 4u;
    roaring_bitmap_t *container = worth_a_union ? make_container(key, pending->values, pending->count) : NULL;
    if (container) {
        roaring_bitmap_or_inplace(pending->target, container);
        roaring_bitmap_free(container);
    } else {
        add_each(pending, key);
    }
    pending->count = 0;
    pending->end = 0;
}

void floe_dv_pending_move(floe_dv_pending *pending, floe_bitmap *bitmap, int64_t position) {
    floe_dv_pending_drain(pending);
    pending->target = floe_bitmap_lows(bitmap, position);
    pending->next = position;
    pending->end = (int64_t)floe_min(position | (FLOE_ROARING_SPAN - 1), FLOE_DV_MAX_POSITION) + 1;
}
