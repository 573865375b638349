/* Checks a whole pack, and reads one whose suffix is lost. */
#ifndef FLOE_PACK_VERIFY_H
#define FLOE_PACK_VERIFY_H

#include "pack/suffix.h"

/* Gets each damaged item once. It gets FLOE_PACK_NO_ITEM for damage that leaves all items whole: to the
 * framing and the columns that only other engines read, or to block checksums. Any status but FLOE_OK ends
 * the check. Without a visitor, the first damage does, as FLOE_CORRUPT. */
#define FLOE_PACK_NO_ITEM UINT64_MAX
typedef floe_status (*floe_pack_damage_visitor)(void *context, uint64_t item, const floe_error *damage,
                                                floe_error *err);
/* Told of each stretch of bytes that has been checked. Any status but FLOE_OK ends the check. May be NULL. */
typedef floe_status (*floe_pack_progress)(void *context, uint64_t bytes, floe_error *err);

/* Streams everything before the suffix, with read-ahead, and checks every byte. It holds one compressed page
 * at a time. The pack may be of either format. */
floe_status floe_pack_verify(floe_source *source, const floe_pack_suffix *suffix,
                             floe_pack_damage_visitor damaged, floe_pack_progress progress, void *context,
                             floe_error *err);

/* Gets one value of `content`, lent for the call. `found` has the size and checksum of those very bytes, and
 * a place from which they can be read again whole. Its number only counts the values so far. */
typedef floe_status (*floe_pack_value_visitor)(void *context, const floe_pack_item *found, floe_view bytes,
                                               floe_error *err);

/* Goes through a pack of format 2 by the headers of its pages, without the suffix, and so also through one
 * that is cut short. The values are items in no sure order, or the pieces of a divided file in order. Nothing
 * vouches for raw ones: compare them with the checksums in listings. Skips a compressed page that is damaged,
 * and ends without an error where it finds no further page. */
floe_status floe_pack_walk(floe_source *source, uint64_t id, floe_pack_value_visitor visit, void *context,
                           floe_error *err);

#endif
