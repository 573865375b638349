/* UTF-8, numbers as text, and formatted strings. */
#ifndef FLOE_UTIL_TEXT_H
#define FLOE_UTIL_TEXT_H

#include "util/buf.h"

/* The length of the longest prefix that is valid UTF-8: `text.len` if all of it is. */
size_t floe_utf8_valid_prefix(floe_view text);

bool floe_is_ascii(floe_view text);
/* Appends valid UTF-8 in lower case, whatever the process's locale. */
void floe_buf_lower_case(floe_buf *buf, floe_view text);

/* Parses digits only: no sign, no space, nothing after them, no overflow. */
bool floe_parse_decimal(floe_view text, uint64_t *out);
/* The same for lower-case hexadecimal digits. */
bool floe_parse_hex(floe_view text, uint64_t *out);

/* A number's digits. The text lives until the end of the enclosing block. */
enum { FLOE_DECIMAL_SIZE = 21 };
const char *floe_decimal_into(char out[FLOE_DECIMAL_SIZE], int64_t value);
#define floe_decimal(value) floe_decimal_into((char[FLOE_DECIMAL_SIZE]){0}, value)

/* A formatted string from malloc, or NULL. */
char *floe_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
