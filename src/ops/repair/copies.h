/* Writes listings again, without the rows that are lost, and with references to the copies of packs. */
#ifndef FLOE_OPS_REPAIR_COPIES_H
#define FLOE_OPS_REPAIR_COPIES_H

#include "ops/repair/rows.h"

/* Once references are traced: gives each listing that needs a copy, and lacks one, its copy in `write_queue`.
 */
floe_status floe_known_listings_copy(floe_evidence *evidence, floe_write_queue *write_queue, floe_error *err);

#endif
