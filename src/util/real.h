/* Floating-point numbers as decimal text: exact, quick, and the same in every locale. */
#ifndef FLOE_UTIL_REAL_H
#define FLOE_UTIL_REAL_H

#include "util/buf.h"

/* Parses a sign, digits with an optional point, and an exponent, into the nearest double, or with `single`
 * the nearest float. False for any other text, and for a number that is too great. */
bool floe_real_parse(floe_view text, bool single, double *out);

/* Appends the fewest digits that parse back to the finite `value`, laid out as Python does: 1.0, 0.25, 1e-05.
 */
void floe_buf_real(floe_buf *buf, double value, bool single);

#endif
