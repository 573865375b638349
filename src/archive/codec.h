/* The compression around a tar. It is a layer of its own, since libarchive would stop at the tar's last
 * member, before the checksum. */
#ifndef FLOE_ARCHIVE_CODEC_H
#define FLOE_ARCHIVE_CODEC_H

#include "window.h"

typedef struct floe_codec floe_codec;

/* Borrows `packed`. `*out` is NULL if its first bytes show no compression. Close it after a failure too. */
floe_status floe_codec_open(floe_window *packed, floe_codec **out, floe_error *err);
void floe_codec_close(floe_codec *codec);

/* The decompressed stream. A read that fails also gives the bytes before the failure. */
floe_archive_input floe_codec_output(floe_codec *codec);

#endif
