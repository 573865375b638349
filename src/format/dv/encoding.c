/* Bitmaps as bytes: Roaring's portable 64-bit form, and the deletion-vector-v1 blob around it. */
#include "format/dv/encoding.h"

#include "format/dv/bitmap.h"
#include "format/dv/roaring_layout.h"
#include "util/crc32.h"

#define BLOB_MAGIC UINT32_C(0xd1d33964)

static floe_status check_format(floe_bitmap_format format, floe_error *err) {
    if (format == FLOE_BITMAP_DV_BLOB || format == FLOE_BITMAP_PORTABLE) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "there is no bitmap format %d", (int)format);
}

static void append_part(const floe_bitmap_part *part, floe_buf *out) {
    /* Choosing runs changes a bitmap, and other threads may be reading this one. */
    roaring_bitmap_t *copy = roaring_bitmap_copy(part->lows);
    if (!copy) {
        out->failed = true;
        return;
    }
    roaring_bitmap_run_optimize(copy);
    floe_buf_le(out, part->key, 4);
    uint8_t *to = floe_buf_extend(out, roaring_bitmap_portable_size_in_bytes(copy));
    if (to) roaring_bitmap_portable_serialize(copy, (char *)to);
    roaring_bitmap_free(copy);
}

static void append_portable(const floe_bitmap *bitmap, floe_buf *out) {
    size_t parts = bitmap ? bitmap->count : 0, filled = 0;
    for (size_t i = 0; i < parts; i++) filled += !roaring_bitmap_is_empty(bitmap->parts[i].lows);
    floe_buf_le(out, filled, 8);
    for (size_t i = 0; i < parts; i++)
        if (!roaring_bitmap_is_empty(bitmap->parts[i].lows)) append_part(&bitmap->parts[i], out);
}

floe_status floe_bitmap_encode(const floe_bitmap *bitmap, floe_bitmap_format format, floe_buf *out,
                               floe_error *err) {
    FLOE_TRY(check_format(format, err));
    floe_buf_clear(out);
    if (format == FLOE_BITMAP_DV_BLOB) {
        floe_buf_be(out, 0, 4); /* the length, once it is known */
        floe_buf_be(out, BLOB_MAGIC, 4);
    }
    append_portable(bitmap, out);
    if (format == FLOE_BITMAP_PORTABLE || out->failed) return floe_buf_status(out, err);
    if (out->len + 4 > FLOE_DV_MAX_LENGTH)
        return floe_fail(err, FLOE_INVALID, "a deletion vector of %zu bytes is over the limit of 256 MiB",
                         out->len + 4);
    floe_view covered = floe_view_from(floe_buf_view(out), 4);
    floe_store_be(out->data, covered.len, 4);
    floe_buf_be(out, floe_crc32(covered), 4);
    return floe_buf_status(out, err);
}

floe_status floe_bitmap_serialize(const floe_bitmap *bitmap, floe_bitmap_format format, uint8_t **data,
                                  size_t *length, floe_error *err) {
    floe_buf bytes = {0};
    floe_status s = floe_bitmap_encode(bitmap, format, &bytes, err);
    if (s) floe_buf_release(&bytes);
    *data = bytes.data;
    *length = bytes.len;
    return s;
}

static floe_status parse_part(floe_cursor *c, floe_bitmap *bitmap, floe_error *err) {
    uint64_t key, at = c->base + c->pos;
    FLOE_TRY(floe_cursor_le(c, 4, "a bitmap's key", &key, err));
    if (key > INT32_MAX) return floe_damaged(err, c->object, at, "a bitmap's key has its top bit set");
    if (bitmap->count && key <= bitmap->parts[bitmap->count - 1].key)
        return floe_damaged(err, c->object, at, "a bitmap's key is out of order");
    size_t start = c->pos;
    FLOE_TRY(floe_roaring_check(c, err));
    const char *bytes = (const char *)c->in.data + start;
    return floe_bitmap_append(bitmap, (uint32_t)key,
                              roaring_bitmap_portable_deserialize_safe(bytes, c->pos - start), err);
}

static floe_status parse_portable(floe_cursor *c, floe_bitmap *bitmap, floe_error *err) {
    uint64_t count;
    FLOE_TRY(floe_cursor_le(c, 8, "a count of bitmaps", &count, err));
    while (count--) FLOE_TRY(parse_part(c, bitmap, err));
    return floe_cursor_left(c) ? floe_cursor_fail(c, err, "stray bytes follow the bitmap") : FLOE_OK;
}

/* Checks a blob's frame, and leaves the cursor on the portable bitmap alone. */
static floe_status unwrap_blob(floe_cursor *c, floe_error *err) {
    floe_view blob = c->in;
    if (blob.len > FLOE_DV_MAX_LENGTH)
        return floe_fail(err, FLOE_INVALID,
                         "the deletion vector at byte %" PRIu64 " of %s is over the limit of 256 MiB",
                         c->base, floe_quote(c->object));
    if (blob.len < FLOE_DV_MIN_LENGTH) return floe_cursor_fail(c, err, "a deletion vector is cut short");
    floe_view covered = {blob.data + 4, blob.len - 8};
    uint64_t stated = floe_load_be(blob.data, 4);
    if (floe_load_be(covered.data, 4) != BLOB_MAGIC)
        return floe_cursor_fail(c, err, "the magic is wrong in the deletion vector");
    if (stated != covered.len)
        return floe_cursor_fail(c, err, "the length is %" PRIu64 " and not %zu in the deletion vector",
                                stated + 8, blob.len);
    if (floe_load_be(covered.data + covered.len, 4) != floe_crc32(covered))
        return floe_cursor_fail(c, err, "the CRC-32 is wrong in the deletion vector");
    *c = floe_cursor_at(floe_view_from(covered, 4), c->object, c->base + 8);
    return FLOE_OK;
}

floe_status floe_bitmap_parse(floe_view bytes, floe_bitmap_format format, const char *name, uint64_t offset,
                              floe_bitmap **out, floe_error *err) {
    floe_cursor c = floe_cursor_at(floe_view_at(bytes.data, bytes.len), name ? name : "a bitmap", offset);
    *out = NULL;
    FLOE_TRY(check_format(format, err));
    if (format == FLOE_BITMAP_DV_BLOB) FLOE_TRY(unwrap_blob(&c, err));
    FLOE_TRY(floe_bitmap_new(out, err));
    floe_status s = parse_portable(&c, *out, err);
    if (!s) return FLOE_OK;
    floe_bitmap_free(*out);
    *out = NULL;
    if (format == FLOE_BITMAP_PORTABLE) return s;
    return floe_wrap(err, s, "in the deletion vector at byte %" PRIu64, offset);
}
