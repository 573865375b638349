/* Bitmaps as bytes. */
#ifndef FLOE_FORMAT_DV_ENCODING_H
#define FLOE_FORMAT_DV_ENCODING_H

#include <floeberg/dv.h>

#include "util/buf.h"

/* The blob of an empty bitmap: length, magic, a count of no parts, CRC-32. */
enum { FLOE_DV_MIN_LENGTH = 20 };

/* The properties of a vector's blob. */
#define FLOE_DV_DATA_FILE_KEY "referenced-data-file"
#define FLOE_DV_CARDINALITY_KEY "cardinality"

/* Replaces the content of `out`. */
floe_status floe_bitmap_encode(const floe_bitmap *bitmap, floe_bitmap_format format, floe_buf *out,
                               floe_error *err);

#endif
