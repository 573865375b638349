/* The seal: a footer's last key, which gives the place and the checksum of the file's suffix. */
#ifndef FLOE_PACK_SEAL_H
#define FLOE_PACK_SEAL_H

#include "format/parquet/parquet.h"

#include <floeberg/backend.h>

#define FLOE_PACK_VERSION_KEY "floeberg.pack-version"
#define FLOE_PACK_SEAL_KEY "floeberg.suffix"
#define FLOE_PACK_CREATOR "floeberg version "

enum { FLOE_PACK_MAX_SUFFIX = 256 << 20, FLOE_PACK_HEX_DIGITS = 16 };

void floe_pack_put_hex(uint8_t to[FLOE_PACK_HEX_DIGITS], uint64_t value);

/* The seal lies within this many bytes of the end, and three more for each column, and no suffix is shorter.
 */
enum { FLOE_PACK_TAIL_BYTES = 256 };

/* What the footer is written with, until floe_pack_seal. */
#define FLOE_PACK_BLANK_SEAL "0000000000000000 0000000000000000 0000000000000000"

/* Fills in the seal of a suffix that will lie at `start`. */
void floe_pack_seal(floe_buf *suffix, uint64_t start);
/* Learns the length of the suffix from `tail`, the last bytes of a file. */
floe_status floe_pack_seal_read(floe_cursor tail, size_t *suffix_length, floe_error *err);
/* Checks a whole suffix, which lies at `start`. It changes during the call, and is then as it was. */
floe_status floe_pack_seal_check(floe_buf *suffix, const char *object, uint64_t start, floe_error *err);

/* ---- Fetching a sealed suffix (load.c) ---- */

/* A whole suffix whose seal has been checked, lent for the call. */
typedef struct {
    floe_cursor suffix;
    floe_view before; /* what came with it, unchecked */
    bool keep_before; /* the decoder sets this if that is no content, and so belongs in a hot tier too */
} floe_sealed;

typedef floe_status (*floe_sealed_decoder)(void *context, floe_sealed *sealed, floe_error *err);

/* Reads the suffix in at most two requests, of which the first takes `guess` bytes, or 64 KiB if that is
 * more. Leaves it in a hot tier, if `backend` has one, and costs no request if it is there. `flags` are added
 * to the reads. A suffix that seems damaged is read and decoded once more, from cold storage. */
floe_status floe_sealed_load(floe_backend *backend, const char *name, unsigned flags, size_t guess,
                             floe_sealed_decoder decode, void *context, floe_error *err);
floe_status floe_sealed_read(floe_source *source, floe_sealed_decoder decode, void *context, floe_error *err);

#endif
