/* Decodes the levels and values of a page, one at a time, so that no count in a file decides how much memory
 * is taken. The calls give false for damage, and past the last value. */
#ifndef FLOE_FORMAT_PARQUET_ENCODINGS_H
#define FLOE_FORMAT_PARQUET_ENCODINGS_H

#include "format/parquet/delta.h"
#include "util/dataframe.h"

/* The hybrid of runs and packed bits. Set the first two, and leave the rest zero. */
typedef struct {
    floe_cursor in;
    unsigned bits; /* up to 32 */
    uint64_t left, at;
    floe_view packed; /* empty in a run of one value */
    uint32_t value;   /* the latest */
} floe_parquet_runs;

bool floe_parquet_runs_enter(floe_parquet_runs *runs);

static inline bool floe_parquet_runs_next(floe_parquet_runs *r) {
    if (!r->left && !floe_parquet_runs_enter(r)) return false;
    r->left--;
    if (r->packed.len) r->value = (uint32_t)floe_parquet_bits(r->packed, r->at++ * r->bits, r->bits);
    return true;
}

/* PLAIN values. */
typedef struct {
    floe_view bytes;
    const uint32_t *starts; /* only of byte arrays */
    uint32_t count;
} floe_parquet_dictionary;

/* Set the first three. The rest starts as zeros. */
typedef struct {
    int32_t physical;
    size_t width; /* 0 for booleans and byte arrays */
    floe_parquet_dictionary dictionary;

    int32_t encoding;
    floe_cursor in;
    uint64_t at;
    floe_parquet_runs runs;
    floe_parquet_deltas deltas, prefixes;
    floe_buf joined; /* a value that lies in pieces. The owner releases it, and checks it after a failure */
} floe_parquet_values;

/* Whether values of that type are read in that encoding. */
bool floe_parquet_can_decode(int32_t physical, int32_t encoding);
/* Borrows the values of a page, which has at least one. */
bool floe_parquet_values_open(floe_parquet_values *values, int32_t encoding, floe_view in);
/* An INT32 has its sign, and a FLOAT or a DOUBLE gives its bits. Bytes are lent until the next call. */
bool floe_parquet_values_next(floe_parquet_values *values, floe_datum *out);

#endif
