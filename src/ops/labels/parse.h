/* Turns a table's lines into rows of a path and its changes. */
#ifndef FLOE_OPS_LABELS_PARSE_H
#define FLOE_OPS_LABELS_PARSE_H

#include "ops/labels/naming.h"

/* `changes` is a JSON object within the limit, as floe_attributes_check leaves it. The path is not checked.
 * `place` is the row's line or, in a JSON array, its number: `lines->unit` tells which. */
typedef struct {
    floe_status (*take)(void *self, uint64_t place, floe_view path, floe_view changes, floe_error *err);
    void *self;
} floe_label_sink;

/* Finds out which kind of table it is, and reads all of it. */
floe_status floe_labels_parse(floe_lines *lines, floe_naming *naming, floe_label_sink sink, floe_error *err);

/* The same for CSV and TSV. The current line is the header or, without one, the first row. */
floe_status floe_labels_parse_cells(floe_lines *lines, char separator, bool has_header, floe_naming *naming,
                                    floe_label_sink sink, floe_error *err);
/* The same for JSON, which starts on the current line. */
floe_status floe_labels_parse_objects(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                      floe_error *err);

#endif
