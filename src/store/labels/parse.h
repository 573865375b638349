/* Turns a table's lines into rows of a path and its changes. */
#ifndef FLOE_STORE_LABELS_PARSE_H
#define FLOE_STORE_LABELS_PARSE_H

#include "format/text/lines.h"

/* `changes` is a JSON object within the limit, as floe_attributes_check leaves it. The path is not checked.
 */
typedef struct {
    floe_status (*take)(void *self, uint64_t line, floe_view path, floe_view changes, floe_error *err);
    void *self;
} floe_label_sink;

/* Finds out which kind of table it is, and reads all of it. */
floe_status floe_labels_parse(floe_lines *lines, floe_label_sink sink, floe_error *err);

/* The same for CSV and TSV, where the current line is the header. */
floe_status floe_labels_parse_cells(floe_lines *lines, char separator, floe_label_sink sink, floe_error *err);

#endif
