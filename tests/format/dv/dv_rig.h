/* What the tests of deletion vectors share. */
#ifndef TESTS_FORMAT_DV_RIG_H
#define TESTS_FORMAT_DV_RIG_H

#include <floeberg/dv.h>

#include "support/check.h"

/* An array of positions and its length, as two arguments. */
#define POSITIONS(...) (const int64_t[]){__VA_ARGS__}, FLOE_COUNT(((const int64_t[]){__VA_ARGS__}))

static inline floe_bitmap *bitmap_of(const int64_t *positions, size_t count) {
    floe_bitmap *bitmap;
    assert_ok(floe_bitmap_new(&bitmap, &test_error));
    assert_ok(floe_bitmap_add_many(bitmap, positions, count, &test_error));
    return bitmap;
}

/* `positions` ascend. */
static inline void assert_holds(const floe_bitmap *bitmap, const int64_t *positions, size_t count) {
    int64_t *listed = calloc(count + 1, sizeof *listed);
    require(listed);
    assert_int_equal(floe_bitmap_cardinality(bitmap), count);
    assert_int_equal(floe_bitmap_list(bitmap, 0, listed, count + 1), count);
    require(!count || !memcmp(listed, positions, count * sizeof *listed));
    free(listed);
}

static inline floe_buf bytes_of(const floe_bitmap *bitmap, floe_bitmap_format format) {
    floe_buf bytes = {0};
    assert_ok(floe_bitmap_serialize(bitmap, format, &bytes.data, &bytes.len, &test_error));
    bytes.cap = bytes.len;
    return bytes;
}

static inline floe_buf content_of(const char *path) {
    floe_source *source;
    floe_buf bytes = {0};
    assert_ok(floe_source_open_file(path, &source, &test_error));
    require(floe_buf_extend(&bytes, (size_t)floe_source_length(source)));
    assert_ok(floe_source_read(source, 0, bytes.len, bytes.data, &test_error));
    floe_source_close(source);
    return bytes;
}

static inline void shuffle(uint64_t *seed, void *items, size_t count, size_t size) {
    for (uint8_t *all = items; count > 1; count--) {
        uint8_t *last = all + (count - 1) * size, *other = all + test_below(seed, count) * size;
        for (size_t i = 0; i < size; i++) {
            uint8_t byte = last[i];
            last[i] = other[i];
            other[i] = byte;
        }
    }
}

enum { MOST_RANDOM_POSITIONS = 150000 };

/* Ascending positions in stretches of every density, which often cross a container's or a part's edge. */
static inline size_t random_positions(uint64_t *seed, int64_t out[MOST_RANDOM_POSITIONS]) {
    static const uint64_t steps[] = {1, 2, 14, 3000, 200000}, lengths[] = {3, 40, 5000, 70000};
    size_t count = 0;
    int64_t next = (int64_t)test_below(seed, 3);
    for (uint64_t stretches = 1 + test_below(seed, 6); stretches--;) {
        uint64_t step = steps[test_below(seed, FLOE_COUNT(steps))];
        uint64_t length = 1 + test_below(seed, lengths[test_below(seed, step > 14 ? 2 : 4)]);
        for (; length-- && count < MOST_RANDOM_POSITIONS; next += 1 + (int64_t)test_below(seed, step))
            out[count++] = next;
        int64_t edge = next | ((INT64_C(1) << (test_below(seed, 2) ? 16 : 32)) - 1);
        if (test_below(seed, 2) && edge - next > 2) next = edge - (int64_t)test_below(seed, 3);
    }
    return count;
}

#endif
