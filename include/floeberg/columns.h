/* Typed columns: keys of the files' attributes that lie in Iceberg columns of their own, which engines filter
 * and prune on. Attributes are set and read as one JSON object all the same.
 *
 * A type is "string", "long", "double", "float", "boolean", "date" or "timestamp", or a list of one, such as
 * "float[]". A value is converted to its key's type, also from a string, and one that does not fit is
 * FLOE_INVALID. docs/labels.md has the rules. A column of lists is heavy where it averages 128 bytes a file.
 *
 * Columns belong to the whole store, so a commit that changes them converts the files of every branch. Other
 * versions keep the columns that they had. */
#ifndef FLOEBERG_COLUMNS_H
#define FLOEBERG_COLUMNS_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef floe_status (*floe_column_visitor)(void *context, const char *key, const char *type, floe_error *err);

/* Visits the typed columns of the store's version, in the order in which they were made. */
FLOE_API floe_status floe_store_columns(floe_store *store, floe_column_visitor visit, void *context,
                                        floe_error *err);

/* Gives `key` a column of `type`, in place of any that it has, and converts the values that files have. With
 * a NULL type, moves the values back into the JSON; that is FLOE_NOT_FOUND if the key has no column. The
 * result's `replaced` counts the converted files of the store's branch. `options` and `out` may be NULL. */
FLOE_API floe_status floe_store_set_column(floe_store *store, const char *key, const char *type,
                                           const floe_txn_options *options, floe_commit_result *out,
                                           floe_error *err);

/* The same as a part of a transaction, whose commit does the converting. Call it before setting the key. */
FLOE_API floe_status floe_txn_set_column(floe_txn *txn, const char *key, const char *type, floe_error *err);

/* Does that only if the key has no column of any type, and can have one. That is how a table of Parquet gets
 * its columns. Unlike with floe_txn_set_column, the transaction can still be staged. */
FLOE_API floe_status floe_txn_set_column_if_absent(floe_txn *txn, const char *key, const char *type,
                                                   floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
