/* Restores files and folders: a transaction that copies what differs, since a deleted row never comes back.
 */
#include "index/value.h"
#include "ops/history/restore.h"
#include "pack/path.h"
#include "table/finder.h"
#include "table/resolve.h"
#include "txn/changes.h"
#include "txn/copier.h"
#include "util/sorter.h"

#include <stdlib.h>

enum { NUMBER_BYTES = 8, MOST_TRIES = 50 };

typedef struct {
    floe_txn *txn;
    floe_finder *source;
    floe_sorter *due; /* index values, by pack, row and path, so that each pack is read once */
    floe_buf key;
    floe_copier copier;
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

static floe_status plan_change(void *context, floe_change_kind kind, const char *path, floe_error *err) {
    restoration *r = context;
    floe_entry file = {0};
    uint8_t value[FLOE_VALUE_MAX];
    bool found;
    if (kind == FLOE_CHANGE_REMOVED) return floe_txn_remove(r->txn, floe_view_of(path), err);
    FLOE_TRY(floe_finder_find(r->source, floe_view_of(path), &file, &found, err));
    if (!found) return floe_finder_missing(r->source, path, err);
    /* A restore undoes what was there when it began, and not what another writer commits meanwhile. */
    FLOE_TRY(floe_txn_replace_unchanged(r->txn, floe_view_of(path), err));
    floe_buf_clear(&r->key);
    floe_buf_be(&r->key, file.pack, NUMBER_BYTES);
    floe_buf_be(&r->key, file.row, NUMBER_BYTES);
    floe_buf_text(&r->key, path);
    FLOE_TRY(floe_buf_status(&r->key, err));
    r->copier.done.total_files++;
    r->copier.done.total_bytes += file.size;
    return floe_sorter_add(r->due, floe_buf_view(&r->key), floe_value_encode(&file, value), err);
}

static floe_status copy_file(restoration *r, const floe_sorted *record, floe_error *err) {
    floe_entry file = {.path = (const char *)record->key.data + (size_t)2 * NUMBER_BYTES};
    char *attributes;
    FLOE_TRY(floe_value_decode(floe_cursor_at(record->value, "a temporary file", 0), &file, err));
    FLOE_TRY(floe_store_attributes(floe_txn_store(r->txn), &file, &attributes, err));
    floe_pack1_row row = floe_pack1_row_of_entry(
        &file, floe_view_of(file.flags & FLOE_ENTRY_HAS_ATTRIBUTES ? attributes : ""));
    floe_status s = floe_copier_add(&r->copier, &file, &row, err);
    free(attributes);
    return s;
}

static floe_status change(restoration *r, const char *const *paths, size_t count, floe_error *err) {
    floe_store *store = floe_txn_store(r->txn);
    for (size_t i = 0; i < count; i++) FLOE_TRY(check_path(r, paths[i], err));
    FLOE_TRY(floe_sorter_new(floe_store_tuning(store)->sort_bytes, &r->due, err));
    FLOE_TRY(
        floe_states_diff(store, floe_txn_base(r->txn), r->source->state, paths, count, plan_change, r, err));
    FLOE_TRY(floe_sorter_rewind(r->due, err));
    for (const floe_sorted *record;;) {
        FLOE_TRY(floe_sorter_next(r->due, &record, err));
        if (!record) return floe_copier_flush(&r->copier, err);
        FLOE_TRY(copy_file(r, record, err));
    }
}

/* `*again` is set if gc or purge took a version while it was being read. That may have been just the head. */
static floe_status try_once(floe_store *store, const char *ref, const char *const *paths, size_t count,
                            const floe_txn_options *options, floe_commit_result *out, bool *again,
                            floe_error *err) {
    restoration r = {0};
    floe_state *source = NULL;
    floe_status s = floe_store_refresh(store, err);
    if (!s) s = floe_txn_begin(store, options, &r.txn, err);
    r.copier.txn = r.txn;
    if (!s) s = floe_ref_state(floe_txn_base(r.txn)->metadata, ref, &source, err);
    if (!s) s = floe_finder_take(store, source, &r.source, err);
    if (!s) s = floe_state_explain(store, source, change(&r, paths, count, err), err);
    if (!s && floe_txn_base_has_moved(r.txn))
        s = floe_fail(err, FLOE_EXPIRED, "the version that was to be changed has expired");
    *again = s == FLOE_EXPIRED && source;
    if (!s) s = floe_txn_commit(r.txn, out, err);
    floe_copier_release(&r.copier);
    floe_buf_release(&r.key);
    floe_sorter_free(r.due);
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
