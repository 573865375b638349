/* Tells of the files that versions have lost, of lost labels, and of files that the head may not have had. */
#ifndef FLOE_OPS_REPAIR_LOSSES_H
#define FLOE_OPS_REPAIR_LOSSES_H

#include "ops/repair/rows.h"

/* Once all versions are mended. */
floe_status floe_losses_tell(floe_evidence *evidence, floe_findings *out, floe_repair_result *counts,
                             floe_error *err);

#endif
