/* Marks the items of an inventory that snapshots refer to. */
#ifndef FLOE_TABLE_MARK_H
#define FLOE_TABLE_MARK_H

#include "table/inventory.h"

/* Sets FLOE_ITEM_KEPT for the snapshots of `metadata` whose ids are not in `except`, which may be NULL. What
 * has that mark already is not read again, so after a failure clear the marks. A list or a manifest that is
 * missing or damaged is a failure. */
floe_status floe_mark_kept(floe_store *store, floe_inventory *inventory, const floe_metadata *metadata,
                           const floe_map *except, floe_error *err);

typedef struct {
    floe_status (*choose)(void *context, floe_error *err); /* fills `except` anew, for each head */
    void *context;
    const floe_map *except;
} floe_mark_plan;

/* The same for `*head`. Another gc or a purge may remove a part of that meanwhile; it has then committed, and
 * `*head` moves on to be marked instead. `plan` may be NULL. */
floe_status floe_mark_head(floe_store *store, floe_inventory *inventory, floe_state **head,
                           const floe_mark_plan *plan, floe_error *err);

/* Sets FLOE_ITEM_EXPIRED for the snapshots of `old` that `head` lacks or that are in `also`, which may be
 * NULL, as far as they can still be read. It leaves out what is kept. */
floe_status floe_mark_expired(floe_store *store, floe_inventory *inventory, const floe_metadata *old,
                              const floe_metadata *head, const floe_map *also, floe_error *err);
/* The same for the old metadata that gc has not finished with, according to `head`. */
floe_status floe_mark_pending(floe_store *store, floe_inventory *inventory, const floe_metadata *head,
                              floe_error *err);

/* Takes the next number off the value of FLOE_GC_PENDING. False at its end. */
bool floe_pending_next(const char **list, uint64_t *number);

#endif
