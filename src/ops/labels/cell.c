/* Lists become arrays, and structs and maps objects. docs/labels.md has the table of the other types. */
#include "ops/labels/cell.h"

#include "pack/typed_value.h"
#include "util/json.h"
#include "util/text.h"

#include <openssl/evp.h>

enum { MICROSECOND_DIGITS = 6, DECIMAL_BYTES = 32, DECIMAL_DIGITS = 80, DAY_SECONDS = 86400 };

static bool column_type(floe_data_kind kind, floe_parquet_type *out) {
    switch (kind) {
    case FLOE_DATA_BOOLEAN: *out = FLOE_PARQUET_BOOLEAN; return true;
    case FLOE_DATA_INTEGER:
    case FLOE_DATA_UNSIGNED: *out = FLOE_PARQUET_INT64; return true;
    case FLOE_DATA_HALF:
    case FLOE_DATA_FLOAT: *out = FLOE_PARQUET_FLOAT; return true;
    case FLOE_DATA_DOUBLE: *out = FLOE_PARQUET_DOUBLE; return true;
    case FLOE_DATA_STRING:
    case FLOE_DATA_UUID: *out = FLOE_PARQUET_STRING; return true;
    case FLOE_DATA_DATE: *out = FLOE_PARQUET_DATE; return true;
    case FLOE_DATA_TIMESTAMP: *out = FLOE_PARQUET_TIMESTAMP; return true;
    default: return false;
    }
}

bool floe_cell_column(const floe_data_type *type, floe_parquet_field *out) {
    out->list = type->kind == FLOE_DATA_LIST;
    return column_type(out->list ? type->children->kind : type->kind, &out->type);
}

/* ---- Single values ---- */

static int64_t power_of_ten(int exponent) {
    int64_t power = 1;
    while (exponent-- > 0) power *= 10;
    return power;
}

static int64_t float_of_half(int64_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, exponent = half >> 10 & 0x1f, fraction = half & 0x3ff,
             bits;
    if (exponent) return sign | (exponent == 0x1f ? 0xff : exponent + 127 - 15) << 23 | fraction << 13;
    float small = (float)fraction * 0x1p-24F;
    memcpy(&bits, &small, sizeof bits);
    return sign | bits;
}

/* Puts the last digit first, and returns their count. Leaves `number` at 0. */
static size_t find_digits(uint8_t *number, size_t length, char *digits) {
    for (size_t count = 0, first = 0;;) {
        unsigned rest = 0;
        for (size_t i = first; i < length; i++) {
            rest = rest << 8 | number[i];
            number[i] = (uint8_t)(rest / 10);
            rest %= 10;
        }
        digits[count++] = (char)('0' + rest);
        while (first < length && !number[first]) first++;
        if (first == length) return count;
    }
}

static void spell_decimal(floe_buf *out, const floe_datum *value, int scale) {
    uint8_t size[DECIMAL_BYTES];
    char digits[DECIMAL_DIGITS];
    size_t length = value->bytes.len ? value->bytes.len : sizeof value->number;
    if (value->bytes.len)
        memcpy(size, value->bytes.data, length);
    else
        floe_store_be(size, (uint64_t)value->number, length);
    if (size[0] & 0x80) {
        floe_buf_byte(out, '-');
        for (size_t i = length, carry = 1; i--; carry = carry && !size[i])
            size[i] = (uint8_t)(~size[i] + carry);
    }
    int count = (int)find_digits(size, length, digits);
    for (int i = count > scale ? count : scale + 1; i--;) {
        floe_buf_byte(out, i < count ? (uint8_t)digits[i] : '0');
        if (i && i == scale) floe_buf_byte(out, '.');
    }
    if (scale < 0) floe_buf_printf(out, "e%d", -scale);
}

static void spell_seconds(floe_buf *out, int64_t number, int scale) {
    for (; scale && number % 10 == 0; scale--) number /= 10;
    spell_decimal(out, &(floe_datum){.number = number}, scale);
}

