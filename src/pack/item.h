/* An item of a pack, and how to get from its place to its bytes. Nothing here does I/O.
 *
 *   Flags                    Its bytes lie                  A part of it is checked by
 *   none                     in one range                   block checksums, if it has more than two blocks
 *   COMPRESSED               in one page, maybe shared      unpacking the page, and the item's own checksum
 *   DIVIDED                  in raw pieces: see the extent  block checksums
 *   DIVIDED and COMPRESSED   in a page for each piece       the same as a compressed item: see pack/suffix.h
 *   FORMAT_1                 in one range                   chunk checksums, if it has them: see
 * pack/suffix.h
 *
 * An item that is read whole needs no checksum but its own. Raw items lie in the order of their numbers, with
 * few exceptions, and so do compressed ones. But within a stripe of 8 MiB, all raw ones come first. */
#ifndef FLOE_PACK_ITEM_H
#define FLOE_PACK_ITEM_H

#include "pack/pack.h"
#include "util/hash.h"

enum {
    FLOE_ITEM_FLAGS = FLOE_ENTRY_COMPRESSED | FLOE_ENTRY_DIVIDED | FLOE_ENTRY_FORMAT_1,
    FLOE_BLOCK_BYTES = 8 << 10, /* what one block checksum covers */
    FLOE_BLOCKS_ABOVE = 2 * FLOE_BLOCK_BYTES,
    FLOE_BLOCK_CHECKSUM_BYTES = 8
};

typedef struct {
    uint64_t pack;
    uint32_t number, flags;
    uint64_t size, checksum;
    uint64_t offset;
    uint32_t place[2]; /* see docs/packs.md */
} floe_pack_item;

static inline floe_pack_item floe_pack_item_of(const floe_entry *e) {
    return (floe_pack_item){e->pack,     e->item,   e->flags & FLOE_ITEM_FLAGS, e->size,
                            e->checksum, e->offset, {e->place[0], e->place[1]}};
}

/* Makes `e` refer to the item, and leaves the fields of its row alone. */
static inline void floe_entry_set_item(floe_entry *e, const floe_pack_item *item) {
    e->pack = item->pack;
    e->item = item->number;
    e->flags = (e->flags & ~(uint32_t)FLOE_ITEM_FLAGS) | item->flags;
    e->size = item->size;
    e->checksum = item->checksum;
    e->offset = item->offset;
    memcpy(e->place, item->place, sizeof e->place);
}

static inline const char *floe_pack_item_object(const floe_pack_item *item, char out[FLOE_PACK_NAME_SIZE]) {
    return floe_pack_name(item->pack, item->flags & FLOE_ENTRY_FORMAT_1, out);
}

/* Whether a pack could have such an item. That bounds all lengths below, which are for such items only. Those
 * of a suffix or a writer always are. */
bool floe_pack_item_is_possible(const floe_pack_item *item);

/* The length of the one range, from `offset`, that holds an item which is not divided. Items that share a
 * page have the same range. For a divided item it is the size, which will do for an estimate. */
static inline uint64_t floe_pack_item_stored(const floe_pack_item *item) {
    return (item->flags & FLOE_ITEM_FLAGS) == FLOE_ENTRY_COMPRESSED ? item->place[0] : item->size;
}

/* The length of each piece of a divided item but the last: a power of two, from 32 KiB to 8 MiB. */
static inline uint64_t floe_pack_item_piece_bytes(const floe_pack_item *item) { return item->place[1]; }

/* ---- Raw items ---- */

/* A stretch of a raw item that lies in one range of its pack: all of it, or one piece. */
typedef struct {
    uint64_t start, length; /* in the item. `start` is a multiple of FLOE_BLOCK_BYTES */
    uint64_t offset;        /* in the pack */
    uint64_t checksums;     /* where that of its first block lies, before those of the others. 0 for none */
    /* A range of at most 80 KiB that holds those checksums and its neighbours', and is worth caching whole.
     */
    uint64_t table, table_length;
} floe_pack_extent;

/* The extent that holds the byte at `position`, which is less than the size, or 0. */
floe_pack_extent floe_pack_item_extent(const floe_pack_item *item, uint64_t position);

/* A stored block checksum, as the XXH3 of the block. The pack's id is mixed in, so that a pack which has been
 * replaced by another does not pass. */
static inline uint64_t floe_pack_block_checksum(uint64_t pack, const uint8_t *stored) {
    return floe_load_le(stored, FLOE_BLOCK_CHECKSUM_BYTES) ^ pack;
}

#endif
