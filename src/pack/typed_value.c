/* Converts JSON values to the types of columns, and spells them again. */
#include "pack/typed_value.h"

#include "pack/pack.h"
#include "util/iso_time.h"
#include "util/json.h"
#include "util/json_scan.h"
#include "util/real.h"
#include "util/text.h"

#include <math.h>
#include <strings.h>
#include <time.h>

#define SECOND_US INT64_C(1000000)
#define DAY_US (86400 * SECOND_US)

/* ---- Reading ---- */

static bool is(floe_view text, const char *word) { return floe_view_equal(text, floe_view_of(word)); }

static bool is_in_any_case(floe_view text, const char *word) {
    return text.len == strlen(word) && !strncasecmp((const char *)text.data, word, text.len);
}

bool floe_typed_unquote(floe_view json, floe_buf *text, floe_view *out) {
    if (json.len < 2 || *json.data != '"' || json.data[json.len - 1] != '"') return false;
    *out = (floe_view){json.data + 1, json.len - 2};
    if (!memchr(out->data, '\\', out->len)) return !memchr(out->data, '"', out->len);
    json_t *string = json_loadb((const char *)json.data, json.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    size_t start = text->len;
    if (string) floe_buf_append(text, json_string_value(string), json_string_length(string));
    *out = floe_view_from(floe_buf_view(text), start);
    json_decref(string);
    return string && !text->failed;
}

static bool parse_whole(floe_view text, int64_t *out) {
    bool negative = text.len && *text.data == '-', has_sign = negative || (text.len && *text.data == '+');
    uint64_t size;
    if (!floe_parse_decimal(floe_view_from(text, has_sign), &size) || size > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? 0 - size : size);
    return true;
}

/* pandas writes 3.0 for 3 in a column that has gaps. */
static bool read_long(floe_view text, floe_parquet_value *out) {
    floe_view rest = text, whole = text;
    if (parse_whole(text, &out->number)) return true;
    if ((out->null = is_in_any_case(text, "nan"))) return true;
    if (!memchr(text.data, '.', text.len)) return false;
    floe_view_split(&rest, '.', &whole);
    while (rest.len && *rest.data == '0') rest = floe_view_from(rest, 1);
    return !rest.len && parse_whole(whole, &out->number);
}

static int64_t bits_of(double value, bool single) {
    float narrow = single ? (float)value : 0;
    int32_t half;
    int64_t bits;
    memcpy(&half, &narrow, sizeof half);
    memcpy(&bits, &value, sizeof bits);
    return single ? half : bits;
}

static bool read_real(floe_view text, bool single, floe_parquet_value *out) {
    double value;
    int64_t whole;
    if (floe_real_parse(text, single, &value)) {
        /* A whole number that would be rounded is more likely an id than a measure. */
        if (fabs(value) >= 0x1p24 && parse_whole(text, &whole) &&
            (value >= 0x1p63 || (int64_t)value != whole))
            return false;
    } else {
        bool negative = text.len && *text.data == '-';
        text = floe_view_from(text, negative || (text.len && *text.data == '+'));
        if (!is_in_any_case(text, "inf") && !is_in_any_case(text, "infinity"))
            return out->null = is_in_any_case(text, "nan");
        value = negative ? -INFINITY : INFINITY;
    }
    out->number = bits_of(value, single);
    return true;
}

static bool read_boolean(floe_view text, int64_t *out) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "f", "t"};
    for (size_t i = 0; i < FLOE_COUNT(words); i++) {
        *out = (int64_t)(i % 2);
        if (is_in_any_case(text, words[i])) return true;
    }
    return false;
}

static bool read_time(floe_view text, int64_t unit_us, int64_t *out) {
    if (!floe_time_parse(text, out) || !floe_time_is_storable(*out) || *out % unit_us) return false;
    *out /= unit_us;
    return true;
}

bool floe_typed_read(floe_parquet_type type, floe_view json, floe_buf *text, floe_parquet_value *out) {
    bool quoted = json.len && *json.data == '"';
    *out = (floe_parquet_value){.null = is(json, "null"), .bytes = json};
    if (out->null) return true;
    if (quoted && !floe_typed_unquote(json, text, &out->bytes)) return false;
    floe_view plain = quoted ? floe_view_trim(out->bytes) : json;
    switch (type) {
    case FLOE_PARQUET_INT64: return read_long(plain, out);
    case FLOE_PARQUET_DOUBLE: return read_real(plain, false, out);
    case FLOE_PARQUET_FLOAT: return read_real(plain, true, out);
    case FLOE_PARQUET_BOOLEAN: return read_boolean(plain, &out->number);
    case FLOE_PARQUET_DATE: return read_time(plain, DAY_US, &out->number);
    case FLOE_PARQUET_TIMESTAMP: return read_time(plain, 1, &out->number);
    default:
        return quoted || is(json, "true") || is(json, "false") || floe_real_parse(json, false, &(double){0});
    }
}

bool floe_typed_open_list(floe_view json, floe_view *elements) {
    json = floe_view_trim(json);
    if (json.len < 2 || *json.data != '[' || json.data[json.len - 1] != ']') return false;
    *elements = floe_view_trim((floe_view){json.data + 1, json.len - 2});
    return true;
}