static bool spell_time_of_day(floe_buf *out, int64_t number, int scale) {
    int64_t second = power_of_ten(scale), minutes = number / second / 60;
    if (number < 0 || number > DAY_SECONDS * second) return false;
    number -= minutes * 60 * second;
    floe_buf_printf(out, "\"%02d:%02d:%s", (int)minutes / 60, (int)minutes % 60,
                    number < 10 * second ? "0" : "");
    spell_seconds(out, number, scale);
    floe_buf_byte(out, '"');
    return true;
}

static void spell_uuid(floe_buf *out, floe_view bytes) {
    floe_buf_byte(out, '"');
    for (size_t i = 0; i < bytes.len; i++)
        floe_buf_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes.data[i]);
    floe_buf_byte(out, '"');
}

static void spell_base64(floe_buf *out, floe_view bytes) {
    floe_buf_byte(out, '"');
    uint8_t *to = floe_buf_extend(out, (bytes.len + 2) / 3 * 4);
    if (to) EVP_EncodeBlock(to, bytes.data, (int)bytes.len);
    floe_buf_byte(out, '"');
}

static bool to_microseconds(floe_cell *cell, int scale, int64_t *number) {
    if (scale <= MICROSECOND_DIGITS)
        return !__builtin_mul_overflow(*number, power_of_ten(MICROSECOND_DIGITS - scale), number);
    int64_t unit = power_of_ten(scale - MICROSECOND_DIGITS), rest = *number % unit;
    cell->has_nanoseconds |= rest != 0;
    *number = *number / unit - (rest < 0);
    return true;
}

static const char too_long[] = "a value that takes its attributes past the limit of 1048576 bytes";
static const char out_of_years[] = "a date or timestamp outside the years 1 to 9999";

/* Returns the flaw, or NULL. */
static const char *spell(floe_cell *cell, floe_buf *out, const floe_data_type *type,
                         const floe_datum *value) {
    floe_parquet_value typed = {.number = value->number, .bytes = value->bytes};
    floe_parquet_type column;
    if (value->bytes.len > FLOE_MAX_ATTRIBUTES) return too_long;
    switch (type->kind) {
    case FLOE_DATA_UNSIGNED:
        cell->is_past_long |= value->number < 0;
        floe_buf_printf(out, "%" PRIu64, (uint64_t)value->number);
        return NULL;
    case FLOE_DATA_DECIMAL: spell_decimal(out, value, type->scale); return NULL;
    case FLOE_DATA_UUID: spell_uuid(out, value->bytes); return NULL;
    case FLOE_DATA_DURATION: spell_seconds(out, value->number, type->scale); return NULL;
    case FLOE_DATA_TIME:
        return spell_time_of_day(out, value->number, type->scale) ? NULL : "a time that lies outside the day";
    case FLOE_DATA_INTERVAL:
        floe_buf_printf(out, "{\"months\":%" PRId64 ",\"days\":%" PRId64 ",\"seconds\":", value->months,
                        value->days);
        spell_seconds(out, value->number, type->scale);
        floe_buf_byte(out, '}');
        return NULL;
    case FLOE_DATA_BYTES:
    case FLOE_DATA_FIXED_BYTES:
        cell->has_base64 = true;
        spell_base64(out, value->bytes);
        return NULL;
    case FLOE_DATA_HALF: typed.number = float_of_half(value->number); break;
    case FLOE_DATA_TIMESTAMP:
        if (!to_microseconds(cell, type->scale, &typed.number)) return out_of_years;
        break;
    default: break;
    }
    if (!column_type(type->kind, &column)) return "a value of a type that floeberg cannot read";
    if (floe_typed_spell(out, column, &typed)) return NULL;
    return column == FLOE_PARQUET_STRING ? "a string that is not valid UTF-8" : out_of_years;
}

