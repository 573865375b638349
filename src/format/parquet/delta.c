/* Deltas of integers. All sums wrap around, as the specification asks. */
#include "format/parquet/delta.h"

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

/* ---- Reading ---- */

static bool read_number(floe_cursor *c, uint64_t *out) { return !floe_cursor_varint(c, "", out, NULL); }

bool floe_parquet_deltas_open(floe_parquet_deltas *d, floe_view in, unsigned most_bits) {
    uint64_t block, first;
    *d = (floe_parquet_deltas){floe_cursor_at(in, "", 0), .most_bits = most_bits};
    if (!read_number(&d->in, &block) || !read_number(&d->in, &d->miniblocks) ||
        !read_number(&d->in, &d->left) || !read_number(&d->in, &first) || !block || block > LONGEST_BLOCK ||
        !d->miniblocks || d->miniblocks > block || block % (d->miniblocks * MINIBLOCK))
        return false;
    d->each = block / d->miniblocks;
    d->value = (uint64_t)floe_unzigzag(first);
    d->in_miniblock = d->left > 0; /* the first value reads as a delta of no bits */
    d->left -= d->in_miniblock;
    d->packed = floe_view_of("");
    return true;
}

bool floe_parquet_deltas_enter_miniblock(floe_parquet_deltas *d) {
    if (!d->left) return false;
    if (!d->widths.len) {
        if (!read_number(&d->in, &d->least) || floe_cursor_take(&d->in, d->miniblocks, "", &d->widths, NULL))
            return false;
        d->least = (uint64_t)floe_unzigzag(d->least);
    }
    d->bits = d->widths.data[0];
    d->widths = floe_view_from(d->widths, 1);
    d->in_miniblock = floe_min(d->left, d->each);
    d->left -= d->in_miniblock;
    d->at = 0;
    d->packed = floe_view_from(d->in.in, d->in.pos);
    return d->bits <= d->most_bits &&
           !floe_cursor_take(&d->in, d->each / 8 * d->bits, "", &(floe_view){0}, NULL);
}

bool floe_parquet_deltas_end(floe_parquet_deltas d, floe_view *rest) {
    while (d.left)
        if (!floe_parquet_deltas_enter_miniblock(&d)) return false;
    *rest = floe_view_from(d.in.in, d.in.pos);
    return true;
}

bool floe_parquet_delta_read(floe_view deltas, size_t count, uint8_t *plain) {
    floe_parquet_deltas d;
    if (!floe_parquet_deltas_open(&d, deltas, BITS) || !d.in_miniblock || d.left + 1 != count) return false;
    for (size_t i = 0; i < count; i++) {
        if (!floe_parquet_deltas_next(&d)) return false;
        floe_store_le(plain + i * WIDTH, d.value, WIDTH);
    }
    return !floe_cursor_left(&d.in);
}
