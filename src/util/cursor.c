/* The message for damaged input. */
#include "util/cursor.h"

#include <stdarg.h>
#include <stdio.h>

void floe_error_set_damaged(floe_error *err, const char *object, uint64_t offset, const char *format, ...) {
    char cause[560];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    floe_error_set(err, FLOE_CORRUPT, "%s at byte %" PRIu64 " of %s", cause, offset, floe_quote(object));
}
