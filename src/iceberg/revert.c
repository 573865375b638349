/* Lists an earlier snapshot's manifests in a new one. Entries keep their sequence numbers and row ids. */
#include "iceberg/revert.h"

#include "iceberg/effect.h"

#include <stdlib.h>

static floe_status list_live(const floe_manifest_list *all, floe_manifest_list *live, floe_error *err) {
    for (size_t i = 0; i < all->count; i++) {
        const floe_manifest *manifest = &all->manifests[i];
        if (floe_manifest_live_files(manifest))
            FLOE_TRY(floe_manifest_list_add(live, manifest, floe_view_of(manifest->path), err));
    }
    return FLOE_OK;
}

bool floe_snapshot_holds(floe_backend *backend, const floe_metadata *metadata, const floe_snapshot *snapshot,
                         const floe_files *files) {
    floe_manifest_list all = {0}, has = {0}, wanted = {0};
    bool same = !floe_manifest_list_load(backend, metadata, snapshot, &all, NULL) &&
                !list_live(&all, &has, NULL) && !list_live(files->list, &wanted, NULL) &&
                has.count == wanted.count;
    for (size_t i = 0; same && i < has.count; i++)
        same = !strcmp(has.manifests[i].path, wanted.manifests[i].path);
    floe_manifest_list_release(&all);
    floe_manifest_list_release(&has);
    floe_manifest_list_release(&wanted);
    return same;
}

floe_status floe_reversal_write(floe_write_queue *write_queue, const floe_schema *schema,
                                const floe_change *change, floe_draft *draft, floe_error *err) {
    const floe_metadata *base = draft->base;
    floe_snapshot_identity snapshot = floe_draft_identity(draft, change->branch);
    floe_manifest_list list = {0};
    json_t *summary = NULL;
    char *path = NULL;
    if (floe_metadata_check_schema(base, schema, NULL))
        FLOE_TRY(floe_schema_reset(draft->root, schema, base->typed, err));
    floe_status s = list_live(change->files->list, &list, err);
    if (!s) s = floe_summary_new(NULL, change, &(floe_effect){&list, .files = change->files}, &summary, err);
    if (!s)
        s = floe_manifest_list_put(floe_manifest_output_of(draft, write_queue), &list, &snapshot, &path, err);
    if (!s) s = floe_draft_add_snapshot(draft, &snapshot, path, 0, summary, err);
    free(path);
    json_decref(summary);
    floe_manifest_list_release(&list);
    return s;
}
