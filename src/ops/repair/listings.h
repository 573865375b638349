/* The state of each listing, and what can be read of it. A pack of format 1 is both a listing and a pack. */
#ifndef FLOE_OPS_REPAIR_LISTINGS_H
#define FLOE_OPS_REPAIR_LISTINGS_H

#include "ops/repair/packs.h"

typedef enum {
    FLOE_LISTING_UNSEEN,
    FLOE_LISTING_SOUND,
    FLOE_LISTING_FLAWED, /* all of its rows can be read, but it cannot stay as it is */
    FLOE_LISTING_BROKEN, /* some or all cannot: see rows.h */
    FLOE_LISTING_FOUND,  /* it was never stored. It has a row in lost+found for each item of `found_in` */
} floe_listing_state;

typedef struct {
    uint64_t id;
    floe_sealed_object object;
    floe_listing_state state;
    bool format_1;
    floe_listing_origin origin; /* owns its branch, which is NULL without a footer */
    floe_columns *intact;       /* of each row group of a broken listing that has its footer */
    floe_typed_columns *typed;
    floe_known_pack *found_in;
    uint64_t mirrored; /* the pack whose items are its rows, as after an upgrade, or 0 */

    /* What manifests say, or else what was found out. Zero or negative while it is not known. */
    uint64_t rows;
    int64_t sequence_number, first_row_id;
    int64_t first_version; /* the first that is known to hold it, or 0 */

    bool held;          /* by some version */
    floe_bitmap *dead;  /* the rows that no version has */
    uint64_t vector_in; /* the last inspection that met a vector for it */

    /* Of a broken listing. */
    bool gathered;
    floe_bitmap *named; /* the rows that are known */

    /* See references.h. */
    bool in_doubt; /* not all of its rows are known to refer to sound packs of the content snapshot */
    bool traced, needs_copy, copied;
    floe_bitmap *misled;          /* the live rows whose stored references lead nowhere */
    floe_bitmap *kept;            /* the rows that its copy has, in this order */
    floe_new_object *description; /* of the listing, or of its copy. NULL if it has neither */

    /* Of one try. */
    int64_t given_row_id; /* one more than the first row id that it has got, or 0 */
    floe_bitmap *at_head; /* if it needs a copy: the rows that the branch's head has */
    floe_bitmap *unsure;  /* the rows that the head may not have had */
} floe_known_listing;

/* The record of a listing, which is made if need be. It lasts until floe_known_listings_forget. */
floe_status floe_listing_get(floe_evidence *evidence, uint64_t id, floe_known_listing **out, floe_error *err);
void floe_known_listings_forget(floe_evidence *evidence);

/* Notes that a version has all rows of the listing but `deleted`. */
floe_status floe_listing_hold(floe_known_listing *listing, const floe_bitmap *deleted, floe_error *err);
static inline bool floe_listing_is_live(const floe_known_listing *listing, uint64_t row) {
    return listing->held && !floe_set_has(listing->dead, row);
}
static inline bool floe_listing_has_name(const floe_known_listing *listing, uint64_t row) {
    return listing->state != FLOE_LISTING_BROKEN || floe_set_has(listing->named, row);
}

/* Checks every byte of the listings that are still unseen, and their references to examined packs. */
floe_status floe_listings_examine(floe_evidence *evidence, floe_error *err);

/* Tells from its end, before it has a record, whether a stored object of data/ is a pack of format 1.
 * `*known` is false if that cannot be read. */
floe_status floe_listing_peek(const floe_evidence *evidence, uint64_t id, bool *known, bool *format_1,
                              floe_error *err);

/* Gets a row, of which only `columns` could be read. */
typedef floe_status (*floe_stored_row_visitor)(void *context, floe_known_listing *listing, uint32_t index,
                                               const floe_row *row, floe_columns columns, floe_error *err);
/* Visits what an examined listing itself still has of `columns`. */
floe_status floe_listing_visit_stored(const floe_evidence *evidence, floe_known_listing *listing,
                                      floe_columns columns, floe_stored_row_visitor visit, void *context,
                                      floe_error *err);

#endif
