/* The headers of a pack's pages, and the unpacking of compressed ones. A header has one form only, so its
 * length can be worked out, and every byte of it is checked. */
#include "pack/layout.h"
#include "util/crc32.h"
#include "util/source.h"

#include <zstd.h>
#include <zstd_errors.h>

/* Thrift's headers of the next field, if it is an i32, and of the DataPageHeader after a CRC or after none.
 */
enum { NEXT_I32 = 0x15, DATA_AFTER_CRC = 0x1c, DATA_AFTER_LENGTH = 0x2c };

static uint8_t *put_field(uint8_t *to, int32_t value) {
    *to = NEXT_I32;
    return floe_store_varint(to + 1, floe_zigzag(value));
}

size_t floe_pack_header_write(floe_pack_header header, uint8_t out[FLOE_PACK_HEADER_MAX]) {
    /* PLAIN values, RLE for both kinds of levels, and the ends of both structs. */
    static const uint8_t end[] = {NEXT_I32, 0, NEXT_I32, 6, NEXT_I32, 6, 0, 0};
    uint8_t *to = put_field(out, 0); /* DATA_PAGE */
    to = put_field(to, (int32_t)header.plain);
    to = put_field(to, (int32_t)header.stored);
    if (header.compressed) to = put_field(to, (int32_t)header.crc);
    *to++ = header.compressed ? DATA_AFTER_CRC : DATA_AFTER_LENGTH;
    to = put_field(to, (int32_t)header.rows);
    memcpy(to, end, sizeof end);
    return (size_t)(to - out) + sizeof end;
}

static bool take_field(floe_cursor *c, uint32_t *out) {
    uint64_t number;
    if (!floe_cursor_left(c) || c->in.data[c->pos] != NEXT_I32) return false;
    c->pos++;
    if (floe_cursor_varint(c, "", &number, NULL)) return false;
    *out = (uint32_t)floe_unzigzag(number);
    return true;
}

bool floe_pack_header_read(floe_cursor *c, floe_pack_header *out) {
    floe_cursor in = *c;
    uint8_t expected[FLOE_PACK_HEADER_MAX];
    uint32_t type;
    *out = (floe_pack_header){0};
    if (!take_field(&in, &type) || !take_field(&in, &out->plain) || !take_field(&in, &out->stored))
        return false;
    out->compressed = take_field(&in, &out->crc);
    if (!floe_cursor_left(&in)) return false;
    in.pos++;
    if (!take_field(&in, &out->rows) || (out->plain | out->stored | out->rows) > INT32_MAX) return false;
    floe_view wanted = {expected, floe_pack_header_write(*out, expected)};
    if (!floe_view_starts(floe_view_from(c->in, c->pos), wanted) ||
        (!out->compressed && out->plain != out->stored))
        return false;
    c->pos += wanted.len;
    return true;
}

void floe_page_unpacker_release(floe_page_unpacker *unpacker) {
    ZSTD_freeDCtx(unpacker->zstd);
    unpacker->zstd = NULL;
}

static floe_status read_header(floe_cursor page, floe_pack_header *out, floe_view *frame, floe_error *err) {
    floe_cursor c = page;
    if (!floe_pack_header_read(&c, out) || !out->compressed || out->stored != floe_cursor_left(&c))
        return floe_cursor_fail(&page, err, "the header of a compressed page is damaged");
    *frame = floe_view_from(c.in, c.pos);
    return FLOE_OK;
}

floe_status floe_pack_page_length(floe_cursor stored, size_t limit, size_t *out, floe_error *err) {
    floe_pack_header header;
    floe_view frame;
    FLOE_TRY(read_header(stored, &header, &frame, err));
    if (header.plain > limit)
        return floe_cursor_fail(&stored, err,
                                "%" PRIu32 " bytes, where %zu is the most, are claimed by the page",
                                header.plain, limit);
    *out = header.plain;
    return FLOE_OK;
}

/* Checks all that can be checked before a page is unpacked. */
static floe_status prepare(floe_page_unpacker *unpacker, floe_cursor page, size_t length, floe_view *frame,
                           floe_error *err) {
    floe_pack_header header;
    FLOE_TRY(read_header(page, &header, frame, err));
    if (header.plain != length) return floe_cursor_fail(&page, err, "a wrong length is claimed by the page");
    if (floe_crc32(*frame) != header.crc)
        return floe_cursor_fail(&page, err, "the checksum does not match the page that starts");
    return unpacker->zstd || (unpacker->zstd = ZSTD_createDCtx()) ? FLOE_OK : floe_no_memory(err);
}

/* `got` is a length, or an error of zstd. */
static floe_status judge(floe_cursor page, size_t got, size_t length, floe_error *err) {
    ZSTD_ErrorCode code = ZSTD_getErrorCode(got);
    if (got == length) return FLOE_OK;
    if (code == ZSTD_error_memory_allocation) return floe_no_memory(err);
    if (code && code != ZSTD_error_dstSize_tooSmall)
        return floe_cursor_fail(&page, err, "a page cannot be unpacked (%s)", ZSTD_getErrorName(got));
    return floe_cursor_fail(&page, err, "a page unpacks to %s than the %zu bytes that it claims",
                            got > length ? "more" : "less", length);
}

floe_status floe_pack_page_unpack(floe_page_unpacker *unpacker, floe_cursor stored, void *plain,
                                  size_t length, floe_error *err) {
    floe_view frame;
    FLOE_TRY(prepare(unpacker, stored, length, &frame, err));
    /* In one call zstd needs no window, so no number in the frame makes it allocate. */
    return judge(stored, ZSTD_decompressDCtx(unpacker->zstd, plain, length, frame.data, frame.len), length,
                 err);
}

floe_status floe_pack_page_stream(floe_page_unpacker *unpacker, floe_cursor stored,
                                  const floe_pack_item *item, void *room, size_t room_length, floe_sink sink,
                                  floe_error *err) {
    enum { MOST_WINDOW_BITS = 23 };
    uint8_t prefix[FLOE_PARQUET_LENGTH_BYTES], excess;
    size_t length = sizeof prefix + (size_t)item->size, got = 0, more = 1;
    floe_view frame;
    FLOE_TRY(prepare(unpacker, stored, length, &frame, err));
    ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, MOST_WINDOW_BITS);
    ZSTD_inBuffer in = {frame.data, frame.len, 0};
    while (more && got <= length) {
        ZSTD_outBuffer out = {room, (size_t)floe_min(room_length, length - got), 0};
        if (!got) out = (ZSTD_outBuffer){prefix, sizeof prefix, 0};
        if (got == length) out = (ZSTD_outBuffer){&excess, 1, 0};
        if (ZSTD_isError(more = ZSTD_decompressStream(unpacker->zstd, &out, &in)))
            return judge(stored, more, length, err);
        got += out.pos;
        /* With all of the input at hand, a call stops short only where the frame or the input ends. */
        if (out.pos < out.size) break;
        if (out.dst == room && sink.write) FLOE_TRY(floe_sink_write(sink, (floe_view){room, out.pos}, err));
    }
    if (got == length && (more || in.pos < in.size))
        return floe_cursor_fail(&stored, err, "a page does not end with its frame");
    return judge(stored, got, length, err);
}
