/* Which objects snapshots refer to. */
#ifndef FLOE_ICEBERG_REACH_H
#define FLOE_ICEBERG_REACH_H

#include "iceberg/files.h"

typedef struct {
    floe_backend *backend;
    const floe_metadata *metadata;
    const floe_env *env;
    /* Gets the stored path of a manifest list, a manifest, or a live data or delete file, perhaps more than
     * once. A list or manifest is read only if this sets `*enter`. */
    floe_status (*visit)(void *context, floe_view path, bool *enter, floe_error *err);
    void *context;
    bool past_damage; /* leave out what lies behind a list or manifest that cannot be read */
    /* Gets the live files other than vectors in place of `visit`. Only the numbers of `file` are
     * set. */
    floe_status (*visit_file)(void *context, floe_view path, const floe_data_file *file, floe_error *err);
} floe_reach;

/* Reads many lists and manifests at a time. It takes entries of every kind, whichever engine wrote them.
 * Without `snapshots`, it takes the metadata's own. */
floe_status floe_reach_snapshots(const floe_reach *reach, const floe_snapshot *const *snapshots, size_t count,
                                 floe_error *err);

#endif
