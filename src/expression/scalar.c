/* Makes the values that a filter compares, and compares them. */
#include "expression/scalar.h"

#include "pack/typed_value.h"
#include "util/iso_time.h"
#include "util/real.h"
#include "util/text.h"

#include <math.h>
#include <strings.h>

#define DAY_US (86400 * INT64_C(1000000))

/* ---- Making ---- */

floe_scalar floe_scalar_of_typed(floe_parquet_type type, int64_t number, floe_view text) {
    uint32_t half = (uint32_t)number;
    float narrow;
    double wide;
    memcpy(&narrow, &half, sizeof narrow);
    memcpy(&wide, &number, sizeof wide);
    switch (type) {
    case FLOE_PARQUET_BOOLEAN: return (floe_scalar){FLOE_SCALAR_BOOLEAN, .whole = number != 0};
    case FLOE_PARQUET_DATE: /* a damaged one may wrap */
        return (floe_scalar){FLOE_SCALAR_TIME, .whole = (int64_t)((uint64_t)(int32_t)half * DAY_US)};
    case FLOE_PARQUET_TIMESTAMP: return (floe_scalar){FLOE_SCALAR_TIME, .whole = number};
    case FLOE_PARQUET_INT32: return (floe_scalar){FLOE_SCALAR_LONG, .whole = (int32_t)half};
    case FLOE_PARQUET_INT64: return (floe_scalar){FLOE_SCALAR_LONG, .whole = number};
    case FLOE_PARQUET_DOUBLE: return (floe_scalar){FLOE_SCALAR_DOUBLE, .real = wide};
    case FLOE_PARQUET_FLOAT: return (floe_scalar){FLOE_SCALAR_FLOAT, .real = narrow};
    default: return floe_scalar_of_text(text);
    }
}

floe_scalar floe_scalar_of_bound(floe_parquet_type type, floe_view bound) {
    bool is_text = type == FLOE_PARQUET_STRING;
    if (!bound.len || (!is_text && bound.len != floe_parquet_width(type))) return (floe_scalar){0};
    return floe_scalar_of_typed(type, is_text ? 0 : (int64_t)floe_load_le(bound.data, bound.len), bound);
}

static bool read_typed(floe_view json, floe_parquet_type type, floe_scalar *out) {
    floe_buf unescaped = {0};
    floe_parquet_value value;
    bool fits = type != FLOE_PARQUET_STRING && floe_typed_read(type, json, &unescaped, &value);
    floe_buf_release(&unescaped);
    if (fits) *out = value.null ? (floe_scalar){0} : floe_scalar_of_typed(type, value.number, json);
    return fits;
}

floe_scalar floe_scalar_of_json(floe_view json, const floe_parquet_field *field) {
    floe_scalar value = {FLOE_SCALAR_DIGITS, .text = json};
    if (!json.len || *json.data == 'n') return (floe_scalar){0};
    if (*json.data == '[' || *json.data == '{') return (floe_scalar){FLOE_SCALAR_JSON, .text = json};
    if (field && read_typed(json, field->type, &value)) return value;
    if (*json.data == 't' || *json.data == 'f')
        return (floe_scalar){FLOE_SCALAR_BOOLEAN, .whole = *json.data == 't'};
    if (*json.data == '"' && json.len > 1) {
        value = floe_scalar_of_text((floe_view){json.data + 1, json.len - 2});
        value.escaped = memchr(value.text.data, '\\', value.text.len);
    } else if (!floe_real_parse(json, false, &value.real)) {
        value.kind = FLOE_SCALAR_JSON;
    }
    return value;
}

/* ---- What text spells ---- */

static bool is_word(floe_view text, const char *word) {
    return text.len == strlen(word) && !strncasecmp((const char *)text.data, word, text.len);
}

static bool parse_number(floe_view text, double *out) {
    text = floe_view_trim(text);
    if (floe_real_parse(text, false, out)) return true;
    bool negative = text.len && *text.data == '-';
    text = floe_view_from(text, negative);
    *out = negative ? -INFINITY : INFINITY;
    return is_word(text, "inf") || is_word(text, "infinity");
}

bool floe_scalar_number(const floe_scalar *value, double *out) {
    *out = value->real;
    switch (value->kind) {
    case FLOE_SCALAR_LONG: *out = (double)value->whole; return true;
    case FLOE_SCALAR_DOUBLE:
    case FLOE_SCALAR_FLOAT:
    case FLOE_SCALAR_DIGITS: return true;
    case FLOE_SCALAR_TEXT: return value->prepared ? value->spells_number : parse_number(value->text, out);
    default: return false;
    }
}

static bool time_of(const floe_scalar *value, int64_t *out) {
    *out = value->whole;
    if (value->kind != FLOE_SCALAR_TEXT) return value->kind == FLOE_SCALAR_TIME;
    return value->prepared ? value->spells_time : floe_time_parse(floe_view_trim(value->text), out);
}

