/* Puffin's codecs, on liblz4 and libzstd. */
#include "format/puffin/codec.h"

#include <lz4frame.h>
#include <zstd.h>
#include <zstd_errors.h>

struct floe_puffin_codec {
    const char *name;
    uint32_t magic;
    uint64_t best_ratio; /* no frame holds more content for each of its bytes */
    floe_status (*compress)(floe_view bytes, floe_buf *out, floe_error *err);
    /* False if the frame does not state it. */
    bool (*content_length)(floe_view frame, uint64_t *out);
    floe_status (*decompress)(const floe_cursor *frame, uint8_t *to, size_t length, floe_error *err);
};

static floe_status lz4_compress(floe_view bytes, floe_buf *out, floe_error *err) {
    /* Puffin requires the length, which liblz4 leaves out if it is 0. */
    static const uint8_t empty_frame[19] = {0x04, 0x22, 0x4d, 0x18, 0x68, 0x40, [14] = 0x05};
    if (!bytes.len) {
        floe_buf_append(out, empty_frame, sizeof empty_frame);
        return floe_buf_status(out, err);
    }
    /* Not every LZ4 library reads blocks that refer to the one before. */
    LZ4F_preferences_t wishes = {.frameInfo = {.blockMode = LZ4F_blockIndependent,
                                               .contentSize = bytes.len,
                                               .contentChecksumFlag = LZ4F_contentChecksumEnabled}};
    size_t bound = LZ4F_compressFrameBound(bytes.len, &wishes);
    if (!floe_buf_reserve(out, bound)) return floe_no_memory(err);
    size_t length = LZ4F_compressFrame(out->data + out->len, bound, bytes.data, bytes.len, &wishes);
    if (LZ4F_isError(length)) return floe_no_memory(err); /* with room for the bound, nothing else fails */
    out->len += length;
    return FLOE_OK;
}

/* Other writers leave out a length of 0, so a frame without one counts as empty. */
static bool lz4_content_length(floe_view frame, uint64_t *out) {
    enum { FLAGS_AT = 4, LENGTH_AT = 6, HAS_LENGTH = 8 };
    bool stated = frame.len >= LENGTH_AT + 8 && (frame.data[FLAGS_AT] & HAS_LENGTH);
    *out = stated ? floe_load_le(frame.data + LENGTH_AT, 8) : 0;
    return true;
}

static floe_status lz4_decompress(const floe_cursor *frame, uint8_t *to, size_t length, floe_error *err) {
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION))) return floe_no_memory(err);
    size_t made = length, used = frame->in.len;
    size_t missing = LZ4F_decompress(context, to, &made, frame->in.data, &used, NULL);
    LZ4F_freeDecompressionContext(context);
    /* Only the static library exports the error codes. */
    if (!strcmp(LZ4F_getErrorName(missing), "ERROR_allocation_failed")) return floe_no_memory(err);
    if (LZ4F_isError(missing))
        return floe_cursor_fail(frame, err, "an lz4 frame is damaged (%s)", LZ4F_getErrorName(missing));
    if (missing || made != length)
        return floe_cursor_fail(frame, err, "an lz4 frame is cut short, or does not state its true length");
    if (used != frame->in.len) return floe_cursor_fail(frame, err, "stray bytes follow the lz4 frame");
    return FLOE_OK;
}

static floe_status zstd_compress(floe_view bytes, floe_buf *out, floe_error *err) {
    size_t bound = ZSTD_compressBound(bytes.len);
    ZSTD_CCtx *context = floe_buf_reserve(out, bound) ? ZSTD_createCCtx() : NULL;
    if (!context) return floe_no_memory(err);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t length = ZSTD_compress2(context, out->data + out->len, bound, bytes.data, bytes.len);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(length)) return floe_no_memory(err); /* with room for the bound, nothing else fails */
    out->len += length;
    return FLOE_OK;
}

static bool zstd_content_length(floe_view frame, uint64_t *out) {
    *out = ZSTD_getFrameContentSize(frame.data, frame.len);
    return *out != ZSTD_CONTENTSIZE_UNKNOWN && *out != ZSTD_CONTENTSIZE_ERROR;
}

static floe_status zstd_decompress(const floe_cursor *frame, uint8_t *to, size_t length, floe_error *err) {
    size_t used = ZSTD_findFrameCompressedSize(frame->in.data, frame->in.len);
    size_t made = ZSTD_isError(used) ? used : ZSTD_decompress(to, length, frame->in.data, used);
    if (ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation) return floe_no_memory(err);
    if (ZSTD_isError(made))
        return floe_cursor_fail(frame, err, "a zstd frame is damaged (%s)", ZSTD_getErrorName(made));
    if (made != length) return floe_cursor_fail(frame, err, "a zstd frame does not state its true length");
    if (used != frame->in.len) return floe_cursor_fail(frame, err, "stray bytes follow the zstd frame");
    return FLOE_OK;
}

const floe_puffin_codec *floe_puffin_codec_named(const char *name) {
    /* A byte of an LZ4 match length adds 255 bytes; a zstd block of 4 bytes repeats one up to 128 KiB. */
    static const floe_puffin_codec codecs[] = {
        {"lz4", 0x184d2204, 255, lz4_compress, lz4_content_length, lz4_decompress},
        {"zstd", ZSTD_MAGICNUMBER, 32 * FLOE_KIB, zstd_compress, zstd_content_length, zstd_decompress},
    };
    for (size_t i = 0; i < FLOE_COUNT(codecs); i++)
        if (!strcmp(name, codecs[i].name)) return &codecs[i];
    return NULL;
}

floe_status floe_puffin_compress(const floe_puffin_codec *codec, floe_view bytes, floe_buf *out,
                                 floe_error *err) {
    return codec->compress(bytes, out, err);
}

floe_status floe_puffin_decompress(const floe_puffin_codec *codec, const floe_cursor *frame, size_t limit,
                                   floe_buf *out, floe_error *err) {
    uint64_t length;
    if (frame->in.len < 4 || floe_load_le(frame->in.data, 4) != codec->magic)
        return floe_cursor_fail(frame, err, "the magic of the %s frame is missing", codec->name);
    if (!codec->content_length(frame->in, &length) || length / codec->best_ratio > frame->in.len)
        return floe_cursor_fail(frame, err, "the %s frame states no possible length", codec->name);
    if (length > limit)
        return floe_fail(err, FLOE_INVALID,
                         "the frame at byte %" PRIu64 " of %s holds %" PRIu64 " bytes, over the limit of %zu",
                         frame->base, floe_quote(frame->object), length, limit);
    uint8_t *to = floe_buf_extend(out, (size_t)length);
    return to ? codec->decompress(frame, to, (size_t)length, err) : floe_no_memory(err);
}
