/* Turns bytes into UTF-8 with iconv, and finds the line ends. */
#include "format/text/lines.h"

#include "format/parquet/reader.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { MOST_GROWTH = 4, COPY_BYTES = 256 << 10 };

void floe_lines_init(floe_lines *l, int descriptor, const floe_text_options *options, size_t longest,
                     bool null_separated) {
    *l = (floe_lines){
        .input.descriptor = descriptor, .longest = longest, .unit = null_separated ? "path" : "line"};
    floe_sized_copy(&l->options, options);
    if (!l->options.name) l->options.name = "the input";
    if (!null_separated) return;
    l->ending = FLOE_LINES_NUL;
    l->input.kind = FLOE_INPUT_PLAIN;
    l->started = true;
}

void floe_lines_release(floe_lines *l) {
    if (l->converter) iconv_close(l->converter);
    if (l->marked) floe_close(l->input.descriptor);
    floe_text_input_release(&l->input);
    floe_buf_release(&l->raw);
    floe_buf_release(&l->text);
}

__attribute__((format(printf, 4, 0))) static void
describe(const floe_lines *l, uint64_t number, floe_error *err, const char *format, va_list values) {
    char rest[sizeof err->message];
    vsnprintf(rest, sizeof rest, format, values);
    if (!number)
        floe_error_set(err, FLOE_INVALID, "%.200s %s", l->options.name, rest);
    else
        floe_error_set(err, FLOE_INVALID, "%s %" PRIu64 " of %.200s %s", l->unit, number, l->options.name,
                       rest);
}

void floe_lines_explain(const floe_lines *l, uint64_t number, floe_error *err, const char *format, ...) {
    va_list values;
    va_start(values, format);
    describe(l, number, err, format, values);
    va_end(values);
}

void floe_lines_warn(floe_lines *l, floe_guess guess, uint64_t number, const char *format, ...) {
    if (!l->options.warn || l->warned >> guess & 1) return;
    l->warned |= 1U << guess;
    floe_error warning;
    va_list values;
    va_start(values, format);
    describe(l, number, &warning, format, values);
    va_end(values);
    l->options.warn(l->options.context, warning.message);
}

static size_t blank_length(const uint8_t *at, size_t room, bool backwards) {
    if (room && (at[-backwards] == ' ' || at[-backwards] == '\t')) return 1;
    return room >= 2 && !memcmp(backwards ? at - 2 : at, NO_BREAK_SPACE, 2) ? 2 : 0;
}

floe_view floe_text_trim(floe_view text) {
    for (size_t n; (n = blank_length(text.data, text.len, false));) text = floe_view_from(text, n);
    for (size_t n; (n = blank_length(text.data + text.len, text.len, true));) text.len -= n;
    return text;
}

bool floe_text_take_until(floe_view *rest, char mark, floe_view *part) {
    const uint8_t *found = memchr(rest->data, mark, rest->len);
    *part = (floe_view){rest->data, found ? (size_t)(found - rest->data) : rest->len};
    *rest = floe_view_from(*rest, part->len + (found != NULL));
    return found || part->len;
}

/* ---- Bytes ---- */

static floe_status open_converter(const char *encoding, iconv_t *out, floe_error *err) {
    /* A suffix such as //IGNORE would drop what cannot be read. */
    bool plain = *encoding && !strchr(encoding, '/');
    iconv_t converter = plain ? iconv_open("UTF-8", encoding) : NULL;
    if (plain && (intptr_t)converter != -1) {
        *out = converter;
        return FLOE_OK;
    }
    return floe_fail(err, FLOE_INVALID, "the encoding %s is unknown: 'iconv -l' lists them",
                     floe_quote(encoding));
}

/* Appends what it can of `*in`, and moves that on. Returns 0, or EILSEQ, or EINVAL for a cut character. */
static int convert(iconv_t converter, floe_view *in, floe_buf *out) {
    for (;;) {
        if (!floe_buf_reserve(out, MOST_GROWTH * in->len + 16)) return 0;
        char *from = (char *)in->data, *to = (char *)out->data + out->len;
        size_t room = out->cap - out->len - 1;
        /* Without input, it gives up a letter that it held back for an accent to follow. */
        int failure =
            iconv(converter, in->len ? &from : NULL, &in->len, &to, &room) == (size_t)-1 ? errno : 0;
        in->data = (const uint8_t *)from;
        out->len = (size_t)(to - (char *)out->data);
        if (failure != E2BIG) return failure;
    }
}

