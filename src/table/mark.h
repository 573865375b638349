/* Marks the items of an inventory that snapshots refer to. */
#ifndef FLOE_TABLE_MARK_H
#define FLOE_TABLE_MARK_H

#include "iceberg/draft.h"
#include "table/inventory.h"

typedef struct {
    floe_status (*choose)(void *context, floe_error *err); /* fills `except` anew, for each head */
    void *context;
    const floe_map *except;
} floe_mark_plan;

/* Sets FLOE_ITEM_KEPT for the content snapshot and the versions of `*head`, but for those in `except` if
 * there is a `plan`. What has that mark already is not read again. A list or a manifest that is missing or
 * damaged is a failure, unless another gc or a purge has committed meanwhile: then `*head` moves on, to be
 * marked instead. */
floe_status floe_mark_head(floe_store *store, floe_inventory *inventory, floe_state **head,
                           const floe_mark_plan *plan, floe_error *err);

/* Sets FLOE_ITEM_EXPIRED for the snapshots of `old` that `head` lacks or that are in `also`, which may be
 * NULL, and for the packs of its content snapshot, as far as they can still be read. It leaves out what is
 * kept. */
floe_status floe_mark_expired(floe_store *store, floe_inventory *inventory, const floe_metadata *old,
                              const floe_metadata *head, const floe_map *also, floe_error *err);
/* The same for the old metadata that gc has not finished with, according to `head`. */
floe_status floe_mark_pending(floe_store *store, floe_inventory *inventory, const floe_metadata *head,
                              floe_error *err);

/* Says that the draft lets go of objects that its base has, which gc then removes whatever their age. */
floe_status floe_draft_note_pending(floe_draft *draft, floe_error *err);
/* Takes the next number off the value of FLOE_GC_PENDING. False at its end. */
bool floe_pending_next(const char **list, uint64_t *number);

/* For packs and listings that outlive the process that wrote them: whether a commit has taken them already.
 * Copies to `claimed` each entry of `packs`, a map by id, that the content snapshot holds, or that a version
 * after `since` holds or lists as superseded, or did while gc has yet to remove it. One that is not claimed,
 * and is found to exist after this call, has never been committed up to `head`. FLOE_NOT_FOUND or
 * FLOE_CORRUPT may mean that there is a newer head. */
floe_status floe_packs_claimed(floe_store *store, const floe_metadata *head, uint64_t since,
                               const floe_map *packs, floe_map *claimed, floe_error *err);

#endif
