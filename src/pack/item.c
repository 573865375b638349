/* Works out where a raw item's bytes and block checksums lie, and what those checksums are. */
#include "pack/layout.h"

#include <assert.h>

/* More than any pack has, and so much less than 2^64 that no sum of offsets wraps. */
#define MOST_OFFSET (2 * FLOE_FILE_MAX)

static uint64_t first_block(const floe_pack_item *item) { return item->place[1] & 0xffff; }
static uint64_t table_blocks(const floe_pack_item *item) { return item->place[1] >> 16; }

bool floe_pack_item_is_possible(const floe_pack_item *item) {
    uint64_t piece = floe_pack_item_piece_bytes(item);
    if (item->size > FLOE_FILE_MAX || item->offset > MOST_OFFSET) return false;
    if (item->flags & FLOE_ENTRY_FORMAT_1)
        return item->flags == FLOE_ENTRY_FORMAT_1 && !item->place[0] && !item->place[1];
    if (item->flags & FLOE_ENTRY_DIVIDED)
        return item->size && piece >= FLOE_LEAST_PIECE && piece <= FLOE_MOST_PIECE && !(piece & (piece - 1));
    if (item->size > FLOE_LARGE_FILE_ABOVE) return false;
    /* What does not compress grows by a few bytes for each of zstd's blocks. */
    size_t limit = floe_pack_page_limit(item);
    if (item->flags & FLOE_ENTRY_COMPRESSED)
        return item->place[0] && item->place[0] <= limit + limit / 128 &&
               floe_fits(item->place[1], item->size, limit);
    if (!item->place[0]) return !item->place[1];
    return table_blocks(item) <= FLOE_MOST_TABLE_BLOCKS &&
           floe_fits(first_block(item), floe_pack_block_count(item->size), table_blocks(item));
}

/* ---- Extents ---- */

static uint64_t piece_page(uint64_t length) {
    return floe_pack_raw_page_length(1, FLOE_PARQUET_LENGTH_BYTES + length);
}

static uint64_t key_columns(uint64_t rows) {
    uint64_t length = 0;
    for (size_t i = 0; i < FLOE_KEY_COLUMNS; i++)
        length += floe_pack_raw_page_length(rows, rows * floe_parquet_width(floe_content_fields[i].type));
    return length;
}

static uint64_t checksums_of(uint64_t length) {
    return floe_pack_block_count(length) * FLOE_BLOCK_CHECKSUM_BYTES;
}

static floe_pack_extent piece_extent(const floe_pack_item *item, uint64_t position) {
    _Static_assert(FLOE_LONG_GROUP_STRIPES <= FLOE_RAW_KEY_ROWS,
                   "compressed keys would have no fixed length");
    uint64_t piece = floe_pack_item_piece_bytes(item), index = position / piece, page = piece_page(piece);
    uint64_t short_groups = floe_min(index, item->place[0]);
    uint64_t long_groups = (index - short_groups) / FLOE_LONG_GROUP_STRIPES;

    /* The row group of this piece. */
    uint64_t first = short_groups + long_groups * FLOE_LONG_GROUP_STRIPES;
    uint64_t start = FLOE_PARQUET_MAGIC_BYTES + first * (page + checksums_of(piece)) +
                     short_groups * key_columns(1) + long_groups * key_columns(FLOE_LONG_GROUP_STRIPES);
    uint64_t bytes = floe_min(item->size - first * piece,
                              index < item->place[0] ? piece : FLOE_LONG_GROUP_STRIPES * piece);
    uint64_t rows = (bytes - 1) / piece + 1;
    uint64_t keys = start + (rows - 1) * page + piece_page(bytes - (rows - 1) * piece);

    uint64_t length = floe_min(piece, item->size - index * piece);
    uint64_t checksums = keys + key_columns(rows) + (index - first) * checksums_of(piece);
    return (floe_pack_extent){.start = index * piece,
                              .length = length,
                              .offset = start + (index - first) * page + piece_page(length) - length,
                              .checksums = checksums,
                              .table = checksums,
                              .table_length = checksums_of(length)};
}

floe_pack_extent floe_pack_item_extent(const floe_pack_item *item, uint64_t position) {
    assert(!(item->flags & FLOE_ENTRY_COMPRESSED) && (!position || position < item->size));
    if (item->flags & FLOE_ENTRY_DIVIDED) return piece_extent(item, position);
    floe_pack_extent whole = {.length = item->size, .offset = item->offset};
    if (item->place[0]) {
        whole.table = item->offset + item->place[0];
        whole.table_length = table_blocks(item) * FLOE_BLOCK_CHECKSUM_BYTES;
        whole.checksums = whole.table + first_block(item) * FLOE_BLOCK_CHECKSUM_BYTES;
    }
    return whole;
}

/* ---- Block checksums ---- */

static void store_checksum(floe_block_hasher *blocks, uint64_t checksum) {
    floe_buf_le(&blocks->stored, checksum ^ blocks->pack, FLOE_BLOCK_CHECKSUM_BYTES);
}

void floe_block_hasher_end_value(floe_block_hasher *blocks) {
    if (!blocks->hashed) return;
    store_checksum(blocks, floe_hasher_digest(blocks->hasher));
    floe_hasher_reset(blocks->hasher);
    blocks->hashed = 0;
}

void floe_block_hasher_update(floe_block_hasher *blocks, floe_view bytes) {
    while (bytes.len) {
        floe_view part = {bytes.data, (size_t)floe_min(bytes.len, FLOE_BLOCK_BYTES - blocks->hashed)};
        bytes = floe_view_from(bytes, part.len);
        if (part.len == FLOE_BLOCK_BYTES) {
            store_checksum(blocks, floe_hash(part));
            continue;
        }
        floe_hasher_update(blocks->hasher, part);
        blocks->hashed += part.len;
        if (blocks->hashed == FLOE_BLOCK_BYTES) floe_block_hasher_end_value(blocks);
    }
}

void floe_block_hasher_release(floe_block_hasher *blocks) {
    floe_hasher_free(blocks->hasher);
    floe_buf_release(&blocks->stored);
}