#define OTHER_WAYS_FOR_ARROW " (a table keeps its types as Parquet, or in Python as a frame)"

static floe_status choose_encoding(floe_lines *l, floe_view start, floe_error *err) {
    static const struct {
        const char *bytes;
        size_t length;
        const char *encoding, *kind;
    } signs[] = {{"\xff\xfe\0\0", 4, "UTF-32LE", NULL},
                 {"\0\0\xfe\xff", 4, "UTF-32BE", NULL},
                 {"\xff\xfe", 2, "UTF-16LE", NULL},
                 {"\xfe\xff", 2, "UTF-16BE", NULL},
                 {BYTE_ORDER_MARK, 3, "UTF-8", NULL},
                 {"PK\3\4", 4, NULL, "a workbook or a zip archive"},
                 {"\xd0\xcf\x11\xe0", 4, NULL, "a workbook"},
                 {"PAR1\x15", 5, NULL, "a Parquet file"},
                 {"ARROW1\0", 7, NULL, "an Arrow or Feather file" OTHER_WAYS_FOR_ARROW},
                 {"\xff\xff\xff\xff", 4, NULL, "a saved Arrow stream" OTHER_WAYS_FOR_ARROW},
                 {"\xfd\x37zXZ", 5, NULL, "compressed with xz"},
                 {"BZh91AY&SY", 10, NULL, "compressed with bzip2"}};
    const char *encoding = l->options.encoding ? l->options.encoding : "UTF-8";
    for (size_t i = 0; i < FLOE_COUNT(signs); i++) {
        if (!floe_view_starts(start, floe_view_at(signs[i].bytes, signs[i].length))) continue;
        if (signs[i].kind)
            return floe_fail(err, FLOE_INVALID, "%.200s is %s: give it as plain text, such as CSV",
                             l->options.name, signs[i].kind);
        encoding = signs[i].encoding;
        l->has_mark = true;
        break;
    }
    l->options.encoding = encoding;
    return open_converter(encoding, &l->converter, err);
}

static void keep_only(floe_buf *buf, floe_view end) {
    if (end.len) memmove(buf->data, end.data, end.len);
    buf->len = end.len;
}

static floe_status decode(floe_lines *l, floe_error *err) {
    floe_view rest = floe_buf_view(&l->raw);
    if (!l->started) FLOE_TRY(choose_encoding(l, rest, err));
    l->started = true;
    /* Valid UTF-8 needs no converting. iconv judges a piece that has anything else. */
    if (l->converter &&
        (strcasecmp(l->options.encoding, "UTF-8") || floe_utf8_valid_prefix(rest) != rest.len)) {
        int failure = convert(l->converter, &rest, &l->text);
        if (!failure && l->input.ended) convert(l->converter, &rest, &l->text);
        l->undecodable = failure && (failure != EINVAL || l->input.ended);
    } else {
        floe_buf_view_append(&l->text, rest);
        rest.len = 0;
    }
    keep_only(&l->raw, rest);
    return floe_buf_status(&l->text, err);
}

static floe_status fill(floe_lines *l, floe_error *err) {
    keep_only(&l->text, floe_view_from(floe_buf_view(&l->text), l->at));
    l->at = 0;
    FLOE_TRY(floe_text_input_read(&l->input, &l->options, &l->raw, err));
    return decode(l, err);
}

floe_status floe_lines_start(floe_lines *l, bool *is_parquet, floe_error *err) {
    FLOE_TRY(floe_text_input_read(&l->input, &l->options, &l->raw, err));
    return (*is_parquet = floe_parquet_is_start(floe_buf_view(&l->raw))) ? FLOE_OK : decode(l, err);
}

/* ---- Lines ---- */

static uint8_t end_byte(const floe_lines *l) {
    return l->ending == FLOE_LINES_NUL ? 0 : l->ending == FLOE_LINES_CR ? '\r' : '\n';
}

/* The length of the first line of `text` with its end, or 0 if that is not in sight. */
static size_t find_end(floe_lines *l, floe_view text) {
    if (l->ending == FLOE_LINES_UNDECIDED) {
        size_t at = l->searched;
        while (at < text.len && text.data[at] != '\r' && text.data[at] != '\n') at++;
        l->searched = at;
        while (at < text.len && text.data[at] == '\r') at++; /* a CRLF that was converted twice has two */
        if (at == text.len) return 0;
        l->ending = text.data[at] == '\n' ? FLOE_LINES_LF : FLOE_LINES_CR;
    }
    const uint8_t *end = memchr(text.data + l->searched, end_byte(l), text.len - l->searched);
    l->searched = text.len;
    return end ? (size_t)(end - text.data) + 1 : 0;
}

