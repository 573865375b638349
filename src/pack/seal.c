/* The seal of a pack. It is found without parsing, so nothing is parsed before the checksum has been seen to
 * match, and the last bytes of a pack lead to its suffix however long the footer is. */
#include "pack/seal.h"

#include "util/hash.h"
#include "util/text.h"

/* The key as Thrift frames it: its length before it, and the value's field header and length after it. */
#define MARKER "\x0f" FLOE_PACK_SEAL_KEY "\x18\x32"

/* Where the three numbers lie in the value. */
enum {
    START_AT = 0,
    LENGTH_AT = FLOE_PACK_HEX_DIGITS + 1,
    CHECKSUM_AT = 2 * LENGTH_AT,
    SEAL_BYTES = sizeof FLOE_PACK_BLANK_SEAL - 1
};
_Static_assert(sizeof FLOE_PACK_SEAL_KEY - 1 == 0x0f && SEAL_BYTES == 0x32, "the marker holds these lengths");

void floe_pack_put_hex(uint8_t to[FLOE_PACK_HEX_DIGITS], uint64_t value) {
    for (size_t i = FLOE_PACK_HEX_DIGITS; i--; value >>= 4) to[i] = (uint8_t) "0123456789abcdef"[value & 15];
}

/* After its keys, a footer has the same three bytes for each column, and a listing may have many. Only so
 * much more is searched, or a seal could be found in a stored file. Damage to some does not hide the others.
 */
static size_t tail_length(floe_view bytes) {
    enum {
        MOST_COLUMNS = 300,
        ORDER_BYTES = 3,
        AFTER_ORDERS = 1 + FLOE_PARQUET_LENGTH_BYTES + FLOE_PARQUET_MAGIC_BYTES
    };
    size_t length = FLOE_PACK_TAIL_BYTES,
           end = (size_t)floe_min(bytes.len, AFTER_ORDERS + MOST_COLUMNS * ORDER_BYTES);
    for (size_t back = AFTER_ORDERS + ORDER_BYTES; back <= end; back += ORDER_BYTES)
        if (!memcmp(bytes.data + bytes.len - back, "\x1c\0\0", ORDER_BYTES)) length += ORDER_BYTES;
    return (size_t)floe_min(bytes.len, length);
}

/* The position after the last `text` in the tail that has `room` bytes after it, or 0. */
static size_t find_after(floe_view bytes, const char *text, size_t room) {
    floe_view wanted = floe_view_of(text);
    size_t reach = tail_length(bytes);
    for (size_t back = wanted.len + room; back <= reach; back++)
        if (floe_view_starts(floe_view_from(bytes, bytes.len - back), wanted))
            return bytes.len - back + wanted.len;
    return 0;
}

static bool read_number(const uint8_t *digits, uint64_t *out) {
    return floe_parse_hex((floe_view){digits, FLOE_PACK_HEX_DIGITS}, out);
}

static uint64_t blank_and_hash(floe_buf *suffix, size_t seal_at) {
    floe_pack_put_hex(suffix->data + seal_at + CHECKSUM_AT, 0);
    return floe_hash(floe_buf_view(suffix));
}

void floe_pack_seal(floe_buf *suffix, uint64_t start) {
    size_t at = find_after(floe_buf_view(suffix), MARKER, SEAL_BYTES);
    if (!at) return;
    uint8_t *seal = suffix->data + at;
    floe_pack_put_hex(seal + START_AT, start);
    floe_pack_put_hex(seal + LENGTH_AT, suffix->len);
    floe_pack_put_hex(seal + CHECKSUM_AT, blank_and_hash(suffix, at));
}

floe_status floe_pack_seal_read(floe_cursor tail, size_t *suffix_length, floe_error *err) {
    uint64_t file_size = tail.base + tail.in.len, start, length;
    floe_view magic = floe_view_of(FLOE_PARQUET_MAGIC);
    if (file_size < 2 * magic.len + FLOE_PARQUET_LENGTH_BYTES || tail.in.len < magic.len ||
        !floe_view_equal(floe_view_from(tail.in, tail.in.len - magic.len), magic))
        return floe_damaged(err, tail.object, file_size,
                            "the pack is cut short or damaged: it has no trailer");

    /* Two marks tell a pack from other Parquet files, so that damage to one is still known as damage. */
    tail.pos = find_after(tail.in, MARKER, SEAL_BYTES);
    if (!tail.pos && !find_after(tail.in, FLOE_PACK_CREATOR, 0))
        return floe_fail(err, FLOE_UNSUPPORTED, "%s is a Parquet file, but not a floeberg pack",
                         floe_quote(tail.object));
    const uint8_t *seal = tail.in.data + tail.pos;
    if (!tail.pos || !read_number(seal + START_AT, &start) || !read_number(seal + LENGTH_AT, &length))
        return floe_cursor_fail(&tail, err, "the pack's seal is damaged");
    if (start < magic.len || start > file_size || length != file_size - start ||
        length < FLOE_PACK_TAIL_BYTES)
        return floe_cursor_fail(&tail, err, "the seal does not fit a pack of %" PRIu64 " bytes", file_size);
    if (length > FLOE_PACK_MAX_SUFFIX)
        return floe_cursor_fail(&tail, err,
                                "a suffix of %" PRIu64 " bytes is past the limit of %d, in the seal", length,
                                FLOE_PACK_MAX_SUFFIX);
    *suffix_length = (size_t)length;
    return FLOE_OK;
}

floe_status floe_pack_seal_check(floe_buf *suffix, const char *object, uint64_t start, floe_error *err) {
    size_t at = find_after(floe_buf_view(suffix), MARKER, SEAL_BYTES);
    uint64_t checksum;
    if (at && read_number(suffix->data + at + CHECKSUM_AT, &checksum)) {
        uint64_t found = blank_and_hash(suffix, at);
        floe_pack_put_hex(suffix->data + at + CHECKSUM_AT, checksum);
        if (found == checksum) return FLOE_OK;
    }
    return floe_damaged(err, object, start, "the checksum does not match the suffix that starts");
}
