/* Keeps the paths that a folder follows in order, and lists the store's files there. */
#include "ops/sync/scope.h"

#include "pack/path.h"

#include <stdlib.h>

static bool is_folder(floe_view kept) { return !kept.len || kept.data[kept.len - 1] == '/'; }

static bool covers(const char *kept, floe_view path) {
    floe_view start = floe_view_of(kept);
    return is_folder(start) ? floe_view_starts(path, start) : floe_view_equal(path, start);
}

static floe_status add_path(floe_buf *kept, floe_finder *finder, const char *path, floe_buf *folder,
                            floe_error *err) {
    bool is_file = false;
    FLOE_TRY(floe_path_folder(path, folder, err));
    floe_buf_append(kept, floe_buf_string(folder), folder->len + 1);
    if (!is_folder(floe_view_of(path))) {
        floe_buf_append(kept, path, strlen(path) + 1);
        FLOE_TRY(floe_finder_find(finder, floe_view_of(path), &(floe_entry){0}, &is_file, err));
    }
    if (is_file || !folder->len) return FLOE_OK;
    FLOE_TRY(floe_finder_enter(finder, floe_buf_view(folder), err));
    return finder->entry ? FLOE_OK : floe_finder_missing(finder, path, err);
}

floe_status floe_scope_paths_add(floe_buf *kept, floe_store *store, floe_state *state,
                                 const char *const *paths, size_t count, floe_error *err) {
    floe_finder *finder;
    floe_buf folder = {0};
    FLOE_TRY(floe_finder_take(store, state, &finder, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) {
        if (floe_store_is_remote(store) && count > 1)
            s = floe_finder_look_ahead(finder, paths, count, i, err);
        if (!s) s = add_path(kept, finder, paths[i], &folder, err);
    }
    floe_finder_give(finder);
    floe_buf_release(&folder);
    return s ? s : floe_buf_status(kept, err);
}

static floe_status list_paths(floe_sync_scope *scope, const floe_buf *kept, floe_error *err) {
    FLOE_EACH_STRING (path, kept) {
        if (!floe_array_reserve(scope->paths, scope->cap, scope->count + 1)) return floe_no_memory(err);
        scope->paths[scope->count++] = path;
    }
    return FLOE_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

floe_status floe_scope_paths_tidy(floe_buf *kept, floe_error *err) {
    floe_sync_scope all = {0};
    floe_buf tidy = {0};
    floe_status s = list_paths(&all, kept, err);
    if (all.count) qsort(all.paths, all.count, sizeof *all.paths, compare_paths);
    const char *last = NULL;
    for (size_t i = 0; i < all.count; i++) {
        if (last && covers(last, floe_view_of(all.paths[i]))) continue;
        last = all.paths[i];
        floe_buf_append(&tidy, last, strlen(last) + 1);
    }
    free(all.paths);
    floe_buf_release(kept);
    *kept = tidy;
    return s ? s : floe_buf_status(kept, err);
}

/* Moves to the first file of the current path, or of the next one that has any. */
static floe_status enter_path(floe_sync_scope *scope, floe_error *err) {
    floe_finder *finder = scope->finder;
    for (scope->entry = NULL; scope->at < scope->count; scope->at++) {
        const char *path = scope->paths[scope->at];
        if (floe_store_is_remote(finder->store) && scope->count > 2)
            FLOE_TRY(floe_finder_look_ahead(finder, scope->paths, scope->count, scope->at, err));
        FLOE_TRY(floe_finder_enter(finder, floe_view_of(path), err));
        if (!finder->entry || !covers(path, finder->path)) continue;
        scope->entry = finder->entry;
        break;
    }
    return FLOE_OK;
}

floe_status floe_sync_scope_begin(floe_sync_scope *scope, const floe_buf *kept, floe_store *store,
                                  floe_state *state, floe_error *err) {
    const floe_buf everything = {(uint8_t *)"", .len = 1};
    *scope = (floe_sync_scope){0};
    FLOE_TRY(list_paths(scope, kept->len ? kept : &everything, err));
    FLOE_TRY(floe_finder_take(store, state, &scope->finder, err));
    return enter_path(scope, err);
}

floe_status floe_sync_scope_step(floe_sync_scope *scope, floe_error *err) {
    if (is_folder(floe_view_of(scope->paths[scope->at]))) {
        FLOE_TRY(floe_finder_step(scope->finder, err));
        if ((scope->entry = scope->finder->entry)) return FLOE_OK;
    }
    scope->at++;
    return enter_path(scope, err);
}

bool floe_sync_scope_covers(const floe_sync_scope *scope, floe_view path) {
    size_t low = 0;
    for (size_t high = scope->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (floe_view_compare(floe_view_of(scope->paths[middle]), path) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && covers(scope->paths[low - 1], path);
}

void floe_sync_scope_release(floe_sync_scope *scope) {
    floe_finder_give(scope->finder);
    free(scope->paths);
}
