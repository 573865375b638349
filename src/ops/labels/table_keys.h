/* The keys of a table that states its columns' types, and the typed columns that they ask for. */
#ifndef FLOE_OPS_LABELS_TABLE_KEYS_H
#define FLOE_OPS_LABELS_TABLE_KEYS_H

#include "format/parquet/parquet.h"

#include <floeberg/store.h>

/* Starts as {0}. Release `records`. */
typedef struct {
    floe_buf records;
    bool are_all; /* the rows have no other key, and each value is of its key's type */
} floe_table_keys;

/* `type` is NULL for a key that belongs in the JSON. Of two types for one key the first counts. */
floe_status floe_table_keys_add(floe_table_keys *keys, floe_view name, const floe_parquet_field *type,
                                floe_error *err);

/* Whether the values are sure to fit the columns that the transaction has. */
bool floe_table_keys_fit(const floe_table_keys *keys, const floe_txn *txn);
/* Asks for a column for each key that has a type. A failure spoils the transaction. */
floe_status floe_table_keys_want(const floe_table_keys *keys, floe_txn *txn, floe_error *err);

#endif
