/* Which snapshots gc lets go. */
#ifndef FLOE_OPS_GC_EXPIRY_H
#define FLOE_OPS_GC_EXPIRY_H

#include "ops/gc/releases.h"

/* Adds to `out`, by id, the snapshots that no ref needs and that were superseded before `before_ms`. */
floe_status floe_expiry_choose(const floe_metadata *metadata, const floe_releases *releases,
                               int64_t before_ms, floe_map *out, floe_error *err);

#endif
