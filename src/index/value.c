/* Encodes and decodes index values. docs/index.md gives the layout. */
#include "index/value.h"

#include "util/hash.h"

#include <floeberg/backend.h>

/* A value's first byte. */
enum { FORMAT_1 = 1, WHOLE = 2, SHORT = 3, SHORT_WITH_PLACE = 4 };

static const char what[] = "an index value";

/* ---- Whole values ---- */

enum { FIXED_BYTES = 17, FLAG_BITS = 4 };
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
    out[0] = WHOLE;
    floe_store_be(out + 1, entry->pack, 8);
    floe_store_be(out + 9, entry->checksum, 8);
    uint8_t *end = out + FIXED_BYTES;
    for (size_t i = 0; i < NUMBERS; i++) end = floe_store_varint(end, numbers[i]);
    floe_store_be(end, entry->listing, 8);
    return (floe_view){out, (size_t)(end + 8 - out)};
}

floe_status floe_value_decode(floe_cursor value, floe_entry *out, floe_error *err) {
    floe_view fixed, listing;
    uint64_t n[NUMBERS] = {0};
    FLOE_TRY(floe_cursor_take(&value, FIXED_BYTES, what, &fixed, err));
    bool old = fixed.data[0] == FORMAT_1;
    if (!old && fixed.data[0] != WHOLE) return floe_cursor_fail(&value, err, "%s has an unknown form", what);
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

/* ---- Short values ---- */

/* Where the fields of a template lie. A value shares those before SHARED_BYTES, and adds to the others. */
enum {
    LISTING_AT = 0,
    PACK_AT = 8,
    MODE_AT = 16,
    FLAGS_AT = 20,
    SHARED_BYTES = 24,
    TIME_AT = 24,
    LEAD_AT = 32, /* of the row over the item */
    TEMPLATE_BYTES = 36
};
enum { COUNT_BYTES = 4, MOST_TEMPLATES = 1 << 14 /* a reader fetches them all to open the shard */ };
enum { S_TEMPLATE, S_ITEM, S_LEAD, S_OFFSET, S_SIZE, S_TIME, S_PLACE, SHORT_NUMBERS = S_PLACE + 2 };
enum { SHORT_FIXED_BYTES = 9 };

void floe_templates_release(floe_templates *templates) {
    floe_buf_release(&templates->blob);
    floe_map_release(&templates->by_hash);
    *templates = (floe_templates){0};
}

/* Sets `*number` to that of the entry's template, or to MOST_TEMPLATES if it can have none. */
static floe_status find_template(floe_templates *t, const floe_entry *entry, size_t *number,
                                 floe_error *err) {
    uint8_t own[TEMPLATE_BYTES];
    floe_store_le(own + LISTING_AT, entry->listing, 8);
    floe_store_le(own + PACK_AT, entry->pack, 8);
    floe_store_le(own + MODE_AT, entry->mode, 4);
    floe_store_le(own + FLAGS_AT, entry->flags, 4);
    uint64_t hash = floe_hash((floe_view){own, SHARED_BYTES});
    size_t known = (size_t)(uintptr_t)floe_map_get(&t->by_hash, hash); /* plus one, since NULL is none */
    *number = known ? known - 1 : t->by_hash.count;
    if (known && memcmp(t->blob.data + COUNT_BYTES + *number * TEMPLATE_BYTES, own, SHARED_BYTES) != 0)
        *number = MOST_TEMPLATES;
    if (known || *number == MOST_TEMPLATES) return FLOE_OK;

    floe_store_le(own + TIME_AT, (uint64_t)entry->modified_us, 8);
    floe_store_le(own + LEAD_AT, entry->row - entry->item, 4);
    if (!*number) floe_buf_extend(&t->blob, COUNT_BYTES);
    floe_buf_append(&t->blob, own, sizeof own);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map only hands it back */
    if (t->blob.failed || !floe_map_put(&t->by_hash, hash, (void *)(uintptr_t)(*number + 1)))
        return floe_no_memory(err);
    floe_store_le(t->blob.data, *number + 1, COUNT_BYTES);
    return FLOE_OK;
}

floe_status floe_templates_encode(floe_templates *templates, const floe_entry *entry,
                                  uint8_t room[FLOE_VALUE_MAX], floe_view *out, floe_error *err) {
    size_t number;
    FLOE_TRY(find_template(templates, entry, &number, err));
    if (number == MOST_TEMPLATES) {
        *out = floe_value_encode(entry, room);
        return FLOE_OK;
    }
    const uint8_t *template = templates->blob.data + COUNT_BYTES + number * TEMPLATE_BYTES;
    uint32_t lead = entry->row - entry->item - (uint32_t)floe_load_le(template + LEAD_AT, 4);
    uint64_t time = (uint64_t)entry->modified_us - floe_load_le(template + TIME_AT, 8);
    uint64_t numbers[SHORT_NUMBERS] = {number,          entry->item,    floe_zigzag((int32_t)lead),
                                       entry->offset,   entry->size,    floe_zigzag((int64_t)time),
                                       entry->place[0], entry->place[1]};
    bool placed = entry->place[0] || entry->place[1];
    room[0] = placed ? SHORT_WITH_PLACE : SHORT;
    floe_store_be(room + 1, entry->checksum, 8);
    uint8_t *end = room + SHORT_FIXED_BYTES;
    for (size_t i = 0; i < (placed ? SHORT_NUMBERS : S_PLACE); i++) end = floe_store_varint(end, numbers[i]);
    *out = (floe_view){room, (size_t)(end - room)};
    return FLOE_OK;
}

floe_view floe_templates_find(floe_view bytes) {
    uint64_t count = bytes.len < COUNT_BYTES ? 0 : floe_load_le(bytes.data, COUNT_BYTES);
    if (!count || count > MOST_TEMPLATES || count * TEMPLATE_BYTES > bytes.len - COUNT_BYTES)
        return floe_view_of("");
    return (floe_view){bytes.data + COUNT_BYTES, (size_t)count * TEMPLATE_BYTES};
}

floe_status floe_templates_decode(floe_view templates, floe_view bytes, const char *object, floe_entry *out,
                                  floe_error *err) {
    floe_cursor value = floe_cursor_at(bytes, object, 0);
    uint8_t form = floe_cursor_left(&value) ? value.in.data[value.pos] : 0;
    if (form != SHORT && form != SHORT_WITH_PLACE)
        return floe_value_decode(floe_cursor_at(bytes, object, 0), out, err);
    floe_view fixed;
    uint64_t n[SHORT_NUMBERS] = {0};
    FLOE_TRY(floe_cursor_take(&value, SHORT_FIXED_BYTES, what, &fixed, err));
    for (size_t i = 0; i < (form == SHORT ? S_PLACE : SHORT_NUMBERS); i++)
        FLOE_TRY(floe_cursor_varint(&value, what, &n[i], err));
    if (n[S_TEMPLATE] >= templates.len / TEMPLATE_BYTES ||
        !floe_fits(n[S_OFFSET], n[S_SIZE], FLOE_UNKNOWN_LENGTH) ||
        (n[S_ITEM] | n[S_LEAD] | n[S_PLACE] | n[S_PLACE + 1]) > UINT32_MAX)
        return floe_cursor_fail(&value, err, "%s is out of range", what);
    const uint8_t *template = templates.data + n[S_TEMPLATE] * TEMPLATE_BYTES;
    *out = (floe_entry){
        .path = out->path,
        .pack = floe_load_le(template + PACK_AT, 8),
        .checksum = floe_load_be(fixed.data + 1, 8),
        .listing = floe_load_le(template + LISTING_AT, 8),
        .row =
            (uint32_t)(n[S_ITEM] + floe_load_le(template + LEAD_AT, 4) + (uint64_t)floe_unzigzag(n[S_LEAD])),
        .item = (uint32_t)n[S_ITEM],
        .offset = n[S_OFFSET],
        .place = {(uint32_t)n[S_PLACE], (uint32_t)n[S_PLACE + 1]},
        .size = n[S_SIZE],
        .modified_us = (int64_t)(floe_load_le(template + TIME_AT, 8) + (uint64_t)floe_unzigzag(n[S_TIME])),
        .mode = (uint32_t)floe_load_le(template + MODE_AT, 4),
        .flags = (uint32_t)floe_load_le(template + FLAGS_AT, 4) & ((1u << FLAG_BITS) - 1)};
    return FLOE_OK;
}
