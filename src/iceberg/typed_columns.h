/* Typed columns: those that follow the built-in ones, each of which holds one key of the files' labels. */
#ifndef FLOE_ICEBERG_TYPED_COLUMNS_H
#define FLOE_ICEBERG_TYPED_COLUMNS_H

#include "format/parquet/parquet.h"

#include <floeberg/store.h>
#include <stdatomic.h>

/* Never changes once it is shared. NULL stands for none, everywhere. */
typedef struct {
    atomic_size_t references;
    size_t count;
    floe_parquet_field fields[]; /* each named by its key */
} floe_typed_columns;

/* Returns its argument. */
floe_typed_columns *floe_typed_retain(const floe_typed_columns *columns);
void floe_typed_release(floe_typed_columns *columns);

static inline size_t floe_typed_count(const floe_typed_columns *columns) {
    return columns ? columns->count : 0;
}
/* NULL if the key has no column. */
const floe_parquet_field *floe_typed_find(const floe_typed_columns *columns, floe_view key);
/* Whether it has that very column: the key, the type and the id. */
bool floe_typed_has(const floe_typed_columns *columns, const floe_parquet_field *field);
bool floe_typed_equal(const floe_typed_columns *a, const floe_typed_columns *b);

/* Both put other columns in the place of `*columns`. The first takes the id and the type of `field`. */
floe_status floe_typed_add(floe_typed_columns **columns, floe_view key, floe_parquet_field field,
                           floe_error *err);
floe_status floe_typed_remove(floe_typed_columns **columns, floe_view key, floe_error *err);

/* FLOE_INVALID with the reason unless `key` can get a column beside `columns`, whatever their number. */
floe_status floe_typed_check_key(const floe_typed_columns *columns, floe_view key, floe_error *err);

/* As users spell it, such as "float[]". NULL for a type that no typed column has. */
const char *floe_typed_name(const floe_parquet_field *field);
/* Sets the type of `out`, or else says which there are. */
floe_status floe_typed_parse(floe_view name, floe_parquet_field *out, floe_error *err);

#endif
