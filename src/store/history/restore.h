/* The two ways to restore. Both fill in `out`, which starts as {0}. */
#ifndef FLOE_STORE_HISTORY_RESTORE_H
#define FLOE_STORE_HISTORY_RESTORE_H

#include "store/history/diff.h"

floe_status floe_restore_version(floe_store *store, const char *ref, const floe_txn_options *options,
                                 floe_commit_result *out, floe_error *err);
floe_status floe_restore_paths(floe_store *store, const char *ref, const char *const *paths, size_t count,
                               const floe_txn_options *options, floe_commit_result *out, floe_error *err);

#endif
