/* The C library is exact, but takes about a microsecond for a shortest form, and an embedding has hundreds of
 * numbers. So both directions first work in long double, with a bound on the error, and ask the library only
 * when the result lies too near a boundary to be sure. For a float, or few digits, a double will mostly do,
 * and is quicker still. Text for the library has no point, so the locale does not matter. */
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

enum { EXACT_DOUBLE_POWER = 22 };
static const double double_powers[EXACT_DOUBLE_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                             1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                             1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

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

/* Both operands are exact, so the one rounding gives the nearest double. A second gives the nearest float,
 * unless the first has ended halfway between two. */
static bool value_by_double(decimal d, bool single, double *out) {
    const uint64_t half_a_float = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
    if (FLT_EVAL_METHOD || d.digits >> DBL_MANT_DIG || llabs(d.exponent) > EXACT_DOUBLE_POWER) return false;
    double digits = (double)(int64_t)d.digits, power = double_powers[llabs(d.exponent)];
    double near = d.exponent < 0 ? digits / power : digits * power;
    *out = single ? (float)near : near;
    return !single || bits_of(near) % (2 * half_a_float) != half_a_float;
}

static double value_of(decimal d, bool single) {
    char text[48];
    double quick;
    if (value_by_double(d, single, &quick)) return quick;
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
    uint8_t first = text->len ? *text->data : 0;
    size_t length = (size_t)(first == '-') + (first == '+');
    *text = (floe_view){text->data + length, text->len - length};
    return first == '-';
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

static size_t take_digits(floe_view text, size_t at, uint64_t *digits) {
    uint64_t sum = *digits;
    for (; at < text.len && is_digit(text.data[at]); at++) sum = sum * 10 + (uint64_t)(text.data[at] - '0');
    *digits = sum;
    return at;
}

static bool has_many(floe_view digits) {
    size_t significant = 0;
    for (size_t i = 0; digits.len > WHOLE_DIGITS && i < digits.len; i++)
        significant += digits.data[i] != '.' && (significant || digits.data[i] != '0');
    return significant > WHOLE_DIGITS;
}

bool floe_real_parse(floe_view text, bool single, double *out) {
    bool negative = take_sign(&text);
    decimal d = {0};
    size_t whole = take_digits(text, 0, &d.digits);
    bool has_point = whole < text.len && text.data[whole] == '.';
    floe_view digits = {text.data, has_point ? take_digits(text, whole + 1, &d.digits) : whole};
    if (digits.len == has_point || !parse_exponent(floe_view_from(text, digits.len), &d.exponent))
        return false;
    d.exponent -= (int64_t)(digits.len - whole - has_point);
    double value = has_many(digits) ? value_of_many(digits, d.exponent, single) : value_of(d, single);
    *out = value * (1 - 2 * negative); /* no branch, since signs cannot be predicted */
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

/* The power of ten that puts all digits which `value` can need before the point. */
static int64_t shift_of(double value, bool single) {
    enum { BIAS = 1023, FRACTION_BITS = 52, LOG2_TIMES_4096 = 1233 };
    int64_t power_of_ten =
        ((int64_t)(bits_of(value) >> FRACTION_BITS) - BIAS + 4096) * LOG2_TIMES_4096 / 4096 - LOG2_TIMES_4096;
    return (single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG) - 1 - power_of_ten;
}

/* `*low` to `*high` are the numbers that will do. Drops digits while some are left, and returns how many. */
static int64_t drop_digits(uint64_t *low, uint64_t *high) {
    int64_t dropped = 0;
    for (; (*low + 9) / 10 <= *high / 10; dropped++) {
        *low = (*low + 9) / 10;
        *high /= 10;
    }
    return dropped;
}

/* Rounds down a number under 2^32 that may be off in its last bits. False if those decide. */
static bool round_down(double near, uint64_t *out) {
    const double doubt = 0x1p-18;
    *out = (uint64_t)(int64_t)(near - doubt);
    return *out == (uint64_t)(int64_t)(near + doubt);
}

/* As find_shortest, for a float of a usual size. */
static bool find_short_float(double value, decimal *out) {
    int64_t shift = shift_of(value, true);
    uint64_t low, high, nearest;
    if (shift < 0 || shift > EXACT_DOUBLE_POWER) return false;
    double factor = double_powers[shift];
    if (!round_down((value + neighbour(value, true, -1)) / 2 * factor + 1, &low) ||
        !round_down((value + neighbour(value, true, 1)) / 2 * factor, &high))
        return false;
    int64_t dropped = drop_digits(&low, &high);
    if (!round_down(value * factor / double_powers[dropped] + 0.5, &nearest)) return false;
    *out = (decimal){floe_min(floe_max(nearest, low), high), dropped - shift};
    return true;
}

/* No two numbers of up to 15 digits have one double, so one that parses back is the shortest. */
static bool find_short_double(double value, decimal *out) {
    int64_t shift = shift_of(value, false) - (DBL_DECIMAL_DIG + 1 - DBL_DIG);
    double parsed;
    if (shift < 0 || shift > EXACT_DOUBLE_POWER) return false;
    decimal d = {(uint64_t)(int64_t)(value * double_powers[shift] + 0.5), -shift};
    if (!value_by_double(d, false, &parsed) || parsed != value) return false;
    for (; d.digits % 10000 == 0; d.digits /= 10000) d.exponent += 4;
    for (; d.digits % 10 == 0; d.digits /= 10) d.exponent++;
    *out = d;
    return true;
}

/* Scales the numbers that round to `value` until there are whole ones among them, and then drops digits while
 * some are left. False if that is in doubt. */
static bool find_shortest(double value, bool single, decimal *out) {
    if ((single ? find_short_float : find_short_double)(value, out)) return true;
    int64_t shift = shift_of(value, single);
    double above = neighbour(value, single, 1);
    if (!can_scale(shift) || !isfinite(above)) return false;
    long double factor = scale(1, shift), exact = value * factor, doubt = exact * DOUBT;
    uint64_t low = (uint64_t)(int64_t)((exact + neighbour(value, single, -1) * factor) / 2 - doubt) + 1;
    uint64_t high = (uint64_t)(int64_t)((exact + above * factor) / 2 + doubt);
    int64_t dropped = drop_digits(&low, &high);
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

/* The eight digits of `number`, with the first in the lowest byte. All are split off side by side. */
static uint64_t eight_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f, pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;
    return tens | (pairs - tens * 10) << 8;
}

/* Writes the digits so that they stop at `end`, with up to seven zeros before them. Returns their count. */
static int64_t put_digits(uint64_t number, uint8_t *end) {
    enum { EIGHT_DIGITS = 100000000 };
    for (int64_t count = 8;; count += 8, number /= EIGHT_DIGITS) {
        uint64_t digits = eight_digits(number % EIGHT_DIGITS);
        floe_store_le(end - count, digits | 0x3030303030303030, 8);
        if (number < EIGHT_DIGITS) return count - __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    }
}

/* Copies are of a fixed length, which is quicker, and the surplus is overwritten or left past the end. */
void floe_buf_real(floe_buf *buf, double value, bool single) {
    enum { LEAST_POINT = -3, MOST_POINT = 16, COPIED = 24 };
    decimal d = {0};
    double size = fabs(value);
    if (size > 0 && !find_shortest(size, single, &d)) d = search_shortest(size, single);
    if (!floe_buf_reserve(buf, 2 * COPIED)) return;
    uint8_t padded[3 * COPIED], *end = padded + COPIED, *at = buf->data + buf->len;
    memset(padded, '0', sizeof padded);
    int64_t count = put_digits(d.digits, end), point = count + d.exponent; /* how many digits lie before it */
    bool scientific = point < LEAST_POINT || point > MOST_POINT;
    int64_t before = scientific ? 1 : point, after = count - before;
    *at = '-';
    at += signbit(value) != 0;
    *at = '0';
    if (before > 0) memcpy(at, end - count, COPIED);
    at += before > 0 ? before : 1;
    *at = '.';
    memcpy(at + 1, end - after, COPIED);
    at += after > 0 ? 1 + after : scientific ? 0 : 2;
    buf->len = (size_t)(at - buf->data);
    if (scientific) floe_buf_printf(buf, "e%+03" PRId64, point - 1);
}
