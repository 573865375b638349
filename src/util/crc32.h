/* The CRC-32 of zlib. libdeflate computes it several times faster. */
#ifndef FLOE_UTIL_CRC32_H
#define FLOE_UTIL_CRC32_H

#include <floeberg/base.h>

#include <libdeflate.h>

static inline uint32_t floe_crc32(floe_view bytes) { return libdeflate_crc32(0, bytes.data, bytes.len); }

#endif
