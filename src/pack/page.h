/* Unpacks a pack's compressed pages, in bounded memory. */
#ifndef FLOE_PACK_PAGE_H
#define FLOE_PACK_PAGE_H

#include "pack/item.h"
#include "util/cursor.h"

/* No page that several items share unpacks to more. Most have about 80 KiB. */
enum { FLOE_PACK_MAX_SHARED_PAGE = 256 << 10 };

/* The most that the page of a compressed item, which is not divided, may unpack to. */
static inline size_t floe_pack_page_limit(const floe_pack_item *item) {
    return (size_t)floe_max(item->size + sizeof(uint32_t), FLOE_PACK_MAX_SHARED_PAGE);
}

/* Keeps about 160 KiB for reuse. Starts as {0}, and serves one thread at a time. */
typedef struct {
    struct ZSTD_DCtx_s *zstd;
} floe_page_unpacker;
void floe_page_unpacker_release(floe_page_unpacker *unpacker);

/* In both calls `stored` has exactly the page: floe_pack_item_stored bytes, from the item's offset.
 *
 * What the page claims to unpack to. FLOE_CORRUPT if that is more than `limit`. */
floe_status floe_pack_page_length(floe_cursor stored, size_t limit, size_t *out, floe_error *err);
/* Checks the page's own checksum, and fills `plain`. FLOE_CORRUPT unless that gives exactly `length` bytes.
 */
floe_status floe_pack_page_unpack(floe_page_unpacker *unpacker, floe_cursor stored, void *plain,
                                  size_t length, floe_error *err);

/* The same for an item that has the page to itself. Its bytes pass through `room` to the sink, and the caller
 * compares their checksum. The unpacker then also keeps zstd's window, which is 2 MiB, and at worst 8. */
floe_status floe_pack_page_stream(floe_page_unpacker *unpacker, floe_cursor stored,
                                  const floe_pack_item *item, void *room, size_t room_length, floe_sink sink,
                                  floe_error *err);
/* Or straight into its `size` bytes. */
static inline floe_status floe_pack_page_unpack_alone(floe_page_unpacker *unpacker, floe_cursor stored,
                                                      const floe_pack_item *item, void *data,
                                                      floe_error *err) {
    return floe_pack_page_stream(unpacker, stored, item, data, (size_t)item->size, (floe_sink){0}, err);
}
/* An item that this is false for may still be alone. */
static inline bool floe_pack_item_is_alone(const floe_pack_item *item) {
    return item->size + sizeof(uint32_t) >= FLOE_PACK_MAX_SHARED_PAGE;
}

/* Finds an item in its unpacked page. The caller compares its checksum. False if the page is too short. */
static inline bool floe_pack_page_find(floe_view plain, const floe_pack_item *item, floe_view *out) {
    if (!floe_fits(item->place[1], item->size, plain.len)) return false;
    *out = (floe_view){plain.data + item->place[1], (size_t)item->size};
    return true;
}

#endif
