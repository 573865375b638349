/* The rules for a file's attributes. */
#ifndef FLOE_TABLE_ATTRIBUTES_H
#define FLOE_TABLE_ATTRIBUTES_H

#include "iceberg/typed_columns.h"
#include "util/json_scan.h"

#include <floeberg/view.h>

/* Checks that `json` is NULL or an object within the limit, and sets `out` to what a pack stores: the same
 * text without white space between its tokens, or nothing for an empty object. */
floe_status floe_attributes_check(const char *json, floe_buf *out, floe_error *err);

/* Sets `out` to the characters of a key or a string, and a NUL. */
floe_status floe_attributes_unescape(floe_view spelled, floe_buf *out, floe_error *err);

/* Whether the JSON object `attributes` meets all the conditions. For a key that has one of the `typed`
 * columns, any spelling of the value does. */
bool floe_attributes_match(floe_view attributes, const floe_typed_columns *typed, const floe_condition *where,
                           size_t count);

/* Sets `out` to the stored form of `stored` with each key of `changes` set, or removed where its value is
 * null. `changes` has passed floe_attributes_check. A result past the limit is FLOE_INVALID. */
floe_status floe_attributes_merge(floe_view stored, floe_view changes, floe_buf *out, floe_error *err);
/* The same for two sets of changes, so nulls stay. FLOE_INVALID if they give one key different values. */
floe_status floe_attributes_join(floe_view first, floe_view second, floe_buf *out, floe_error *err);

/* Joins any number of changes so, in time that grows with their length. Starts as {0}. */
typedef struct {
    struct json_t *members; /* the spelling of each by its key, in the order in which the keys came */
    size_t length;
    floe_buf key;
} floe_attributes_joiner;

floe_status floe_attributes_joiner_add(floe_attributes_joiner *joiner, floe_view changes, floe_error *err);
/* Leaves the joiner empty. */
floe_status floe_attributes_joiner_finish(floe_attributes_joiner *joiner, floe_buf *out, floe_error *err);
void floe_attributes_joiner_release(floe_attributes_joiner *joiner);

#endif
