/* Gives versions new index roots, in one commit that makes no version. */
#include "iceberg/draft.h"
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
    floe_index_io io;      /* past the hot tier, which would hide what the store has lost */
    floe_map sound_shards; /* by id */

    /* Of one try. */
    floe_state *base;
    floe_write_queue *write_queue;
    floe_draft *draft;
    root_name *roots; /* for each snapshot so far: one that works, or "" */
    floe_progress done;
    floe_reindex_result result;
} reindexing;

/* ---- A version's index from its parent's, by comparing the live rows of the listings that differ ---- */

static bool is_unchanged(const floe_data_file *file, const floe_files *other) {
    const floe_data_file *twin = floe_files_find(other, file->name);
    return twin && twin->vector.offset == file->vector.offset &&
           floe_view_equal(floe_view_of(twin->vector.name), floe_view_of(file->vector.name));
}

static floe_status sort_own_rows(floe_store *store, const floe_files *files, const floe_files *other,
                                 floe_sorter **out, floe_error *err) {
    floe_files own = {.files = calloc(files->count + 1, sizeof(floe_data_file))};
    if (!own.files) return floe_no_memory(err);
    for (size_t i = 0; i < files->count; i++)
        if (!is_unchanged(&files->files[i], other)) own.files[own.count++] = files->files[i];
    floe_status s = floe_files_sort_rows(store, &own, NULL, out, err);
    free(own.files);
    return s;
}

static floe_status apply(floe_index_update *update, floe_view path, const floe_sorted *before,
                         const floe_sorted *after, floe_error *err) {
    floe_entry was, is;
    if (before) FLOE_TRY(floe_rows_decode(before, &was, err));
    if (after) FLOE_TRY(floe_rows_decode(after, &is, err));
    return floe_index_update_set(update, path, before ? &was : NULL, after ? &is : NULL, err);
}

/* Counts the changes, and gives them to `update` unless that is NULL. */
static floe_status pass(floe_sorter *before, floe_sorter *after, floe_index_update *update, uint64_t *count,
                        floe_error *err) {
    const floe_sorted *a, *b;
    FLOE_TRY(floe_sorter_rewind(before, err));
    FLOE_TRY(floe_sorter_rewind(after, err));
    FLOE_TRY(floe_sorter_next(before, &a, err));
    FLOE_TRY(floe_sorter_next(after, &b, err));
    for (*count = 0; a || b;) {
        int order = !a ? 1 : !b ? -1 : floe_view_compare(a->key, b->key);
        floe_view path = a && (!b || order <= 0) ? a->key : b->key;
        bool changed = order || !floe_view_equal(a->value, b->value);
        *count += changed;
        if (changed && update)
            FLOE_TRY(apply(update, path, order <= 0 ? a : NULL, order >= 0 ? b : NULL, err));
        if (order <= 0) FLOE_TRY(floe_sorter_next(before, &a, err));
        if (order >= 0) FLOE_TRY(floe_sorter_next(after, &b, err));
    }
    return FLOE_OK;
}

static floe_status may_touch(void *unused, floe_view first, floe_view last, bool *out, floe_error *err) {
    (void)unused, (void)first, (void)last, (void)err;
    *out = true;
    return FLOE_OK;
}

static floe_status derive(reindexing *r, const floe_snapshot *parent, const floe_snapshot *snapshot,
                          root_name root, floe_error *err) {
    const floe_metadata *metadata = r->base->metadata;
    floe_files *before = NULL, *after = NULL;
    floe_sorter *old_rows = NULL, *new_rows = NULL;
    floe_index *index = NULL, *derived = NULL;
    floe_index_update *update = NULL;
    floe_index_extent extent = {.touches = may_touch};
    floe_status s = floe_index_load(&r->io, r->roots[parent - metadata->snapshots], &index, err);
    if (!s) s = floe_files_load(floe_store_backend(r->store), metadata, parent, &before, err);
    if (!s) s = floe_files_load(floe_store_backend(r->store), metadata, snapshot, &after, err);
    if (!s) s = sort_own_rows(r->store, before, after, &old_rows, err);
    if (!s) s = sort_own_rows(r->store, after, before, &new_rows, err);
    if (!s) s = pass(old_rows, new_rows, NULL, &extent.count, err);
    if (!s) s = floe_index_update_new(index, extent, r->write_queue, &update, err);
    if (!s) s = pass(old_rows, new_rows, update, &extent.count, err);
    if (!s) s = floe_index_update_finish(update, &derived, err);
    if (!s) s = floe_index_save(derived, r->write_queue, root, err);
    floe_index_free(derived);
    floe_index_update_free(update);
    floe_sorter_free(old_rows);
    floe_sorter_free(new_rows);
    floe_files_free(before);
    floe_files_free(after);
    floe_index_free(index);
    return s;
}

