/* A reference to a file's bytes: where they are stored, and what they must read as.
 *
 * Only `pack` and `content` look inside one. A file is stored as it is, in one range of one pack, so `stored`
 * equals `size`. What plans I/O goes by the former, and what checks a file by the latter. */
#ifndef FLOE_CONTENT_REF_H
#define FLOE_CONTENT_REF_H

#include "pack/format1/pack1.h"
#include "util/hash.h"

typedef struct {
    uint64_t pack, item;
    uint64_t offset, stored; /* the range of the pack */
    uint64_t size, checksum; /* of the file */
} floe_content_ref;

static inline floe_content_ref floe_content_ref_of(const floe_entry *entry) {
    return (floe_content_ref){entry->pack, entry->item, entry->offset,
                              entry->size, entry->size, entry->checksum};
}

static inline floe_content_ref floe_content_ref_of_row(const floe_pack1_row *row, uint64_t pack,
                                                       uint64_t index) {
    floe_entry entry = floe_pack1_entry_of_row(row, pack, index);
    return floe_content_ref_of(&entry);
}

/* The bytes that one request for both files would read in vain. UINT64_MAX if none can have both. */
static inline uint64_t floe_content_gap(const floe_entry *first, const floe_entry *second) {
    floe_content_ref a = floe_content_ref_of(first), b = floe_content_ref_of(second);
    return a.pack == b.pack && b.offset >= a.offset + a.stored ? b.offset - a.offset - a.stored : UINT64_MAX;
}

/* Sorts files, as bytes, into the order in which the reader visits them. */
enum { FLOE_CONTENT_ORDER_BYTES = 24 };
static inline void floe_content_order_key(const floe_entry *entry, uint8_t out[FLOE_CONTENT_ORDER_BYTES]) {
    floe_content_ref ref = floe_content_ref_of(entry);
    floe_store_be(out, ref.pack, 8);
    floe_store_be(out + 8, ref.offset, 8);
    floe_store_be(out + 16, ref.item, 8);
}

static inline bool floe_content_ref_matches(floe_content_ref ref, const void *data) {
    return floe_hash(floe_view_at(data, (size_t)ref.size)) == ref.checksum;
}

#endif