bool floe_typed_next_element(floe_view *elements, floe_view *out) {
    floe_json_skim skim = {0};
    floe_view rest = floe_view_trim(*elements);
    if (rest.len && *rest.data == '"') floe_json_skim_step(&skim, rest);
    const uint8_t *comma = memchr(rest.data + skim.at, ',', rest.len - skim.at);
    size_t length = comma ? (size_t)(comma - rest.data) : rest.len;
    *out = floe_view_trim((floe_view){rest.data, length});
    *elements = floe_view_from(rest, length + (comma != NULL));
    return comma;
}

/* ---- Spelling ---- */

static void spell_real(floe_buf *out, int64_t bits, bool single) {
    uint32_t half = (uint32_t)bits;
    float narrow;
    double value;
    memcpy(&narrow, &half, sizeof narrow);
    memcpy(&value, &bits, sizeof value);
    if (single) value = narrow;
    if (isfinite(value))
        floe_buf_real(out, value, single);
    else
        floe_buf_text(out, isnan(value) ? "null" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
}

static void spell_digits(floe_buf *out, char before, int64_t number, size_t count) {
    floe_buf_byte(out, (uint8_t)before);
    for (uint8_t *to = floe_buf_extend(out, count); to && count--; number /= 10)
        to[count] = (uint8_t)('0' + number % 10);
}

static bool spell_time(floe_buf *out, int64_t time_us, bool date_only) {
    if (!floe_time_is_storable(time_us)) return false;
    int64_t fraction = (time_us % SECOND_US + SECOND_US) % SECOND_US;
    time_t seconds = (time_t)((time_us - fraction) / SECOND_US);
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    spell_digits(out, '"', utc.tm_year + 1900, 4);
    spell_digits(out, '-', utc.tm_mon + 1, 2);
    spell_digits(out, '-', utc.tm_mday, 2);
    if (!date_only) {
        spell_digits(out, 'T', utc.tm_hour, 2);
        spell_digits(out, ':', utc.tm_min, 2);
        spell_digits(out, ':', utc.tm_sec, 2);
        if (fraction) spell_digits(out, '.', fraction, 6);
        floe_buf_byte(out, 'Z');
    }
    floe_buf_byte(out, '"');
    return true;
}

bool floe_typed_spell(floe_buf *out, floe_parquet_type type, const floe_parquet_value *value) {
    int64_t number = value->number;
    if (value->null) {
        floe_buf_text(out, "null");
        return true;
    }
    switch (type) {
    case FLOE_PARQUET_DOUBLE: spell_real(out, number, false); return true;
    case FLOE_PARQUET_FLOAT: spell_real(out, number, true); return true;
    case FLOE_PARQUET_BOOLEAN: floe_buf_text(out, number ? "true" : "false"); return true;
    case FLOE_PARQUET_DATE:
        return number <= INT64_MAX / DAY_US && number >= INT64_MIN / DAY_US &&
               spell_time(out, number * DAY_US, true);
    case FLOE_PARQUET_TIMESTAMP: return spell_time(out, number, false);
    case FLOE_PARQUET_INT32:
    case FLOE_PARQUET_INT64: floe_buf_text(out, floe_decimal(number)); return true;
    default:
        if (floe_utf8_valid_prefix(value->bytes) != value->bytes.len) return false;
        floe_buf_json_string(out, value->bytes);
        return true;
    }
}

/* ---- Packed lists ---- */

/* Each 32 bits take five bytes, which all have their top bit set: four with the other bits, and one with the
 * top bits. A null has all bits set, which would be NaN. */
enum { PACKED_WORD_BYTES = 5, TOP_BIT = 0x80 };
#define TOP_BITS UINT32_C(0x80808080)

void floe_typed_pack(floe_buf *out, floe_parquet_type type, const floe_parquet_value *element) {
    uint64_t bits = element->null ? UINT64_MAX : (uint64_t)element->number;
    for (int words = type == FLOE_PARQUET_FLOAT ? 1 : 2; words--; bits >>= 32) {
        uint32_t tops = (uint32_t)bits & TOP_BITS;
        uint8_t *to = floe_buf_extend(out, PACKED_WORD_BYTES);
        if (!to) return;
        floe_store_le(to, bits | TOP_BITS, 4);
        to[4] = (uint8_t)(TOP_BIT | tops >> 7 | tops >> 14 | tops >> 21 | tops >> 28);
    }
}

bool floe_typed_open_packed(floe_view json, floe_view *elements) {
    floe_view start = floe_view_of(FLOE_PACKED_START);
    if (json.len <= start.len || !floe_view_starts(json, start)) return false;
    *elements = (floe_view){json.data + start.len, json.len - start.len - strlen(FLOE_PACKED_END)};
    return true;
}

static uint32_t unpack_word(const uint8_t *bytes) {
    uint32_t tops = bytes[4] & 0xfu;
    return ((uint32_t)floe_load_le(bytes, 4) & ~TOP_BITS) |
           ((tops << 7 | tops << 14 | tops << 21 | tops << 28) & TOP_BITS);
}

bool floe_typed_unpack(floe_view *elements, floe_parquet_type type, floe_parquet_value *out) {
    bool single = type == FLOE_PARQUET_FLOAT;
    size_t length = single ? PACKED_WORD_BYTES : 2 * PACKED_WORD_BYTES;
    if (elements->len < length) return false;
    uint32_t low = unpack_word(elements->data);
    out->number = single ? (int32_t)low
                         : (int64_t)(low | (uint64_t)unpack_word(elements->data + PACKED_WORD_BYTES) << 32);
    out->null = out->number == -1;
    *elements = floe_view_from(*elements, length);
    return true;
}
