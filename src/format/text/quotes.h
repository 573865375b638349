/* Finds out what quotes mean in a table whose cells end in tabs or bars. */
#ifndef FLOE_FORMAT_TEXT_QUOTES_H
#define FLOE_FORMAT_TEXT_QUOTES_H

#include "format/text/csv.h"

/* Looks at the current line and all after it, comes back to that line, and sets `row->quotes_are_text`.
 * FLOE_INVALID if both readings are possible. A full row has `columns` cells. `had_comma` tells of the rows
 * before, which had no quotes.
 */
floe_status floe_csv_settle_quotes(floe_csv_row *row, floe_lines *lines, size_t columns, size_t path_column,
                                   bool had_comma, floe_error *err);

/* Refuses a row of several lines if two of them look like rows: they have `columns` cells, and paths with the
 * same ending as the row's own. So it does if all are full rows, whose paths have any ending or are numbers.
 */
floe_status floe_csv_check_merged(const floe_csv_row *row, const floe_lines *lines, size_t columns,
                                  size_t path_column, floe_error *err);

#endif
