/* The rows of a pack of format 1, in memory. */
#include "pack/format1_layout.h"

#include <stdlib.h>

void floe_pack1_table_release(floe_pack1_table *table) {
    free(table->entries);
    free(table->lineage);
    floe_buf_release(&table->paths);
    floe_buf_release(&table->attributes);
    free(table->pages.items);
}

static floe_view slice(const floe_buf *text, size_t start, size_t end) {
    return (floe_view){floe_buf_view(text).data + start, end - start};
}

floe_view floe_pack1_table_path(const floe_pack1_table *table, size_t index) {
    const floe_pack1_entry *entry = &table->entries[index];
    return slice(&table->paths, index ? entry[-1].path_end : 0, entry->path_end);
}

floe_view floe_pack1_table_attributes(const floe_pack1_table *table, size_t index) {
    const floe_pack1_entry *entry = &table->entries[index];
    return slice(&table->attributes, index ? entry[-1].attributes_end : 0, entry->attributes_end);
}

void floe_pack1_table_row(const floe_pack1_table *table, size_t index, floe_pack1_row *out) {
    const floe_pack1_entry *entry = &table->entries[index];
    floe_pack1_lineage lineage = table->lineage ? table->lineage[index] : (floe_pack1_lineage){-1, -1};
    *out = (floe_pack1_row){.path = floe_pack1_table_path(table, index),
                            .size = entry->size,
                            .modified_us = entry->modified_us,
                            .checksum = entry->checksum,
                            .mode = entry->mode,
                            .attributes = floe_pack1_table_attributes(table, index),
                            .offset = entry->offset,
                            .row_id = lineage.row_id,
                            .updated_sequence_number = lineage.updated_sequence_number};
}

size_t floe_pack1_table_page_end(const floe_pack1_table *table, size_t page) {
    return page + 1 < table->pages.count ? table->pages.items[page + 1].first_row : table->count;
}

void floe_pack1_table_place(floe_pack1_table *table, size_t first, size_t end, uint64_t offset) {
    for (size_t i = first; i < end; i++) {
        table->entries[i].offset = offset + FLOE_PARQUET_LENGTH_BYTES;
        offset = table->entries[i].offset + table->entries[i].size;
    }
}
