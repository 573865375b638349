/* The C library is exact, but takes about a microsecond for a shortest form, and an embedding has hundreds of
 * numbers. So both directions first work in long double, with a bound on the error, and ask the library only
 * when the result lies too near a boundary to be sure. Text for the library has no point, so the locale does
 * not matter. */
#include "util/real.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXACT_POWER = 27, WHOLE_DIGITS = 19, DECIDING_DIGITS = 800, MOST_EXPONENT = 1 << 24 };
#define DOUBT (4 * LDBL_EPSILON)

static const long double powers[EXACT_POWER + 1] = {
    1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,  1e10L, 1e11L, 1e12L, 1e13L,
    1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L, 1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};

/* Under an emulator such as Valgrind, long double may have fewer bits than the compiler says. */
static bool can_scale(int64_t exponent) {
    volatile long double one = 1;
    return llabs(exponent) <= 2 * EXACT_POWER && one + LDBL_EPSILON > one;
}

static long double scale(long double value, int64_t exponent) {
    int64_t size = llabs(exponent);
    long double power = size <= EXACT_POWER ? powers[size] : powers[EXACT_POWER] * powers[size - EXACT_POWER];
    return exponent < 0 ? value / power : value * power;
}

static double narrow(long double value, bool single) { return single ? (double)(float)value : (double)value; }

static double ask_library(const char *text, bool single) {
    return single ? (double)strtof(text, NULL) : strtod(text, NULL);
}

/* `digits` times ten to the `exponent`. */
typedef struct {
    uint64_t digits;
    int64_t exponent;
} decimal;

static double value_of(decimal d, bool single) {
    char text[48];
    if (can_scale(d.exponent)) {
        long double near = scale((long double)d.digits, d.exponent);
        double low = narrow(near * (1 - DOUBT), single);
        if (low == narrow(near * (1 + DOUBT), single)) return low;
    }
    snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, d.digits, d.exponent);
    return ask_library(text, single);
}

/* ---- Parsing ---- */

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static bool take_sign(floe_view *text) {
    bool negative = text->len && *text->data == '-';
    if (negative || (text->len && *text->data == '+')) *text = floe_view_from(*text, 1);
    return negative;
}

static bool parse_exponent(floe_view text, int64_t *out) {
    *out = 0;
    if (!text.len) return true;
    if ((*text.data | ' ') != 'e') return false;
    text = floe_view_from(text, 1);
    bool negative = take_sign(&text);
    for (size_t i = 0; i < text.len; i++) {
        if (!is_digit(text.data[i])) return false;
        if (*out < MOST_EXPONENT) *out = *out * 10 + (text.data[i] - '0');
    }
    if (negative) *out = -*out;
    return text.len;
}

/* Digits past the deciding ones matter only by whether all are zero. */
static double value_of_many(floe_view digits, int64_t exponent, bool single) {
    char text[DECIDING_DIGITS + 32];
    size_t count = 0;
    bool more = false;
    for (const uint8_t *at = digits.data; at < digits.data + digits.len; at++) {
        if (*at == '.' || (*at == '0' && !count)) continue;
        if (count < DECIDING_DIGITS) {
            text[count++] = (char)*at;
        } else {
            more |= *at != '0';
            exponent++;
        }
    }
    snprintf(text + count, sizeof text - count, "%de%" PRId64, more, exponent - 1);
    return ask_library(text, single);
}

bool floe_real_parse(floe_view text, bool single, double *out) {
    bool negative = take_sign(&text), past_point = false;
    size_t end = 0, significant = 0, fraction = 0;
    decimal d = {0};
    for (; end < text.len; end++) {
        uint8_t byte = text.data[end];
        if (is_digit(byte)) {
            significant += significant || byte != '0';
            fraction += past_point;
            d.digits = d.digits * 10 + (uint64_t)(byte - '0');
        } else if (byte == '.' && !past_point) {
            past_point = true;
        } else {
            break;
        }
    }
    if (end == past_point || !parse_exponent(floe_view_from(text, end), &d.exponent)) return false;
    d.exponent -= (int64_t)fraction;
    double value = significant <= WHOLE_DIGITS
                       ? value_of(d, single)
                       : value_of_many((floe_view){text.data, end}, d.exponent, single);
    *out = negative ? -value : value;
    return isfinite(value);
}

