/* Bitmaps of 64-bit positions, on CRoaring's 32-bit ones. */
#include "format/dv/bitmap.h"

#include "util/buf.h"

#include <stdlib.h>

/* CRoaring renamed its iterator in the release that brought this header. Its version is no macro. */
#if !__has_include(<roaring/roaring64.h>)
#define roaring_iterator_init roaring_init_iterator
#define roaring_uint32_iterator_move_equalorlarger roaring_move_uint32_iterator_equalorlarger
#define roaring_uint32_iterator_read roaring_read_uint32_iterator
#endif

enum { BATCH = 512 }; /* positions that go to or from CRoaring at once */

static uint32_t key_of(uint64_t position) { return (uint32_t)(position >> 32); }
static int64_t position_of(uint32_t key, uint32_t low) { return (int64_t)((uint64_t)key << 32 | low); }
static size_t part_count(const floe_bitmap *bitmap) { return bitmap ? bitmap->count : 0; }

/* The index of the first part whose key is not below `key`. */
static size_t seek(const floe_bitmap *bitmap, uint32_t key) {
    size_t low = 0, high = part_count(bitmap);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bitmap->parts[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL if there is no such part, as for a negative position. */
roaring_bitmap_t *floe_bitmap_lows(const floe_bitmap *bitmap, int64_t position) {
    size_t at = seek(bitmap, key_of(position));
    return at < part_count(bitmap) && bitmap->parts[at].key == key_of(position) ? bitmap->parts[at].lows
                                                                                : NULL;
}

floe_status floe_bitmap_new(floe_bitmap **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_bitmap){0};
    return FLOE_OK;
}

floe_status floe_bitmap_copy(const floe_bitmap *bitmap, floe_bitmap **out, floe_error *err) {
    FLOE_TRY(floe_bitmap_new(out, err));
    floe_status s = floe_bitmap_union(*out, bitmap, err);
    if (!s) return FLOE_OK;
    floe_bitmap_free(*out);
    *out = NULL;
    return s;
}

void floe_bitmap_free(floe_bitmap *bitmap) {
    if (!bitmap) return;
    for (size_t i = 0; i < bitmap->count; i++) roaring_bitmap_free(bitmap->parts[i].lows);
    free(bitmap->parts);
    free(bitmap);
}

floe_status floe_bitmap_append(floe_bitmap *bitmap, uint32_t key, roaring_bitmap_t *lows, floe_error *err) {
    if (!lows) return floe_no_memory(err);
    if (!floe_array_reserve(bitmap->parts, bitmap->cap, bitmap->count + 1)) {
        roaring_bitmap_free(lows);
        return floe_no_memory(err);
    }
    bitmap->parts[bitmap->count++] = (floe_bitmap_part){key, lows};
    return FLOE_OK;
}

/* `missing` is a list of keys, each a uint32_t. */
static void note_if_missing(floe_buf *missing, const floe_bitmap *bitmap, uint32_t key) {
    if (!floe_bitmap_lows(bitmap, position_of(key, 0))) floe_buf_append(missing, &key, sizeof key);
}

static int by_key(const void *a, const void *b) {
    return floe_order(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Makes an empty part for each key, in one pass however many they are, and releases the list. */
static floe_status make_missing(floe_bitmap *bitmap, floe_buf *missing, floe_error *err) {
    uint32_t *keys = (void *)missing->data;
    size_t count = missing->len / sizeof *keys;
    floe_bitmap fresh = {0};
    floe_status s = floe_buf_status(missing, err);
    if (count) qsort(keys, count, sizeof *keys, by_key);
    for (size_t i = 0; i < count && !s; i++) {
        if (i && keys[i] == keys[i - 1]) continue;
        s = floe_array_reserve(bitmap->parts, bitmap->cap, bitmap->count + fresh.count + 1)
                ? floe_bitmap_append(&fresh, keys[i], roaring_bitmap_create(), err)
                : floe_no_memory(err);
    }
    size_t old = bitmap->count, to = bitmap->count += fresh.count;
    while (fresh.count) {
        bool old_is_last = old && bitmap->parts[old - 1].key > fresh.parts[fresh.count - 1].key;
        bitmap->parts[--to] = old_is_last ? bitmap->parts[--old] : fresh.parts[--fresh.count];
    }
    free(fresh.parts);
    floe_buf_release(missing);
    return s;
}

floe_status floe_bitmap_prepare(floe_bitmap *bitmap, const int64_t *positions, size_t count, int64_t most,
                                floe_error *err) {
    floe_buf missing = {0};
    uint32_t previous = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        if (positions[i] < 0 || positions[i] > most) {
            floe_buf_release(&missing);
            return floe_fail(err, FLOE_INVALID, "the position %" PRId64 " is not from 0 to %" PRId64,
                             positions[i], most);
        }
        if (key_of(positions[i]) != previous)
            note_if_missing(&missing, bitmap, previous = key_of(positions[i]));
    }
    return make_missing(bitmap, &missing, err);
}

floe_status floe_bitmap_add(floe_bitmap *bitmap, int64_t position, floe_error *err) {
    roaring_bitmap_t *lows = floe_bitmap_lows(bitmap, position);
    if (!lows) return floe_bitmap_add_many(bitmap, &position, 1, err);
    roaring_bitmap_add(lows, (uint32_t)position);
    return FLOE_OK;
}

floe_status floe_bitmap_add_many(floe_bitmap *bitmap, const int64_t *positions, size_t count,
                                 floe_error *err) {
    FLOE_TRY(floe_bitmap_prepare(bitmap, positions, count, INT64_MAX, err));
    for (size_t i = 0; i < count;) {
        int64_t first = positions[i];
        uint32_t lows[BATCH];
        size_t n = 0;
        while (n < BATCH && i < count && key_of(positions[i]) == key_of(first))
            lows[n++] = (uint32_t)positions[i++];
        roaring_bitmap_add_many(floe_bitmap_lows(bitmap, first), n, lows);
    }
    return FLOE_OK;
}

floe_status floe_bitmap_union(floe_bitmap *bitmap, const floe_bitmap *other, floe_error *err) {
    if (!other || other == bitmap) return FLOE_OK;
    floe_buf missing = {0};
    for (size_t i = 0; i < other->count; i++) note_if_missing(&missing, bitmap, other->parts[i].key);
    FLOE_TRY(make_missing(bitmap, &missing, err));
    for (size_t i = 0; i < other->count; i++)
        roaring_bitmap_or_inplace(floe_bitmap_lows(bitmap, position_of(other->parts[i].key, 0)),
                                  other->parts[i].lows);
    return FLOE_OK;
}

bool floe_bitmap_contains(const floe_bitmap *bitmap, int64_t position) {
    const roaring_bitmap_t *lows = floe_bitmap_lows(bitmap, position);
    return lows && roaring_bitmap_contains(lows, (uint32_t)position);
}

static int64_t count_in_first(const floe_bitmap *bitmap, size_t parts) {
    uint64_t sum = 0;
    for (size_t i = 0; i < parts; i++) sum += roaring_bitmap_get_cardinality(bitmap->parts[i].lows);
    return (int64_t)sum;
}

int64_t floe_bitmap_cardinality(const floe_bitmap *bitmap) {
    return count_in_first(bitmap, part_count(bitmap));
}

int64_t floe_bitmap_maximum(const floe_bitmap *bitmap) {
    for (size_t i = part_count(bitmap); i--;)
        if (!roaring_bitmap_is_empty(bitmap->parts[i].lows))
            return position_of(bitmap->parts[i].key, roaring_bitmap_maximum(bitmap->parts[i].lows));
    return -1;
}

/* How many set positions are not above `last`. */
static int64_t count_through(const floe_bitmap *bitmap, int64_t last) {
    const roaring_bitmap_t *lows = floe_bitmap_lows(bitmap, last);
    return count_in_first(bitmap, seek(bitmap, key_of(last))) +
           (lows ? (int64_t)roaring_bitmap_rank(lows, (uint32_t)last) : 0);
}

int64_t floe_bitmap_rank(const floe_bitmap *bitmap, int64_t position) {
    return position > 0 ? count_through(bitmap, position - 1) : 0;
}

int64_t floe_bitmap_nth_unset(const floe_bitmap *bitmap, int64_t n) {
    int64_t set = floe_bitmap_cardinality(bitmap);
    if (n < 0 || n > INT64_MAX - set) return -1;
    /* The answer is the least p with p >= n + count_through(p). That sum never falls as p grows, so it
     * bounds the answer from the same side as p does, and more tightly. */
    int64_t low = n, high = n + set;
    while (low < high) {
        int64_t middle = low + (high - low) / 2, bound = n + count_through(bitmap, middle);
        if (bound > middle)
            low = bound;
        else
            high = bound;
    }
    return low;
}

floe_status floe_bitmap_complement(const floe_bitmap *bitmap, uint32_t rows, floe_bitmap **out,
                                   floe_error *err) {
    const roaring_bitmap_t *absent = floe_bitmap_lows(bitmap, 0);
    FLOE_TRY(floe_bitmap_new(out, err));
    roaring_bitmap_t *lows = rows ? roaring_bitmap_from_range(0, rows, 1) : roaring_bitmap_create();
    if (lows && absent) roaring_bitmap_andnot_inplace(lows, absent);
    if (lows) roaring_bitmap_run_optimize(lows);
    floe_status s = floe_bitmap_append(*out, 0, lows, err);
    if (!s) return FLOE_OK;
    floe_bitmap_free(*out);
    *out = NULL;
    return s;
}

int64_t floe_bitmap_nth_set(const floe_bitmap *bitmap, uint32_t n) {
    const roaring_bitmap_t *lows = floe_bitmap_lows(bitmap, 0);
    uint32_t row;
    return lows && roaring_bitmap_select(lows, n, &row) ? (int64_t)row : -1;
}

static size_t list_part(const floe_bitmap_part *part, uint32_t from, int64_t *out, size_t capacity) {
    roaring_uint32_iterator_t it;
    roaring_iterator_init(part->lows, &it);
    if (from && it.has_value) roaring_uint32_iterator_move_equalorlarger(&it, from);
    size_t count = 0;
    while (count < capacity && it.has_value) {
        uint32_t lows[BATCH];
        uint32_t n = roaring_uint32_iterator_read(&it, lows, (uint32_t)floe_min(BATCH, capacity - count));
        for (uint32_t i = 0; i < n; i++) out[count++] = position_of(part->key, lows[i]);
    }
    return count;
}

size_t floe_bitmap_list(const floe_bitmap *bitmap, uint64_t from, int64_t *out, size_t capacity) {
    size_t count = 0;
    for (size_t i = seek(bitmap, key_of(from)); i < part_count(bitmap) && count < capacity; i++) {
        const floe_bitmap_part *part = &bitmap->parts[i];
        count +=
            list_part(part, part->key == key_of(from) ? (uint32_t)from : 0, out + count, capacity - count);
    }
    return count;
}

size_t floe_bitmap_keep_mask(const floe_bitmap *bitmap, uint64_t first, size_t rows, uint8_t *mask) {
    if (!rows) return 0;
    memset(mask, 0xff, rows / 8);
    if (rows % 8) mask[rows / 8] = (uint8_t)((1u << rows % 8) - 1);
    size_t kept = rows;
    for (uint64_t row = 0; row < rows; row++) {
        int64_t set[BATCH];
        size_t n = floe_bitmap_list(bitmap, first + row, set, (size_t)floe_min(BATCH, rows - row));
        if (!n) break;
        for (size_t i = 0; i < n && (row = (uint64_t)set[i] - first) < rows; i++, kept--)
            mask[row / 8] &= (uint8_t) ~(1u << row % 8);
    }
    return kept;
}
