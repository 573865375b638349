/* Reads a stream of Arrow's C data interface as a dataframe. */
#ifndef FLOE_OPS_LABELS_ARROW_STREAM_H
#define FLOE_OPS_LABELS_ARROW_STREAM_H

#include "util/dataframe.h"

#include <floeberg/arrow.h>

/* Borrows `stream`, and `name` for messages. It holds one batch at a time. `*out` is NULL on failure. */
floe_status floe_arrow_stream_open(struct ArrowArrayStream *stream, const char *name, floe_dataframe **out,
                                   floe_error *err);

#endif
