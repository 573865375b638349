/* The item table, which a pack's suffix starts with. It stores lengths only. The reader works out every
 * offset from them, so pages cannot overlap, and refuses a table whose parts do not add up to the pack. */
#include "pack/layout.h"

#include <stdlib.h>

enum { CHECKSUM_BYTES = 8, LEAST_ITEM_BYTES = CHECKSUM_BYTES + 2, LEAST_GROUP_BYTES = 3 + FLOE_KEY_COLUMNS };
/* The largest file has so many pieces of 1 MiB, and far fewer row groups. */
enum { MOST_PAGES = 4 << 20, MOST_GROUPS = 1 << 20 };

void floe_item_table_write(const floe_pack_layout *layout, floe_buf *out) {
    floe_buf_varint(out, FLOE_ITEM_TABLE_VERSION);
    floe_buf_le(out, layout->id, sizeof layout->id);
    uint64_t numbers[] = {layout->weight, layout->item_count, layout->piece_bytes, layout->short_groups,
                          layout->group_count};
    for (size_t i = 0; i < FLOE_COUNT(numbers); i++) floe_buf_varint(out, numbers[i]);
    for (size_t i = 0; i < layout->group_count; i++) {
        const floe_layout_group *group = &layout->groups[i];
        floe_buf_varint(out, group->compressed);
        floe_buf_varint(out, group->pages);
        for (size_t p = 0; p < group->pages; p++)
            floe_buf_varint(out, layout->pages[group->first_page + p].length);
        for (size_t k = 0; k < FLOE_KEY_COLUMNS; k++) floe_buf_varint(out, group->key_lengths[k]);
    }
    int64_t page = 0;
    for (size_t i = 0; i < layout->item_count; i++) {
        floe_buf_varint(out, floe_layout_bare_item(layout, i).size);
        floe_buf_le(out, layout->items[i].checksum, CHECKSUM_BYTES);
        floe_buf_varint(out, floe_zigzag(layout->items[i].page - page));
        page = layout->items[i].page;
    }
    for (size_t i = 0; i < layout->chunk_count; i++) floe_buf_le(out, layout->chunks[i], CHECKSUM_BYTES);
}

/* ---- Reading ---- */

static const char what[] = "the item table";

#define refuse(c, err, cause) floe_cursor_fail(c, err, cause ", in the item table")

static floe_status take(floe_cursor *c, const char *name, uint64_t least, uint64_t most, uint32_t *out,
                        floe_error *err) {
    uint64_t number;
    FLOE_TRY(floe_cursor_varint(c, what, &number, err));
    if (number < least || number > most)
        return floe_cursor_fail(c, err, "%s cannot be %" PRIu64 ", in the item table", name, number);
    *out = (uint32_t)number;
    return FLOE_OK;
}

static floe_status read_start(floe_cursor *c, floe_pack_layout *l, floe_error *err) {
    uint64_t version;
    uint32_t items, groups;
    FLOE_TRY(floe_cursor_varint(c, what, &version, err));
    if (version > FLOE_ITEM_TABLE_VERSION)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "%s is a pack of version %" PRIu64 ", which needs a newer floeberg",
                         floe_quote(c->object), version);
    if (version != FLOE_ITEM_TABLE_VERSION) return refuse(c, err, "the version is wrong");
    FLOE_TRY(floe_cursor_le(c, sizeof l->id, what, &l->id, err));
    FLOE_TRY(floe_cursor_varint(c, what, &l->weight, err));
    if (l->weight > INT64_MAX) return refuse(c, err, "the weight is too great");
    /* The bytes that are left bound what is allocated. */
    FLOE_TRY(take(c, "the count of items", 1,
                  floe_min(FLOE_PACK_MAX_ITEMS, floe_cursor_left(c) / LEAST_ITEM_BYTES), &items, err));
    FLOE_TRY(take(c, "the length of a piece", 0, items == 1 ? FLOE_MOST_PIECE : 0, &l->piece_bytes, err));
    FLOE_TRY(
        take(c, "the count of short row groups", 0, l->piece_bytes ? UINT32_MAX : 0, &l->short_groups, err));
    FLOE_TRY(take(c, "the count of row groups", 1,
                  floe_min(MOST_GROUPS, floe_cursor_left(c) / LEAST_GROUP_BYTES), &groups, err));
    l->items = calloc(l->item_count = l->item_cap = items, sizeof *l->items);
    l->groups = calloc(l->group_count = l->group_cap = groups, sizeof *l->groups);
    return l->items && l->groups ? FLOE_OK : floe_no_memory(err);
}

