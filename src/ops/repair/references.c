/* Reads the listings again whose first examination left a doubt. */
#include "ops/repair/references.h"

#include "ops/repair/order.h"
#include "ops/repair/salvage.h"

static bool is_due(void *unused, const floe_known_listing *listing) {
    (void)unused;
    return listing->held && listing->in_doubt && !listing->traced;
}

static floe_status note_pack(floe_evidence *e, const floe_known_listing *listing, uint32_t index,
                             const floe_row *row, bool live, floe_error *err) {
    floe_known_pack *pack;
    FLOE_TRY(floe_pack_get(e, row->pack, row->format_1, &pack, err));
    if (pack->format_1 && pack->id == listing->id && pack->state == FLOE_PACK_UNSEEN) {
        pack->object = listing->object;
        pack->items = listing->object.size ? listing->rows : 0;
    }
    pack->needed |= live;
    floe_order_note_row(pack, listing, index, row);
    return FLOE_OK;
}

static floe_status follow(void *evidence, const floe_known_row *r, floe_error *err) {
    return note_pack(evidence, r->listing, r->index, &r->row, floe_listing_is_live(r->listing, r->index),
                     err);
}

static floe_status check(void *evidence, const floe_known_row *r, floe_error *err) {
    floe_evidence *e = evidence;
    const floe_known_pack *pack = floe_pack_find(e, r->row.pack, r->row.format_1);
    floe_known_listing *listing = r->listing;
    bool is_damaged = floe_pack_is_damaged(pack);
    listing->needs_copy |= is_damaged;
    /* Of a pack that was never heard of, it is more likely that the row is wrong. */
    bool leads_nowhere = is_damaged ? !pack->format_1 && !pack->object.size && !pack->object.stored_size
                                    : !floe_pack_has(pack, &r->row);
    if (!leads_nowhere || !floe_listing_is_live(listing, r->index)) return FLOE_OK;
    if (!is_damaged && !listing->needs_copy)
        floe_findings_add(&e->damage, FLOE_FINDING_DAMAGED, floe_view_of(listing->object.name),
                          "row %" PRIu32 " refers to bytes that are not item %" PRIu32 " of %s", r->index,
                          r->row.item, pack->object.name);
    listing->needs_copy = true;
    return listing->found_in ? FLOE_OK : floe_set_add(&listing->misled, r->index, err);
}

/* Until gc runs after an upgrade, the old pack has the same bytes as the new one. */
static floe_status examine_old_twins(floe_evidence *e, floe_error *err) {
    for (const floe_item *item = e->objects.items; item && item < e->objects.items + e->objects.count;
         item++) {
        floe_known_pack *old;
        const floe_known_pack *pack =
            item->kind == FLOE_ITEM_LISTING ? floe_pack_find(e, item->id, false) : NULL;
        if (!pack || !floe_pack_is_damaged(pack)) continue;
        FLOE_TRY(floe_pack_get(e, item->id, true, &old, err));
        if (!old->needed) old->needed = old->salvaged = true;
    }
    return floe_packs_examine(e, err);
}

static floe_status trace(floe_evidence *e, floe_error *err) {
    /* A pack of format 1 refers to itself, and is converted whole. */
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings)
        if (listing->held && listing->format_1)
            FLOE_TRY(note_pack(e, listing, 0,
                               &(floe_row){.pack = listing->id, .row_id = -1, .format_1 = true}, true, err));
    FLOE_TRY(floe_known_rows_visit(
        e, (floe_known_rows_visitor){is_due, FLOE_WITH_REFERENCE | FLOE_WITH_ROW_ID, follow, e}, err));
    FLOE_TRY(floe_packs_examine(e, err));
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) {
        floe_known_pack *itself = listing->format_1 ? floe_pack_find(e, listing->id, true) : NULL;
        if (!itself || !listing->held) continue;
        if (listing->needs_copy && itself->state == FLOE_PACK_SOUND) itself->state = FLOE_PACK_FLAWED;
        listing->in_doubt = listing->needs_copy = floe_pack_is_damaged(itself);
    }
    floe_columns columns = FLOE_WITH_REFERENCE | FLOE_WITH_SIZE | FLOE_WITH_CHECKSUM;
    return floe_known_rows_visit(e, (floe_known_rows_visitor){is_due, columns, check, e}, err);
}

floe_status floe_references_trace(floe_evidence *e, floe_write_queue *write_queue, floe_error *err) {
    bool again = false;
    FLOE_TRY(trace(e, err));
    /* An index may have the right reference, so such a listing is treated as a broken one. */
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) {
        if (!listing->misled || listing->state == FLOE_LISTING_BROKEN) continue;
        listing->state = FLOE_LISTING_BROKEN;
        again = true;
    }
    if (again) FLOE_TRY(floe_rows_gather(e, err));
    if (again) FLOE_TRY(trace(e, err));
    FLOE_TRY(examine_old_twins(e, err));
    FLOE_TRY(floe_packs_salvage(e, write_queue, err));
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) listing->traced = true;
    return FLOE_OK;
}
