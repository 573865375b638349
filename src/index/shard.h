/* A shard: a Puffin file that holds a reftable, a checksum of each page up to the table's end, and the
 * templates of its values. */
#ifndef FLOE_INDEX_SHARD_H
#define FLOE_INDEX_SHARD_H

#include "index/index.h"
#include "io/paged_file.h"
#include "os/mapping.h"

#include <floeberg/reftable.h>

#define FLOE_SHARD_TABLE_TYPE "floeberg-reftable-v1"
enum {
    FLOE_SHARD_TABLE_START = 4,       /* after Puffin's magic */
    FLOE_SHARD_PAGE = FLOE_PAGE_BYTES /* what one checksum covers */
};

/* What a root says of a shard. Offsets count from the start of the file. */
typedef struct {
    uint64_t id, file_size;
    uint64_t index_offset, table_end;
    uint64_t trailer_hash; /* of all that follows the table */
    uint64_t records, tombstones;
    floe_view first, last;
} floe_shard_facts;

/* A shard whose trailer has been read and checked. Its bytes come from `file`, `mapping` or remote.c. */
typedef struct {
    floe_shard *shard;
    int fd; /* of a stored shard on a local disk, or -1 */
    floe_paged_file *file;
    floe_mapping *mapping; /* of a temporary shard */
    uint8_t *checksums;
    floe_view templates; /* of its values. They lie after the checksums, or in the mapping */
    floe_source *source; /* the table alone, which hands out checked bytes only */
    floe_reftable *table;
} floe_open_shard;

/* Successive indexes share the shards that they have in common. */
struct floe_shard {
    floe_shard_facts facts;
    floe_index_io *io;
    char name[FLOE_INDEX_NAME_SIZE];
    atomic_size_t references;
    _Atomic(floe_open_shard *) open;
    atomic_uint_fast64_t next_unit, window_units; /* for reading ahead */
    uint8_t keys[];
};

/* Copies the keys. NULL without memory. */
floe_shard *floe_shard_new(floe_index_io *io, const floe_shard_facts *facts);
floe_shard *floe_shard_retain(floe_shard *shard);
void floe_shard_release(floe_shard *shard);

static inline uint64_t floe_shard_pages(const floe_shard_facts *facts) {
    return (facts->table_end + FLOE_SHARD_PAGE - 1) / FLOE_SHARD_PAGE;
}

/* Leaves the shard closed unless it lies on a local disk, and there is a descriptor to spare. */
floe_status floe_shard_open_local(floe_shard *shard, floe_error *err);
/* Opens a shard from a temporary file, which it closes. */
floe_status floe_shard_open_temporary(floe_shard *shard, int fd, floe_error *err);
/* Opens a shard from `end`, its bytes from `offset` on, which include the table's last two pages.
 * `ops` read the table, and get the floe_open_shard as `self`. */
floe_status floe_shard_open_remote(floe_shard *shard, const floe_source_ops *ops, uint64_t offset,
                                   floe_view end, floe_error *err);

static inline bool floe_shard_is_local(const floe_open_shard *open) { return open->file || open->mapping; }

#endif
