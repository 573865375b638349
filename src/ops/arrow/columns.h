/* The table's columns in Arrow's layout: their schema, and batches of them. */
#ifndef FLOE_OPS_ARROW_COLUMNS_H
#define FLOE_OPS_ARROW_COLUMNS_H

#include "iceberg/new_file.h"
#include "pack/pack.h"
#include "pack/schema.h"

#include <floeberg/arrow.h>

typedef struct {
    floe_pack_column kind;
    floe_buf validity, offsets, values;
    int64_t nulls;
} floe_arrow_column;

/* The batch that is being gathered. Starts as {0}. */
typedef struct {
    floe_arrow_column columns[FLOE_TABLE_FIELDS];
    size_t count, rows;
    floe_arrow_column *content; /* NULL if it is not among them */
} floe_arrow_columns;

/* NULL `names` is all but the content. */
floe_status floe_arrow_choose(floe_arrow_columns *all, const char *const *names, size_t count,
                              floe_error *err);
void floe_arrow_columns_release(floe_arrow_columns *all);

floe_status floe_arrow_schema(const floe_arrow_columns *all, struct ArrowSchema *out, floe_error *err);

/* Adds a row for each file. The content column's values grow by the files' sizes, for the caller to fill. */
floe_status floe_arrow_append(floe_arrow_columns *all, const floe_batch *files, floe_error *err);
size_t floe_arrow_bytes(const floe_arrow_columns *all);
/* Hands the rows over, and leaves the columns empty. */
floe_status floe_arrow_export(floe_arrow_columns *all, struct ArrowArray *out, floe_error *err);

#endif
