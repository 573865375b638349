/* Finds a text's encoding and its line ends. */
#include "format/text/lines.h"

#include "util/text.h"
#include "util/world.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NAME_ENCODING "save it as UTF-8, or name its encoding (--encoding)"

enum { PIECE = 32 << 10, POLL_MS = 100, MOST_GROWTH = 4 };

void floe_lines_init(floe_lines *l, int descriptor, const floe_text_options *options, size_t longest,
                     bool null_separated) {
    *l = (floe_lines){.descriptor = descriptor, .longest = longest};
    floe_sized_copy(&l->options, options);
    if (!l->options.name) l->options.name = "the input";
    if (null_separated) l->ending = FLOE_LINES_NUL;
}

void floe_lines_release(floe_lines *l) {
    if (l->converter) iconv_close(l->converter);
    if (l->western) iconv_close(l->western);
    floe_buf_release(&l->raw);
    floe_buf_release(&l->text);
    floe_buf_release(&l->converted);
}

__attribute__((format(printf, 4, 0))) static void
describe(const floe_lines *l, uint64_t number, floe_error *err, const char *format, va_list values) {
    char rest[sizeof err->message];
    vsnprintf(rest, sizeof rest, format, values);
    floe_error_set(err, FLOE_INVALID, "%s %" PRIu64 " of %.200s %s",
                   l->ending == FLOE_LINES_NUL ? "path" : "line", number, l->options.name, rest);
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

/* ---- Bytes ---- */

/* Appends a whole piece, unless the input ends. */
static floe_status read_piece(floe_lines *l, floe_buf *to, floe_error *err) {
    floe_world world = {.interrupted = l->options.interrupted, .interrupted_context = l->options.context};
    if (!floe_buf_reserve(to, PIECE)) return floe_no_memory(err);
    for (size_t end = to->len + PIECE; to->len < end && !l->exhausted;) {
        FLOE_TRY(floe_check_interrupt(&world, err));
        /* A read could sleep through a wish to stop. */
        if (l->descriptor >= 0 && !poll(&(struct pollfd){l->descriptor, POLLIN, 0}, 1, POLL_MS)) continue;
        FLOE_TRY(floe_check_interrupt(&world, err));
        ssize_t n = read(l->descriptor, to->data + to->len, end - to->len);
        if (n < 0 && errno != EINTR && errno != EAGAIN)
            return floe_fail_errno(err, errno, "cannot read %.200s", l->options.name);
        if (n > 0) to->len += (size_t)n;
        l->exhausted = !n;
    }
    return FLOE_OK;
}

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

/* A line end tells UTF-16 without a mark from paths that end in NUL. */
static bool is_unmarked_utf16(floe_view start, size_t upper) {
    if (start.len < 2 || start.data[upper] || !start.data[!upper]) return false;
    for (size_t at = 0; at + 1 < start.len; at += 2)
        if (!start.data[at + upper] && start.data[at + !upper] == '\n') return true;
    return false;
}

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
                 {"\x1f\x8b", 2, NULL, "compressed with gzip"},
                 {"\x28\xb5\x2f\xfd", 4, NULL, "compressed with zstd"}};
    const char *encoding = l->options.encoding;
    if (!encoding)
        encoding = is_unmarked_utf16(start, 1) ? "UTF-16LE" : is_unmarked_utf16(start, 0) ? "UTF-16BE" : NULL;
    for (size_t i = 0; i < FLOE_COUNT(signs); i++) {
        if (!floe_view_starts(start, floe_view_at(signs[i].bytes, signs[i].length))) continue;
        if (signs[i].kind)
            return floe_fail(err, FLOE_INVALID, "%.200s is %s: give it as plain text, such as CSV",
                             l->options.name, signs[i].kind);
        encoding = signs[i].encoding;
        break;
    }
    l->options.encoding = encoding;
    return encoding ? open_converter(encoding, &l->converter, err) : FLOE_OK;
}

static void keep_only(floe_buf *buf, floe_view end) {
    if (end.len) memmove(buf->data, end.data, end.len);
    buf->len = end.len;
}

static floe_status fill(floe_lines *l, floe_error *err) {
    keep_only(&l->text, floe_view_from(floe_buf_view(&l->text), l->at));
    l->at = 0;
    FLOE_TRY(read_piece(l, &l->raw, err));
    floe_view rest = floe_buf_view(&l->raw);
    if (!l->started && l->ending != FLOE_LINES_NUL) FLOE_TRY(choose_encoding(l, rest, err));
    l->started = true;
    if (l->converter) {
        int failure = convert(l->converter, &rest, &l->text);
        if (!failure && l->exhausted) convert(l->converter, &rest, &l->text);
        l->undecodable = failure && (failure != EINVAL || l->exhausted);
    } else {
        floe_buf_view_append(&l->text, rest);
        rest.len = 0;
    }
    keep_only(&l->raw, rest);
    return floe_buf_status(&l->text, err);
}

