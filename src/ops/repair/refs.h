/* The tags and branches of recovered metadata. */
#ifndef FLOE_OPS_REPAIR_REFS_H
#define FLOE_OPS_REPAIR_REFS_H

#include "ops/repair/metadata_files.h"

/* Sets the refs, the current snapshot and the snapshot log of `root`, which has all its snapshots. `adopted`
 * holds those that the whole file lacks, newest first, and `branches` for each its branch or null. */
floe_status floe_refs_recover(json_t *root, const json_t *adopted, const json_t *branches,
                              const floe_metadata_remains *remains, floe_findings *notes, floe_error *err);

#endif
