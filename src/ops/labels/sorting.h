/* Makes a table of rows that come in any order. */
#ifndef FLOE_OPS_LABELS_SORTING_H
#define FLOE_OPS_LABELS_SORTING_H

#include "ops/labels/labels.h"
#include "util/env.h"

enum { FLOE_LABELS_SORT_BYTES = 48 << 20 };

/* What becomes of several rows of one path. */
typedef enum {
    FLOE_REPEATS_JOIN,     /* they may add keys to each other, but not disagree */
    FLOE_REPEATS_GATHER,   /* each key gets a list */
    FLOE_REPEATS_RESPELLED /* joined, where the table spelled the path in several ways */
} floe_labels_repeats;

typedef struct floe_labels_sorting floe_labels_sorting;

/* Free `*out` after a failure too. */
floe_status floe_labels_sorting_new(size_t memory, floe_labels_sorting **out, floe_error *err);
floe_status floe_labels_sorting_add(floe_labels_sorting *sorting, uint64_t place, floe_view path,
                                    floe_view changes, floe_error *err);
/* Copies the strings of `origin`. */
floe_status floe_labels_sorting_finish(floe_labels_sorting *sorting, const floe_labels_origin *origin,
                                       floe_labels_repeats rule, const floe_env *env, floe_labels **out,
                                       floe_error *err);
void floe_labels_sorting_free(floe_labels_sorting *sorting);

#endif
