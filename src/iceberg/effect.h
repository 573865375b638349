/* What a change does to the files and manifests of the snapshot before it. */
#ifndef FLOE_ICEBERG_EFFECT_H
#define FLOE_ICEBERG_EFFECT_H

#include "iceberg/change.h"
#include "iceberg/manifest_list.h"

/* Starts as {0}. Arrays of two are indexed by floe_manifest_kind. */
typedef struct {
    const floe_manifest_list *list;       /* of the parent */
    const floe_files *files;              /* NULL if the change has no need of them */
    bool *rewritten;                      /* for each manifest: whether its entries move to a new one */
    bool (*dropped)[FLOE_MANIFEST_KINDS]; /* for each file: whether it goes, and whether its vector does */
    floe_tally added[FLOE_MANIFEST_KINDS], removed[FLOE_MANIFEST_KINDS];

    floe_manifest_list own_list;
    floe_files *own_files;
} floe_effect;

/* Loads what it needs of `parent`, which may be NULL. A change that does not fit it is FLOE_INVALID.
 * Release `effect` on failure too. */
floe_status floe_effect_init(floe_effect *effect, floe_backend *backend, const floe_metadata *base,
                             const floe_snapshot *parent, const floe_change *change, floe_error *err);
void floe_effect_release(floe_effect *effect);

/* The new snapshot's summary (summary.c): Iceberg's standard counts and totals, then the change's own values.
 * `parent` may be NULL. */
floe_status floe_summary_new(const floe_snapshot *parent, const floe_change *change,
                             const floe_effect *effect, json_t **out, floe_error *err);

#endif
