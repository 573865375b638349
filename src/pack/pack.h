/* Packs: Parquet files whose rows are files, laid out so that each file's bytes are contiguous. */
#ifndef FLOE_PACK_PACK_H
#define FLOE_PACK_PACK_H

#include "iceberg/new_file.h"
#include "util/bytes.h"

#include <floeberg/store.h>

enum { FLOE_TABLE_FIELDS = 7 };

enum {
    FLOE_PATH_MAX = 4096,
    FLOE_ATTRIBUTES_MAX = 1 << 20,
    FLOE_CHUNK_BYTES = 1 << 20,      /* what one chunk checksum covers */
    FLOE_CHUNKED_ABOVE = 8 << 20,    /* a longer file has chunk checksums */
    FLOE_LARGE_FILE_ABOVE = 64 << 20 /* a longer file gets a pack of its own */
};
/* The largest file. Its chunk checksums make a footer of 64 MiB, and other engines stop at 100 MB. */
#define FLOE_FILE_MAX ((uint64_t)4 << 40)

/* The years 1 to 9999, which every engine can show. */
static inline bool floe_time_is_storable(int64_t us) {
    return us >= INT64_C(-62135596800000000) && us <= INT64_C(253402300799999999);
}

/* Zero is each field's default. */
typedef struct {
    uint64_t target_bytes; /* 128 MiB */
    uint64_t page_bytes;   /* 1 MiB */
    uint64_t max_rows;     /* 262,144, and at most 1,048,576 */
    bool large;            /* one file of any size, as raw bytes, and one row with null content */
    bool lineage;          /* write the two lineage columns */
} floe_pack_options;

#endif