/* ---- All versions ---- */

/* Leaves `root` empty if the snapshot has no index, or a damaged one. */
static floe_status keep_if_sound(reindexing *r, const floe_snapshot *snapshot, root_name root,
                                 floe_error *err) {
    const char *stated;
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &stated, err));
    if (!stated) return FLOE_OK;
    floe_status s = floe_index_check(&r->io, stated, &r->sound_shards, NULL, err);
    if (!s) memcpy(root, stated, strlen(stated) + 1); /* a name that loads has the one length */
    return floe_is_damage(s) ? FLOE_OK : s;
}

/* The head never builds on another index, in case that is wrong in a way that no checksum shows. */
static floe_status rebuild(reindexing *r, const floe_state *version, root_name root, floe_error *err) {
    const floe_snapshot *parent = floe_snapshot_parent(version->metadata, version->snapshot);
    floe_index *index;
    floe_status s;
    if (version->snapshot != r->base->snapshot && parent &&
        *r->roots[parent - version->metadata->snapshots]) {
        FLOE_TRY(floe_write_queue_wait(r->write_queue, err));
        if (!floe_is_damage(s = derive(r, parent, version->snapshot, root, err))) return s;
    }
    FLOE_TRY(floe_rows_build_index(r->store, version, &r->done, &index, err));
    s = floe_index_save_whole(index, r->write_queue, root, err);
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
        return floe_draft_edit_snapshot(r->draft, snapshot, NULL, &(floe_property){FLOE_SUMMARY_INDEX, root},
                                        1, err);
    }
    *root = 0;
    if (is_head || (s != FLOE_UNSUPPORTED && !floe_is_damage(s))) return floe_error_copy(err, &failure);
    floe_store_warn(r->store, "version %" PRIu64 " is left without an index: %s",
                    floe_state_version(&version), failure.message);
    r->result.versions_skipped++;
    return FLOE_OK;
}

static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    reindexing *r = context;
    const floe_metadata *metadata = base->metadata;
    r->base = base;
    r->write_queue = write_queue;
    r->draft = &out->draft;
    r->done = (floe_progress){0};
    r->result = (floe_reindex_result){0};
    floe_status s = floe_draft_init(r->draft, metadata, floe_store_env(r->store), err);
    if (!(r->roots = calloc(metadata->snapshot_count + 1, sizeof *r->roots))) s = floe_no_memory(err);
    for (size_t i = 0; !s && i < metadata->snapshot_count; i++) {
        s = mend(r, &metadata->snapshots[i], r->roots[i], err);
        if (!s) s = floe_store_report(r->store, &r->done, err);
    }
    free(r->roots);
    if (!r->result.versions_rebuilt) floe_draft_release(r->draft);
    return s;
}

floe_status floe_store_reindex(floe_store *store, const floe_reindex_options *options,
                               floe_reindex_result *out, floe_error *err) {
    floe_reindex_options o;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN, err));
    reindexing r = {.store = store, .dry_run = o.flags & FLOE_MAINTENANCE_DRY_RUN};
    floe_index_io_init(&r.io, floe_store_env(store), floe_store_tuning(store)->index);
    r.io.backend = floe_store_cold(store);
    floe_commit_loop loop = {.store = store, .prepare = prepare, .context = &r, .dry_run = r.dry_run};
    floe_status s = floe_commit_loop_run(&loop, err);
    r.result.bytes_written = loop.bytes_written;
    if (!s) floe_sized_return(out, &r.result);
    floe_state_release(loop.committed);
    floe_map_release(&r.sound_shards);
    floe_index_io_release(&r.io);
    return s;
}
