/* Follows the references of rows to packs. A row that no version has may lead nowhere, since gc keeps a pack
 * only for live rows. */
#ifndef FLOE_OPS_REPAIR_REFERENCES_H
#define FLOE_OPS_REPAIR_REFERENCES_H

#include "ops/repair/rows.h"

/* Once it is settled which rows are live: examines and salvages the packs that they need, and tells which
 * listings need a copy. Those are the damaged ones, those that refer to a damaged pack, and those with a live
 * row whose reference leads nowhere. */
floe_status floe_references_trace(floe_evidence *evidence, floe_write_queue *write_queue, floe_error *err);

#endif
