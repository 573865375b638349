/* Copies what survives of damaged packs into new ones. */
#ifndef FLOE_OPS_REPAIR_SALVAGE_H
#define FLOE_OPS_REPAIR_SALVAGE_H

#include "ops/repair/packs.h"

/* Examines the unseen packs, and gives each damaged one that is not salvaged yet its copy in `write_queue`. A
 * file whose own bytes are lost gets them from any other row with the same content. */
floe_status floe_packs_salvage(floe_evidence *evidence, floe_write_queue *write_queue, floe_error *err);

/* Visits the rows that indexes have given to rowless packs. */
floe_status floe_salvage_visit_rowless(floe_evidence *evidence, floe_row_visitor visit, void *context,
                                       floe_error *err);

/* Tells of the files and labels that versions held and the copies lack, and counts those of the head. */
floe_status floe_salvage_tell(floe_evidence *evidence, floe_findings *out, floe_repair_result *counts,
                              floe_error *err);

#endif
