/* Splits lines into cells. */
#include "format/text/csv.h"

#include <stdlib.h>

void floe_csv_release(floe_csv_row *row) {
    free(row->cells);
    floe_buf_release(&row->text);
    floe_buf_release(&row->joined);
}

static floe_view before(floe_view text, char mark) {
    const uint8_t *found = memchr(text.data, mark, text.len);
    return found ? (floe_view){text.data, (size_t)(found - text.data)} : text;
}

floe_view floe_csv_bare(floe_view cell) {
    cell = floe_text_trim(cell);
    if (cell.len < 2 || cell.data[0] != '"' || cell.data[cell.len - 1] != '"') return cell;
    return floe_text_trim((floe_view){cell.data + 1, cell.len - 2});
}

size_t floe_csv_count_cells(floe_view line, char separator) {
    size_t count = 1;
    for (size_t i = 0; i < line.len; i++) count += line.data[i] == (uint8_t)separator;
    return count;
}

#define refuse_quote(row, lines, line, err, format, ...)                                                     \
    ((row)->bad_quote = true,                                                                                \
     floe_lines_refuse(lines, line, err, format ". If quotes are just text here, give %stext", __VA_ARGS__,  \
                       floe_text_quotes_option(&(lines)->options)))

/* `*rest` starts after the opening quote, and comes to start after the closing one. */
static floe_status take_quoted(floe_csv_row *row, floe_lines *lines, floe_view *rest, floe_error *err) {
    for (uint64_t opened = lines->number;;) {
        floe_view piece = before(*rest, '"');
        floe_buf_view_append(&row->text, piece);
        if (piece.len < rest->len) {
            *rest = floe_view_from(*rest, piece.len + 1);
            if (!rest->len || rest->data[0] != '"') return FLOE_OK;
            floe_buf_byte(&row->text, '"');
            *rest = floe_view_from(*rest, 1);
            continue;
        }
        if (row->text.len > lines->longest || row->joined.len > 2 * lines->longest)
            return refuse_quote(row, lines, opened, err, "opens a quote that is not closed within %zu bytes",
                                lines->longest);
        floe_buf_byte(&row->text, '\n');
        if (lines->number == row->line) floe_buf_view_append(&row->joined, lines->line);
        FLOE_TRY(floe_lines_next(lines, err));
        if (lines->ended)
            return refuse_quote(row, lines, opened, err, "%s", "opens a quote that is never closed");
        floe_buf_byte(&row->joined, '\n');
        floe_buf_view_append(&row->joined, lines->line);
        *rest = lines->line;
    }
}

static floe_status take_plain(floe_csv_row *row, const floe_lines *lines, floe_view *rest,
                              floe_csv_cell *cell, floe_error *err) {
    floe_view whole = before(*rest, row->separator), text = floe_text_trim(whole);
    if (memchr(text.data, lines->ending == FLOE_LINES_CR ? '\n' : '\r', text.len))
        return floe_lines_refuse(
            lines, lines->number, err,
            "has a line end of another kind than line 1: use one kind, or put the cell in quotes");
    floe_buf_view_append(&row->text, text);
    cell->padded = text.len != whole.len;
    *rest = floe_view_from(*rest, whole.len);
    return FLOE_OK;
}

/* Leaves `*rest` at the next separator, or empty. */
static floe_status take_cell(floe_csv_row *row, floe_lines *lines, floe_view *rest, floe_csv_cell *cell,
                             floe_error *err) {
    floe_view start = floe_text_trim(before(*rest, row->separator));
    if (row->quotes_are_text || !start.len || start.data[0] != '"')
        return take_plain(row, lines, rest, cell, err);
    uint64_t opened = lines->number;
    floe_view after = floe_view_from(*rest, (size_t)(start.data - rest->data) + 1);
    FLOE_TRY(take_quoted(row, lines, &after, err));
    floe_view trailer = before(after, row->separator);
    if (!floe_text_trim(trailer).len) {
        cell->quoted = true;
        *rest = floe_view_from(after, trailer.len);
        return FLOE_OK;
    }
    return refuse_quote(
        row, lines, opened, err,
        "has a quoted cell that goes on after its closing quote, with %s: put the whole cell in "
        "quotes, and double those inside it",
        floe_quote_view(trailer));
}

floe_status floe_csv_split(floe_csv_row *row, floe_lines *lines, floe_error *err) {
    row->line = lines->number;
    row->count = 0;
    row->bad_quote = false;
    floe_buf_clear(&row->text);
    floe_buf_clear(&row->joined);
    for (floe_view rest = lines->line;; rest = floe_view_from(rest, 1)) {
        if (row->count == FLOE_CSV_MOST_CELLS)
            return floe_lines_refuse(lines, row->line, err, "has more than %d cells", FLOE_CSV_MOST_CELLS);
        if (!floe_array_reserve(row->cells, row->cap, row->count + 1)) return floe_no_memory(err);
        floe_csv_cell cell = {.start = row->text.len};
        FLOE_TRY(take_cell(row, lines, &rest, &cell, err));
        cell.length = row->text.len - cell.start;
        row->cells[row->count++] = cell;
        if (!rest.len) break;
    }
    row->source = lines->number == row->line ? lines->line : floe_buf_view(&row->joined);
    FLOE_TRY(floe_buf_status(&row->joined, err));
    return floe_buf_status(&row->text, err);
}
