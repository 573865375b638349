/* Tells a label that was changed from one that a typed column has converted, though that column is gone. */
#ifndef FLOE_OPS_MERGE_PAST_COLUMNS_H
#define FLOE_OPS_MERGE_PAST_COLUMNS_H

#include "iceberg/metadata.h"

/* Set the first field, and leave the rest zero. */
typedef struct {
    const floe_metadata *table;
    floe_typed_columns **sets; /* NULL until they are needed */
    size_t count;
    floe_buf text;
} floe_past_columns;

void floe_past_columns_release(floe_past_columns *past);

/* Whether some column that `key` once had makes `before` into `after`. All three are spelled as in JSON, and
 * the values for the table's present columns. */
floe_status floe_past_columns_explain(floe_past_columns *past, floe_view key, floe_view before,
                                      floe_view after, bool *out, floe_error *err);

#endif