static floe_status read_group(floe_cursor *c, floe_pack_layout *l, uint32_t index, floe_error *err) {
    floe_layout_group *group = &l->groups[index];
    uint64_t most_pages = (l->piece_bytes ? MOST_PAGES : l->item_count) - l->page_count;
    uint32_t compressed;
    FLOE_TRY(take(c, "the kind of a row group", 0, 1, &compressed, err));
    FLOE_TRY(take(c, "the count of pages", 1, floe_min(most_pages, floe_cursor_left(c)), &group->pages, err));
    group->compressed = compressed;
    group->first_page = (uint32_t)l->page_count;
    if (!floe_array_reserve(l->pages, l->page_cap, l->page_count + group->pages)) return floe_no_memory(err);
    for (size_t i = 0; i < group->pages; i++) {
        floe_layout_page *page = &l->pages[l->page_count++];
        *page = (floe_layout_page){.group = index};
        FLOE_TRY(take(c, "the length of a page", 1, INT32_MAX, &page->length, err));
    }
    for (size_t k = 0; k < FLOE_KEY_COLUMNS; k++)
        FLOE_TRY(take(c, "the length of a column", 1, (uint64_t)16 * FLOE_PACK_MAX_ITEMS,
                      &group->key_lengths[k], err));
    return FLOE_OK;
}

/* Adds a value to a page, whose count of blocks is kept in `offset` until the pages are placed. */
static bool add_value(floe_pack_layout *l, floe_layout_page *page, uint64_t length) {
    bool compressed = l->groups[page->group].compressed;
    uint64_t plain = page->plain + FLOE_PARQUET_LENGTH_BYTES + length;
    if (length > FLOE_LARGE_FILE_ABOVE ||
        (page->rows && plain > (compressed ? FLOE_PACK_MAX_SHARED_PAGE : FLOE_LARGE_FILE_ABOVE)))
        return false;
    page->plain = (uint32_t)plain;
    page->rows++;
    if (!compressed && floe_layout_has_blocks(l, length)) page->offset += floe_pack_block_count(length);
    return true;
}

static floe_status read_items(floe_cursor *c, floe_pack_layout *l, floe_error *err) {
    uint64_t page = 0, size, step;
    for (size_t i = 0; i < l->item_count; i++) {
        floe_layout_item *item = &l->items[i];
        FLOE_TRY(floe_cursor_varint(c, what, &size, err));
        FLOE_TRY(floe_cursor_le(c, CHECKSUM_BYTES, what, &item->checksum, err));
        FLOE_TRY(floe_cursor_varint(c, what, &step, err));
        page += (uint64_t)floe_unzigzag(step);
        if (page >= (l->piece_bytes ? 1 : l->page_count)) return refuse(c, err, "an item's page is missing");
        if (l->piece_bytes) {
            l->divided_size = size;
            continue;
        }
        item->size = (uint32_t)size;
        item->page = (uint32_t)page;
        item->at = l->pages[page].plain + FLOE_PARQUET_LENGTH_BYTES;
        item->first_block = (uint32_t)l->pages[page].offset; /* within its page, so far */
        if (!add_value(l, &l->pages[page], size)) return refuse(c, err, "an item is too long for its page");
    }
    return FLOE_OK;
}

static floe_status read_pieces(floe_cursor *c, floe_pack_layout *l, floe_error *err) {
    floe_pack_item item = floe_layout_placed_item(l, 0);
    bool compressed = item.flags & FLOE_ENTRY_COMPRESSED;
    if (!floe_pack_item_is_possible(&item) || (item.size - 1) / l->piece_bytes + 1 != l->page_count)
        return refuse(c, err, "the pieces do not add up to their file");
    for (size_t i = 0; i < l->page_count; i++)
        if (l->groups[l->pages[i].group].compressed != compressed ||
            !add_value(l, &l->pages[i], floe_min(l->piece_bytes, item.size - (uint64_t)i * l->piece_bytes)))
            return refuse(c, err, "raw and compressed pieces are mixed");
    if (!compressed) return FLOE_OK;
    floe_view stored;
    FLOE_TRY(floe_cursor_take(c, (uint64_t)l->page_count * CHECKSUM_BYTES, what, &stored, err));
    l->chunk_count = l->chunk_cap = l->page_count;
    if (!(l->chunks = calloc(l->chunk_count + 1, sizeof *l->chunks))) return floe_no_memory(err);
    for (size_t i = 0; i < l->chunk_count; i++)
        l->chunks[i] = floe_load_le(stored.data + i * CHECKSUM_BYTES, CHECKSUM_BYTES);
    return FLOE_OK;
}

