/* Calls the library of each codec. No page has 2 GiB, so lengths fit an int. */
#include "format/parquet/codec.h"

#include "format/parquet/codes.h"

#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

void floe_parquet_codecs_release(floe_parquet_codecs *codecs) {
    ZSTD_freeDCtx(codecs->zstd);
    if (codecs->gzip) libdeflate_free_decompressor(codecs->gzip);
    *codecs = (floe_parquet_codecs){0};
}

static bool from_snappy(floe_view in, uint8_t *plain, size_t length) {
    size_t got = length;
    return snappy_uncompress((const char *)in.data, in.len, (char *)plain, &got) == SNAPPY_OK &&
           got == length;
}

/* A page may have several members. */
static bool from_gzip(struct libdeflate_decompressor *gzip, floe_view in, uint8_t *plain, size_t length) {
    for (size_t taken, got; in.len; in = floe_view_from(in, taken), plain += got, length -= got)
        if (libdeflate_gzip_decompress_ex(gzip, in.data, in.len, plain, length, &taken, &got)) return false;
    return !length;
}

static bool from_lz4(floe_view in, uint8_t *plain, size_t length) {
    return LZ4_decompress_safe((const char *)in.data, (char *)plain, (int)in.len, (int)length) == (int)length;
}

/* Hadoop puts both lengths before each block. */
static bool from_hadoop_lz4(floe_view in, uint8_t *plain, size_t length) {
    enum { LENGTH = 4, HEAD = 2 * LENGTH };
    while (in.len >= HEAD) {
        size_t gives = floe_load_be(in.data, LENGTH), takes = floe_load_be(in.data + LENGTH, LENGTH);
        if (gives > length || takes > in.len - HEAD ||
            !from_lz4((floe_view){in.data + HEAD, takes}, plain, gives))
            return false;
        in = floe_view_from(in, HEAD + takes);
        plain += gives;
        length -= gives;
    }
    return !in.len && !length;
}

floe_status floe_parquet_decompress(floe_parquet_codecs *codecs, int32_t codec, const floe_cursor *stored,
                                    uint8_t *plain, size_t length, floe_error *err) {
    floe_view in = floe_view_from(stored->in, stored->pos);
    bool is_whole;
    switch (codec) {
    case CODEC_SNAPPY: is_whole = from_snappy(in, plain, length); break;
    case CODEC_GZIP:
        if (!codecs->gzip && !(codecs->gzip = libdeflate_alloc_decompressor())) return floe_no_memory(err);
        is_whole = from_gzip(codecs->gzip, in, plain, length);
        break;
    case CODEC_ZSTD:
        if (!codecs->zstd && !(codecs->zstd = ZSTD_createDCtx())) return floe_no_memory(err);
        is_whole = ZSTD_decompressDCtx(codecs->zstd, plain, length, in.data, in.len) == length;
        break;
    case CODEC_LZ4_RAW: is_whole = from_lz4(in, plain, length); break;
    /* Writers disagreed on what this one is. */
    case CODEC_LZ4: is_whole = from_hadoop_lz4(in, plain, length) || from_lz4(in, plain, length); break;
    default:
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "cannot read the page at byte %" PRIu64
                         " of %s, which is compressed with %s: write it with Snappy, zstd, gzip or LZ4",
                         stored->base + stored->pos, floe_quote(stored->object),
                         codec == CODEC_BROTLI ? "Brotli"
                         : codec == CODEC_LZO  ? "LZO"
                                               : "an unknown codec");
    }
    return is_whole ? FLOE_OK
                    : floe_cursor_fail(stored, err, "the page does not decompress to its %zu bytes", length);
}