/* ---- Printing ---- */

/* The number of the same width that lies `step` places from the positive `value`. */
static double neighbour(double value, bool single, int step) {
    if (single) {
        union {
            float real;
            int32_t bits;
        } f = {(float)value};
        f.bits += step;
        return f.real;
    }
    union {
        double real;
        int64_t bits;
    } d = {value};
    d.bits += step;
    return d.real;
}

/* Scales the numbers that round to `value` until there are whole ones among them, and then drops digits while
 * some are left. False if that is in doubt. */
static bool find_shortest(double value, bool single, decimal *out) {
    enum { BIAS = 1023, FRACTION_BITS = 52, LOG2_TIMES_4096 = 1233 };
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int64_t power_of_ten =
        ((int64_t)(bits >> FRACTION_BITS) - BIAS + 4096) * LOG2_TIMES_4096 / 4096 - LOG2_TIMES_4096;
    int64_t shift = (single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG) - 1 - power_of_ten;
    double above = neighbour(value, single, 1);
    if (!can_scale(shift) || !isfinite(above)) return false;
    long double factor = scale(1, shift), exact = value * factor, doubt = exact * DOUBT;
    uint64_t low = (uint64_t)(int64_t)((exact + neighbour(value, single, -1) * factor) / 2 - doubt) + 1;
    uint64_t high = (uint64_t)(int64_t)((exact + above * factor) / 2 + doubt);
    int64_t dropped = 0;
    for (; (low + 9) / 10 <= high / 10; dropped++) {
        low = (low + 9) / 10;
        high /= 10;
    }
    if (low < high) {
        long double half_up = exact / powers[dropped] + 0.5L;
        int64_t nearest = (int64_t)(half_up * (1 - DOUBT));
        if (nearest != (int64_t)(half_up * (1 + DOUBT))) return false;
        low = floe_min(floe_max((uint64_t)nearest, low), high);
    }
    *out = (decimal){low, dropped - shift};
    return value_of(*out, single) == value;
}

static decimal rounded_by_library(double value, int digits) {
    char text[48];
    const char *at = text;
    decimal d = {0};
    snprintf(text, sizeof text, "%.*e", digits - 1, value);
    for (; *at != 'e'; at++)
        if (is_digit((uint8_t)*at)) d.digits = d.digits * 10 + (uint64_t)(*at - '0');
    d.exponent = strtol(at + 1, NULL, 10) - (digits - 1);
    return d;
}

/* A shorter form of a normal number shows as zeros at the end of the first try. */
static decimal search_shortest(double value, bool single) {
    int digits = value < (single ? FLT_MIN : DBL_MIN) ? 1 : single ? FLT_DIG : DBL_DIG;
    decimal d;
    do d = rounded_by_library(value, digits++);
    while (digits <= DBL_DECIMAL_DIG && value_of(d, single) != value);
    for (; d.digits % 10 == 0; d.digits /= 10) d.exponent++;
    return d;
}

void floe_buf_real(floe_buf *buf, double value, bool single) {
    enum { LEAST_POINT = -3, MOST_POINT = 16, ROOM = 48 };
    decimal d = {0};
    double size = signbit(value) ? -value : value;
    if (size > 0 && !find_shortest(size, single, &d)) d = search_shortest(size, single);
    char text[ROOM], *end = text + ROOM, *at = end;
    int64_t point = d.exponent + 1, fraction = -d.exponent; /* how many digits lie before it, and after */
    while (point - d.exponent < WHOLE_DIGITS && (long double)d.digits >= powers[point - d.exponent]) point++;
    bool scientific = point < LEAST_POINT || point > MOST_POINT;
    if (scientific) {
        for (int64_t rest = llabs(point - 1); rest || end - at < 2; rest /= 10)
            *--at = (char)('0' + rest % 10);
        *--at = point > 0 ? '+' : '-';
        *--at = 'e';
        fraction = point - d.exponent - 1;
    } else {
        for (; fraction < 1; fraction++) d.digits *= 10;
    }
    for (int64_t place = 0; d.digits || place <= fraction; place++, d.digits /= 10) {
        if (place && place == fraction) *--at = '.';
        *--at = (char)('0' + d.digits % 10);
    }
    if (signbit(value)) *--at = '-';
    floe_buf_append(buf, at, (size_t)(end - at));
}
