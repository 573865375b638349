/* Converts the sound packs of format 1 that mended versions still hold, as an upgrade does. */
#ifndef FLOE_OPS_REPAIR_CONVERSION_H
#define FLOE_OPS_REPAIR_CONVERSION_H

#include "ops/repair/versions.h"

bool floe_conversion_is_due(const floe_evidence *evidence);

/* Makes the draft the base of a second one, in which all versions have listings in place of those packs, and
 * no index. The new packs get their descriptions. */
floe_status floe_conversion_run(floe_mending *mending, floe_error *err);

#endif
