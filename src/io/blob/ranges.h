/* Reads many ranges of a blob together. */
#ifndef FLOE_IO_BLOB_RANGES_H
#define FLOE_IO_BLOB_RANGES_H

#include "io/blob/stream.h"

/* There is at least one range. They lie within the blob, and none is empty. If they all lie in one unit,
 * `stream` keeps it. */
floe_status floe_ranges_read(floe_stream *stream, const floe_range *ranges, size_t count,
                             const floe_plan_options *options, floe_error *err);

#endif
