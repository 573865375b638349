/* What the files of format 1's reader share. docs/format-1.md gives the bytes. */
#ifndef FLOE_PACK_FORMAT1_LAYOUT_H
#define FLOE_PACK_FORMAT1_LAYOUT_H

#include "os/mapping.h"
#include "pack/format1.h"
#include "pack/schema.h"
#include "pack/seal.h"

#define FLOE_PACK_VERSION "1"
#define FLOE_PACK_CHUNKS_KEY "floeberg.chunks"
#define FLOE_PACK_CHECKSUM_PREFIX "XXH3:"

enum {
    FLOE_PACK_MAX_ROWS = 1 << 20,
    FLOE_PACK_MAX_TEXT = 64 << 20, /* all paths and attributes together */
};

static inline uint64_t floe_pack1_chunk_count(uint64_t size) {
    return size > FLOE_CHUNKED_ABOVE ? (size - 1) / FLOE_CHUNK_BYTES + 1 : 0;
}

/* ---- Rows in memory ---- */

typedef struct {
    uint64_t size, offset, checksum;
    int64_t modified_us;
    uint32_t mode;
    uint32_t path_end, attributes_end; /* each starts where that of the row before ends */
    uint32_t first_chunk;              /* in a suffix */
} floe_pack1_entry;

typedef struct {
    int64_t row_id, updated_sequence_number;
} floe_pack1_lineage;

typedef struct {
    size_t count;
    floe_pack1_entry *entries;
    floe_pack1_lineage *lineage; /* NULL where all of it is inherited */
    floe_buf paths, attributes;
    floe_parquet_pages pages; /* of content. A large pack has none */
} floe_pack1_table;

void floe_pack1_table_release(floe_pack1_table *table);
floe_view floe_pack1_table_path(const floe_pack1_table *table, size_t index);
floe_view floe_pack1_table_attributes(const floe_pack1_table *table, size_t index);
void floe_pack1_table_row(const floe_pack1_table *table, size_t index, floe_pack1_row *out);
/* The row after the last one of a content page. */
size_t floe_pack1_table_page_end(const floe_pack1_table *table, size_t page);
/* Gives offsets to the rows from `first` to before `end`, whose values start at `offset`. */
void floe_pack1_table_place(floe_pack1_table *table, size_t first, size_t end, uint64_t offset);

struct floe_pack1_suffix {
    floe_pack1_table table;
    uint64_t start, file_size;
    uint64_t *chunks;
    size_t chunk_count;
    floe_mapping *spilled; /* holds the table's entries, lineage and text, if not NULL */
};

#endif
