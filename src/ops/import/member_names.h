/* Turns the names in an archive into UTF-8. Nothing is guessed. */
#ifndef FLOE_OPS_IMPORT_MEMBER_NAMES_H
#define FLOE_OPS_IMPORT_MEMBER_NAMES_H

#include "util/buf.h"

#include <iconv.h>

/* Starts as {0}, which leaves bytes as they are. Serves one thread at a time. */
typedef struct {
    const char *encoding;
    iconv_t converter;
    bool has_yen; /* it reads the bytes of \ and ~ as a yen sign and an overline, unlike Windows */
} floe_name_decoder;

/* Borrows `encoding`, which may be NULL for UTF-8. Release the decoder after a failure too. */
floe_status floe_name_decoder_init(floe_name_decoder *decoder, const char *encoding, floe_error *err);
void floe_name_decoder_release(floe_name_decoder *decoder);

/* Sets `out` to the name, by a member's `flags`. If it is not valid: false, with its raw bytes. */
bool floe_name_decode(floe_name_decoder *decoder, floe_view name, uint32_t flags, floe_buf *out);
/* For a name that is not valid. */
floe_status floe_name_refuse(const floe_name_decoder *decoder, floe_error *err);

#endif
