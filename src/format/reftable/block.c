/* Steps and seeks among the records of a loaded block. */
#include "format/reftable/block.h"

#include "util/cursor.h"

enum {
    SHORT_COPY = 16, /* a suffix up to this long is copied by one move, whatever its length */
};

void floe_block_set_damaged(const floe_block *b, const uint8_t *at, const char *what, floe_error *err) {
    uint64_t within = b->type == LOG_BLOCK ? 0 : (uint64_t)(at - b->data);
    floe_error_set_damaged(err, b->table->source->name, b->offset + within, "%s", what);
}

static floe_status grow_key(floe_block *b, const uint8_t *at, size_t length, floe_error *err) {
    if (length > REFTABLE_MAX_KEY) return floe_block_damaged(b, at, "a name is over 65,535 bytes long", err);
    floe_buf_clear(&b->key); /* which keeps the bytes */
    return floe_buf_reserve(&b->key, (length | 255) + SHORT_COPY) ? FLOE_OK : floe_no_memory(err);
}

REFTABLE_INLINE floe_status reserve_key(floe_block *b, const uint8_t *at, size_t length, floe_error *err) {
    if (length + SHORT_COPY < b->key.cap && length <= REFTABLE_MAX_KEY) return FLOE_OK;
    return grow_key(b, at, length, err);
}

/* Makes `r` the current record. The key's buffer has room, and holds the prefix. */
REFTABLE_INLINE void enter(floe_block *b, const floe_record *r, const uint8_t *at, const uint8_t *next) {
    uint8_t *to = b->key.data + r->prefix;
    if (r->suffix.len <= SHORT_COPY && b->end - r->suffix.data >= SHORT_COPY)
        memcpy(to, r->suffix.data, SHORT_COPY);
    else
        memcpy(to, r->suffix.data, r->suffix.len);
    to[r->suffix.len] = 0;
    b->key.len = (size_t)r->prefix + r->suffix.len;
    b->record.kind = r->kind;
    b->record.number = r->number;
    b->record.value = r->value;
    b->at = at;
    b->next = next;
}

REFTABLE_INLINE floe_status step(floe_block *b, uint8_t type, floe_error *err) {
    floe_record r;
    const uint8_t *at = b->next, *next = floe_record_parse(at, b->end, type, b->table->info.hash, &r);
    if (!next || r.prefix > (at == b->first ? 0 : b->key.len))
        return floe_block_damaged(b, at, "a record is damaged", err);
    if (r.prefix < b->key.len && b->key.data[r.prefix] >= r.suffix.data[0] &&
        !floe_key_before(floe_view_from(floe_buf_view(&b->key), (size_t)r.prefix), r.suffix))
        return floe_block_damaged(b, at, "a record is out of order", err);
    FLOE_TRY(reserve_key(b, at, (size_t)r.prefix + r.suffix.len, err));
    enter(b, &r, at, next);
    return FLOE_OK;
}

floe_status floe_block_step(floe_block *b, floe_error *err) {
    return b->type == REF_BLOCK ? step(b, REF_BLOCK, err) : step(b, b->type, err);
}

/* Finds `key` from `at` on, without building the keys on the way. The previous key is `previous` bytes long,
 * sorts before `key`, and has `shared` bytes in common with it. A record that keeps more than those keeps the
 * byte that was too low, and needs no comparing; in any other, the prefix is a prefix of `key`. */
REFTABLE_INLINE floe_status scan_as(floe_block *b, uint8_t type, const uint8_t *at, floe_view key,
                                    size_t previous, size_t shared, floe_error *err) {
    const uint8_t *end = b->end;
    size_t id_length = b->table->info.hash;
    for (const uint8_t *next; at < end; at = next) {
        floe_record r;
        next = floe_record_parse(at, end, type, id_length, &r);
        if (!next || r.prefix > previous) return floe_block_damaged(b, at, "a record is damaged", err);
        previous = (size_t)r.prefix + r.suffix.len;
        if (r.prefix > shared) continue;
        floe_view rest = floe_view_from(key, (size_t)r.prefix);
        size_t more = rest.len && rest.data[0] == r.suffix.data[0] ? floe_key_shared(r.suffix, rest) : 0;
        shared = (size_t)r.prefix + more;
        if (floe_key_before_at(r.suffix, rest, more)) continue;

        FLOE_TRY(reserve_key(b, at, previous, err));
        memcpy(b->key.data, key.data, (size_t)r.prefix);
        enter(b, &r, at, next);
        return FLOE_OK;
    }
    b->key.len = 0;
    b->at = b->next = end;
    return FLOE_OK;
}

static floe_status scan(floe_block *b, const uint8_t *at, floe_view key, size_t previous, size_t shared,
                        floe_error *err) {
    if (b->type == REF_BLOCK) return scan_as(b, REF_BLOCK, at, key, previous, shared, err);
    if (b->type == INDEX_BLOCK) return scan_as(b, INDEX_BLOCK, at, key, previous, shared, err);
    return scan_as(b, b->type, at, key, previous, shared, err);
}

/* The record at restart point `i` and its whole key, or NULL for damage. */
REFTABLE_INLINE const uint8_t *restart_key(const floe_block *b, size_t i, floe_view *key) {
    size_t offset = floe_block_restart(b, i);
    floe_record r;
    if (offset < (size_t)(b->first - b->data) || offset >= (size_t)(b->end - b->data) ||
        !floe_record_key(b->data + offset, b->end, &r) || r.prefix)
        return NULL;
    *key = r.suffix;
    return b->data + offset;
}

static floe_status bad_restart(const floe_block *b, size_t i, floe_error *err) {
    return floe_block_damaged(b, b->end + i * REFTABLE_RESTART, "a restart point is damaged", err);
}

/* Scans from the last restart point that is not past `key`: point `low`, which lies at `at`, or a later one.
 * Index blocks stay in the processor's cache. Others are often cold, so their misses are made to overlap. */
static floe_status search(floe_block *b, size_t low, const uint8_t *at, floe_view key, floe_error *err) {
    size_t high = b->restarts, span = (size_t)(b->end - b->data);
    bool cold = b->type != INDEX_BLOCK;
    if (cold) floe_block_prefetch_restarts(b, low + 1, (floe_view){b->data, span});
    const uint8_t *stop = b->end;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        floe_view there;
        const uint8_t *record = restart_key(b, middle, &there);
        if (!record) return bad_restart(b, middle, err);
        if (floe_key_before(key, there))
            high = middle, stop = record;
        else
            low = middle, at = record;
    }
    if (cold)
        for (ptrdiff_t i = REFTABLE_CACHE_LINE;
             i < stop - at && i <= REFTABLE_PREFETCHES * REFTABLE_CACHE_LINE; i += REFTABLE_CACHE_LINE)
            __builtin_prefetch(at + i);
    b->restart = high;
    return scan(b, at, key, 0, 0, err);
}

floe_status floe_block_seek(floe_block *b, floe_view key, floe_error *err) {
    return search(b, 0, b->first, key, err);
}

floe_status floe_block_seek_onward(floe_block *b, floe_view key, size_t shared, floe_error *err) {
    while (b->restart < b->restarts && floe_block_restart(b, b->restart) <= (size_t)(b->at - b->data))
        b->restart++;
    if (b->restart < b->restarts) {
        floe_view there;
        const uint8_t *record = restart_key(b, b->restart, &there);
        if (!record) return bad_restart(b, b->restart, err);
        if (!floe_key_before(key, there)) return search(b, b->restart, record, key, err);
    }
    return scan(b, b->next, key, b->key.len, shared, err);
}
