/* What follows from a pack's layout: the places of its items, its key columns and its metrics. */
#include "pack/layout.h"

#include <assert.h>
#include <stdlib.h>

void floe_pack_layout_release(floe_pack_layout *layout) {
    free(layout->items);
    free(layout->pages);
    free(layout->groups);
    free(layout->chunks);
}

floe_pack_item floe_layout_bare_item(const floe_pack_layout *layout, uint64_t number) {
    assert(number < layout->item_count);
    const floe_layout_item *item = &layout->items[number];
    return (floe_pack_item){.pack = layout->id,
                            .number = (uint32_t)number,
                            .size = layout->piece_bytes ? layout->divided_size : item->size,
                            .checksum = item->checksum};
}

floe_pack_item floe_layout_placed_item(const floe_pack_layout *layout, uint64_t number) {
    floe_pack_item out = floe_layout_bare_item(layout, number);
    const floe_layout_item *item = &layout->items[number];
    const floe_layout_page *page = &layout->pages[item->page];
    const floe_layout_group *group = &layout->groups[page->group];
    out.flags = group->compressed ? FLOE_ENTRY_COMPRESSED : 0;
    out.offset = page->offset;
    if (layout->piece_bytes) {
        out.flags |= FLOE_ENTRY_DIVIDED;
        out.place[0] = layout->short_groups;
        out.place[1] = layout->piece_bytes;
    } else if (group->compressed) {
        out.place[0] = page->length;
        out.place[1] = item->at;
    } else {
        out.offset += page->length - page->plain + item->at;
        if (!floe_layout_has_blocks(layout, item->size)) return out;
        out.place[0] = (uint32_t)(floe_layout_checksums(group) - out.offset);
        out.place[1] = item->first_block | group->blocks << 16;
    }
    return out;
}

void floe_layout_key_values(const floe_pack_layout *layout, const floe_layout_group *group,
                            floe_content_column column, const uint32_t *numbers, floe_buf *out) {
    for (uint64_t row = 0; row < group->rows; row++) {
        if (column == FLOE_CONTENT_ITEM)
            floe_buf_le(out, numbers[row], sizeof(int32_t));
        else
            floe_buf_le(out,
                        column == FLOE_CONTENT_PACK ? layout->id
                                                    : (group->first_page + row) * layout->piece_bytes,
                        sizeof(int64_t));
    }
}

static void add_column(floe_buf *metrics, floe_content_column column, uint64_t bytes, uint64_t lower,
                       uint64_t upper) {
    const floe_parquet_field *field = &floe_content_fields[column];
    size_t width = floe_parquet_width(field->type);
    uint8_t bounds[2][sizeof(int64_t)];
    floe_store_le(bounds[0], lower, sizeof(int64_t));
    floe_store_le(bounds[1], upper, sizeof(int64_t));
    floe_metrics_add_column(
        metrics,
        (floe_column_metrics){(uint64_t)field->id, bytes, 0, {bounds[0], width}, {bounds[1], width}});
}

floe_status floe_layout_describe(const floe_pack_layout *layout, uint64_t file_size, floe_buf *storage,
                                 floe_new_file *out, floe_error *err) {
    /* Engines make a task for each split and then join neighbours, so a huge pack names only some row groups.
     */
    enum { MOST_SPLITS = 1024 };
    size_t step = (layout->group_count - 1) / MOST_SPLITS + 1;
    uint64_t bytes[FLOE_CONTENT_COLUMNS] = {0}, rows = floe_layout_rows(layout);
    floe_buf_clear(storage);
    char *name = (char *)floe_buf_extend(storage, FLOE_PACK_NAME_SIZE);
    if (name) floe_pack_name(layout->id, false, name);
    for (size_t i = 0; i < layout->group_count; i++) {
        const floe_layout_group *group = &layout->groups[i];
        uint64_t start = layout->pages[group->first_page].offset;
        if (i % step == 0) floe_metrics_add_split(storage, start);
        bytes[FLOE_CONTENT_BYTES] += group->keys - start;
        for (size_t k = 0; k < FLOE_KEY_COLUMNS; k++) bytes[k] += group->key_lengths[k];
    }
    add_column(storage, FLOE_CONTENT_BYTES, bytes[FLOE_CONTENT_BYTES], 0, 0);
    add_column(storage, FLOE_CONTENT_PACK, bytes[FLOE_CONTENT_PACK], layout->id, layout->id);
    add_column(storage, FLOE_CONTENT_ITEM, bytes[FLOE_CONTENT_ITEM], 0, layout->item_count - 1);
    add_column(storage, FLOE_CONTENT_OFFSET, bytes[FLOE_CONTENT_OFFSET], 0, (rows - 1) * layout->piece_bytes);
    floe_metrics_add_weight(storage, layout->weight);
    FLOE_TRY(floe_buf_status(storage, err));
    *out = (floe_new_file){.name = (const char *)storage->data,
                           .rows = rows,
                           .file_size = file_size,
                           .metrics = floe_view_from(floe_buf_view(storage), FLOE_PACK_NAME_SIZE)};
    return FLOE_OK;
}
