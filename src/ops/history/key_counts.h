/* Counts, in bounded memory, in how many files each key has changed. */
#ifndef FLOE_OPS_HISTORY_KEY_COUNTS_H
#define FLOE_OPS_HISTORY_KEY_COUNTS_H

#include "util/sorter.h"

#include <floeberg/history.h>

/* Set the first field, and leave the others zero. */
typedef struct {
    size_t memory;
    struct json_t *recent[2]; /* the counts by key: of changes that were not compared, and of the others */
    size_t recent_bytes;
    floe_sorter *earlier;
} floe_key_counts;

floe_status floe_key_counts_add(floe_key_counts *counts, const floe_attribute_change *change,
                                floe_error *err);
/* Visits each key once, in byte order. */
floe_status floe_key_counts_visit(floe_key_counts *counts, floe_key_count_visitor visit, void *context,
                                  floe_error *err);
void floe_key_counts_release(floe_key_counts *counts);

#endif
