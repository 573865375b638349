/* Moves a finder through the index, and to a rebuilt index when that fails. */
#include "table/finder.h"

#include "pack/path.h"

#include <stdlib.h>

floe_status floe_finder_take(floe_store *store, floe_state *state, floe_finder **out, floe_error *err) {
    if ((*out = floe_store_idle_finder(store, state))) return FLOE_OK;
    floe_finder *finder = calloc(1, sizeof *finder);
    if (!finder) return floe_no_memory(err);
    finder->store = store;
    finder->state = state ? floe_state_retain(state) : floe_store_state(store);
    floe_status s = floe_state_index(store, finder->state, &finder->index, err);
    if (!s) s = floe_index_cursor_init(&finder->cursor, finder->index, err);
    if (s)
        floe_finder_give(finder);
    else
        *out = finder;
    return s;
}

static floe_status heal(floe_finder *finder, const floe_error *failure, floe_error *err) {
    floe_index *index = finder->index;
    floe_index_cursor cursor;
    finder->positioned = false;
    FLOE_TRY(floe_state_heal(finder->store, finder->state, &index, failure, err));
    FLOE_TRY(floe_index_cursor_init(&cursor, index, err));
    floe_index_cursor_release(&finder->cursor);
    finder->cursor = cursor;
    finder->index = index;
    return FLOE_OK;
}

floe_status floe_finder_find(floe_finder *finder, floe_view path, floe_entry *out, bool *found,
                             floe_error *err) {
    floe_error failure;
    finder->positioned = false;
    while (floe_index_find(&finder->cursor, path, out, found, &failure))
        FLOE_TRY(heal(finder, &failure, err));
    return FLOE_OK;
}

static floe_status next_file(floe_finder *finder, floe_error *err) {
    floe_view within = floe_view_at(finder->floor.data, finder->within);
    return floe_index_next(&finder->cursor, within, &finder->entry, &finder->path, err);
}

static floe_status go_to_floor(floe_finder *finder, floe_error *err) {
    floe_error failure;
    finder->positioned = false;
    FLOE_TRY(floe_buf_status(&finder->floor, err));
    while (floe_index_seek(&finder->cursor, floe_buf_view(&finder->floor), &failure) ||
           next_file(finder, &failure))
        FLOE_TRY(heal(finder, &failure, err));
    finder->positioned = true;
    return FLOE_OK;
}

floe_status floe_finder_seek(floe_finder *finder, floe_view path, size_t within, floe_error *err) {
    floe_view floor = floe_buf_view(&finder->floor);
    if (finder->positioned && within == finder->within && !memcmp(floor.data, path.data, within) &&
        floe_view_compare(floor, path) <= 0 && (!finder->entry || floe_view_compare(path, finder->path) <= 0))
        return FLOE_OK;
    finder->within = within;
    floe_buf_set(&finder->floor, path, NULL);
    return go_to_floor(finder, err);
}

floe_status floe_finder_step(floe_finder *finder, floe_error *err) {
    floe_error failure;
    /* With its NUL, the path is the least key that sorts after it. */
    if (floe_buf_set(&finder->floor, (floe_view){finder->path.data, finder->path.len + 1}, NULL))
        return go_to_floor(finder, err);
    if (!next_file(finder, &failure)) return FLOE_OK;
    FLOE_TRY(heal(finder, &failure, err));
    return go_to_floor(finder, err);
}

floe_status floe_finder_look_ahead(floe_finder *finder, const char *const *paths, size_t count, size_t i,
                                   floe_error *err) {
    if (i % FLOE_PREFETCH_PATHS) return FLOE_OK;
    FLOE_TRY(floe_check_interrupt(floe_store_env(finder->store), err));
    floe_error failure;
    finder->positioned = false;
    size_t ahead = (size_t)floe_min(count - i, FLOE_PREFETCH_PATHS);
    return floe_index_prefetch(&finder->cursor, paths + i, ahead, &failure) ? heal(finder, &failure, err)
                                                                            : FLOE_OK;
}

floe_status floe_finder_each(floe_finder *finder, const char *path, bool folders, floe_entry_visitor visit,
                             void *context, uint64_t *count, floe_error *err) {
    floe_entry entry = {.path = path};
    bool found;
    FLOE_TRY(floe_finder_find(finder, floe_view_of(path), &entry, &found, err));
    *count = found;
    if (found) return visit(context, &entry, err);
    if (!folders) return FLOE_OK;

    floe_buf prefix = {0};
    floe_status s = floe_path_folder(path, &prefix, err);
    if (!s) s = floe_finder_enter(finder, floe_buf_view(&prefix), err);
    while (!s && finder->entry) {
        if (++*count % 4096 == 0) s = floe_check_interrupt(floe_store_env(finder->store), err);
        if (!s) s = visit(context, finder->entry, err);
        if (!s) s = floe_finder_step(finder, err);
    }
    floe_buf_release(&prefix);
    return s;
}

floe_status floe_finder_missing(floe_finder *finder, const char *path, floe_error *err) {
    floe_buf prefix = {0};
    floe_status s = floe_path_folder(path, &prefix, err);
    if (!s && !prefix.len) s = floe_path_check(floe_view_of(path), err);
    if (!s) s = floe_finder_enter(finder, floe_buf_view(&prefix), err);
    if (!s && finder->entry)
        s = floe_fail(err, FLOE_NOT_FOUND, "%s is a folder, not a file", floe_quote(path));
    floe_buf_release(&prefix);
    if (s) return s;
    return floe_fail(err, FLOE_NOT_FOUND, "no such file or folder in version %" PRIu64 " of the store: %s",
                     floe_state_version(finder->state), floe_quote(path));
}
