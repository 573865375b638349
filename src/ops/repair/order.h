/* The content snapshot: which packs there are, and in which order, which gives files their positions. */
#ifndef FLOE_OPS_REPAIR_ORDER_H
#define FLOE_OPS_REPAIR_ORDER_H

#include "iceberg/draft.h"
#include "ops/repair/listings.h"

/* Makes the packs of the content snapshot needed. If that is not `*whole`, older ones that are still stored
 * tell the order, but no more: a pack of theirs may have been purged since. */
floe_status floe_order_read(floe_evidence *evidence, const floe_metadata *metadata, bool *whole,
                            floe_error *err);

/* Makes every stored pack needed, unless some may hold what a purge has erased. */
floe_status floe_order_need_all(floe_evidence *evidence, floe_error *err);

/* A pack that no content snapshot tells of goes by the oldest row that refers to it. */
void floe_order_note_row(floe_known_pack *pack, const floe_known_listing *listing, uint32_t index,
                         const floe_row *row);

/* Gives the draft a content snapshot of all packs that have a description. A copy takes its pack's place. */
floe_status floe_order_write(floe_evidence *evidence, floe_draft *draft, floe_write_queue *write_queue,
                             floe_findings *notes, floe_error *err);

#endif
