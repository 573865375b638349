/* Restoring some paths. */
#ifndef FLOE_OPS_HISTORY_RESTORE_H
#define FLOE_OPS_HISTORY_RESTORE_H

#include "ops/history/diff.h"

/* Fills in `out`, which starts as {0}. */
floe_status floe_restore_paths(floe_store *store, const char *ref, const char *const *paths, size_t count,
                               const floe_txn_options *options, floe_commit_result *out, floe_error *err);

#endif
