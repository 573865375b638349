/* Gives versions new index roots, in one commit that makes no version. */
#include "iceberg/draft.h"
#include "ops/reindex/derive.h"
#include "table/commit_loop.h"
#include "table/resolve.h"
#include "table/rows.h"
#include "util/options.h"

#include <floeberg/maintenance.h>
#include <stdlib.h>

typedef char root_name[FLOE_INDEX_NAME_SIZE];

typedef struct {
    floe_store *store;
    bool dry_run;
    floe_index_home home;  /* past the hot tier, which would hide what the store has lost */
    floe_map sound_shards; /* by id */

    /* Of one try. */
    floe_state *base;
    floe_outbox *outbox;
    floe_draft draft;
    root_name *roots; /* for each snapshot so far: one that works, or "" */
    floe_progress done;
    floe_reindex_result result;
} reindexing;

/* Leaves `root` empty if the snapshot has no index, or a damaged one. */
static floe_status keep_if_sound(reindexing *r, const floe_snapshot *snapshot, root_name root,
                                 floe_error *err) {
    const char *stated;
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &stated, err));
    if (!stated) return FLOE_OK;
    floe_status s = floe_index_check(&r->home, stated, &r->sound_shards, NULL, err);
    if (!s) memcpy(root, stated, strlen(stated) + 1); /* a name that loads has the one length */
    return floe_is_damage(s) ? FLOE_OK : s;
}

static floe_status derive(reindexing *r, const floe_snapshot *parent, const floe_snapshot *snapshot,
                          root_name root, floe_error *err) {
    const floe_metadata *metadata = r->base->metadata;
    floe_files *before = NULL, *after = NULL;
    floe_index *index = NULL;
    floe_status s = floe_index_load(&r->home, r->roots[parent - metadata->snapshots], &index, err);
    if (!s) s = floe_files_load(floe_store_backend(r->store), metadata, parent, &before, err);
    if (!s) s = floe_files_load(floe_store_backend(r->store), metadata, snapshot, &after, err);
    if (!s) s = floe_index_derive(r->store, index, before, after, r->outbox, root, err);
    floe_files_free(before);
    floe_files_free(after);
    floe_index_free(index);
    return s;
}

/* The head never builds on another index, in case that is wrong in a way that no checksum shows. */
static floe_status rebuild(reindexing *r, const floe_state *version, root_name root, floe_error *err) {
    const floe_snapshot *parent = floe_snapshot_parent(version->metadata, version->snapshot);
    floe_index *index;
    floe_status s;
    if (version->snapshot != r->base->snapshot && parent &&
        *r->roots[parent - version->metadata->snapshots]) {
        FLOE_TRY(floe_outbox_wait(r->outbox, err));
        if (!floe_is_damage(s = derive(r, parent, version->snapshot, root, err))) return s;
    }
    FLOE_TRY(floe_rows_build_index(r->store, version, &r->done, &index, err));
    s = floe_index_save_whole(index, r->outbox, root, err);
    floe_index_free(index);
    return s;
}

static floe_status mend(reindexing *r, const floe_snapshot *snapshot, root_name root, floe_error *err) {
    bool is_head = snapshot == r->base->snapshot;
    floe_state version = {.metadata = r->base->metadata, .snapshot = snapshot};
    floe_error failure;
    if (!is_head) FLOE_TRY(keep_if_sound(r, snapshot, root, err));
    if (*root) return FLOE_OK;
    if (r->dry_run && !is_head) { /* it could not read back a parent's index */
        r->result.versions_rebuilt++;
        return FLOE_OK;
    }
    floe_status s = floe_state_explain(r->store, &version, rebuild(r, &version, root, &failure), &failure);
    if (!s) {
        r->result.versions_rebuilt++;
        return floe_draft_edit_snapshot(&r->draft, snapshot, NULL, &(floe_property){FLOE_SUMMARY_INDEX, root},
                                        1, err);
    }
    *root = 0;
    if (is_head || (s != FLOE_UNSUPPORTED && !floe_is_damage(s))) return floe_error_copy(err, &failure);
    floe_store_warn(r->store, "version %" PRIu64 " is left without an index: %s",
                    floe_state_version(&version), failure.message);
    r->result.versions_skipped++;
    return FLOE_OK;
}

static floe_status prepare(void *context, floe_state *base, floe_outbox *outbox, floe_proposal *out,
                           floe_error *err) {
    reindexing *r = context;
    const floe_metadata *metadata = base->metadata;
    r->base = base;
    r->outbox = outbox;
    r->done = (floe_progress){0};
    r->result = (floe_reindex_result){0};
    floe_status s = floe_draft_init(&r->draft, metadata, floe_store_world(r->store), err);
    if (!(r->roots = calloc(metadata->snapshot_count + 1, sizeof *r->roots))) s = floe_no_memory(err);
    for (size_t i = 0; !s && i < metadata->snapshot_count; i++) {
        s = mend(r, &metadata->snapshots[i], r->roots[i], err);
        if (!s) s = floe_store_report(r->store, &r->done, err);
    }
    if (!s && r->result.versions_rebuilt) s = floe_draft_finish(&r->draft, &out->next, err);
    free(r->roots);
    floe_draft_release(&r->draft);
    return s;
}

floe_status floe_store_reindex(floe_store *store, const floe_reindex_options *options,
                               floe_reindex_result *out, floe_error *err) {
    floe_reindex_options o;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN, err));
    reindexing r = {.store = store, .dry_run = o.flags & FLOE_MAINTENANCE_DRY_RUN};
    floe_index_home_init(&r.home, floe_store_world(store), floe_store_tuning(store)->index);
    r.home.backend = floe_store_cold(store);
    floe_commit_loop loop = {.store = store, .prepare = prepare, .context = &r, .dry_run = r.dry_run};
    floe_status s = floe_commit_loop_run(&loop, err);
    r.result.bytes_written = loop.bytes_written;
    if (!s) floe_sized_return(out, &r.result);
    floe_state_release(loop.committed);
    floe_map_release(&r.sound_shards);
    floe_index_home_release(&r.home);
    return s;
}
