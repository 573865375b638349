/* A shard: a Puffin file that holds a reftable, and then a checksum of each page up to the table's end. */
#ifndef FLOE_INDEX_SHARD_H
#define FLOE_INDEX_SHARD_H

#include "index/index.h"
#include "io/paged_file.h"
#include "os/mapping.h"

#include <floeberg/reftable.h>

#define FLOE_SHARD_TABLE_TYPE "floeberg-reftable-v1"
enum {
    FLOE_SHARD_TABLE_START = 4,        /* after Puffin's magic */
    FLOE_SHARD_PAGE = FLOE_PAGE_BYTES, /* what one checksum covers */
    FLOE_SHARD_UNIT = 64 << 10 /* what is fetched and cached as one, if the shard is not on a local disk */
};

/* What a root says of a shard. Offsets count from the start of the file. */
typedef struct {
    uint64_t id, file_size;
    uint64_t index_offset, table_end;
    uint64_t trailer_hash; /* of all that follows the table */
    uint64_t records, tombstones;
    floe_view first, last;
} floe_shard_facts;

/* A shard whose trailer has been read and checked. Its bytes come from `file`, `mapping`, or else units. */
typedef struct {
    floe_shard *shard;
    int fd; /* of a stored shard on a local disk, or -1 */
    floe_paged_file *file;
    floe_mapping *mapping; /* of a temporary shard */
    atomic_bool *checked;  /* for each page of a mapping */
    uint8_t *checksums;
    floe_source *source; /* the table alone, which hands out checked bytes only */
    floe_reftable *table;
} floe_open_shard;

/* Successive indexes share the shards that they have in common. */
struct floe_shard {
    floe_shard_facts facts;
    floe_index_home *home;
    char name[FLOE_INDEX_NAME_SIZE];
    atomic_size_t references;
    _Atomic(floe_open_shard *) open;
    atomic_uint_fast64_t next_unit, window_units; /* for reading ahead */
    uint8_t keys[];
};

/* Copies the keys. NULL without memory. */
floe_shard *floe_shard_new(floe_index_home *home, const floe_shard_facts *facts);
floe_shard *floe_shard_retain(floe_shard *shard);
void floe_shard_release(floe_shard *shard);

static inline uint64_t floe_shard_pages(const floe_shard_facts *facts) {
    return (facts->table_end + FLOE_SHARD_PAGE - 1) / FLOE_SHARD_PAGE;
}

/* Opens those that are not open yet, in one round trip. */
floe_status floe_shards_open(floe_shard *const *shards, size_t count, floe_error *err);
/* Opens a shard from a temporary file, which it closes. Leaves the shard closed if that cannot be mapped. */
floe_status floe_shard_open_mapped(floe_shard *shard, int fd, floe_error *err);
/* Opens a shard from `end`, its bytes from `offset` on, which include the table's last two pages. */
floe_status floe_shard_open_from(floe_shard *shard, uint64_t offset, floe_view end, floe_error *err);

static inline bool floe_shard_is_local(const floe_open_shard *open) { return open->file || open->mapping; }

/* Checks `bytes`, which lie at the start of a page and end with one or with the table. */
floe_status floe_shard_check(const floe_shard *shard, const uint8_t *checksums, uint64_t offset,
                             floe_view bytes, floe_error *err);

/* ---- units.c: shards that are not on a local disk ---- */

typedef struct {
    floe_shard *shard;
    uint64_t start, end;
} floe_shard_range;

/* Brings the ranges into the cache, in one round trip. For a shard that is not open, the range must do for
 * floe_shard_open_from; the shard is then opened. */
floe_status floe_units_fetch(const floe_shard_range *ranges, size_t count, floe_error *err);
/* Copies checked bytes of an open shard, and fetches what is missing. */
floe_status floe_units_read(floe_shard *shard, uint64_t offset, size_t length, uint8_t *data,
                            floe_error *err);

#endif
