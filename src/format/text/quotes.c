/* Tells TSV with quoting from TSV without.
 *
 * Data sets are published as TSV in which a quote is a character like any other. Spreadsheets and pandas save
 * TSV by the rules of CSV: they put quotes around a cell that holds a tab, a line break or a quote (Excel
 * does so for a comma too, and Go for a leading space), and double the quotes inside it. One table is written
 * one way, so all its rows are searched for what only one kind of writer would write. */
#include "format/text/quotes.h"

/* The first line with each sign, or 0. */
typedef struct {
    uint64_t text, quoting, either;
} signs;

static void note(uint64_t *sign, uint64_t line) {
    if (!*sign) *sign = line;
}

static bool holds(floe_view text, char byte) { return memchr(text.data, byte, text.len); }

/* Whether each line of the row is a full row, if quotes are text. */
static bool lines_are_rows(const floe_csv_row *row, size_t columns) {
    for (floe_view rest = row->source, line; floe_text_take_until(&rest, '\n', &line);)
        if (floe_text_trim(line).len && floe_csv_count_cells(line, row->separator) != columns) return false;
    return true;
}

/* Needless quotes, as in "Yes", are no sign: the others decide about them. */
static void note_signs(const floe_csv_row *row, size_t columns, size_t path_column, signs *seen) {
    bool are_rows = lines_are_rows(row, columns);
    for (size_t i = 0; i < row->count; i++) {
        floe_view text = floe_csv_text(row, i);
        bool splits = holds(text, row->separator), breaks = holds(text, '\n');
        bool quoted = row->cells[i].quoted, has_quote = holds(text, '"');
        bool may_hide_rows = splits && breaks;
        bool needs_quotes = splits || breaks || has_quote || !text.len || i == path_column;
        if (quoted ? (splits || breaks) && are_rows : has_quote)
            note(&seen->text, row->line);
        else if (quoted && needs_quotes && !may_hide_rows)
            note(&seen->quoting, row->line);
        else if (quoted && (may_hide_rows || holds(text, ',') || holds(text, ';') || holds(text, '\r') ||
                            text.data[0] == ' '))
            note(&seen->either, row->line);
    }
}

static floe_status gather_signs(floe_csv_row *row, floe_lines *lines, size_t columns, size_t path_column,
                                signs *seen, floe_error *err) {
    while (!lines->ended && !(seen->text && seen->quoting)) {
        if (holds(lines->line, '"')) {
            floe_status s = floe_csv_split(row, lines, err);
            if (s && !row->bad_quote) return s;
            if (s)
                note(&seen->text, row->line);
            else
                note_signs(row, columns, path_column, seen);
        }
        FLOE_TRY(floe_lines_next(lines, err));
    }
    return FLOE_OK;
}

#define SETTLE                                                                                               \
    "give %stext to keep all quotes as text, or %scsv if they wrap cells, as spreadsheets save them"

floe_status floe_csv_settle_quotes(floe_csv_row *row, floe_lines *lines, size_t columns, size_t path_column,
                                   floe_error *err) {
    const char *flag = floe_text_quotes_option(&lines->options);
    signs seen = {0};
    row->quotes_are_text = false;
    FLOE_TRY(floe_lines_mark(lines, err));
    FLOE_TRY(gather_signs(row, lines, columns, path_column, &seen, err));
    if (seen.text && seen.quoting)
        return floe_lines_refuse(lines, seen.text, err,
                                 "has a quote that is just text, but on line %" PRIu64
                                 " quotes seem to wrap a cell: " SETTLE,
                                 seen.quoting, flag, flag);
    if (seen.either && !seen.text && !seen.quoting)
        return floe_lines_refuse(
            lines, seen.either, err,
            "has a cell that starts with a quote, which may be part of its text: " SETTLE, flag, flag);
    row->quotes_are_text = !seen.quoting;
    return floe_lines_rewind(lines, err);
}

static floe_view ending_of(floe_view path) {
    const uint8_t *dot = memrchr(path.data, '.', path.len);
    return floe_view_from(path, dot ? (size_t)(dot - path.data) : path.len);
}

floe_status floe_csv_check_merged(const floe_csv_row *row, const floe_lines *lines, size_t columns,
                                  size_t path_column, floe_error *err) {
    floe_view ending = ending_of(floe_csv_text(row, path_column));
    if (lines->number == row->line || !ending.len) return FLOE_OK;
    size_t rows = 0;
    for (floe_view rest = row->source, line; floe_text_take_until(&rest, '\n', &line);) {
        floe_view cell = line;
        if (floe_csv_count_cells(line, row->separator) < columns) continue;
        for (size_t i = 0; i <= path_column; i++) floe_text_take_until(&line, row->separator, &cell);
        rows += floe_view_equal(ending_of(floe_text_trim(cell)), ending);
    }
    if (rows < 2) return FLOE_OK;
    const char *flag = floe_text_quotes_option(&lines->options);
    return floe_lines_refuse(lines, row->line, err,
                             "opens a quote that closes on line %" PRIu64
                             ", but those lines look like rows of their own: " SETTLE,
                             lines->number, flag, flag);
}
