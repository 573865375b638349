/* Makes lists of the values that several rows give one file. */
#ifndef FLOE_OPS_LABELS_GATHER_H
#define FLOE_OPS_LABELS_GATHER_H

#include "util/buf.h"

#include <jansson.h>

typedef struct {
    floe_buf text; /* the key, a colon, and the list without its closing bracket */
    size_t length; /* in values */
} floe_gathered;

/* Starts as {0}. */
typedef struct {
    json_t *positions; /* in `lists`, by key */
    floe_gathered *lists;
    size_t count, cap, rows;
    uint64_t bytes, values; /* in all lists */
    floe_buf key;
} floe_gatherer;

/* `changes` has passed floe_attributes_check. FLOE_INVALID once the lists are past the limit of attributes.
 */
floe_status floe_gatherer_add(floe_gatherer *gatherer, floe_view changes, floe_error *err);
/* Sets `out` to changes in which each key has a list with a value for every row, null where the row had none.
 * The next row is then another file's. */
floe_status floe_gatherer_finish(floe_gatherer *gatherer, floe_buf *out, floe_error *err);
void floe_gatherer_release(floe_gatherer *gatherer);

#endif
