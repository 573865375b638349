/* How many positions of a bitmap lie below a given one. Each copied row and item asks that several times, and
 * a bitmap would count through thousands of words to answer. */
#ifndef FLOE_OPS_PURGE_RANKS_H
#define FLOE_OPS_PURGE_RANKS_H

#include <floeberg/dv.h>

typedef struct floe_ranks floe_ranks;

/* For the positions up to `end`. It is one allocation, or NULL without memory. */
floe_ranks *floe_ranks_new(const floe_bitmap *bitmap, uint64_t end);
uint32_t floe_rank(const floe_ranks *ranks, uint32_t position);

#endif
