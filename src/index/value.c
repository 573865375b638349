/* Encodes and decodes index values. docs/index.md gives the layout. */
#include "index/value.h"

enum { FORMAT_1 = 1, FORMAT_2 = 2, FIXED_BYTES = 17, FLAG_BITS = 4 };
enum {
    ROW,
    OFFSET,
    SIZE,
    MODIFIED,
    MODE,
    FORMAT_1_NUMBERS,
    ITEM = FORMAT_1_NUMBERS,
    PLACE,
    NUMBERS = PLACE + 2
};

floe_view floe_value_encode(const floe_entry *entry, uint8_t out[FLOE_VALUE_MAX]) {
    uint64_t numbers[NUMBERS] = {entry->row,
                                 entry->offset,
                                 entry->size,
                                 floe_zigzag(entry->modified_us),
                                 (uint64_t)entry->mode << FLAG_BITS | entry->flags,
                                 entry->item,
                                 entry->place[0],
                                 entry->place[1]};
    out[0] = FORMAT_2;
    floe_store_be(out + 1, entry->pack, 8);
    floe_store_be(out + 9, entry->checksum, 8);
    uint8_t *end = out + FIXED_BYTES;
    for (size_t i = 0; i < NUMBERS; i++) end = floe_store_varint(end, numbers[i]);
    floe_store_be(end, entry->listing, 8);
    return (floe_view){out, (size_t)(end + 8 - out)};
}

floe_status floe_value_decode(floe_cursor value, floe_entry *out, floe_error *err) {
    static const char what[] = "an index value";
    floe_view fixed, listing;
    uint64_t n[NUMBERS] = {0};
    FLOE_TRY(floe_cursor_take(&value, FIXED_BYTES, what, &fixed, err));
    bool old = fixed.data[0] == FORMAT_1;
    if (!old && fixed.data[0] != FORMAT_2)
        return floe_cursor_fail(&value, err, "%s has an unknown version", what);
    for (size_t i = 0; i < (old ? FORMAT_1_NUMBERS : NUMBERS); i++)
        FLOE_TRY(floe_cursor_varint(&value, what, &n[i], err));
    listing.data = fixed.data + 1;
    if (!old) FLOE_TRY(floe_cursor_take(&value, 8, what, &listing, err));
    unsigned flag_bits = old ? 1 : FLAG_BITS;
    if (!floe_fits(n[OFFSET], n[SIZE], FLOE_UNKNOWN_LENGTH) ||
        (n[MODE] >> flag_bits | n[ROW] | n[ITEM] | n[PLACE] | n[PLACE + 1]) > UINT32_MAX)
        return floe_cursor_fail(&value, err, "%s is out of range", what);
    /* Any further bytes are fields that a later release added. */
    *out = (floe_entry){.path = out->path,
                        .pack = floe_load_be(fixed.data + 1, 8),
                        .checksum = floe_load_be(fixed.data + 9, 8),
                        .listing = floe_load_be(listing.data, 8),
                        .row = (uint32_t)n[ROW],
                        .item = (uint32_t)n[old ? ROW : ITEM],
                        .offset = n[OFFSET],
                        .place = {(uint32_t)n[PLACE], (uint32_t)n[PLACE + 1]},
                        .size = n[SIZE],
                        .modified_us = floe_unzigzag(n[MODIFIED]),
                        .mode = (uint32_t)(n[MODE] >> flag_bits),
                        .flags =
                            (uint32_t)(n[MODE] & ((1u << flag_bits) - 1)) | (old ? FLOE_ENTRY_FORMAT_1 : 0)};
    return FLOE_OK;
}
