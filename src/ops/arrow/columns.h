/* The table's columns in Arrow's layout: their schema, and batches of them. */
#ifndef FLOE_OPS_ARROW_COLUMNS_H
#define FLOE_OPS_ARROW_COLUMNS_H

#include "pack/listing.h"

#include <floeberg/arrow.h>

/* A stream has a listing's columns, with the content in place of the reference to it. */
enum {
    FLOE_ARROW_CONTENT = FLOE_COLUMN_ATTRIBUTES + 1,
    FLOE_ARROW_TYPED,
    FLOE_ARROW_COLUMNS = FLOE_ARROW_TYPED + FLOE_MAX_COLUMNS
};

typedef struct {
    floe_buf validity, offsets, values;
    int64_t length, nulls;
} floe_arrow_values;

typedef struct {
    unsigned kind; /* a floe_listing_column, FLOE_ARROW_CONTENT, or FLOE_ARROW_TYPED and a place in `typed` */
    floe_arrow_values rows, elements; /* the second of lists */
} floe_arrow_column;

/* The batch that is being gathered. Starts as {0}. */
typedef struct {
    floe_arrow_column columns[FLOE_ARROW_COLUMNS];
    size_t count, rows;
    floe_arrow_column *content; /* NULL if it is not among them */
    floe_typed_columns *typed;  /* those that are */
    floe_keys keys;
    floe_buf rest, text;
} floe_arrow_columns;

/* NULL `names` is all but the content. `typed` are the version's. Release the columns after a failure too. */
floe_status floe_arrow_choose(floe_arrow_columns *all, const floe_typed_columns *typed,
                              const char *const *names, size_t count, floe_error *err);
/* Those of the listings that they are made from, and which of the attributes. */
floe_columns floe_arrow_sources(const floe_arrow_columns *all, const floe_keys **keys);
void floe_arrow_columns_release(floe_arrow_columns *all);

floe_status floe_arrow_schema(const floe_arrow_columns *all, struct ArrowSchema *out, floe_error *err);

/* Adds a row for each file. The content column's values grow by the files' sizes, for the caller to fill. */
floe_status floe_arrow_append(floe_arrow_columns *all, const floe_batch *files, floe_error *err);
size_t floe_arrow_bytes(const floe_arrow_columns *all);
/* Hands the rows over, and leaves the columns empty. */
floe_status floe_arrow_export(floe_arrow_columns *all, struct ArrowArray *out, floe_error *err);

#endif
