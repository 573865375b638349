/* Turns each row of a dataframe into labels, the parts of a path, and the bytes of files. */
#ifndef FLOE_OPS_LABELS_DATA_ROWS_H
#define FLOE_OPS_LABELS_DATA_ROWS_H

#include "ops/labels/cell.h"
#include "ops/labels/naming.h"
#include "ops/labels/table_keys.h"

#include <jansson.h>

typedef struct {
    floe_data_type *type;
    /* What to take from it, which may be changed before the first row. The last two are as in floe_cell. */
    bool is_label;
    const floe_data_type *text_type, *bytes_type;
    /* For a column that the dataframe does not have: the row's number from 0, times `step`, plus `start`. */
    bool is_counted;
    int64_t start, step;
    /* For one that names the classes which the column `source` numbers. */
    const json_t *class_names;
    size_t source;

    /* Of the latest row. */
    floe_buf text;
    floe_view bytes;
    size_t json_start, json_end; /* in the labels */

    floe_buf key; /* in JSON, with its colon */
    bool has_objects, is_past_long;
} floe_data_column;

typedef struct {
    floe_dataframe *dataframe;
    floe_lines
        *lines; /* for messages and options. Its `number` counts the rows, and goes on from where it is */
    floe_data_column *columns;
    floe_view *names; /* of the columns */
    size_t count;
    floe_buf labels; /* of the latest row: a JSON object, or nothing. Nulls and NaN are left out */

    floe_data_type *own_types; /* of the added columns */
    json_t *pandas;
    uint64_t done, spent, most_spent;
    floe_cell cell;
    floe_buf scratch;
} floe_data_rows;

/* Borrows its arguments. Every column starts as a label, but for the index that pandas has not named.
 * `file_bytes` limits what the rows may give, unless it is 0. Release `rows` after a failure too. */
floe_status floe_data_rows_init(floe_data_rows *rows, floe_dataframe *dataframe, floe_lines *lines,
                                uint64_t file_bytes, floe_error *err);
void floe_data_rows_release(floe_data_rows *rows);

/* NULL if there is none. */
floe_data_column *floe_data_rows_find(const floe_data_rows *rows, const char *name);
/* Adds a column, which is no label yet: up to one for each of the dataframe's, and two more. Borrows `name`.
 */
floe_data_column *floe_data_rows_add(floe_data_rows *rows, floe_view name, floe_data_kind kind);

/* Chooses the columns of `naming`, and has their text taken. That of a struct is its member `path`. */
floe_status floe_data_rows_name_files(floe_data_rows *rows, floe_naming *naming, floe_error *err);
/* The path of the latest row. Empty if one of those columns has no value, and then `*lacking` is its name. */
floe_status floe_data_rows_path(floe_data_rows *rows, floe_naming *naming, floe_view *path,
                                floe_view *lacking, floe_error *err);

/* Checks the labels' names and types. It comes before the first row. */
floe_status floe_data_rows_start(floe_data_rows *rows, floe_error *err);
floe_status floe_data_rows_next(floe_data_rows *rows, bool *found, floe_error *err);

/* Adds the labels' keys, with their types or with `as_lists` lists of those. An unsigned integer of 64 bits
 * has a type only if all rows have been read, and all fit a long. */
floe_status floe_data_rows_keys(const floe_data_rows *rows, bool as_lists, floe_table_keys *keys,
                                floe_error *err);

#endif
