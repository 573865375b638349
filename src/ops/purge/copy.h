/* Copies packs without their erased rows. */
#ifndef FLOE_OPS_PURGE_COPY_H
#define FLOE_OPS_PURGE_COPY_H

#include "ops/purge/pack_search.h"

/* Gives a copy to each hit that needs one and has none. The other rows keep their order and their lineage,
 * and are checked against their checksums. */
floe_status floe_copy_hits(floe_pack_search *search, floe_write_queue *write_queue, floe_error *err);

/* Adds to `out` where the `deleted` rows of a pack are in its copy. */
floe_status floe_copy_remap(const floe_searched_pack *pack, const floe_bitmap *deleted, floe_bitmap *out,
                            floe_error *err);

#endif
