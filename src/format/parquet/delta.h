/* Parquet's DELTA_BINARY_PACKED encoding of integers, in which a run of consecutive ones takes almost no
 * room.
 */
#ifndef FLOE_FORMAT_PARQUET_DELTA_H
#define FLOE_FORMAT_PARQUET_DELTA_H

#include "format/parquet/bits.h"
#include "util/buf.h"
#include "util/cursor.h"

/* ---- Whole pages of 32-bit integers, to and from PLAIN values ---- */

/* `plain` has at least one value. */
void floe_parquet_delta_write(floe_buf *out, floe_view plain);
/* False unless `deltas` holds exactly `count` values. */
bool floe_parquet_delta_read(floe_view deltas, size_t count, uint8_t *plain);

/* ---- One value at a time. The calls give false for damage, and past the last value ---- */

typedef struct {
    floe_cursor in;
    uint64_t value; /* the latest. Only as many bits count as the column has */
    uint64_t miniblocks, each, least;
    uint64_t left, in_miniblock; /* values: after the current miniblock, and in it */
    floe_view widths, packed;
    uint64_t at; /* in bits of `packed` */
    unsigned bits, most_bits;
} floe_parquet_deltas;

bool floe_parquet_deltas_open(floe_parquet_deltas *deltas, floe_view in, unsigned most_bits);
bool floe_parquet_deltas_enter_miniblock(floe_parquet_deltas *deltas);
/* Finds what follows the deltas. */
bool floe_parquet_deltas_end(floe_parquet_deltas deltas, floe_view *rest);

static inline bool floe_parquet_deltas_next(floe_parquet_deltas *d) {
    if (!d->in_miniblock && !floe_parquet_deltas_enter_miniblock(d)) return false;
    d->value += d->least + floe_parquet_bits(d->packed, d->at, d->bits);
    d->at += d->bits;
    d->in_miniblock--;
    return true;
}

#endif
