/* Sorts any number of records in bounded memory, by spilling sorted runs to a temporary file. */
#ifndef FLOE_UTIL_SORTER_H
#define FLOE_UTIL_SORTER_H

#include <floeberg/base.h>

typedef struct floe_sorter floe_sorter;

typedef struct {
    floe_view key; /* followed by a NUL */
    floe_view value;
} floe_sorted;

/* Records come back in byte order of their keys, then of their values. */
floe_status floe_sorter_new(size_t memory, floe_sorter **out, floe_error *err);
void floe_sorter_free(floe_sorter *sorter);

floe_status floe_sorter_add(floe_sorter *sorter, floe_view key, floe_view value, floe_error *err);
uint64_t floe_sorter_count(const floe_sorter *sorter);

/* Starts a pass over all records so far. Adding a record ends the pass. */
floe_status floe_sorter_rewind(floe_sorter *sorter, floe_error *err);
/* Lends a record until the next call. NULL marks the end. */
floe_status floe_sorter_next(floe_sorter *sorter, const floe_sorted **out, floe_error *err);

#endif
