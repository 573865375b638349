/* Reads a text that a person saved, as lines of UTF-8. */
#ifndef FLOE_FORMAT_TEXT_LINES_H
#define FLOE_FORMAT_TEXT_LINES_H

#include "format/text/input.h"

#include <iconv.h>

/* What a warning is about. Each is given once. */
typedef enum {
    FLOE_GUESS_TITLE,
    FLOE_GUESS_CASE,
    FLOE_GUESS_ROW_NUMBERS,
    FLOE_GUESS_SHORT_ROW,
    FLOE_GUESS_SPACES,
    FLOE_GUESS_CELLS,
    FLOE_GUESS_PAST_LONG,
    FLOE_GUESS_BASE64,
    FLOE_GUESS_NANOSECONDS,
    FLOE_GUESS_NO_FILE
} floe_guess;

/* The first line's end decides whether lines end in CR, or in LF and CRLF. The other kind stays in the line.
 */
typedef struct {
    floe_view line;  /* valid UTF-8 without NUL or a byte order mark. A NUL follows it */
    uint64_t number; /* from 1 */
    bool ended;      /* there was no further line */
    /* Set `in_parts` to get a line that is too long in several parts, and no refusal. */
    bool in_parts, continues, continued; /* the last two: in the next part, and from the one before */
    const char *unit;                    /* what messages call a line */

    floe_text_options options;
    floe_text_input input;
    size_t longest;
    enum { FLOE_LINES_UNDECIDED, FLOE_LINES_LF, FLOE_LINES_CR, FLOE_LINES_NUL } ending;
    iconv_t converter; /* NULL for bytes that are taken as they are */
    floe_buf raw, text;
    size_t at, searched; /* in `text`, and from there: how much is known to hold no line end */
    bool started, has_mark, undecodable;
    bool has_cr;     /* a line has ended in CRLF */
    uint64_t marked; /* the first line of the copy that is being read, or 0 */
    unsigned warned;
} floe_lines;

/* A line of more than `longest` bytes is refused. With `null_separated`, lines end in NUL and are any bytes.
 */
void floe_lines_init(floe_lines *lines, int descriptor, const floe_text_options *options, size_t longest,
                     bool null_separated);
void floe_lines_release(floe_lines *lines);
/* May come before the first line. If the input is Parquet, it has no lines: `raw` then holds its first bytes,
 * and `input` gives the rest. */
floe_status floe_lines_start(floe_lines *lines, bool *is_parquet, floe_error *err);
floe_status floe_lines_next(floe_lines *lines, floe_error *err);
/* Refuses the current line if only `in_parts` let it pass. */
floe_status floe_lines_check_length(const floe_lines *lines, floe_error *err);

/* Once for a text: copies the current line and all after it to a temporary file, and goes on there. */
floe_status floe_lines_mark(floe_lines *lines, floe_error *err);
/* Makes the marked line the current one again. */
floe_status floe_lines_rewind(floe_lines *lines, floe_error *err);

/* Both say "line `number` of NAME", or for 0 just the name, and go on with the format. */
void floe_lines_explain(const floe_lines *lines, uint64_t number, floe_error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define floe_lines_refuse(lines, number, err, ...)                                                           \
    (floe_lines_explain(lines, number, err, __VA_ARGS__), FLOE_INVALID)
void floe_lines_warn(floe_lines *lines, floe_guess guess, uint64_t number, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* How a message names an option, up to its value. `options` is any struct with floe_text_options' flags. */
#define floe_text_option(options, flag, field) ((options)->flags & FLOE_TEXT_NAME_FLAGS ? (flag) : (field))
#define floe_text_encoding_option(options) floe_text_option(options, "--encoding ", "encoding=")
#define floe_text_column_option(options) floe_text_option(options, "--path-column ", "path_column=")
#define floe_text_template_option(options) floe_text_option(options, "--path-template ", "path_template=")
#define floe_text_root_option(options) floe_text_option(options, "--path-root ", "path_root=")
#define floe_text_quotes_option(options) floe_text_option(options, "--quotes ", "quotes=")

/* Moves what comes before the first `mark`, or all, from `*rest` to `*part`. False once nothing is left: an
 * empty last part is not given. */
bool floe_text_take_until(floe_view *rest, char mark, floe_view *part);

/* Without spaces, tabs and no-break spaces at either end. */
floe_view floe_text_trim(floe_view text);

/* Without the "./" that `find` puts first, which no stored path has. */
static inline floe_view floe_text_path(floe_view path) {
    return path.len > 2 && floe_view_starts(path, floe_view_of("./")) ? floe_view_from(path, 2) : path;
}

#endif
