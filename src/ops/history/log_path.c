/* The log of one file or folder. It compares each version with the one before, within the names that the
 * file or folder has there. Where a file came by a move, its older name takes over. */
#include "ops/history/diff.h"
#include "ops/history/log.h"
#include "table/finder.h"
#include "table/resolve.h"

typedef struct {
    floe_comparison step; /* its later version is version 0 at the end */
    floe_scope scope;

    /* Of one step. */
    floe_log_entry entry;
    floe_sorter *renames;
    floe_finder *finders[FLOE_SIDES];
    floe_buf names[FLOE_SIDES];  /* of the latest rename */
    floe_buf filled[FLOE_SIDES]; /* the latest folder that was found to have files */
} path_walk;

/* ---- Older names ---- */

static floe_status is_empty(path_walk *w, size_t side, floe_view folder, bool *out, floe_error *err) {
    *out = false;
    if (floe_view_starts(floe_buf_view(&w->filled[side]), folder)) return FLOE_OK;
    if (!w->finders[side])
        FLOE_TRY(floe_finder_take(w->step.store, w->step.states[side], &w->finders[side], err));
    FLOE_TRY(floe_finder_enter(w->finders[side], folder, err));
    *out = !w->finders[side]->entry;
    return *out ? FLOE_OK : floe_buf_set(&w->filled[side], folder, err);
}

/* The folder that holds a file or a folder, with its slash. Empty for the root. */
static floe_view parent_of(floe_view name) {
    const uint8_t *slash = memrchr(name.data, '/', name.len - 1);
    return (floe_view){name.data, slash ? (size_t)(slash + 1 - name.data) : 0};
}

/* Widens the move of a file to the largest folder of the scope that was renamed with it: one that did not
 * exist before, while the folder with the same paths below it exists no more. */
static floe_status widen(path_walk *w, floe_view *from, floe_view *to, floe_error *err) {
    for (bool is_new, is_gone;;) {
        floe_view older = parent_of(*from), newer = parent_of(*to);
        if (!older.len || newer.len < w->scope.name.len ||
            !floe_view_equal(floe_view_from(*from, older.len), floe_view_from(*to, newer.len)))
            return FLOE_OK;
        FLOE_TRY(is_empty(w, FLOE_BEFORE, newer, &is_new, err));
        if (!is_new) return FLOE_OK;
        FLOE_TRY(is_empty(w, FLOE_AFTER, older, &is_gone, err));
        if (!is_gone) return FLOE_OK;
        *from = older;
        *to = newer;
    }
}

static bool went_with_its_folder(const path_walk *w, floe_view from, floe_view to) {
    floe_view older = floe_buf_view(&w->names[FLOE_BEFORE]), newer = floe_buf_view(&w->names[FLOE_AFTER]);
    return newer.len && floe_name_is_folder(newer) && floe_view_starts(from, older) &&
           floe_view_starts(to, newer);
}

static floe_status note_move(path_walk *w, floe_view from, floe_view to, floe_error *err) {
    bool covered;
    if (went_with_its_folder(w, from, to)) return FLOE_OK;
    if (!w->renames) {
        FLOE_TRY(floe_sorter_new(w->scope.memory, &w->renames, err));
        FLOE_TRY(floe_scope_rewind(&w->scope, err));
    }
    FLOE_TRY(floe_scope_covers(&w->scope, to, &covered, err));
    FLOE_TRY(widen(w, &from, &to, err));
    FLOE_TRY(floe_buf_set(&w->names[FLOE_BEFORE], from, err));
    FLOE_TRY(floe_buf_set(&w->names[FLOE_AFTER], to, err));
    return floe_scope_note_rename(w->renames, to, from, err);
}

static floe_status note_difference(void *context, const floe_difference *difference, floe_error *err) {
    path_walk *w = context;
    w->entry.removed += difference->has[FLOE_BEFORE];
    w->entry.added += difference->has[FLOE_AFTER];
    if (!difference->from) return FLOE_OK;
    return note_move(w, floe_view_of(difference->from), floe_view_of(difference->path), err);
}

/* ---- Versions ---- */

static floe_status compare(path_walk *w, floe_error *err) {
    floe_status s = floe_compare(&w->step, note_difference, w, err);
    if (!s && w->renames) s = floe_scope_rename(&w->scope, w->renames, err);
    floe_sorter_free(w->renames);
    w->renames = NULL;
    for (size_t side = 0; side < FLOE_SIDES; side++) {
        floe_finder_give(w->finders[side]);
        w->finders[side] = NULL;
        floe_buf_release(&w->names[side]);
        floe_buf_release(&w->filled[side]);
    }
    return s;
}

/* Compares the later version with the nearest ancestor that can be read, or else with the empty store. */
static floe_status compare_with_ancestor(path_walk *w, floe_error *err) {
    floe_metadata *metadata = w->step.states[FLOE_AFTER]->metadata;
    const floe_snapshot *parent = w->step.states[FLOE_AFTER]->snapshot;
    floe_state **earlier = &w->step.states[FLOE_BEFORE];
    FLOE_TRY(floe_log_describe(parent, &w->entry, err));
    w->step.most_removed = w->entry.removed;
    for (;; w->step.most_removed = UINT64_MAX) {
        w->entry.added = w->entry.removed = 0;
        parent = floe_snapshot_parent(metadata, parent);
        floe_state_release(*earlier);
        FLOE_TRY(floe_state_of(metadata, parent, earlier, err));
        if (parent && !strcmp(w->entry.operation, "replace")) return FLOE_OK; /* it changes no file */
        if (!parent) w->step.finds_moves = false;
        floe_status s = compare(w, err);
        if (s != FLOE_UNSUPPORTED || !parent) return s;
    }
}

floe_status floe_store_log_path(floe_store *store, const char *path, floe_log_visitor visit, void *context,
                                floe_error *err) {
    if (!path) path = "";
    path_walk w = {.step = {store, .scope = &w.scope, .finds_moves = *path}};
    floe_state **earlier = &w.step.states[FLOE_BEFORE], **later = &w.step.states[FLOE_AFTER];
    floe_metadata *head = NULL;
    floe_index *unused;
    floe_status s = floe_scope_init(&w.scope, floe_store_tuning(store)->sort_bytes, &path, 1, err);
    if (!s) s = floe_store_newest_metadata(store, &head, err);
    if (!s) s = floe_ref_state(head, floe_decimal((int64_t)floe_store_version(store)), later, err);
    if (!s) s = floe_state_index(store, *later, &unused, err);
    while (!s && (*later)->snapshot) {
        s = floe_check_interrupt(floe_store_env(store), err);
        if (!s) s = compare_with_ancestor(&w, err);
        if (!s && (w.entry.added || w.entry.removed)) s = visit(context, &w.entry, err);
        floe_state_release(*later);
        *later = *earlier;
        *earlier = NULL;
    }
    floe_state_release(*later);
    floe_metadata_release(head);
    floe_scope_release(&w.scope);
    return s;
}
