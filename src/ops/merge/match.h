/* Tells which files of the two sides are which of the base, and merges each. */
#ifndef FLOE_OPS_MERGE_MATCH_H
#define FLOE_OPS_MERGE_MATCH_H

#include "ops/merge/rules.h"

/* Adds the merged files to `out`, by path. They may clash there. `only_theirs` is as for
 * floe_merge_versions_read: if it is cleared, `out` is no use. */
floe_status floe_merge_match(floe_merge_rules *rules, floe_merge_files *const versions[FLOE_ROLES],
                             bool *only_theirs, floe_merge_files *out, floe_error *err);

#endif
