/* What gc does so that branches can still be merged. */
#ifndef FLOE_OPS_GC_ANCESTORS_H
#define FLOE_OPS_GC_ANCESTORS_H

#include "iceberg/draft.h"
#include "util/map.h"

/* Takes the bases of merges between refs out of `expiring`, which has snapshots by id, and counts them.
 */
floe_status floe_bases_spare(const floe_metadata *metadata, floe_map *expiring, uint64_t *count,
                             floe_error *err);

/* Notes their ancestors in the snapshots that lose a parent with `dropped`. */
floe_status floe_ancestors_note(floe_draft *draft, const floe_map *dropped, floe_error *err);

#endif
