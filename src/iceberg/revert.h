/* Writes a snapshot that holds what an earlier one held. */
#ifndef FLOE_ICEBERG_REVERT_H
#define FLOE_ICEBERG_REVERT_H

#include "iceberg/change.h"

/* As floe_change_write, for a change that adds and removes nothing, and whose `files` are those of any
 * snapshot of the draft's base. It writes only a manifest list, and reads nothing of the branch's head.
 * Vectors come back as they were, and so do the table's columns and partitioning if another engine has
 * changed them. */
floe_status floe_reversal_write(floe_write_queue *write_queue, const floe_schema *schema,
                                const floe_change *change, floe_draft *draft, floe_error *err);

/* Whether `snapshot`, which may be NULL, is known to list just the manifests of `files`. */
bool floe_snapshot_holds(floe_backend *backend, const floe_metadata *metadata, const floe_snapshot *snapshot,
                         const floe_files *files);

#endif
