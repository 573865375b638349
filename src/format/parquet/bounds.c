/* The bounds of columns. Engines decode that of a string, so a shortened one must be valid UTF-8. */
#include "format/parquet/parquet.h"

enum { LAST_CODE_POINT = 0x10ffff, FIRST_SURROGATE = 0xd800, PAST_SURROGATES = 0xe000 };

/* The start of the character that holds byte `at`. */
static size_t character_start(floe_view text, size_t at) {
    while (at && (text.data[at] & 0xc0) == 0x80) at--;
    return at;
}

static uint32_t decode(const uint8_t *from, size_t length) {
    uint32_t code = length == 1 ? from[0] : from[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) code = code << 6 | (from[i] & 0x3fU);
    return code;
}

static size_t encode(uint8_t *to, uint32_t code) {
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i; i--, code >>= 6) to[i] = (uint8_t)(0x80 | (code & 0x3f));
    to[0] = (uint8_t)(length == 1 ? code : 0xff00U >> length | code);
    return length;
}

void floe_parquet_bound_below(floe_view text, floe_parquet_bound *out) {
    out->exact = text.len <= FLOE_PARQUET_BOUND_BYTES;
    out->bytes =
        (floe_view){text.data, out->exact ? text.len : character_start(text, FLOE_PARQUET_BOUND_BYTES)};
}

void floe_parquet_bound_above(floe_view text, floe_parquet_bound *out) {
    floe_parquet_bound_below(text, out);
    if (out->exact) return;
    for (size_t end = out->bytes.len, start; end; end = start) {
        start = character_start(text, end - 1);
        size_t length = floe_utf8_length(floe_view_from(text, start));
        uint32_t next = length ? decode(text.data + start, length) + 1 : UINT32_MAX;
        if (next > LAST_CODE_POINT) continue;
        memcpy(out->storage, text.data, start);
        length = encode(out->storage + start, next == FIRST_SURROGATE ? PAST_SURROGATES : next);
        out->bytes = (floe_view){out->storage, start + length};
        return;
    }
    /* Nothing short lies above a run of U+10FFFF. */
    out->bytes = text;
    out->exact = true;
}

static int compare(floe_view a, floe_view b, floe_parquet_type type) {
    size_t width = floe_parquet_width(type);
    return width ? floe_parquet_order(type, floe_load_le(a.data, width), floe_load_le(b.data, width))
                 : floe_view_compare(a, b);
}

static void copy(floe_parquet_bound *to, const floe_parquet_bound *from) {
    *to = *from;
    if (from->bytes.data == from->storage) to->bytes.data = to->storage;
}

void floe_parquet_column_add(floe_parquet_column *total, const floe_parquet_column *chunk) {
    floe_parquet_type type = chunk->field.type;
    total->field = chunk->field;
    total->length += chunk->length;
    total->plain_length += chunk->plain_length;
    total->nulls += chunk->nulls;
    if (!chunk->upper.bytes.data) return; /* an empty string is a bound too */
    bool first = !total->upper.bytes.data;
    if (first || compare(chunk->lower.bytes, total->lower.bytes, type) < 0)
        copy(&total->lower, &chunk->lower);
    if (first || compare(chunk->upper.bytes, total->upper.bytes, type) > 0)
        copy(&total->upper, &chunk->upper);
}
