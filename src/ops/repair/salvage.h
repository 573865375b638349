/* Copies what survives of damaged packs into new ones. */
#ifndef FLOE_OPS_REPAIR_SALVAGE_H
#define FLOE_OPS_REPAIR_SALVAGE_H

#include "ops/repair/packs.h"

/* Gives each damaged pack that is not salvaged yet its copy in `write_queue`. An item whose own bytes are
 * lost gets them from any other with the same content. It must be known which listings need a copy. */
floe_status floe_packs_salvage(floe_evidence *evidence, floe_write_queue *write_queue, floe_error *err);

#endif
