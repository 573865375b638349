/* Finds where a table starts, and of which kind it is. */
#include "ops/labels/parse.h"

#include "format/text/csv.h"

enum { MOST_TITLE_LINES = 50 };

/* Whether `line` is `mark`, and then nothing or one of `next`. A title may start with a bracket too. */
static bool opens(floe_view line, uint8_t mark, const char *next) {
    if (!line.len || line.data[0] != mark) return false;
    line = floe_text_trim(floe_view_from(line, 1));
    return !line.len || strchr(next, line.data[0]);
}

/* Empty rows, and the line by which Excel names the separator. */
static bool says_nothing(const floe_lines *lines) {
    const char *text = (const char *)lines->line.data;
    return !text[strspn(text, " \t,;\"")] || !strncmp(text, "sep=", strlen("sep="));
}

/* The separator that makes `line` a header, or 0. `fullest` has, for each separator, the most cells with text
 * that a line so far had. Below as full a line, a word such as "image" is more likely a value than a name. */
static char find_separator(const floe_naming *naming, floe_view line, size_t *fullest) {
    floe_fit best = FLOE_FIT_NONE;
    char found = 0;
    for (size_t i = 0; i < strlen(FLOE_CSV_SEPARATORS); i++) {
        char separator = FLOE_CSV_SEPARATORS[i];
        floe_fit fit = FLOE_FIT_NONE;
        size_t filled = 0;
        if (!memchr(line.data, separator, line.len)) continue;
        for (floe_view rest = line, cell; floe_text_take_until(&rest, separator, &cell);) {
            cell = floe_csv_bare(cell);
            filled += cell.len > 0;
            fit = (floe_fit)floe_max(fit, floe_naming_fit(naming, cell));
        }
        if (fit > best && (fit >= FLOE_FIT_ANY_CASE || filled > fullest[i])) best = fit, found = separator;
        fullest[i] = (size_t)floe_max(fullest[i], filled);
    }
    return found;
}

/* Without a header: a tab, or else whichever separator comes first. */
static char first_separator(const floe_lines *lines) {
    const char *text = (const char *)lines->line.data;
    return (char)(strchr(text, '\t') ? '\t' : text[strcspn(text, FLOE_CSV_SEPARATORS)]);
}

static floe_status refuse_header(const floe_lines *lines, const floe_naming *naming, uint64_t line,
                                 const char *quoted, floe_error *err) {
    const floe_text_options *options = &lines->options;
    if (naming->is_given)
        return floe_lines_refuse(lines, line, err,
                                 "is no header, and none follows: no line has a column %s, and another after "
                                 "a comma, a semicolon, a tab or a bar. The line is %s",
                                 floe_quote_view(floe_buf_view(&naming->fields[0].name)), quoted);
    return floe_lines_refuse(
        lines, line, err,
        "is no header, and none follows: a table needs a column named path, file_name or the like, and "
        "another "
        "after a comma, a semicolon, a tab or a bar. Name the file's column with %sNAME, or build the path "
        "with "
        "%s'train/{NAME}.jpg'. In a table without a header, NAME is the column's number. The line is %s",
        floe_text_column_option(options), floe_text_template_option(options), quoted);
}

/* The lines since one that left a quote open. They are the header's start if a column's name has a line
 * break.
 */
typedef struct {
    floe_buf text;
    unsigned titles; /* above them */
} open_quote;

static bool has_odd_quotes(floe_view line) { return floe_csv_count_cells(line, '"') % 2 == 0; }

static bool starts_quoted_cell(floe_view line) {
    const uint8_t *quote = memchr(line.data, '"', line.len);
    return quote && (quote == line.data || strchr(FLOE_CSV_SEPARATORS, quote[-1]));
}

/* If the current line closes the open quote, makes it start with the line that opened that. */
static floe_status join_open_quote(floe_lines *lines, open_quote *open, unsigned *titles, floe_error *err) {
    bool was_open = open->text.len, is_odd = has_odd_quotes(lines->line);
    if (!was_open && !(is_odd && starts_quoted_cell(lines->line))) return FLOE_OK;
    if (!was_open) open->titles = *titles;
    if (was_open) floe_buf_byte(&open->text, '\n');
    floe_buf_view_append(&open->text, lines->line);
    FLOE_TRY(floe_buf_status(&open->text, err));
    if (was_open && is_odd) {
        lines->line = floe_view_of(floe_buf_string(&open->text));
        *titles = open->titles;
    }
    if ((was_open && is_odd) || open->text.len > lines->longest) open->text.len = 0;
    return FLOE_OK;
}

static floe_status parse(floe_lines *lines, floe_naming *naming, floe_label_sink sink, open_quote *open,
                         floe_error *err) {
    char title[FLOE_QUOTE_SIZE];
    uint64_t title_line = 0;
    size_t fullest[sizeof FLOE_CSV_SEPARATORS] = {0};
    bool has_header = !floe_naming_by_number(naming);
    lines->in_parts = true; /* a JSON array may be one line */
    for (unsigned titles = 0; titles <= MOST_TITLE_LINES; titles += !says_nothing(lines)) {
        FLOE_TRY(floe_lines_next(lines, err));
        if (lines->ended) break;
        floe_view line = floe_text_trim(lines->line);
        bool is_json = opens(line, '[', "{[]\"") || opens(line, '{', "\"'}");
        if (!is_json) FLOE_TRY(floe_lines_check_length(lines, err));
        if (!is_json && has_header) FLOE_TRY(join_open_quote(lines, open, &titles, err));
        if (!is_json && says_nothing(lines)) continue;
        char separator = (char)(is_json      ? 0
                                : has_header ? find_separator(naming, lines->line, fullest)
                                             : first_separator(lines));
        if ((is_json || separator) && titles)
            floe_lines_warn(lines, FLOE_GUESS_TITLE, lines->number,
                            "starts the table. Left out above it: %s%s", title,
                            titles > 1 ? " and more" : "");
        if (is_json) return floe_labels_parse_objects(lines, naming, sink, err);
        lines->in_parts = !separator;
        if (separator) return floe_labels_parse_cells(lines, separator, has_header, naming, sink, err);
        if (titles) continue;
        floe_quote_into(title, floe_text_trim(lines->line));
        title_line = lines->number;
    }
    if (!title_line) return floe_fail(err, FLOE_INVALID, "%.200s is empty", lines->options.name);
    return refuse_header(lines, naming, title_line, title, err);
}

floe_status floe_labels_parse(floe_lines *lines, floe_naming *naming, floe_label_sink sink, floe_error *err) {
    open_quote open = {0};
    floe_status s = parse(lines, naming, sink, &open, err);
    floe_buf_release(&open.text);
    return s;
}
