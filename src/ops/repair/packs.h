/* The state of each pack, and its rows. With salvage.c, this is all that a repair knows of a pack's layout.
 */
#ifndef FLOE_OPS_REPAIR_PACKS_H
#define FLOE_OPS_REPAIR_PACKS_H

#include "ops/repair/evidence.h"
#include "txn/pack1_output.h"

#include <floeberg/dv.h>

typedef enum {
    FLOE_PACK_UNSEEN,
    FLOE_PACK_SOUND,
    FLOE_PACK_FLAWED,  /* its rows are known, but it cannot stay as it is */
    FLOE_PACK_ROWLESS, /* it is missing, or its suffix is: only an index can tell its rows */
} floe_pack_state;

typedef struct {
    uint64_t id;
    char name[FLOE_PACK_NAME_SIZE];
    floe_pack_state state;
    uint64_t stored_size; /* 0 if it is missing */
    int64_t stored_us;

    /* What manifests say, or else what was found out. Zero or negative while it is not known. */
    uint64_t rows, size;
    int64_t sequence_number, first_row_id;
    int64_t first_version; /* the first that is known to hold it, or 0 */
    int64_t given_row_id;  /* one more than the first row id that this try has given it, or 0 */

    floe_pack1_suffix *mended_suffix; /* if the stored one is damaged, but could be read all the same */
    floe_bitmap *bad_rows;            /* whose content is damaged */

    /* Of a damaged pack. */
    bool salvaged;
    floe_bitmap *kept;                /* the rows that its copy has, in this order */
    floe_bitmap *held, *held_by_head; /* the live rows of any version, and of the branch's head */
    floe_bitmap *named;               /* the lost rows that a finding names */

    floe_new_pack *description; /* for manifests: of the pack or of its copy. NULL if not made, or none */
} floe_known_pack;

static inline bool floe_pack_is_damaged(const floe_known_pack *pack) { return pack->state > FLOE_PACK_SOUND; }

/* The record of a pack, which is made if need be. It lasts until floe_packs_forget. */
floe_status floe_pack_get(floe_evidence *evidence, uint64_t id, floe_known_pack **out, floe_error *err);
void floe_packs_forget(floe_evidence *evidence);

/* Checks every byte of the packs that are still unseen. */
floe_status floe_packs_examine(floe_evidence *evidence, floe_error *err);

/* Gets a row, and its position in the pack. */
typedef floe_status (*floe_row_visitor)(void *context, floe_known_pack *pack, uint64_t index,
                                        const floe_pack1_row *row, floe_error *err);
/* Visits the rows that the pack's suffix gives. If that is damaged, the pack becomes FLOE_PACK_ROWLESS. */
floe_status floe_pack_visit_rows(floe_evidence *evidence, floe_known_pack *pack, floe_row_visitor visit,
                                 void *context, floe_error *err);

/* Gives a sound pack its description. */
floe_status floe_pack_describe(floe_evidence *evidence, floe_known_pack *pack, floe_error *err);

/* Adds to a bitmap, which is made if it is NULL. */
floe_status floe_rows_add(floe_bitmap **rows, uint64_t row, floe_error *err);

#endif
