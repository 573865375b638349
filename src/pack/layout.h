/* What the writer and the readers of a pack share: where its row groups, pages and items lie. docs/packs.md
 * gives the bytes. */
#ifndef FLOE_PACK_LAYOUT_H
#define FLOE_PACK_LAYOUT_H

#include "pack/page.h"
#include "pack/schema.h"

enum {
    FLOE_ITEM_TABLE_VERSION = 2,
    FLOE_LEAST_PIECE = 32 << 10,
    FLOE_MOST_PIECE = 8 << 20,
    FLOE_LONG_GROUP_STRIPES = 32,
    FLOE_MOST_TABLE_BLOCKS = 10240, /* in one row group of items that are not divided */
    /* The columns after `content`: those of floe_content_column that come before it there. */
    FLOE_KEY_COLUMNS = FLOE_CONTENT_BYTES,
    FLOE_RAW_KEY_ROWS = 32 /* in a row group with more, they are compressed */
};

/* ---- Page headers (page.c) ---- */

typedef struct {
    bool compressed;
    uint32_t rows, plain, stored, crc; /* the lengths are without the header */
} floe_pack_header;

enum { FLOE_PACK_HEADER_MAX = 40, FLOE_PAGE_FIRST_BYTE = 0x15 };
/* Returns its length. */
size_t floe_pack_header_write(floe_pack_header header, uint8_t out[FLOE_PACK_HEADER_MAX]);
/* Takes only the very bytes that floe_pack_header_write gives. */
bool floe_pack_header_read(floe_cursor *c, floe_pack_header *out);

static inline floe_pack_header floe_pack_raw_header(uint64_t rows, uint64_t plain) {
    return (floe_pack_header){false, (uint32_t)rows, (uint32_t)plain, (uint32_t)plain, 0};
}
/* With its header. */
static inline uint64_t floe_pack_raw_page_length(uint64_t rows, uint64_t plain) {
    return floe_pack_header_write(floe_pack_raw_header(rows, plain), (uint8_t[FLOE_PACK_HEADER_MAX]){0}) +
           plain;
}

/* ---- Block checksums (item.c) ---- */

static inline uint64_t floe_pack_block_count(uint64_t length) {
    return (length + FLOE_BLOCK_BYTES - 1) / FLOE_BLOCK_BYTES;
}

/* Works out the block checksums of values that come in parts of any length. Set `pack` and `hasher`. */
typedef struct {
    uint64_t pack;
    floe_hasher *hasher;
    size_t hashed;   /* of the open block */
    floe_buf stored; /* as the pack holds them */
} floe_block_hasher;
void floe_block_hasher_update(floe_block_hasher *blocks, floe_view bytes);
void floe_block_hasher_end_value(floe_block_hasher *blocks);
void floe_block_hasher_release(floe_block_hasher *blocks);

/* ---- The layout ---- */

typedef struct {
    uint64_t checksum;
    uint32_t size;        /* unless it is divided */
    uint32_t page, at;    /* where its bytes start among the page's values */
    uint32_t first_block; /* among those of its row group */
} floe_layout_item;

typedef struct {
    uint64_t offset;
    uint32_t length; /* with the header */
    uint32_t rows, plain;
    uint32_t group;
} floe_layout_page;

typedef struct {
    bool compressed;
    uint32_t first_page, pages, rows, blocks;
    uint64_t keys; /* where the columns after `content` start */
    uint32_t key_lengths[FLOE_KEY_COLUMNS];
} floe_layout_group;

/* Starts as {0}. */
typedef struct {
    uint64_t id, weight;
    uint64_t divided_size;
    uint32_t piece_bytes, short_groups; /* 0 unless its item is divided */
    floe_layout_item *items;
    floe_layout_page *pages;
    floe_layout_group *groups;
    uint64_t *chunks; /* one for each compressed piece */
    size_t item_count, page_count, group_count, chunk_count;
    size_t item_cap, page_cap, group_cap, chunk_cap;
} floe_pack_layout;

void floe_pack_layout_release(floe_pack_layout *layout);

/* Where a row group's block checksums start, and where they end. */
static inline uint64_t floe_layout_checksums(const floe_layout_group *g) {
    return g->keys + g->key_lengths[0] + g->key_lengths[1] + g->key_lengths[2];
}
static inline uint64_t floe_layout_group_end(const floe_layout_group *g) {
    return floe_layout_checksums(g) + (uint64_t)g->blocks * FLOE_BLOCK_CHECKSUM_BYTES;
}

/* Whether a raw value of this length has block checksums. */
static inline bool floe_layout_has_blocks(const floe_pack_layout *layout, uint64_t length) {
    return layout->piece_bytes || length > FLOE_BLOCKS_ABOVE;
}
static inline uint64_t floe_layout_rows(const floe_pack_layout *layout) {
    return layout->piece_bytes ? layout->page_count : layout->item_count;
}

/* Without its place. */
floe_pack_item floe_layout_bare_item(const floe_pack_layout *layout, uint64_t number);
/* Its row group must be complete. */
floe_pack_item floe_layout_placed_item(const floe_pack_layout *layout, uint64_t number);

/* Appends the PLAIN values of one of a row group's key columns. `numbers` has the item of each row. */
void floe_layout_key_values(const floe_pack_layout *layout, const floe_layout_group *group,
                            floe_content_column column, const uint32_t *numbers, floe_buf *out);

/* As floe_pack_suffix_describe. */
floe_status floe_layout_describe(const floe_pack_layout *layout, uint64_t file_size, floe_buf *storage,
                                 floe_new_file *out, floe_error *err);

/* ---- The item table (item_table.c) ---- */

void floe_item_table_write(const floe_pack_layout *layout, floe_buf *out);
/* Reads the table that a suffix starts with. Release `out` on failure too. */
floe_status floe_item_table_read(floe_cursor suffix, floe_pack_layout *out, floe_error *err);

#endif
