/* What can still be read of a version whose index is damaged and cannot be rebuilt. It changes nothing. */
#ifndef FLOE_OPS_REPAIR_REMAINDER_H
#define FLOE_OPS_REPAIR_REMAINDER_H

#include "table/store.h"

/* Another state of the same version, whose index has the files of its readable manifests and listings.
 * Warnings name what is missing. */
floe_status floe_state_remainder(floe_store *store, const floe_state *state, floe_state **out,
                                 floe_error *err);

#endif
