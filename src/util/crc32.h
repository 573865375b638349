/* The CRC-32 of zlib, by carry-less multiplication where the processor has it. */
#ifndef FLOE_UTIL_CRC32_H
#define FLOE_UTIL_CRC32_H

#include <floeberg/base.h>

uint32_t floe_crc32(floe_view bytes);

#endif
