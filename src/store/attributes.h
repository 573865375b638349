/* The rules for a file's attributes. */
#ifndef FLOE_STORE_ATTRIBUTES_H
#define FLOE_STORE_ATTRIBUTES_H

#include "util/buf.h"

/* Checks that `json` is NULL or an object within the limit, and sets `out` to what a pack stores: the same
 * text without white space between its tokens, or nothing for an empty object. */
floe_status floe_attributes_check(const char *json, floe_buf *out, floe_error *err);

#endif
