/* Tells TSV with quoting from TSV without.
 *
 * Data sets are published as TSV in which a quote is a character like any other. Spreadsheets and pandas save
 * TSV by the rules of CSV: they put quotes around a cell that holds a tab, a line break or a quote (Excel
 * does so for a comma too, and Go for a leading space), and double the quotes inside it. Excel ends lines in
 * CRLF. One table is written one way, so all its rows are searched for what only one kind of writer would
 * write. */
#include "format/text/quotes.h"

#include <ctype.h>

typedef struct {
    uint64_t text, quoting, either, comma; /* the first line with each sign, or 0 */
    bool unlike_excel;                     /* a comma has no quotes around it, or quotes are needless */
} signs;

static void note(uint64_t *sign, uint64_t line) {
    if (!*sign) *sign = line;
}

static bool holds(floe_view text, char byte) { return memchr(text.data, byte, text.len); }

static floe_view ending_of(floe_view path) {
    const uint8_t *dot = memrchr(path.data, '.', path.len);
    return floe_view_from(path, dot ? (size_t)(dot - path.data) : path.len);
}

/* Such as ".jpg" or ".mp3", but not the ".5" of a number, or the end of a sentence. */
static bool has_file_ending(floe_view path) {
    floe_view ending = ending_of(path);
    bool has_letter = false;
    for (size_t i = 1; i < ending.len; i++) {
        if (!isalnum(ending.data[i])) return false;
        has_letter |= !isdigit(ending.data[i]);
    }
    return has_letter;
}

static bool is_number(floe_view text) {
    while (text.len && isdigit(*text.data)) text = floe_view_from(text, 1);
    return !text.len;
}

/* What the lines of a row would be if quotes were text. */
typedef struct {
    size_t lines, full;  /* those that are not blank; those with a path, and as many cells as a row */
    size_t filled;       /* those with something in the path's column */
    size_t like_paths;   /* those where that has an ending, or is a number as the row's own path is */
    size_t same_endings; /* those where it has that path's ending, and no cell is lacking */
} line_counts;

static line_counts count_lines(const floe_csv_row *row, size_t columns, size_t path_column) {
    floe_view path = floe_csv_text(row, path_column), ending = ending_of(path);
    bool is_numbered = is_number(path);
    line_counts counts = {0};
    for (floe_view rest = row->source, line; floe_text_take_until(&rest, '\n', &line);) {
        size_t cells = floe_csv_count_cells(line, row->separator);
        floe_view cell = line;
        counts.lines += floe_text_trim(line).len > 0;
        if (cells < 2 || cells <= path_column) continue;
        for (size_t i = 0; i <= path_column; i++) floe_text_take_until(&line, row->separator, &cell);
        if (!(cell = floe_text_trim(cell)).len) continue;
        counts.filled++;
        counts.full += cells == columns;
        counts.like_paths += has_file_ending(cell) || (is_numbered && is_number(cell));
        counts.same_endings += cells >= columns && ending.len && floe_view_equal(ending_of(cell), ending);
    }
    return counts;
}

/* Needless quotes, as in "Yes", are no sign: the others decide about them. */
static void note_signs(const floe_csv_row *row, size_t columns, size_t path_column, signs *seen) {
    line_counts counts = count_lines(row, columns, path_column);
    size_t paths = has_file_ending(floe_csv_text(row, path_column)) ? counts.like_paths : counts.filled;
    bool all_full = counts.full == counts.lines, are_rows = all_full && (counts.lines == 1 || paths > 1);
    bool may_hide_rows = all_full || paths > 1 || row->count != columns;
    for (size_t i = 0; i < row->count; i++) {
        floe_view text = floe_csv_text(row, i);
        bool splits = holds(text, row->separator), breaks = holds(text, '\n');
        bool has_quote = holds(text, '"'), has_comma = holds(text, ',');
        bool quoted = row->cells[i].quoted;
        bool needs_quotes = splits || breaks || has_quote || !text.len || i == path_column;
        bool may_need_quotes = holds(text, ';') || holds(text, '\r') || holds(text, '\t') ||
                               floe_view_starts(text, floe_view_of(" "));
        if (quoted ? (splits || breaks) && are_rows : has_quote)
            note(&seen->text, row->line);
        else if (!quoted)
            seen->unlike_excel |= has_comma;
        else if (needs_quotes)
            note(splits && breaks && may_hide_rows ? &seen->either : &seen->quoting, row->line);
        else if (has_comma || may_need_quotes)
            note(has_comma ? &seen->comma : &seen->either, row->line);
        else
            seen->unlike_excel = true;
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
        } else {
            seen->unlike_excel |= holds(lines->line, ',');
        }
        FLOE_TRY(floe_lines_next(lines, err));
    }
    return FLOE_OK;
}

#define SETTLE                                                                                               \
    "give %stext to keep all quotes as text, or %scsv if they wrap cells, as spreadsheets save them"

floe_status floe_csv_settle_quotes(floe_csv_row *row, floe_lines *lines, size_t columns, size_t path_column,
                                   bool had_comma, floe_error *err) {
    const char *flag = floe_text_quotes_option(&lines->options);
    signs seen = {.unlike_excel = had_comma};
    row->quotes_are_text = false;
    FLOE_TRY(floe_lines_mark(lines, err));
    FLOE_TRY(gather_signs(row, lines, columns, path_column, &seen, err));
    if (seen.text && seen.quoting)
        return floe_lines_refuse(lines, seen.text, err,
                                 "has a quote that is just text, but on line %" PRIu64
                                 " quotes seem to wrap a cell: " SETTLE,
                                 seen.quoting, flag, flag);
    bool is_excels = (lines->has_cr || lines->ending == FLOE_LINES_CR) && !seen.unlike_excel && !seen.either;
    if (!seen.text) note(is_excels ? &seen.quoting : &seen.either, seen.comma);
    if (seen.either && !seen.text && !seen.quoting)
        return floe_lines_refuse(
            lines, seen.either, err,
            "has a cell that starts with a quote, which may be part of its text: " SETTLE, flag, flag);
    row->quotes_are_text = !seen.quoting;
    return floe_lines_rewind(lines, err);
}

floe_status floe_csv_check_merged(const floe_csv_row *row, const floe_lines *lines, size_t columns,
                                  size_t path_column, floe_error *err) {
    if (lines->number == row->line) return FLOE_OK;
    line_counts counts = count_lines(row, columns, path_column);
    bool are_rows = counts.lines > 1 && counts.full == counts.lines && counts.like_paths == counts.lines;
    if (!are_rows && counts.same_endings < 2) return FLOE_OK;
    const char *flag = floe_text_quotes_option(&lines->options);
    return floe_lines_refuse(lines, row->line, err,
                             "opens a quote that closes on line %" PRIu64
                             ", but those lines look like rows of their own: " SETTLE,
                             lines->number, flag, flag);
}
