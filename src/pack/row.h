/* A row of a listing: all that a store knows of one file, and a reference to its bytes. */
#ifndef FLOE_PACK_ROW_H
#define FLOE_PACK_ROW_H

#include "util/bytes.h"

#include <floeberg/store.h>

typedef struct {
    floe_view path;
    uint64_t size;
    int64_t modified_us;
    uint64_t checksum;
    uint32_t mode;
    floe_view attributes; /* a JSON object, or empty for none */
    uint64_t pack;
    uint32_t item;
    /* Iceberg's row lineage. Negative where it is inherited from the manifest, as a new file's is. */
    int64_t row_id, updated_sequence_number;
    /* Only when read: it is a row of a format 1 pack, whose bytes lie at `offset`. */
    bool format_1;
    uint64_t offset;
} floe_row;

/* The entry for a row, without a path. Unless it is of format 1, it has yet to learn its place in the pack.
 */
static inline floe_entry floe_entry_of_row(const floe_row *row, uint64_t listing, uint32_t index) {
    return (floe_entry){.size = row->size,
                        .modified_us = row->modified_us,
                        .checksum = row->checksum,
                        .mode = row->mode,
                        .flags = (row->attributes.len ? FLOE_ENTRY_HAS_ATTRIBUTES : 0u) |
                                 (row->format_1 ? FLOE_ENTRY_FORMAT_1 : 0u),
                        .pack = row->pack,
                        .item = row->item,
                        .row = index,
                        .offset = row->offset,
                        .listing = listing};
}

/* The reverse, for a new row that refers to the same bytes. It inherits its lineage. */
static inline floe_row floe_row_of_entry(const floe_entry *entry, floe_view attributes) {
    return (floe_row){.path = floe_view_of(entry->path),
                      .size = entry->size,
                      .modified_us = entry->modified_us,
                      .checksum = entry->checksum,
                      .mode = entry->mode,
                      .attributes = attributes,
                      .pack = entry->pack,
                      .item = entry->item,
                      .row_id = -1,
                      .updated_sequence_number = -1};
}

#endif
