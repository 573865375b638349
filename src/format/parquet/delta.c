/* Deltas of 32-bit integers. All sums wrap around, as the specification asks. */
#include "format/parquet/delta.h"

#include "util/cursor.h"

/* The sizes that parquet-java and Arrow write, and so those that every reader has met. */
enum { BLOCK = 128, MINIBLOCKS = 4, MINIBLOCK = BLOCK / MINIBLOCKS };
enum { WIDTH = 4, BITS = 32, LONGEST_BLOCK = 1 << 16 };

static uint32_t value_at(const uint8_t *plain, size_t index) {
    return (uint32_t)floe_load_le(plain + index * WIDTH, WIDTH);
}

static void pack_bits(floe_buf *out, const uint32_t *values, unsigned bits) {
    uint64_t pending = 0;
    for (unsigned i = 0, held = 0; i < MINIBLOCK; i++) {
        pending |= (uint64_t)values[i] << held;
        for (held += bits; held >= 8; held -= 8, pending >>= 8) floe_buf_byte(out, (uint8_t)pending);
    }
}

/* `plain` starts with the value before the block's first. */
static void write_block(floe_buf *out, const uint8_t *plain, size_t count) {
    uint32_t deltas[BLOCK] = {0};
    uint8_t bits[MINIBLOCKS] = {0};
    int32_t least = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        deltas[i] = value_at(plain, i + 1) - value_at(plain, i);
        if ((int32_t)deltas[i] < least) least = (int32_t)deltas[i];
    }
    for (size_t i = 0; i < count; i++) {
        deltas[i] -= (uint32_t)least;
        while ((uint64_t)deltas[i] >> bits[i / MINIBLOCK]) bits[i / MINIBLOCK]++;
    }
    floe_buf_varint(out, floe_zigzag(least));
    floe_buf_append(out, bits, sizeof bits);
    for (size_t i = 0; i < count; i += MINIBLOCK) pack_bits(out, deltas + i, bits[i / MINIBLOCK]);
}

void floe_parquet_delta_write(floe_buf *out, floe_view plain) {
    size_t count = plain.len / WIDTH;
    if (!count) return; /* the values could not be allocated, which the caller finds out */
    floe_buf_varint(out, BLOCK);
    floe_buf_varint(out, MINIBLOCKS);
    floe_buf_varint(out, count);
    floe_buf_varint(out, floe_zigzag((int32_t)value_at(plain.data, 0)));
    for (size_t i = 1; i < count; i += BLOCK)
        write_block(out, plain.data + (i - 1) * WIDTH, (size_t)floe_min(count - i, BLOCK));
}

/* `plain` starts with the value before the miniblock's first. */
static void unpack_bits(const uint8_t *packed, unsigned bits, uint32_t least, size_t count, uint8_t *plain) {
    uint32_t value = value_at(plain, 0);
    uint64_t pending = 0, mask = ((uint64_t)1 << bits) - 1;
    for (size_t i = 1, held = 0; i <= count; i++, held -= bits, pending >>= bits) {
        for (; held < bits; held += 8) pending |= (uint64_t)*packed++ << held;
        value += least + (uint32_t)(pending & mask);
        floe_store_le(plain + i * WIDTH, value, WIDTH);
    }
}

static bool read_number(floe_cursor *c, uint64_t *out) { return !floe_cursor_varint(c, "", out, NULL); }

bool floe_parquet_delta_read(floe_view deltas, size_t count, uint8_t *plain) {
    floe_cursor c = floe_cursor_at(deltas, "", 0);
    uint64_t block, miniblocks, stated, first, least;
    if (!read_number(&c, &block) || !read_number(&c, &miniblocks) || !read_number(&c, &stated) ||
        !read_number(&c, &first) || stated != count || !count || !block || block > LONGEST_BLOCK ||
        !miniblocks || miniblocks > block || block % (miniblocks * MINIBLOCK))
        return false;
    floe_store_le(plain, (uint64_t)floe_unzigzag(first), WIDTH);
    for (size_t done = 1, each = (size_t)(block / miniblocks); done < count;) {
        floe_view bits, packed;
        if (!read_number(&c, &least) || floe_cursor_take(&c, miniblocks, "", &bits, NULL)) return false;
        for (size_t i = 0; i < bits.len && done < count; i++, done += each) {
            if (bits.data[i] > BITS || floe_cursor_take(&c, each / 8 * bits.data[i], "", &packed, NULL))
                return false;
            unpack_bits(packed.data, bits.data[i], (uint32_t)floe_unzigzag(least),
                        (size_t)floe_min(count - done, each), plain + (done - 1) * WIDTH);
        }
    }
    return !floe_cursor_left(&c);
}
