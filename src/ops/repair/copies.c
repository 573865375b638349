/* A copy keeps its listing's origin, and spells out the ids of its rows, since they move. */
#include "ops/repair/copies.h"

#include "pack/typed_labels.h"

typedef struct {
    floe_evidence *evidence;
    floe_write_queue *write_queue;
    floe_listing_output copy;
    floe_known_listing *copied; /* what that is a copy of, while it has a writer */
    floe_buf labels;
} copying;

static bool is_due(void *unused, const floe_known_listing *listing) {
    (void)unused;
    return listing->held && listing->needs_copy && !listing->copied;
}

static floe_status finish_copy(copying *c, floe_error *err) {
    if (!c->copy.writer) return FLOE_OK;
    floe_known_listing *listing = c->copied;
    floe_listing_origin origin = listing->origin;
    if (!origin.branch || listing->format_1)
        origin = (floe_listing_origin){.after = (uint64_t)floe_max((uint64_t)listing->sequence_number, 1) - 1,
                                       .written_us = listing->object.stored_us};
    return floe_listing_output_finish(&c->copy, c->write_queue, &origin, &listing->description, err);
}

static floe_status copy_row(void *context, const floe_known_row *r, floe_error *err) {
    copying *c = context;
    floe_known_listing *listing = r->listing;
    floe_row row = r->row;
    const floe_known_pack *pack = floe_pack_find(c->evidence, row.pack, row.format_1);
    /* A deleted row stays if it can, to show that its bytes had a name. */
    if (!floe_pack_has(pack, &row) || (listing->found_in && !floe_listing_is_live(listing, r->index)))
        return FLOE_OK;
    if (listing != c->copied) FLOE_TRY(finish_copy(c, err));
    c->copied = listing;
    if (!c->copy.writer) {
        FLOE_TRY(floe_listing_output_start(&c->copy, floe_random(c->evidence->env), NULL, err));
        floe_listing_writer_set_typed(c->copy.writer, listing->typed);
    }
    /* Labels that were found in another listing may not fit this one's columns. Then all stay JSON. */
    floe_status s = r->lost_labels
                        ? floe_labels_conform(listing->typed, row.attributes, 0, row.path, &c->labels, err)
                        : FLOE_OK;
    if (s == FLOE_INVALID)
        floe_listing_writer_set_typed(c->copy.writer, NULL);
    else if (s)
        return s;
    else if (r->lost_labels)
        row.attributes = floe_buf_view(&c->labels);
    if (floe_pack_is_damaged(pack)) {
        row.pack = pack->description->id;
        row.item = (uint32_t)floe_bitmap_rank(pack->kept, row.item);
    }
    row.format_1 = false;
    if (row.row_id < 0 && listing->first_row_id >= 0)
        row.row_id = (int64_t)((uint64_t)listing->first_row_id + r->index);
    FLOE_TRY(floe_listing_writer_add(c->copy.writer, &row, err));
    return floe_set_add(&listing->kept, r->index, err);
}

floe_status floe_known_listings_copy(floe_evidence *e, floe_write_queue *write_queue, floe_error *err) {
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) {
        if (!is_due(NULL, listing)) continue;
        floe_set_clear(&listing->kept);
        floe_new_object_free(listing->description);
        listing->description = NULL;
    }
    copying c = {e, .write_queue = write_queue};
    floe_status s =
        floe_known_rows_visit(e, (floe_known_rows_visitor){is_due, FLOE_WITH_ALL, copy_row, &c}, err);
    if (!s) s = finish_copy(&c, err);
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings)
        listing->copied |= !s && is_due(NULL, listing);
    floe_listing_output_drop(&c.copy);
    floe_buf_release(&c.labels);
    return s;
}
