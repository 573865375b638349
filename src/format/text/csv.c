/* Splits lines into cells. */
#include "format/text/csv.h"

#include <stdlib.h>
#include <strings.h>

void floe_csv_release(floe_csv_row *row) {
    free(row->cells);
    floe_buf_release(&row->text);
}

static floe_view before(floe_view text, char mark) {
    const uint8_t *found = memchr(text.data, mark, text.len);
    return found ? (floe_view){text.data, (size_t)(found - text.data)} : text;
}

bool floe_csv_is_named(floe_view text, const char *name) {
    text = floe_text_trim(text);
    if (text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"')
        text = floe_text_trim((floe_view){text.data + 1, text.len - 2});
    return text.len == strlen(name) && !strncasecmp((const char *)text.data, name, text.len);
}

char floe_csv_find_separator(floe_view line, const char *name) {
    for (const char *separator = "\t;,|"; *separator; separator++) {
        if (!memchr(line.data, *separator, line.len)) continue;
        for (size_t at = 0; at < line.len; at++) {
            floe_view cell = before(floe_view_from(line, at), *separator);
            if (floe_csv_is_named(cell, name)) return *separator;
            at += cell.len;
        }
    }
    return 0;
}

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
        if (row->text.len > lines->longest)
            return floe_lines_refuse(lines, opened, err, "opens a quote that is not closed within %zu bytes",
                                     lines->longest);
        floe_buf_byte(&row->text, '\n');
        FLOE_TRY(floe_lines_next(lines, err));
        if (lines->ended) return floe_lines_refuse(lines, opened, err, "opens a quote that is never closed");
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
    if (!start.len || start.data[0] != '"') return take_plain(row, lines, rest, cell, err);
    uint64_t opened = lines->number;
    floe_view after = floe_view_from(*rest, (size_t)(start.data - rest->data) + 1);
    FLOE_TRY(take_quoted(row, lines, &after, err));
    floe_view trailer = before(after, row->separator);
    if (!floe_text_trim(trailer).len) {
        cell->quoted = true;
        floe_view text = floe_view_from(floe_buf_view(&row->text), cell->start);
        if (row->separator == '\t' && lines->number > opened && memchr(text.data, '\t', text.len))
            floe_lines_warn(lines, FLOE_GUESS_CELLS, opened,
                            "opens a quote that makes one cell of all up to line %" PRIu64 ", tabs included",
                            lines->number);
        *rest = floe_view_from(after, trailer.len);
        return FLOE_OK;
    }
    /* Scripts write TSV without quoting, and a caption may start with a quotation. */
    if (row->separator == '\t' && lines->number == opened && after.data <= start.data + start.len) {
        row->text.len = cell->start;
        return take_plain(row, lines, rest, cell, err);
    }
    return floe_lines_refuse(
        lines, opened, err,
        "has a quoted cell that goes on after its closing quote, with %s: put the whole cell in "
        "quotes, and double those inside it",
        floe_quote_view(trailer));
}

floe_status floe_csv_split(floe_csv_row *row, floe_lines *lines, floe_error *err) {
    row->line = lines->number;
    row->count = 0;
    floe_buf_clear(&row->text);
    for (floe_view rest = lines->line;; rest = floe_view_from(rest, 1)) {
        if (row->count == FLOE_CSV_MOST_CELLS)
            return floe_lines_refuse(lines, row->line, err, "has more than %d cells", FLOE_CSV_MOST_CELLS);
        if (!floe_array_reserve(row->cells, row->cap, row->count + 1)) return floe_no_memory(err);
        floe_csv_cell cell = {.start = row->text.len};
        FLOE_TRY(take_cell(row, lines, &rest, &cell, err));
        cell.length = row->text.len - cell.start;
        row->cells[row->count++] = cell;
        if (!rest.len) return floe_buf_status(&row->text, err);
    }
}
