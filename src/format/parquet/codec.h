/* Decompresses the pages of Parquet files. */
#ifndef FLOE_FORMAT_PARQUET_CODEC_H
#define FLOE_FORMAT_PARQUET_CODEC_H

#include "util/cursor.h"

/* Starts as {0}. */
typedef struct {
    struct ZSTD_DCtx_s *zstd;
    struct libdeflate_decompressor *gzip;
} floe_parquet_codecs;

void floe_parquet_codecs_release(floe_parquet_codecs *codecs);

/* The rest of `stored` must give exactly `length` bytes. `codec` is not CODEC_NONE. */
floe_status floe_parquet_decompress(floe_parquet_codecs *codecs, int32_t codec, const floe_cursor *stored,
                                    uint8_t *plain, size_t length, floe_error *err);

#endif
