/* Traces requests on standard error. */
#include "io/trace.h"

#include "os/file.h"
#include "util/bytes.h"
#include "util/env.h"
#include "util/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

floe_status floe_trace_wanted(bool *out, floe_error *err) {
    const char *level = getenv("FLOEBERG_LOG");
    *out = level && !strcmp(level, "debug");
    if (*out || !level || !*level || !strcmp(level, "off")) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "FLOEBERG_LOG must be debug or off, not %s", floe_quote(level));
}

/* One write, so that the lines of threads and processes do not mix. */
void floe_trace(const char *method, const char *object, const char *range, const char *status,
                int64_t started_us, unsigned attempt) {
    int64_t us = floe_monotonic_us() - started_us;
    char line[FLOE_QUOTE_SIZE + 256];
    snprintf(line, sizeof line, "floeberg: %s %s range=%s status=%s time=%" PRId64 ".%03dms attempt=%u\n",
             method, floe_quote(object), *range ? range : "all", status, us / 1000, (int)(us % 1000),
             attempt);
    floe_write_all(STDERR_FILENO, floe_view_of(line));
}
