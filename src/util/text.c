/* Lower case, numbers and sizes as text, and formatted strings. */
#include "util/text.h"

#include "util/bytes.h"

#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

void floe_buf_lower_case(floe_buf *buf, floe_view text) {
    locale_t utf8 = floe_is_ascii(text) ? NULL : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    for (size_t at = 0, n; at < text.len; at += n) {
        uint8_t byte = text.data[at];
        wchar_t letter = 0;
        char lower[MB_LEN_MAX];
        n = utf8 && byte >= 0x80
                ? mbrtowc(&letter, (const char *)text.data + at, text.len - at, &(mbstate_t){0})
                : 1;
        if (letter) {
            floe_buf_append(buf, lower, wcrtomb(lower, (wchar_t)towlower((wint_t)letter), &(mbstate_t){0}));
        } else {
            floe_buf_byte(buf, byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte);
            n = 1;
        }
    }
    uselocale(before);
    if (utf8) freelocale(utf8);
}

/* A table, since every file has a checksum in hex, and no branch on its digits could be predicted. */
static const uint8_t digits_plus_one[256] = {['0'] = 1, 2,  3,          4,  5,  6,  7,  8,
                                             9,         10, ['a'] = 11, 12, 13, 14, 15, 16};

static bool parse_number(floe_view text, unsigned base, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = digits_plus_one[text.data[i]] - 1u;
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = value;
    return text.len > 0;
}

bool floe_parse_decimal(floe_view text, uint64_t *out) { return parse_number(text, 10, out); }

bool floe_parse_hex(floe_view text, uint64_t *out) { return parse_number(text, 16, out); }

const char *floe_decimal_into(char out[FLOE_DECIMAL_SIZE], int64_t value) {
    snprintf(out, FLOE_DECIMAL_SIZE, "%" PRId64, value);
    return out;
}

#define DIGITS "0123456789"

enum { MOST_DECIMALS = 6 };

/* The bytes in a unit such as "", "B", "M", "MiB" or "MB". 0 if it is none. */
static uint64_t parse_unit(const char *text) {
    static const char letters[] = "KkMmGgTt";
    if (!*text || !strcasecmp(text, "B")) return 1;
    const char *letter = strchr(letters, *text++);
    bool decimal = !strcasecmp(text, "B");
    if (!letter || (*text && !decimal && strcasecmp(text, "iB"))) return 0;
    uint64_t unit = 1;
    for (ptrdiff_t power = (letter - letters) / 2; power >= 0; power--) unit *= decimal ? 1000 : 1024;
    return unit;
}

static bool parse_size(const char *text, uint64_t *out) {
    uint64_t whole, fraction = 0, scale = 1;
    size_t digits = strspn(text, DIGITS);
    if (!floe_parse_decimal(floe_view_at(text, digits), &whole)) return false;
    text += digits;
    if (*text == '.') {
        digits = strspn(++text, DIGITS);
        if (digits > MOST_DECIMALS || !floe_parse_decimal(floe_view_at(text, digits), &fraction))
            return false;
        for (; digits; digits--, text++) scale *= 10;
    }
    uint64_t unit = parse_unit(text + (*text == ' '));
    if (!unit || (unit == 1 && scale > 1)) return false;
    return !__builtin_mul_overflow(whole, unit, out) &&
           !__builtin_add_overflow(*out, fraction * unit / scale, out);
}

floe_status floe_size_parse(const char *text, uint64_t *bytes, floe_error *err) {
    if (parse_size(text, bytes)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is not a size such as 500M, 1.5G or 10GB", floe_quote(text));
}

char *floe_format(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int n = vasprintf(&text, format, args);
    va_end(args);
    return n < 0 ? NULL : text;
}
