/* The rules for a file's attributes. */
#ifndef FLOE_STORE_ATTRIBUTES_H
#define FLOE_STORE_ATTRIBUTES_H

#include "util/buf.h"

/* Checks that `json` is NULL or an object within the limit, and sets `out` to what a pack stores: the same
 * text without white space between its tokens, or nothing for an empty object. */
floe_status floe_attributes_check(const char *json, floe_buf *out, floe_error *err);

/* Sets `out` to the stored form of `stored` with each key of `changes` set, or removed where its value is
 * null. `changes` has passed floe_attributes_check. A result past the limit is FLOE_INVALID. */
floe_status floe_attributes_merge(floe_view stored, floe_view changes, floe_buf *out, floe_error *err);

#endif
