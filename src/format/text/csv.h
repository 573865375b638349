/* Splits lines into cells: RFC 4180 with any separator, and with spaces around cells. */
#ifndef FLOE_FORMAT_TEXT_CSV_H
#define FLOE_FORMAT_TEXT_CSV_H

#include "format/text/lines.h"

enum { FLOE_CSV_MOST_CELLS = 1 << 16 };

typedef struct {
    size_t start, length;
    bool quoted, padded; /* the latter: without quotes, and white space was dropped */
} floe_csv_cell;

/* Set `separator`, and leave the rest zero. */
typedef struct {
    char separator;
    uint64_t line; /* where the row starts */
    floe_csv_cell *cells;
    size_t count, cap;
    floe_buf text;
} floe_csv_row;

/* Splits the current line, and those after it that a quoted cell runs on to. */
floe_status floe_csv_split(floe_csv_row *row, floe_lines *lines, floe_error *err);
void floe_csv_release(floe_csv_row *row);

/* Empty past the row's end. */
static inline floe_view floe_csv_text(const floe_csv_row *row, size_t i) {
    return i < row->count
               ? floe_view_at(floe_buf_view(&row->text).data + row->cells[i].start, row->cells[i].length)
               : floe_view_of("");
}

/* Whether `text` is `name` in any case, with or without quotes and spaces around it. */
bool floe_csv_is_named(floe_view text, const char *name);
/* The separator that gives `line` a cell of that name and one more, or 0. */
char floe_csv_find_separator(floe_view line, const char *name);

#endif
