/* The seal: a footer's last key, which gives the place and the checksum of the file's suffix. */
#ifndef FLOE_PACK_SEAL_H
#define FLOE_PACK_SEAL_H

#include "format/parquet/parquet.h"

#define FLOE_PACK_SEAL_KEY "floeberg.suffix"
#define FLOE_PACK_CREATOR "floeberg version "

enum { FLOE_PACK_MAX_SUFFIX = 256 << 20, FLOE_PACK_HEX_DIGITS = 16 };

void floe_pack_put_hex(uint8_t to[FLOE_PACK_HEX_DIGITS], uint64_t value);

/* The seal lies within this many bytes of the end, and no suffix is shorter. */
enum { FLOE_PACK_TAIL_BYTES = 256 };

/* What the footer is written with, until floe_pack_seal. */
#define FLOE_PACK_BLANK_SEAL "0000000000000000 0000000000000000 0000000000000000"

/* Fills in the seal of a suffix that will lie at `start`. */
void floe_pack_seal(floe_buf *suffix, uint64_t start);
/* Learns the length of the suffix from `tail`, the last bytes of a file. */
floe_status floe_pack_seal_read(floe_cursor tail, size_t *suffix_length, floe_error *err);
/* Checks a whole suffix, which lies at `start`. It changes during the call, and is then as it was. */
floe_status floe_pack_seal_check(floe_buf *suffix, const char *object, uint64_t start, floe_error *err);

#endif
