/* The state of each pack, and its items. */
#ifndef FLOE_OPS_REPAIR_PACKS_H
#define FLOE_OPS_REPAIR_PACKS_H

#include "ops/repair/bitmaps.h"
#include "ops/repair/sealed.h"
#include "pack/suffix.h"
#include "txn/output.h"

typedef enum {
    FLOE_PACK_UNSEEN,
    FLOE_PACK_SOUND,
    FLOE_PACK_FLAWED,     /* its items are known, but it cannot stay as it is */
    FLOE_PACK_SUFFIXLESS, /* it is missing, or its suffix is: only rows and indexes tell of its items */
} floe_pack_state;

/* Where a pack stands among the others. Zero or negative while that is not known. */
typedef struct {
    int64_t sequence_number, row_id, written_us;
    uint64_t position;
} floe_pack_age;

typedef struct {
    uint64_t id;
    bool format_1;
    floe_sealed_object object;
    floe_pack_state state;
    uint64_t items; /* 0 while it is not known */
    bool has_compressed;

    bool needed; /* the content snapshot lists it, or a live row refers to it. No other is examined */
    bool listed; /* by the content snapshot of this try */
    floe_pack_age stated; /* by any content snapshot */
    floe_pack_age first_row;

    /* A hash of each item's size and checksum, for checking references. */
    uint32_t *marks;
    size_t mark_cap;
    floe_bitmap *bad_items;

    /* Of a damaged pack. */
    bool salvaged;
    floe_bitmap *kept; /* the items that its copy has, in this order */

    floe_new_object *description; /* of the pack, or of its copy. NULL if it has neither, or is of format 1 */
} floe_known_pack;

static inline bool floe_pack_is_damaged(const floe_known_pack *pack) { return pack->state > FLOE_PACK_SOUND; }

/* NULL if it has no record. */
static inline floe_known_pack *floe_pack_find(const floe_evidence *evidence, uint64_t id, bool format_1) {
    return floe_map_get(&evidence->packs, floe_pack_key(id, format_1));
}
/* The record of a pack, which is made if need be. It lasts until floe_known_packs_forget. */
floe_status floe_pack_get(floe_evidence *evidence, uint64_t id, bool format_1, floe_known_pack **out,
                          floe_error *err);
void floe_known_packs_forget(floe_evidence *evidence);

/* Checks every byte of the needed packs that are still unseen. */
floe_status floe_packs_examine(floe_evidence *evidence, floe_error *err);

/* Notes that the pack, or its copy, has an item of this size and checksum. */
floe_status floe_pack_mark(floe_known_pack *pack, const floe_pack_item *item, floe_error *err);
/* Whether the bytes that a row wants are in a sound pack, or in the copy of a damaged one. `pack` may be
 * NULL.
 */
bool floe_pack_has(const floe_known_pack *pack, const floe_row *row);

typedef floe_status (*floe_item_visitor)(void *context, floe_known_pack *pack, const floe_pack_item *item,
                                         floe_error *err);
/* Visits the items of an examined pack that has its suffix, and none of any other. */
floe_status floe_pack_visit_items(const floe_evidence *evidence, floe_known_pack *pack,
                                  floe_item_visitor visit, void *context, floe_error *err);

#endif
