/* The line that FLOEBERG_LOG=debug writes to standard error for each request. */
#ifndef FLOE_IO_TRACE_H
#define FLOE_IO_TRACE_H

#include <floeberg/base.h>

/* Reads FLOEBERG_LOG. An unknown value is FLOE_INVALID. */
floe_status floe_trace_wanted(bool *out, floe_error *err);

/* `object` is escaped. It must hold no secret, so it is never the URL that was sent. The other strings are
 * the library's own words. `range` is "" for none, and `started_us` is a time of floe_monotonic_us. */
void floe_trace(const char *method, const char *object, const char *range, const char *status,
                int64_t started_us, unsigned attempt);

#endif
