/* Finds the paths and labels that a purge probably meant. No I/O. */
#ifndef FLOE_OPS_PURGE_NEAR_H
#define FLOE_OPS_PURGE_NEAR_H

#include "util/buf.h"

#include <floeberg/view.h>

/* The few nearest texts so far, all equally near. Starts as {0}. */
typedef struct {
    unsigned distance;
    size_t count;
    char quoted[3][FLOE_QUOTE_SIZE];
} floe_nearest;

/* Offers `path` and the folders above it, if they are near to `typed`. */
void floe_nearest_offer_path(floe_nearest *nearest, floe_view typed, floe_view path);

/* Offers each label of `attributes` as KEY=VALUE. True if one says the same as `typed`, but for case, spaces
 * around it and the spelling of a number, or has the value in a list. */
bool floe_nearest_offer_labels(floe_nearest *nearest, floe_condition typed, floe_view attributes);

/* Whether a label met the condition exactly. */
static inline bool floe_nearest_is_exact(const floe_nearest *nearest) {
    return nearest->count && !nearest->distance;
}

/* Appends " (nearest: 'a', 'b')", or nothing. */
void floe_nearest_describe(const floe_nearest *nearest, floe_buf *out);

#endif
