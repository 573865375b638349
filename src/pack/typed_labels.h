/* A file's labels, as a listing with typed columns gives them back: first the keys that have no column, as
 * they were spelled, and then the others, in the order of their columns and in the one spelling of their
 * types. Inside the library labels are always one JSON object. Only listings hold them apart. */
#ifndef FLOE_PACK_TYPED_LABELS_H
#define FLOE_PACK_TYPED_LABELS_H

#include "pack/typed_value.h"

/* Appends the members that have no column to `rest` as an object, if there are any, and sets `values` to the
 * others, by column. A column without a member gets an empty view. */
floe_status floe_labels_split(const floe_typed_columns *columns, floe_view labels, floe_buf *rest,
                              floe_view *values, floe_error *err);

enum {
    FLOE_CONFORM_LENIENT = 1, /* a value that does not fit stays as it is. For comparing */
    FLOE_CONFORM_CHANGES = 2, /* a null stays, since it removes a key */
    FLOE_CONFORM_EXACT = 4    /* a number that would be rounded, or lose leading zeros, does not fit */
};

/* Sets `out` to `labels` in that form. FLOE_INVALID, naming `path`, for a value that does not fit. */
floe_status floe_labels_conform(const floe_typed_columns *columns, floe_view labels, unsigned flags,
                                floe_view path, floe_buf *out, floe_error *err);
/* What is known of labels that were merged from a stored row's and some changes. */
typedef struct {
    const floe_typed_columns *stored; /* those that the row's values were read from, or NULL */
    floe_view changes;
    bool are_spelled; /* the changes' values have their columns' spelling */
} floe_merged_from;
/* The same without flags, and quicker, since a value that has its spelling is not converted. */
floe_status floe_labels_conform_merged(const floe_typed_columns *columns, floe_view labels,
                                       floe_merged_from from, floe_view path, floe_buf *out, floe_error *err);
/* floe_labels_conform in place. */
floe_status floe_labels_conform_in(const floe_typed_columns *columns, floe_buf *labels, unsigned flags,
                                   floe_view path, floe_error *err);
/* Only the check, which is quicker. */
floe_status floe_labels_check_types(const floe_typed_columns *columns, floe_view labels, floe_view path,
                                    floe_error *err);

#endif
