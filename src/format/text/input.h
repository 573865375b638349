/* Gives the bytes of a file or a pipe, decompressed if they are gzip or zstd. */
#ifndef FLOE_FORMAT_TEXT_INPUT_H
#define FLOE_FORMAT_TEXT_INPUT_H

#include "util/buf.h"

#include <floeberg/labels.h>
#include <zlib.h>

/* Set the first two, and leave the rest zero. */
typedef struct {
    int descriptor;
    enum { FLOE_INPUT_UNDECIDED, FLOE_INPUT_PLAIN, FLOE_INPUT_GZIP, FLOE_INPUT_ZSTD } kind;
    bool ended; /* every byte has been given */

    bool read_all, between_frames;
    floe_buf packed;
    size_t at; /* in `packed` */
    uint64_t packed_bytes, plain_bytes;
    z_stream gzip;
    struct ZSTD_DCtx_s *zstd;
} floe_text_input;

/* Appends 32 KiB, or less at the end. */
floe_status floe_text_input_read(floe_text_input *input, const floe_text_options *options, floe_buf *to,
                                 floe_error *err);
/* The descriptor stays open. */
void floe_text_input_release(floe_text_input *input);

#endif
