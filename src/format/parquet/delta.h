/* Parquet's DELTA_BINARY_PACKED encoding of 32-bit integers, in which a run of consecutive ones takes almost
 * no room. Both calls convert between it and PLAIN values. */
#ifndef FLOE_FORMAT_PARQUET_DELTA_H
#define FLOE_FORMAT_PARQUET_DELTA_H

#include "util/buf.h"

/* `plain` has at least one value. */
void floe_parquet_delta_write(floe_buf *out, floe_view plain);
/* False unless `deltas` holds exactly `count` values. */
bool floe_parquet_delta_read(floe_view deltas, size_t count, uint8_t *plain);

#endif
