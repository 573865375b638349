/* What an entry says of where its bytes lie, for those who plan reads. Only `pack` and `content` look closer.
 */
#ifndef FLOE_CONTENT_REF_H
#define FLOE_CONTENT_REF_H

#include "pack/item.h"

static inline uint64_t floe_item_pack_key(const floe_pack_item *item) {
    return floe_pack_key(item->pack, item->flags & FLOE_ENTRY_FORMAT_1);
}

/* Whether it is compressed and not divided. */
static inline bool floe_item_is_in_page(const floe_pack_item *item) {
    return item->flags == FLOE_ENTRY_COMPRESSED;
}

static inline bool floe_item_matches(const floe_pack_item *item, const void *data) {
    return floe_hash(floe_view_at(data, (size_t)item->size)) == item->checksum;
}

static inline bool floe_content_is_in_page(const floe_entry *entry) {
    return (entry->flags & FLOE_ITEM_FLAGS) == FLOE_ENTRY_COMPRESSED;
}

static inline bool floe_content_shares_page(const floe_entry *a, const floe_entry *b) {
    return floe_content_is_in_page(a) && floe_content_is_in_page(b) && a->pack == b->pack &&
           a->offset == b->offset;
}

/* The bytes that are fetched for a file, or about as many if it is divided. */
static inline uint64_t floe_content_stored(const floe_entry *entry) {
    floe_pack_item item = floe_pack_item_of(entry);
    return floe_pack_item_stored(&item);
}

/* The bytes that one request for both files would read in vain. UINT64_MAX if the second does not follow. */
static inline uint64_t floe_content_gap(const floe_entry *first, const floe_entry *second) {
    floe_pack_item a = floe_pack_item_of(first), b = floe_pack_item_of(second);
    uint64_t end = a.offset + floe_pack_item_stored(&a);
    return floe_item_pack_key(&a) == floe_item_pack_key(&b) && b.offset >= end ? b.offset - end : UINT64_MAX;
}

/* Sorts files, as bytes, into the order in which they are stored. */
enum { FLOE_CONTENT_ORDER_BYTES = 20 };
static inline void floe_content_order_key(const floe_entry *entry, uint8_t out[FLOE_CONTENT_ORDER_BYTES]) {
    floe_store_be(out, entry->pack, 8);
    floe_store_be(out + 8, entry->offset, 8);
    floe_store_be(out + 16, entry->item, 4);
}

#endif
