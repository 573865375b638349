/* Restores files and folders: a transaction that writes a new row for each file that differs, with the bytes
 * that it had. */
#include "ops/history/restore.h"
#include "pack/path.h"
#include "table/finder.h"
#include "table/resolve.h"
#include "txn/commit.h"
#include "txn/row_writer.h"

enum { MOST_TRIES = 50 };

typedef struct {
    floe_txn *txn;
    floe_finder *source;
    floe_row_writer rows;
    floe_buf key, paths; /* those that differ, and have yet to be looked up */
    size_t path_count;
} restoration;

static floe_status check_path(restoration *r, const char *path, floe_error *err) {
    floe_entry file = {0};
    bool found;
    if (!path || !*path)
        return floe_path_check(floe_view_of(path), err); /* an unset variable is not the root */
    FLOE_TRY(floe_path_folder(path, &r->key, err));
    FLOE_TRY(floe_finder_find(r->source, floe_view_of(path), &file, &found, err));
    if (found) return FLOE_OK;
    FLOE_TRY(floe_finder_enter(r->source, floe_buf_view(&r->key), err));
    return r->source->entry ? FLOE_OK : floe_finder_missing(r->source, path, err);
}

static floe_status plan_path(restoration *r, const char *name, floe_error *err) {
    floe_view path = floe_view_of(name);
    floe_entry file = {.path = name};
    bool found;
    FLOE_TRY(floe_finder_find(r->source, path, &file, &found, err));
    if (!found) return floe_txn_remove(r->txn, path, err);
    /* A restore undoes what was there when it began, and not what another writer commits meanwhile. */
    FLOE_TRY(floe_txn_replace_unchanged(r->txn, path, err));
    FLOE_TRY(floe_packer_point(floe_txn_packer(r->txn), path, NULL, err));
    return floe_row_writer_add(&r->rows, path, &file, NULL, err);
}

static floe_status plan_paths(restoration *r, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS] = {0};
    size_t count = 0;
    FLOE_TRY(floe_buf_status(&r->paths, err));
    FLOE_EACH_STRING (path, &r->paths) paths[count++] = path;
    if (count) FLOE_TRY(floe_finder_look_ahead(r->source, paths, count, 0, err));
    FLOE_TRY(floe_txn_look_ahead(r->txn, paths, count, err));
    for (size_t i = 0; i < count; i++) FLOE_TRY(plan_path(r, paths[i], err));
    floe_buf_clear(&r->paths);
    r->path_count = 0;
    return FLOE_OK;
}

static floe_status note_change(void *context, floe_change_kind kind, const char *path, floe_error *err) {
    restoration *r = context;
    (void)kind;
    floe_buf_append(&r->paths, path, strlen(path) + 1);
    return ++r->path_count == FLOE_PREFETCH_PATHS ? plan_paths(r, err) : FLOE_OK;
}

static floe_status change(restoration *r, const char *const *paths, size_t count, floe_error *err) {
    floe_state *source = r->source->state;
    r->rows = (floe_row_writer){r->txn, source, FLOE_ROW_IDS_REVIVED, .reports = true};
    for (size_t i = 0; i < count; i++) FLOE_TRY(check_path(r, paths[i], err));
    FLOE_TRY(floe_states_diff(floe_txn_store(r->txn), floe_txn_base(r->txn), source, paths, count,
                              note_change, r, err));
    FLOE_TRY(plan_paths(r, err));
    return floe_row_writer_run(&r->rows, err);
}

/* `*again` is set if gc or purge took a version while it was being read. That may have been just the head. */
static floe_status try_once(floe_store *store, const char *ref, const char *const *paths, size_t count,
                            const floe_txn_options *options, floe_commit_result *out, bool *again,
                            floe_error *err) {
    restoration r = {0};
    floe_state *source = NULL;
    floe_status s = floe_store_refresh(store, err);
    if (!s) s = floe_txn_begin(store, options, &r.txn, err);
    if (!s) s = floe_ref_state(floe_txn_base(r.txn)->metadata, ref, &source, err);
    if (!s) s = floe_finder_take(store, source, &r.source, err);
    if (!s) s = floe_state_explain(store, source, change(&r, paths, count, err), err);
    if (!s && floe_txn_base_has_moved(r.txn))
        s = floe_fail(err, FLOE_EXPIRED, "the version that was to be changed has expired");
    *again = s == FLOE_EXPIRED && source;
    if (!s) s = floe_txn_commit(r.txn, out, err);
    floe_row_writer_release(&r.rows);
    floe_buf_release(&r.key);
    floe_buf_release(&r.paths);
    floe_finder_give(r.source);
    floe_state_release(source);
    floe_txn_free(r.txn);
    return s;
}

floe_status floe_restore_paths(floe_store *store, const char *ref, const char *const *paths, size_t count,
                               const floe_txn_options *options, floe_commit_result *out, floe_error *err) {
    for (unsigned tries = 1;; tries++) {
        bool again;
        floe_status s = try_once(store, ref, paths, count, options, out, &again, err);
        if (!again || tries == MOST_TRIES) return s;
    }
}
