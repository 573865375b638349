/* Lists an earlier snapshot's manifests in a new one. Entries keep their sequence numbers and row ids. */
#include "iceberg/revert.h"

#include "iceberg/change.h"
#include "iceberg/manifest_list.h"
#include "iceberg/summary.h"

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

floe_status floe_reversal_write(floe_outbox *outbox, const floe_world *world, const floe_schema *schema,
                                const floe_metadata *base, const floe_reversal *reversal,
                                floe_metadata **next, floe_error *err) {
    floe_draft draft;
    floe_manifest_list list = {0};
    json_t *summary = NULL;
    char *path = NULL;
    floe_change change = {
        .operation = "overwrite", .summary = reversal->summary, .summary_count = reversal->summary_count};
    floe_effect effect = {.list = &list, .files = reversal->files};
    *next = NULL;
    floe_status s = floe_draft_init(&draft, base, world, err);
    floe_snapshot_identity snapshot =
        floe_draft_identity(&draft, floe_metadata_ref(base, reversal->branch, NULL));
    snapshot.branch = reversal->branch;
    if (!s && floe_metadata_check_schema(base, schema, NULL)) s = floe_schema_reset(draft.root, schema, err);
    if (!s) s = list_live(reversal->files->list, &list, err);
    if (!s) s = floe_summary_new(NULL, &change, &effect, &summary, err);
    if (!s)
        s = floe_manifest_list_put((floe_manifest_output){outbox, world, base->location}, &list, &snapshot,
                                   &path, err);
    if (!s) s = floe_draft_add_snapshot(&draft, &snapshot, path, 0, summary, err);
    if (!s) s = floe_draft_set_ref(&draft, reversal->branch, snapshot.id, true, err);
    if (!s) s = floe_draft_finish(&draft, next, err);
    free(path);
    json_decref(summary);
    floe_manifest_list_release(&list);
    floe_draft_release(&draft);
    return s;
}
