/* Decodes one record of any block. This is the inner loop of every seek, so it works on bare pointers.
 *
 * Each function takes the position `p` and the end of the block's records, and returns the next position, or
 * NULL for damage. The restart table puts at least five more bytes after `end`, so a few may be loaded before
 * the bounds are checked. */
#ifndef FLOE_REFTABLE_RECORD_H
#define FLOE_REFTABLE_RECORD_H

#include "format/reftable/format.h"

typedef struct {
    uint64_t prefix; /* how much of the previous key comes before `suffix` */
    floe_view suffix;
    unsigned kind;   /* the type of a ref or a log */
    uint64_t number; /* ref: the update index's delta. index: a position. object: how many positions */
    floe_view value; /* ref: its ids or target. object: its positions. log: all its data */
} floe_record;

/* Borrowed bytes may change at any moment. This keeps the compiler from loading a checked number again. */
REFTABLE_INLINE uint64_t floe_loaded_once(uint64_t value) {
    __asm__("" : "+r"(value));
    return value;
}

/* git's offset encoding. The result may lie just past `end`. */
REFTABLE_INLINE const uint8_t *floe_record_varint(const uint8_t *p, const uint8_t *end, uint64_t *out) {
    uint64_t byte = floe_loaded_once(*p++);
    *out = byte;
    if (__builtin_expect(byte < 0x80, 1)) return p;
    uint64_t value = byte & 0x7f;
    do {
        if (p >= end || value >= UINT64_MAX >> 7) return NULL;
        byte = floe_loaded_once(*p++);
        value = (value + 1) << 7 | (byte & 0x7f);
    } while (byte >= 0x80);
    *out = value;
    return p;
}

REFTABLE_INLINE const uint8_t *floe_record_bytes(const uint8_t *p, const uint8_t *end, uint64_t length,
                                                 floe_view *out) {
    if (p > end || length > (size_t)(end - p)) return NULL;
    *out = (floe_view){p, (size_t)length};
    return p + length;
}

REFTABLE_INLINE const uint8_t *floe_record_string(const uint8_t *p, const uint8_t *end, floe_view *out) {
    uint64_t length;
    return (p = floe_record_varint(p, end, &length)) ? floe_record_bytes(p, end, length, out) : NULL;
}

/* An empty suffix cannot follow the previous key, so a run of zeros is never taken for records. */
REFTABLE_INLINE const uint8_t *floe_record_key(const uint8_t *p, const uint8_t *end, floe_record *r) {
    uint64_t tag;
    if (!(p = floe_record_varint(p, end, &r->prefix)) || !(p = floe_record_varint(p, end, &tag)) || tag < 8)
        return NULL;
    r->kind = tag & 7;
    return floe_record_bytes(p, end, tag >> 3, &r->suffix);
}

static inline const uint8_t *floe_record_log_data(const uint8_t *p, const uint8_t *end, size_t id_length,
                                                  floe_reftable_log *log) {
    floe_view zone;
    if (!(p = floe_record_bytes(p, end, id_length, &log->old_id)) ||
        !(p = floe_record_bytes(p, end, id_length, &log->new_id)) ||
        !(p = floe_record_string(p, end, &log->committer)) ||
        !(p = floe_record_string(p, end, &log->email)) || !(p = floe_record_varint(p, end, &log->time_s)) ||
        !(p = floe_record_bytes(p, end, 2, &zone)))
        return NULL;
    log->zone = (int16_t)floe_load_be(zone.data, 2);
    return floe_record_string(p, end, &log->message);
}

REFTABLE_INLINE const uint8_t *floe_record_value(const uint8_t *p, const uint8_t *end, uint8_t block_type,
                                                 size_t id_length, floe_record *r) {
    const uint8_t *start = p;
    r->number = r->kind;
    switch (block_type) {
    case REF_BLOCK:
        if (!(p = floe_record_varint(p, end, &r->number))) return NULL;
        if (r->kind == FLOE_REFTABLE_SYMBOLIC) return floe_record_string(p, end, &r->value);
        return r->kind < FLOE_REFTABLE_SYMBOLIC ? floe_record_bytes(p, end, r->kind * id_length, &r->value)
                                                : NULL;
    case INDEX_BLOCK: p = floe_record_varint(p, end, &r->number); break;
    case OBJECT_BLOCK:
        if (!r->kind && !(start = p = floe_record_varint(p, end, &r->number))) return NULL;
        for (uint64_t i = 0, position; p && i < r->number; i++)
            p = p < end ? floe_record_varint(p, end, &position) : NULL;
        break;
    default:
        if (r->kind)
            p = r->kind == 1 ? floe_record_log_data(p, end, id_length, &(floe_reftable_log){0}) : NULL;
    }
    if (!p || p > end) return NULL;
    r->value = (floe_view){start, (size_t)(p - start)};
    return p;
}

REFTABLE_INLINE const uint8_t *floe_record_parse(const uint8_t *p, const uint8_t *end, uint8_t block_type,
                                                 size_t id_length, floe_record *r) {
    return (p = floe_record_key(p, end, r)) ? floe_record_value(p, end, block_type, id_length, r) : NULL;
}

#endif