static bool boolean_of(const floe_scalar *value, int64_t *out) {
    static const char *const words[] = {"false", "true", "no", "yes", "f", "t"};
    double number;
    *out = value->whole;
    if (value->kind == FLOE_SCALAR_BOOLEAN) return true;
    for (size_t i = 0; value->kind == FLOE_SCALAR_TEXT && i < FLOE_COUNT(words); i++) {
        *out = (int64_t)(i % 2);
        if (is_word(floe_view_trim(value->text), words[i])) return true;
    }
    if (!floe_scalar_number(value, &number)) return false;
    *out = number == 1;
    return number == 0 || number == 1;
}

void floe_scalar_prepare(floe_scalar *value) {
    if (value->kind != FLOE_SCALAR_TEXT || value->prepared) return;
    value->spells_number = parse_number(value->text, &value->real);
    value->spells_time = floe_time_parse(floe_view_trim(value->text), &value->whole);
    value->prepared = true;
}

/* ---- Comparing ---- */

static unsigned order_of(int sign) { return sign < 0 ? FLOE_LESS : sign ? FLOE_GREATER : FLOE_EQUAL; }

static unsigned compare_texts(const floe_scalar *a, const floe_scalar *b) {
    floe_view x = a->text, y = b->text;
    if (!a->escaped && !b->escaped) return order_of(floe_view_compare(x, y));
    while (x.len && y.len) {
        int sign = floe_order(floe_take_character(&x, a->escaped), floe_take_character(&y, b->escaped));
        if (sign) return order_of(sign);
    }
    return order_of(floe_order(x.len, y.len));
}

/* A number's digits before and after its point, without the zeros that say nothing. */
typedef struct {
    floe_view whole, fraction;
    char storage[FLOE_DECIMAL_SIZE];
} digits;

/* False for a number that has no exact digits: one of floating point, or with an exponent. */
static bool digits_of(const floe_scalar *value, digits *out) {
    if (value->kind == FLOE_SCALAR_DOUBLE || value->kind == FLOE_SCALAR_FLOAT) return false;
    floe_view text = value->kind == FLOE_SCALAR_LONG
                         ? floe_view_of(floe_decimal_into(out->storage, value->whole))
                         : floe_view_trim(value->text);
    if (memchr(text.data, 'e', text.len) || memchr(text.data, 'E', text.len)) return false;
    while (text.len && strchr("+-0", *text.data)) text = floe_view_from(text, 1);
    out->whole = text;
    out->fraction = floe_view_split(&text, '.', &out->whole) ? text : floe_view_of("");
    while (out->fraction.len && out->fraction.data[out->fraction.len - 1] == '0') out->fraction.len--;
    return true;
}

static double as_float(double value) { return isfinite((float)value) ? (float)value : value; }

static unsigned compare_numbers(const floe_scalar *a, double x, const floe_scalar *b, double y) {
    digits p, q;
    /* No float is 0.8, so the other side is rounded as a value for that column would have been. */
    if (a->kind == FLOE_SCALAR_FLOAT && b->kind != FLOE_SCALAR_DOUBLE) y = as_float(y);
    if (b->kind == FLOE_SCALAR_FLOAT && a->kind != FLOE_SCALAR_DOUBLE) x = as_float(x);
    if (x != y) return x < y ? FLOE_LESS : x > y ? FLOE_GREATER : 0;
    /* From here on, neighbouring whole numbers share a double. */
    if (fabs(x) < 0x1p53 || isinf(x) || !digits_of(a, &p) || !digits_of(b, &q)) return FLOE_EQUAL;
    int sign = floe_order(p.whole.len, q.whole.len);
    if (!sign) sign = floe_view_compare(p.whole, q.whole);
    if (!sign) sign = floe_view_compare(p.fraction, q.fraction);
    return order_of(x < 0 ? -sign : sign);
}

unsigned floe_scalar_compare(const floe_scalar *a, const floe_scalar *b) {
    int64_t i, j;
    double x, y;
    if (a->kind == FLOE_SCALAR_TEXT && b->kind == FLOE_SCALAR_TEXT) return compare_texts(a, b);
    if (a->kind == FLOE_SCALAR_TIME || b->kind == FLOE_SCALAR_TIME)
        return time_of(a, &i) && time_of(b, &j) ? order_of(floe_order_signed(i, j)) : 0;
    if (a->kind == FLOE_SCALAR_BOOLEAN || b->kind == FLOE_SCALAR_BOOLEAN)
        return boolean_of(a, &i) && boolean_of(b, &j) ? order_of(floe_order_signed(i, j)) : 0;
    return floe_scalar_number(a, &x) && floe_scalar_number(b, &y) ? compare_numbers(a, x, b, y) : 0;
}
