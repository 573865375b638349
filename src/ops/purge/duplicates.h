/* Other files that have the bytes of a selected one. Users know them as copies. */
#ifndef FLOE_OPS_PURGE_DUPLICATES_H
#define FLOE_OPS_PURGE_DUPLICATES_H

#include "ops/purge/pack_search.h"

/* Starts as {0}. It outlasts the selected files, so that a later round can still tell a copy. */
typedef struct {
    floe_map digests; /* of the selected contents that were read */
    floe_map read;    /* by content key: one of the selected contents with this key was read */
} floe_duplicates;

void floe_duplicates_release(floe_duplicates *duplicates);

/* After a search of `metadata`: does with its suspects what the options say. FLOE_EXISTS if there is a copy
 * and they say nothing, or if a suspect came when there was nothing left to compare it with. */
floe_status floe_duplicates_settle(floe_duplicates *duplicates, floe_pack_search *search,
                                   const floe_metadata *metadata, floe_error *err);

#endif
