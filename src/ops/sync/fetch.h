/* Gets the new files of a pull into `.floeberg/incoming`. */
#ifndef FLOE_OPS_SYNC_FETCH_H
#define FLOE_OPS_SYNC_FETCH_H

#include "ops/sync/run.h"

/* A file whose content is about to leave the folder, as after a move, is copied from there. One that an
 * interrupted pull has fetched stays. FLOE_CORRUPT if some are damaged, which then are missing while the
 * others are there. */
floe_status floe_sync_fetch(floe_sync_run *run, floe_error *err);

#endif
