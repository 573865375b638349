/* Packs: Parquet files that hold files' bytes, as numbered items without names. docs/packs.md gives the
 * bytes. This header has their names, limits and options. */
#ifndef FLOE_PACK_PACK_H
#define FLOE_PACK_PACK_H

#include "iceberg/new_file.h"
#include "util/bytes.h"
#include "util/env.h"

#include <floeberg/store.h>

enum {
    FLOE_PATH_MAX = 4096,
    FLOE_ATTRIBUTES_MAX = 1 << 20,
    FLOE_PACK_MAX_ITEMS = 1 << 20,
    FLOE_CHUNK_BYTES = 1 << 20,      /* what one chunk checksum of format 1 covers */
    FLOE_CHUNKED_ABOVE = 8 << 20,    /* in format 1, a longer file has chunk checksums */
    FLOE_LARGE_FILE_ABOVE = 64 << 20 /* a longer file is divided, in a pack of its own */
};
#define FLOE_FILE_MAX ((uint64_t)4 << 40)

/* The years 1 to 9999, which every engine can show. */
static inline bool floe_time_is_storable(int64_t us) {
    return us >= INT64_C(-62135596800000000) && us <= INT64_C(253402300799999999);
}

/* "packs/<16 hex digits>.parquet", or the same under "data/" for a pack of format 1. Returns `out`. */
enum { FLOE_PACK_NAME_SIZE = 31 };
const char *floe_pack_name(uint64_t id, bool format_1, char out[FLOE_PACK_NAME_SIZE]);
/* The reverse. False for any other name. */
bool floe_pack_id(const char *name, bool format_1, uint64_t *id);

/* An upgrade keeps a pack's id, so caches go by this. */
static inline uint64_t floe_pack_key(uint64_t id, bool format_1) {
    return format_1 ? id ^ UINT64_C(0x9e3779b97f4a7c15) : id;
}

/* Zero is each field's default. Sizes count bytes before compression. */
typedef struct {
    bool no_compression;
    unsigned threads;    /* that compress beside the caller. The pack's bytes do not depend on it */
    const floe_env *env; /* borrowed */
    uint64_t weight;     /* for a pack that takes another's place. Default: the bytes of its items */

    /* What tests make small. */
    uint64_t target_bytes; /* 128 MiB */
    uint64_t max_rows;     /* items: 262,144 */
    uint64_t page_bytes;   /* of a raw page: 1 MiB */
    uint64_t stripe_bytes; /* 8 MiB, and so a raw piece. A power of two, from 32 KiB */
    uint64_t divide_above; /* 64 MiB */
    uint64_t short_groups; /* row groups of a divided file that have one stripe each: 4,096 */
} floe_pack_options;

#endif