/* ---- Lines ---- */

/* The length of the first line of `text` with its end, or 0 if that is not in sight. */
static size_t find_end(floe_lines *l, floe_view text) {
    if (l->ending == FLOE_LINES_UNDECIDED) {
        size_t at = 0;
        while (at < text.len && text.data[at] != '\r' && text.data[at] != '\n') at++;
        while (at < text.len && text.data[at] == '\r') at++; /* a CRLF that was converted twice has two */
        if (at == text.len) return 0;
        l->ending = text.data[at] == '\n' ? FLOE_LINES_LF : FLOE_LINES_CR;
    }
    const uint8_t *end = memchr(text.data,
                                l->ending == FLOE_LINES_LF   ? '\n'
                                : l->ending == FLOE_LINES_CR ? '\r'
                                                             : 0,
                                text.len);
    return end ? (size_t)(end - text.data) + 1 : 0;
}

static floe_status check_bytes(const floe_lines *l, floe_view line, floe_error *err) {
    if (l->ending != FLOE_LINES_NUL && memchr(line.data, 0, line.len))
        return floe_lines_refuse(
            l, l->number, err,
            "holds a NUL: save it as UTF-8 text or, for a list whose paths end in NUL, give -0");
    if (line.len > l->longest)
        return floe_lines_refuse(l, l->number, err, "is longer than %zu bytes", l->longest);
    return FLOE_OK;
}

/* No Western word has five accented letters in a row. The words of other scripts would seem to. */
static bool could_be_western(floe_view line) {
    for (size_t i = 0, run = 0; i < line.len; i++)
        if ((run = line.data[i] >= 0xc0 ? run + 1 : 0) == 5) return false;
    return true;
}

static floe_status read_as_western(floe_lines *l, floe_error *err) {
    floe_view rest = l->line;
    if (!l->western) FLOE_TRY(open_converter("WINDOWS-1252", &l->western, err));
    floe_buf_clear(&l->converted);
    if (!could_be_western(rest) || convert(l->western, &rest, &l->converted))
        return floe_lines_refuse(l, l->number, err, "is neither UTF-8 nor Windows-1252: " NAME_ENCODING);
    FLOE_TRY(floe_buf_status(&l->converted, err));
    l->line = floe_view_of(floe_buf_string(&l->converted));
    floe_lines_warn(l, FLOE_GUESS_ENCODING, l->number,
                    "is not UTF-8, and is read as Windows-1252: %s. If that is wrong, " NAME_ENCODING,
                    floe_quote_view(l->line));
    return FLOE_OK;
}

static floe_status refuse_undecodable(const floe_lines *l, floe_error *err) {
    return floe_lines_refuse(l, l->number, err, "is not valid %.60s", l->options.encoding);
}

static floe_status decode(floe_lines *l, floe_error *err) {
    if (floe_is_ascii(l->line)) return FLOE_OK;
    bool is_utf8 = floe_utf8_valid_prefix(l->line) == l->line.len;
    if (l->converter && !is_utf8) return refuse_undecodable(l, err); /* iconv lets numbers past U+10FFFF by */
    uint64_t *first = is_utf8 ? &l->utf8_line : &l->western_line;
    if (!*first) *first = l->number;
    if (l->utf8_line && l->western_line)
        return floe_lines_refuse(l, l->western_line, err,
                                 "is not UTF-8, but line %" PRIu64 " is: save all of it as UTF-8",
                                 l->utf8_line);
    if (!is_utf8) return read_as_western(l, err);
    /* Not only on the first line: files get joined with cat. */
    if (floe_view_starts(l->line, floe_view_of(BYTE_ORDER_MARK)))
        l->line = floe_view_from(l->line, strlen(BYTE_ORDER_MARK));
    return FLOE_OK;
}

floe_status floe_lines_next(floe_lines *l, floe_error *err) {
    floe_view line;
    size_t length;
    for (l->number++; !(length = find_end(l, line = floe_view_from(floe_buf_view(&l->text), l->at)));) {
        if (l->undecodable) return refuse_undecodable(l, err);
        if (l->exhausted) break;
        FLOE_TRY(check_bytes(l, line, err));
        FLOE_TRY(fill(l, err));
    }
    l->line = floe_view_of("");
    if ((l->ended = !line.len)) return FLOE_OK;
    uint8_t *start = l->text.data + l->at;
    l->at += length ? length : line.len;
    if (length) line.len = length - 1;
    FLOE_TRY(check_bytes(l, line, err));
    while (l->ending != FLOE_LINES_NUL && line.len && line.data[line.len - 1] == '\r') line.len--;
    start[line.len] = 0;
    l->line = line;
    return l->ending == FLOE_LINES_NUL ? FLOE_OK : decode(l, err);
}
