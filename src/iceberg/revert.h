/* Writes a snapshot that holds what an earlier one held. */
#ifndef FLOE_ICEBERG_REVERT_H
#define FLOE_ICEBERG_REVERT_H

#include "iceberg/files.h"
#include "io/outbox.h"

typedef struct {
    const char *branch;
    const floe_files *files; /* of a snapshot of the base */
    const floe_property *summary;
    size_t summary_count;
} floe_reversal;

/* As floe_change_write, but it writes only a manifest list, and reads nothing of the branch's head. Vectors
 * come back as they were, and so do the table's columns and partitioning if another engine has changed them.
 */
floe_status floe_reversal_write(floe_outbox *outbox, const floe_world *world, const floe_schema *schema,
                                const floe_metadata *base, const floe_reversal *reversal,
                                floe_metadata **next, floe_error *err);

/* Whether `snapshot`, which may be NULL, is known to list just the manifests of `files`. */
bool floe_snapshot_holds(floe_backend *backend, const floe_metadata *metadata, const floe_snapshot *snapshot,
                         const floe_files *files);

#endif
