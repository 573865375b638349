/* Spells one cell of a dataframe as JSON. A value that has a column's type gets that type's one spelling. */
#ifndef FLOE_OPS_LABELS_CELL_H
#define FLOE_OPS_LABELS_CELL_H

#include "format/parquet/parquet.h"
#include "util/dataframe.h"

/* Starts as {0}. Set the first four for each cell; any may be NULL. */
typedef struct {
    floe_buf *json;                  /* is appended to, up to about FLOE_MAX_ATTRIBUTES in all */
    const floe_data_type *text_type; /* a value of this part of the cell is appended to `text`, unquoted */
    floe_buf *text;
    const floe_data_type *bytes_type; /* and one of this part is lent as `bytes` */

    floe_view bytes;                                /* its data is NULL if there was no such value */
    const char *flaw;                               /* what the cell has, if it was refused */
    bool is_past_long, has_base64, has_nanoseconds; /* set, and never cleared */

    struct {
        const floe_data_type *type;
        size_t count, start; /* of its values so far, and where the latest starts */
    } open[FLOE_DATAFRAME_MAX_DEPTH + 1];
    size_t depth;
} floe_cell;

/* A refusal is FLOE_INVALID with `flaw`, and without a message. */
floe_data_visitor floe_cell_visitor(floe_cell *cell);

/* Sets the type and `list` of the typed column that holds such cells. False if there is none. */
bool floe_cell_column(const floe_data_type *type, floe_parquet_field *out);

#endif
