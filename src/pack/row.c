/* Converts between a pack's row and the entry that users see. */
#include "pack/pack.h"

floe_entry floe_entry_of_row(const floe_pack_row *row, uint64_t pack, uint64_t index) {
    return (floe_entry){.size = row->size,
                        .modified_us = row->modified_us,
                        .checksum = row->checksum,
                        .mode = row->mode,
                        .flags = row->attributes.len ? FLOE_ENTRY_HAS_ATTRIBUTES : 0,
                        .pack = pack,
                        .row = index,
                        .offset = row->offset};
}

floe_pack_row floe_row_of_entry(const floe_entry *entry, floe_view attributes) {
    return (floe_pack_row){.path = floe_view_of(entry->path),
                           .size = entry->size,
                           .modified_us = entry->modified_us,
                           .checksum = entry->checksum,
                           .mode = entry->mode,
                           .attributes = attributes,
                           .row_id = -1,
                           .updated_sequence_number = -1};
}
