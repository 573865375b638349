/* Splits lines into cells: RFC 4180 with any separator, and with spaces around cells. */
#ifndef FLOE_FORMAT_TEXT_CSV_H
#define FLOE_FORMAT_TEXT_CSV_H

#include "format/text/lines.h"

enum { FLOE_CSV_MOST_CELLS = 1 << 16 };
#define FLOE_CSV_SEPARATORS "\t;,|"

typedef struct {
    size_t start, length;
    bool quoted, padded; /* the latter: without quotes, and white space was dropped */
} floe_csv_cell;

/* Set the first two, and leave the rest zero. */
typedef struct {
    char separator;
    bool quotes_are_text;

    uint64_t line; /* where the row starts */
    floe_csv_cell *cells;
    size_t count, cap;
    floe_buf text;
    floe_view source; /* the row's lines, with LF between them, until the next line is read */
    floe_buf joined;  /* holds them if they are several */
    bool bad_quote;   /* is why splitting failed */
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

/* Without spaces and quotes around it. */
floe_view floe_csv_bare(floe_view cell);
/* If quotes are text. */
size_t floe_csv_count_cells(floe_view line, char separator);

#endif
