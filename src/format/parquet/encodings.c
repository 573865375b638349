/* The encodings of Parquet's Encodings.md. */
#include "format/parquet/encodings.h"

#include "format/parquet/codes.h"

enum { LENGTH_BYTES = 4, MOST_INDEX_BITS = 32 };

static bool take(floe_cursor *c, uint64_t length, floe_view *out) {
    return !floe_cursor_take(c, length, "", out, NULL);
}

static bool take_with_length(floe_cursor *c, floe_view *out) {
    return take(c, LENGTH_BYTES, out) && take(c, floe_load_le(out->data, LENGTH_BYTES), out);
}

static floe_cursor cursor_of(floe_view in) { return floe_cursor_at(in, "", 0); }

bool floe_parquet_runs_enter(floe_parquet_runs *r) {
    uint64_t head;
    floe_view value;
    if (floe_cursor_varint(&r->in, "", &head, NULL) || head > UINT32_MAX) return false;
    r->left = head >> 1;
    r->packed.len = r->at = r->value = 0;
    if (!(head & 1)) {
        if (!take(&r->in, (r->bits + 7) / 8, &value)) return false;
        if (value.len) r->value = (uint32_t)floe_load_le(value.data, value.len);
    } else {
        /* Some writers leave out the padding of the last group of eight. */
        take(&r->in, floe_min(r->left * r->bits, floe_cursor_left(&r->in)), &r->packed);
        r->left = r->bits ? (uint64_t)r->packed.len * 8 / r->bits : r->left * 8;
    }
    return r->left;
}

bool floe_parquet_can_decode(int32_t physical, int32_t encoding) {
    bool is_integer = physical == TYPE_INT32 || physical == TYPE_INT64;
    switch (encoding) {
    case ENCODING_PLAIN:
    case ENCODING_PLAIN_DICTIONARY:
    case ENCODING_DICTIONARY: return true;
    case ENCODING_RLE: return physical == TYPE_BOOLEAN;
    case ENCODING_DELTA: return is_integer;
    case ENCODING_DELTA_LENGTHS: return physical == TYPE_BYTE_ARRAY;
    case ENCODING_DELTA_STRINGS: return physical == TYPE_BYTE_ARRAY || physical == TYPE_FIXED;
    case ENCODING_SPLIT: return physical != TYPE_BOOLEAN && physical != TYPE_BYTE_ARRAY;
    default: return false;
    }
}

/* Leaves the cursor after the deltas. */
static bool open_lengths(floe_parquet_deltas *lengths, floe_cursor *c) {
    return floe_parquet_deltas_open(lengths, c->in, 64) && floe_parquet_deltas_end(*lengths, &c->in);
}

bool floe_parquet_values_open(floe_parquet_values *v, int32_t encoding, floe_view in) {
    v->encoding = encoding == ENCODING_PLAIN_DICTIONARY ? ENCODING_DICTIONARY : encoding;
    v->in = cursor_of(in);
    v->at = v->joined.len = 0;
    switch (v->encoding) {
    case ENCODING_DICTIONARY:
        if (!in.len || in.data[0] > MOST_INDEX_BITS) return false;
        v->runs = (floe_parquet_runs){cursor_of(floe_view_from(in, 1)), .bits = in.data[0]};
        return true;
    case ENCODING_RLE:
        if (!take_with_length(&v->in, &in)) return false;
        v->runs = (floe_parquet_runs){cursor_of(in), .bits = 1};
        return true;
    /* Some writers give the deltas of an INT32 a 33rd bit. */
    case ENCODING_DELTA: return floe_parquet_deltas_open(&v->deltas, in, 64);
    case ENCODING_DELTA_LENGTHS: return open_lengths(&v->deltas, &v->in);
    case ENCODING_DELTA_STRINGS:
        return open_lengths(&v->prefixes, &v->in) && open_lengths(&v->deltas, &v->in);
    case ENCODING_SPLIT: return in.len % v->width == 0;
    default: return true;
    }
}

static bool next_plain(floe_parquet_values *v, floe_datum *out) {
    if (v->width) return take(&v->in, v->width, &out->bytes);
    if (v->physical == TYPE_BYTE_ARRAY) return take_with_length(&v->in, &out->bytes);
    if (v->at / 8 >= v->in.in.len) return false;
    out->number = (int64_t)floe_parquet_bits(v->in.in, v->at++, 1);
    return true;
}

static bool next_in_dictionary(floe_parquet_values *v, floe_datum *out) {
    const floe_parquet_dictionary *d = &v->dictionary;
    if (!floe_parquet_runs_next(&v->runs) || v->runs.value >= d->count) return false;
    size_t index = v->runs.value;
    if (v->width) {
        out->bytes = (floe_view){d->bytes.data + index * v->width, v->width};
    } else if (v->physical == TYPE_BYTE_ARRAY) {
        const uint8_t *start = d->bytes.data + d->starts[index];
        out->bytes = (floe_view){start + LENGTH_BYTES, floe_load_le(start, LENGTH_BYTES)};
    } else {
        out->number = (int64_t)floe_parquet_bits(d->bytes, index, 1);
    }
    return true;
}

static bool next_by_length(floe_parquet_values *v, floe_view *out) {
    return floe_parquet_deltas_next(&v->deltas) && take(&v->in, (uint32_t)v->deltas.value, out);
}

static bool next_after_prefix(floe_parquet_values *v, floe_view *out) {
    if (!floe_parquet_deltas_next(&v->prefixes) || (uint32_t)v->prefixes.value > v->joined.len ||
        !next_by_length(v, out))
        return false;
    v->joined.len = (uint32_t)v->prefixes.value;
    floe_buf_view_append(&v->joined, *out);
    *out = floe_buf_view(&v->joined);
    return !v->joined.failed && (!v->width || out->len == v->width);
}

static bool next_split(floe_parquet_values *v, floe_view *out) {
    size_t count = v->in.in.len / v->width;
    if (v->at == count || !floe_buf_reserve(&v->joined, v->width)) return false;
    for (size_t i = 0; i < v->width; i++) v->joined.data[i] = v->in.in.data[i * count + v->at];
    v->at++;
    *out = (floe_view){v->joined.data, v->width};
    return true;
}

bool floe_parquet_values_next(floe_parquet_values *v, floe_datum *out) {
    bool found;
    *out = (floe_datum){.bytes = floe_view_at(NULL, 0)};
    switch (v->encoding) {
    case ENCODING_DICTIONARY: found = next_in_dictionary(v, out); break;
    case ENCODING_RLE:
        found = floe_parquet_runs_next(&v->runs);
        out->number = v->runs.value & 1;
        return found;
    case ENCODING_DELTA:
        found = floe_parquet_deltas_next(&v->deltas);
        out->number = v->physical == TYPE_INT32 ? (int32_t)v->deltas.value : (int64_t)v->deltas.value;
        return found;
    case ENCODING_DELTA_LENGTHS: return next_by_length(v, &out->bytes);
    case ENCODING_DELTA_STRINGS: return next_after_prefix(v, &out->bytes);
    case ENCODING_SPLIT: found = next_split(v, &out->bytes); break;
    default: found = next_plain(v, out);
    }
    if (!found) return false;
    switch (v->physical) {
    case TYPE_INT32: out->number = (int32_t)floe_load_le(out->bytes.data, 4); break;
    case TYPE_FLOAT: out->number = (int64_t)floe_load_le(out->bytes.data, 4); break;
    case TYPE_INT64:
    case TYPE_DOUBLE: out->number = (int64_t)floe_load_le(out->bytes.data, 8); break;
    default: return true;
    }
    out->bytes.len = 0;
    return true;
}