floe_status floe_lines_check_length(const floe_lines *l, floe_error *err) {
    if (!l->continues && l->line.len <= l->longest) return FLOE_OK;
    return floe_lines_refuse(l, l->number, err, "is longer than %zu bytes", l->longest);
}

static floe_status refuse_undecodable(const floe_lines *l, floe_error *err) {
    if (l->has_mark)
        return floe_lines_refuse(l, l->number, err,
                                 "is not valid %s, which its byte order mark names: save all of it as UTF-8",
                                 l->options.encoding);
    return floe_lines_refuse(
        l, l->number, err,
        "is not valid %.60s: save it as UTF-8, or name its encoding with %sNAME, such as "
        "cp1252 for Western text from Windows",
        l->options.encoding, floe_text_encoding_option(&l->options));
}

static floe_status check_text(floe_lines *l, floe_error *err) {
    if (memchr(l->line.data, 0, l->line.len))
        return floe_lines_refuse(
            l, l->number, err,
            "holds a NUL: save it as UTF-8, or name its encoding with %sNAME, such as utf-16le%s",
            floe_text_encoding_option(&l->options),
            floe_text_option(&l->options, ". For a list whose paths end in NUL, give -0", ""));
    /* iconv lets numbers past U+10FFFF by. */
    if (floe_utf8_valid_prefix(l->line) != l->line.len) return refuse_undecodable(l, err);
    /* Not only on the first line: files get joined with cat. */
    if (!l->continued && floe_view_starts(l->line, floe_view_of(BYTE_ORDER_MARK)))
        l->line = floe_view_from(l->line, strlen(BYTE_ORDER_MARK));
    return FLOE_OK;
}

floe_status floe_lines_next(floe_lines *l, floe_error *err) {
    floe_view line;
    size_t length;
    l->continued = l->continues;
    l->number += !l->continued;
    l->searched = 0;
    while (!(length = find_end(l, line = floe_view_from(floe_buf_view(&l->text), l->at)))) {
        if (l->undecodable) return refuse_undecodable(l, err);
        if (l->input.ended || line.len > l->longest) break;
        FLOE_TRY(fill(l, err));
    }
    l->line = floe_view_of("");
    l->continues = !length && !l->input.ended;
    if ((l->ended = !line.len)) return FLOE_OK;
    uint8_t *start = l->text.data + l->at;
    l->at += length ? length : line.len;
    if (length) line.len = length - 1;
    for (; l->ending != FLOE_LINES_NUL && line.len && line.data[line.len - 1] == '\r'; line.len--)
        l->has_cr = true;
    start[line.len] = 0;
    l->line = line;
    if (l->ending != FLOE_LINES_NUL) FLOE_TRY(check_text(l, err));
    return l->in_parts ? FLOE_OK : floe_lines_check_length(l, err);
}

/* ---- Reading twice ---- */

static floe_status copy_rest(floe_lines *l, int copy, floe_buf *pending, floe_error *err) {
    while (!l->ended) {
        floe_buf_view_append(pending, l->line);
        floe_buf_byte(pending, end_byte(l));
        FLOE_TRY(floe_buf_status(pending, err));
        FLOE_TRY(floe_lines_next(l, err));
        if (pending->len < COPY_BYTES && !l->ended) continue;
        FLOE_TRY(floe_scratch_write(copy, floe_buf_view(pending), err));
        floe_buf_clear(pending);
    }
    return FLOE_OK;
}

floe_status floe_lines_mark(floe_lines *l, floe_error *err) {
    uint64_t first = l->number;
    floe_buf pending = {0};
    int copy;
    FLOE_TRY(floe_scratch_open(&copy, err));
    floe_status s = copy_rest(l, copy, &pending, err);
    floe_buf_release(&pending);
    l->marked = first;
    l->input.descriptor = copy;
    iconv_close(l->converter);
    l->converter = NULL;
    return s ? s : floe_lines_rewind(l, err);
}

floe_status floe_lines_rewind(floe_lines *l, floe_error *err) {
    if (lseek(l->input.descriptor, 0, SEEK_SET))
        return floe_fail_errno(err, errno, "cannot read a temporary file");
    floe_text_input_release(&l->input);
    l->input = (floe_text_input){.descriptor = l->input.descriptor, .kind = FLOE_INPUT_PLAIN};
    l->at = l->text.len = l->raw.len = 0;
    l->number = l->marked - 1;
    return floe_lines_next(l, err);
}
