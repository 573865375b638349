/* Refuses a purge that would not find what it was asked for. */
#ifndef FLOE_OPS_PURGE_UNMATCHED_H
#define FLOE_OPS_PURGE_UNMATCHED_H

#include "ops/purge/pack_search.h"

typedef enum {
    FLOE_MATCH_ENOUGH,  /* everything matched, or the options let it pass */
    FLOE_MATCH_RESUMED, /* the same purge was cut short, and has taken it out of the versions */
    FLOE_MATCH_REFUSED  /* tells this FLOE_NOT_FOUND from that for a missing object */
} floe_match;

/* After the first search. FLOE_NOT_FOUND, with what is near, if a given path or the conditions match nothing
 * in the storage. */
floe_status floe_unmatched_check(floe_pack_search *search, bool purged_before, floe_match *out,
                                 floe_error *err);

/* Warns of what was allowed to match nothing, and of labels that all but matched. */
void floe_unmatched_warn(const floe_pack_search *search, bool resumed);

#endif