static bool fits_its_values(const floe_layout_page *page, bool compressed) {
    if (!page->rows) return false;
    if (!compressed) return page->length == floe_pack_raw_page_length(page->rows, page->plain);
    floe_pack_item alone = {.flags = FLOE_ENTRY_COMPRESSED,
                            .size = page->plain - FLOE_PARQUET_LENGTH_BYTES,
                            .place = {page->length}};
    return floe_pack_item_is_possible(&alone);
}

/* `first_blocks` gets, for each page, how many of its row group's blocks come before it. */
static floe_status place_pages(const floe_cursor *c, floe_pack_layout *l, uint32_t *first_blocks,
                               floe_error *err) {
    uint64_t offset = FLOE_PARQUET_MAGIC_BYTES;
    for (floe_layout_group *group = l->groups; group && group < l->groups + l->group_count; group++) {
        uint64_t start = offset, blocks = 0;
        for (size_t i = group->first_page; i < group->first_page + group->pages; i++) {
            floe_layout_page *page = &l->pages[i];
            if (!fits_its_values(page, group->compressed))
                return refuse(c, err, "the sizes of items do not add up to their page");
            first_blocks[i] = (uint32_t)blocks;
            blocks += page->offset;
            page->offset = offset;
            offset += page->length;
            group->rows += page->rows;
        }
        if (offset - start > INT32_MAX || (!l->piece_bytes && blocks > FLOE_MOST_TABLE_BLOCKS))
            return refuse(c, err, "a row group is too long");
        group->blocks = (uint32_t)blocks;
        group->keys = offset;
        offset = floe_layout_group_end(group);
    }
    return offset == c->base ? FLOE_OK : refuse(c, err, "the row groups do not end at the suffix");
}

/* Readers find raw pieces without the table, so the two ways must agree. */
static bool pieces_are_in_place(const floe_pack_layout *l, const uint32_t *first_blocks) {
    floe_pack_item item = floe_layout_placed_item(l, 0);
    for (size_t i = 0; i < l->page_count; i++) {
        const floe_layout_page *page = &l->pages[i];
        floe_pack_extent extent = floe_pack_item_extent(&item, (uint64_t)i * l->piece_bytes);
        if (extent.offset + extent.length != page->offset + page->length ||
            extent.checksums != floe_layout_checksums(&l->groups[page->group]) +
                                    (uint64_t)first_blocks[i] * FLOE_BLOCK_CHECKSUM_BYTES)
            return false;
    }
    return true;
}

static floe_status place(const floe_cursor *c, floe_pack_layout *l, floe_error *err) {
    uint32_t *first_blocks = calloc(l->page_count + 1, sizeof *first_blocks);
    floe_status s = first_blocks ? place_pages(c, l, first_blocks, err) : floe_no_memory(err);
    for (size_t i = 0; !s && i < l->item_count; i++)
        l->items[i].first_block += first_blocks[l->items[i].page];
    if (!s && l->piece_bytes && !l->chunks && !pieces_are_in_place(l, first_blocks))
        s = refuse(c, err, "a piece is out of place");
    free(first_blocks);
    return s;
}

floe_status floe_item_table_read(floe_cursor suffix, floe_pack_layout *out, floe_error *err) {
    *out = (floe_pack_layout){0};
    FLOE_TRY(read_start(&suffix, out, err));
    for (uint32_t i = 0; i < out->group_count; i++) FLOE_TRY(read_group(&suffix, out, i, err));
    FLOE_TRY(read_items(&suffix, out, err));
    if (out->piece_bytes) FLOE_TRY(read_pieces(&suffix, out, err));
    return place(&suffix, out, err);
}
