/* Merged files that want one path, or a file and a folder that do. */
#ifndef FLOE_OPS_MERGE_CLASHES_H
#define FLOE_OPS_MERGE_CLASHES_H

#include "ops/merge/rules.h"

/* Notes the clashes among `files` as conflicts. If it `settles` them, none is left in `files`. Among merged
 * bases, it leaves such files in doubt, and only one at each path. */
floe_status floe_merge_clashes(floe_merge_rules *rules, bool settles, floe_merge_files *files,
                               floe_error *err);

#endif
