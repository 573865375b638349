/* Turns a table into rows of a path and its changes. */
#ifndef FLOE_OPS_LABELS_PARSE_H
#define FLOE_OPS_LABELS_PARSE_H

#include "ops/labels/naming.h"
#include "ops/labels/table_keys.h"
#include "util/dataframe.h"

/* `changes` is a JSON object within the limit, as floe_attributes_check leaves it. The path is not checked.
 * `place` is the row's line or, in a JSON array, its number: `lines->unit` tells which. */
typedef struct {
    floe_status (*take)(void *self, uint64_t place, floe_view path, floe_view changes, floe_error *err);
    void *self;
} floe_label_sink;

/* Finds out which kind of text it is, and reads all of it. */
floe_status floe_labels_parse(floe_lines *lines, floe_naming *naming, floe_label_sink sink, floe_error *err);

/* The same for CSV and TSV. The current line is the header or, without one, the first row. */
floe_status floe_labels_parse_cells(floe_lines *lines, char separator, bool has_header, floe_naming *naming,
                                    floe_label_sink sink, floe_error *err);
/* The same for JSON, which starts on the current line. */
floe_status floe_labels_parse_objects(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                      floe_error *err);

/* The same for a dataframe, which also adds to `keys`. `file_bytes` is as for floe_data_rows_init. */
floe_status floe_labels_parse_dataframe(floe_dataframe *dataframe, uint64_t file_bytes, floe_lines *lines,
                                        floe_naming *naming, floe_label_sink sink, floe_table_keys *keys,
                                        floe_error *err);
/* The same for the Parquet that floe_lines_start has found, and for a descriptor of a folder of such files.
 */
floe_status floe_labels_parse_parquet(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                      floe_table_keys *keys, floe_error *err);
floe_status floe_labels_parse_parts(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                    floe_table_keys *keys, floe_error *err);

#endif
