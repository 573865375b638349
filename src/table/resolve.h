/* What a REF stands for: a version's number or identity, a tag, a branch or a time. */
#ifndef FLOE_TABLE_RESOLVE_H
#define FLOE_TABLE_RESOLVE_H

#include "iceberg/metadata.h"

#include <floeberg/store.h>

/* `*out` is NULL for version 0. FLOE_NOT_FOUND or FLOE_EXPIRED with the way out, and FLOE_CONFLICT for
 * the identity of a version that this table never had. */
floe_status floe_ref_resolve(const floe_metadata *metadata, const char *ref, bool *is_branch,
                             const floe_snapshot **out, floe_error *err);

/* As floe_store_identity. */
void floe_version_identity(const floe_metadata *metadata, const floe_snapshot *snapshot,
                           char out[FLOE_IDENTITY_SIZE]);

/* FLOE_INVALID with the reason unless `name` will do for a new tag or branch. */
floe_status floe_ref_check_name(const char *name, floe_error *err);

/* The parent, or NULL if there is none or it has expired. A damaged history cannot make a walk loop. */
static inline const floe_snapshot *floe_snapshot_parent(const floe_metadata *metadata,
                                                        const floe_snapshot *snapshot) {
    const floe_snapshot *parent = floe_metadata_snapshot(metadata, snapshot->parent_id);
    return parent && parent < snapshot ? parent : NULL;
}

#endif
