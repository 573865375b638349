/* Encodes and decodes index values. docs/index.md gives the layout. */
#include "index/value.h"

enum { VERSION = 1, FIXED_BYTES = 17, NUMBERS = 5 };

floe_view floe_value_encode(const floe_entry *entry, uint8_t out[FLOE_VALUE_MAX]) {
    uint64_t numbers[NUMBERS] = {entry->row, entry->offset, entry->size, floe_zigzag(entry->modified_us),
                                 (uint64_t)entry->mode << 1 | (entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES)};
    out[0] = VERSION;
    floe_store_be(out + 1, entry->pack, 8);
    floe_store_be(out + 9, entry->checksum, 8);
    uint8_t *end = out + FIXED_BYTES;
    for (size_t i = 0; i < NUMBERS; i++) end = floe_store_varint(end, numbers[i]);
    return (floe_view){out, (size_t)(end - out)};
}

floe_status floe_value_decode(floe_cursor value, floe_entry *out, floe_error *err) {
    static const char what[] = "an index value";
    floe_view fixed;
    uint64_t numbers[NUMBERS];
    FLOE_TRY(floe_cursor_take(&value, FIXED_BYTES, what, &fixed, err));
    if (fixed.data[0] != VERSION) return floe_cursor_fail(&value, err, "%s has an unknown version", what);
    for (size_t i = 0; i < NUMBERS; i++) FLOE_TRY(floe_cursor_varint(&value, what, &numbers[i], err));
    if (!floe_fits(numbers[1], numbers[2], FLOE_UNKNOWN_LENGTH) || numbers[4] >> 1 > UINT32_MAX)
        return floe_cursor_fail(&value, err, "%s is out of range", what);
    /* Any further bytes are fields that a later release added. */
    *out = (floe_entry){.path = out->path,
                        .pack = floe_load_be(fixed.data + 1, 8),
                        .checksum = floe_load_be(fixed.data + 9, 8),
                        .row = numbers[0],
                        .offset = numbers[1],
                        .size = numbers[2],
                        .modified_us = floe_unzigzag(numbers[3]),
                        .mode = (uint32_t)(numbers[4] >> 1),
                        .flags = numbers[4] & FLOE_ENTRY_HAS_ATTRIBUTES};
    return FLOE_OK;
}
