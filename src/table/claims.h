/* For packs that outlive the process that wrote them: whether a commit has taken them already. */
#ifndef FLOE_TABLE_CLAIMS_H
#define FLOE_TABLE_CLAIMS_H

#include "table/store.h"

/* Copies to `claimed` each entry of `packs`, a map by pack id, whose pack a version after `since` holds or
 * lists as superseded, or did while gc has yet to remove it. A pack that is not claimed, and is found to
 * exist after this call, has never been committed up to `head`. FLOE_NOT_FOUND or FLOE_CORRUPT may mean that
 * there is a newer head. */
floe_status floe_packs_claimed(floe_store *store, const floe_metadata *head, uint64_t since,
                               const floe_map *packs, floe_map *claimed, floe_error *err);

#endif
