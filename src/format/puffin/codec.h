/* Puffin's codecs: one LZ4 or Zstandard frame that states the length of its content. */
#ifndef FLOE_FORMAT_PUFFIN_CODEC_H
#define FLOE_FORMAT_PUFFIN_CODEC_H

#include "util/buf.h"
#include "util/cursor.h"

typedef struct floe_puffin_codec floe_puffin_codec;

/* NULL for a name that Puffin does not define. */
const floe_puffin_codec *floe_puffin_codec_named(const char *name);

/* Both append to `out`. */
floe_status floe_puffin_compress(const floe_puffin_codec *codec, floe_view bytes, floe_buf *out,
                                 floe_error *err);
/* All of `frame` must be one frame. Content of more than `limit` bytes is FLOE_INVALID. */
floe_status floe_puffin_decompress(const floe_puffin_codec *codec, const floe_cursor *frame, size_t limit,
                                   floe_buf *out, floe_error *err);

#endif
