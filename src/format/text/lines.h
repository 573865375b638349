/* Reads a text that a person saved, as lines of UTF-8. */
#ifndef FLOE_FORMAT_TEXT_LINES_H
#define FLOE_FORMAT_TEXT_LINES_H

#include "util/buf.h"

#include <floeberg/labels.h>
#include <iconv.h>

/* What a warning is about. Each is given once. */
typedef enum {
    FLOE_GUESS_ENCODING,
    FLOE_GUESS_TITLE,
    FLOE_GUESS_CASE,
    FLOE_GUESS_ROW_NUMBERS,
    FLOE_GUESS_SHORT_ROW,
    FLOE_GUESS_SPACES,
    FLOE_GUESS_CELLS
} floe_guess;

/* The first line's end decides whether lines end in CR, or in LF and CRLF. The other kind stays in the line.
 */
typedef struct {
    floe_view line;  /* valid UTF-8 without NUL or a byte order mark. A NUL follows it */
    uint64_t number; /* from 1 */
    bool ended;      /* there was no further line */

    floe_text_options options;
    int descriptor;
    size_t longest;
    enum { FLOE_LINES_UNDECIDED, FLOE_LINES_LF, FLOE_LINES_CR, FLOE_LINES_NUL } ending;
    iconv_t converter,
        western; /* NULL until needed. The first is for the whole stream, the second for a line */
    uint64_t utf8_line, western_line; /* the first line that showed each encoding */
    floe_buf raw, text, converted;
    size_t at; /* in `text` */
    bool started, exhausted, undecodable;
    unsigned warned;
} floe_lines;

/* A line of more than `longest` bytes is refused. With `null_separated`, lines end in NUL and are any bytes.
 */
void floe_lines_init(floe_lines *lines, int descriptor, const floe_text_options *options, size_t longest,
                     bool null_separated);
void floe_lines_release(floe_lines *lines);
floe_status floe_lines_next(floe_lines *lines, floe_error *err);

/* Both say "line `number` of NAME", and go on with the format. */
void floe_lines_explain(const floe_lines *lines, uint64_t number, floe_error *err, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define floe_lines_refuse(lines, number, err, ...)                                                           \
    (floe_lines_explain(lines, number, err, __VA_ARGS__), FLOE_INVALID)
void floe_lines_warn(floe_lines *lines, floe_guess guess, uint64_t number, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Without spaces, tabs and no-break spaces at either end. */
floe_view floe_text_trim(floe_view text);

/* Without the "./" that `find` puts first, which no stored path has. */
static inline floe_view floe_text_path(floe_view path) {
    return path.len > 2 && floe_view_starts(path, floe_view_of("./")) ? floe_view_from(path, 2) : path;
}

#endif
