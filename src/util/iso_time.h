/* Times in ISO 8601. */
#ifndef FLOE_UTIL_ISO_TIME_H
#define FLOE_UTIL_ISO_TIME_H

#include <floeberg/base.h>

/* A date such as 2025-01-31, then perhaps `T` or a space, a time of day from the hour down to any fraction of
 * a second, and a zone. Without a zone it is UTC. With a time of day, dashes and colons may be left out. */
bool floe_time_parse(floe_view text, int64_t *out_us);

/* In UTC, to the millisecond. The text lives until the end of the enclosing block. */
enum { FLOE_TIME_SIZE = 40 };
const char *floe_time_into(char out[FLOE_TIME_SIZE], int64_t time_ms);
#define floe_time_text(time_ms) floe_time_into((char[FLOE_TIME_SIZE]){0}, time_ms)

#endif