static const char *spell_text(floe_cell *cell, const floe_data_type *type, const floe_datum *value) {
    floe_buf *text = cell->text;
    if (type->kind == FLOE_DATA_STRING || type->kind == FLOE_DATA_BYTES) {
        if (value->bytes.len > FLOE_MAX_PATH) return "a path past the limit of 4096 bytes";
        floe_buf_view_append(text, value->bytes);
        return NULL;
    }
    const char *flaw = spell(cell, text, type, value);
    if (flaw || text->failed) return flaw;
    if (floe_view_equal(floe_buf_view(text), floe_view_of("null"))) text->len = 0;
    if (text->len && text->data[0] == '"') memmove(text->data, text->data + 1, text->len -= 2);
    return NULL;
}

/* ---- Nesting ---- */

/* Whether what is open at `depth` is a map's struct of a key and a value. */
static bool is_entry(const floe_cell *cell, size_t depth) {
    return depth >= 2 && cell->open[depth - 2].type->kind == FLOE_DATA_MAP;
}

static void quote_key(floe_buf *out, size_t start) {
    floe_buf key = {0};
    if (out->failed || out->data[start] == '"') return;
    floe_buf_set(&key, floe_view_from(floe_buf_view(out), start), NULL);
    out->len = start;
    floe_buf_json_string(out, floe_buf_view(&key));
    out->failed |= key.failed;
    floe_buf_release(&key);
}

/* What comes before a value within another. */
static const char *spell_separator(floe_cell *cell, const floe_data_type *type) {
    floe_buf *out = cell->json;
    __typeof__(&cell->open[0]) outer = &cell->open[cell->depth - 1];
    bool is_first = !outer->count++;
    if (is_entry(cell, cell->depth)) {
        if (!is_first) quote_key(out, outer->start);
        if (!is_first) floe_buf_byte(out, ':');
        outer->start = out->len;
        return NULL;
    }
    if (!is_first) floe_buf_byte(out, ',');
    if (outer->type->kind != FLOE_DATA_STRUCT) return NULL;
    if (floe_utf8_valid_prefix(type->name) != type->name.len) return "a field whose name is not valid UTF-8";
    floe_buf_json_string(out, type->name);
    floe_buf_byte(out, ':');
    return NULL;
}

static const char *spell_event(floe_cell *cell, floe_data_event event, const floe_data_type *type,
                               const floe_datum *value) {
    floe_buf *out = cell->json;
    bool is_list = type->kind == FLOE_DATA_LIST;
    if (event == FLOE_EVENT_END) {
        if (!is_entry(cell, cell->depth--)) floe_buf_byte(out, is_list ? ']' : '}');
        return NULL;
    }
    if (out->len > FLOE_MAX_ATTRIBUTES || out->failed) return too_long;
    const char *flaw = cell->depth ? spell_separator(cell, type) : NULL;
    if (flaw) return flaw;
    if (value) return spell(cell, out, type, value);
    if (event == FLOE_EVENT_NULL) {
        floe_buf_text(out, "null");
        return NULL;
    }
    if (type->kind == FLOE_DATA_UNSUPPORTED) return "a value of a type that floeberg cannot read";
    cell->open[cell->depth].type = type;
    cell->open[cell->depth++].count = 0;
    if (!is_entry(cell, cell->depth)) floe_buf_byte(out, is_list ? '[' : '{');
    return NULL;
}

static floe_status take(void *self, floe_data_event event, const floe_data_type *type,
                        const floe_datum *value, floe_error *err) {
    floe_cell *cell = self;
    (void)err;
    /* A cell that is not spelled has no limit on its length, so its lists could go on for ever. */
    if (!cell->json && ++cell->depth > FLOE_MAX_ATTRIBUTES) cell->flaw = too_long;
    if (value && type == cell->bytes_type) cell->bytes = value->bytes;
    if (value && type == cell->text_type) cell->flaw = spell_text(cell, type, value);
    if (cell->json && !cell->flaw) cell->flaw = spell_event(cell, event, type, value);
    return cell->flaw ? FLOE_INVALID : FLOE_OK;
}

floe_data_visitor floe_cell_visitor(floe_cell *cell) {
    cell->bytes = (floe_view){0};
    cell->flaw = NULL;
    cell->depth = 0;
    return (floe_data_visitor){take, cell};
}
