/* Fuzzes stored bitmaps. The input is parsed as it is, and as edits to a bitmap with every kind of container.
 * Whatever is accepted must be consistent, survive a change, and come back from its blob. */
#include <floeberg/dv.h>

#include "util/buf.h"
#include "util/crc32.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static floe_error error;

static void insist(bool holds) {
    if (!holds) abort();
}

static void check_queries(const floe_bitmap *bitmap, int64_t from) {
    enum { ROWS = 64 };
    int64_t listed[ROWS], rank = floe_bitmap_rank(bitmap, from);
    size_t count = floe_bitmap_list(bitmap, (uint64_t)from, listed, ROWS), deleted = 0;
    insist(count == floe_min(ROWS, (uint64_t)(floe_bitmap_cardinality(bitmap) - rank)));
    for (size_t i = 0; i < count; i++) {
        insist((i ? listed[i] > listed[i - 1] : listed[i] >= from) &&
               floe_bitmap_contains(bitmap, listed[i]));
        deleted += listed[i] - from < ROWS;
    }
    uint8_t mask[ROWS / 8];
    insist(floe_bitmap_keep_mask(bitmap, (uint64_t)from, ROWS, mask) == ROWS - deleted);
    if (!floe_bitmap_contains(bitmap, from)) insist(floe_bitmap_nth_unset(bitmap, from - rank) == from);
}

static void check_accepted(const floe_bitmap *bitmap) {
    int64_t last = floe_bitmap_maximum(bitmap), extra = last / 2;
    check_queries(bitmap, 0);
    check_queries(bitmap, extra);
    check_queries(bitmap, last > 9 ? last - 9 : 1);

    floe_bitmap *changed, *parsed;
    uint8_t *data;
    size_t length;
    insist(!floe_bitmap_copy(bitmap, &changed, &error) && !floe_bitmap_add(changed, extra, &error));
    insist(!floe_bitmap_union(changed, bitmap, &error));
    insist(!floe_bitmap_serialize(changed, FLOE_BITMAP_DV_BLOB, &data, &length, &error));
    insist(!floe_bitmap_parse((floe_view){data, length}, FLOE_BITMAP_DV_BLOB, "blob", 0, &parsed, &error));
    insist(floe_bitmap_cardinality(parsed) ==
           floe_bitmap_cardinality(bitmap) + !floe_bitmap_contains(bitmap, extra));
    floe_free(data);
    floe_bitmap_free(parsed);
    floe_bitmap_free(changed);
}

static void parse(floe_view bytes, floe_bitmap_format format) {
    floe_bitmap *bitmap;
    floe_status s = floe_bitmap_parse(bytes, format, "input", 0, &bitmap, &error);
    insist(!s || (s == FLOE_CORRUPT && strstr(error.message, "at byte")));
    if (!s) check_accepted(bitmap);
    floe_bitmap_free(bitmap);
}

static floe_view sample(void) {
    static uint8_t *data;
    static size_t length;
    if (data) return (floe_view){data, length};
    static const struct {
        int64_t first, count, step;
    } stretches[] = {{5, 40, 3},     {70000, 9, 1},  {70100, 9, 1},
                     {140000, 1, 1}, {200000, 9, 1}, {INT64_C(1) << 32, 4100, 2}};
    floe_bitmap *bitmap;
    insist(!floe_bitmap_new(&bitmap, &error));
    for (size_t s = 0; s < FLOE_COUNT(stretches); s++)
        for (int64_t i = 0; i < stretches[s].count; i++)
            insist(!floe_bitmap_add(bitmap, stretches[s].first + i * stretches[s].step, &error));
    insist(!floe_bitmap_serialize(bitmap, FLOE_BITMAP_DV_BLOB, &data, &length, &error));
    floe_bitmap_free(bitmap);
    return (floe_view){data, length};
}

/* An edit is an offset of one byte, which reaches all but the end of the bitset, and a value. */
static void parse_edited(floe_view edits) {
    floe_buf blob = {0};
    insist(!floe_buf_set(&blob, sample(), &error));
    for (; edits.len >= 2; edits = floe_view_from(edits, 2)) blob.data[edits.data[0]] = edits.data[1];
    floe_store_be(blob.data + blob.len - 4, floe_crc32((floe_view){blob.data + 4, blob.len - 8}), 4);
    parse(floe_buf_view(&blob), FLOE_BITMAP_DV_BLOB);
    floe_buf_release(&blob);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    floe_view input = floe_view_at(data, size);
    parse(input, FLOE_BITMAP_PORTABLE);
    parse(input, FLOE_BITMAP_DV_BLOB);
    parse_edited(input);
    return 0;
}
