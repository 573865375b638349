/* Moves a reader through the index, and to a rebuilt index when that fails. */
#include "table/reader.h"

#include "pack/path.h"

#include <stdlib.h>

floe_status floe_reader_take(floe_store *store, floe_state *state, floe_reader **out, floe_error *err) {
    if ((*out = floe_store_idle_reader(store, state))) return FLOE_OK;
    floe_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return floe_no_memory(err);
    reader->store = store;
    reader->state = state ? floe_state_retain(state) : floe_store_state(store);
    floe_status s = floe_state_index(store, reader->state, &reader->index, err);
    if (!s) s = floe_index_cursor_init(&reader->cursor, reader->index, err);
    if (s)
        floe_reader_give(reader);
    else
        *out = reader;
    return s;
}

static floe_status heal(floe_reader *reader, const floe_error *failure, floe_error *err) {
    floe_index *index = reader->index;
    floe_index_cursor cursor;
    reader->positioned = false;
    FLOE_TRY(floe_state_heal(reader->store, reader->state, &index, failure, err));
    FLOE_TRY(floe_index_cursor_init(&cursor, index, err));
    floe_index_cursor_release(&reader->cursor);
    reader->cursor = cursor;
    reader->index = index;
    return FLOE_OK;
}

floe_status floe_reader_find(floe_reader *reader, floe_view path, floe_entry *out, bool *found,
                             floe_error *err) {
    floe_error failure;
    reader->positioned = false;
    while (floe_index_find(&reader->cursor, path, out, found, &failure))
        FLOE_TRY(heal(reader, &failure, err));
    return FLOE_OK;
}

static floe_status next_file(floe_reader *reader, floe_error *err) {
    floe_view within = floe_view_at(reader->floor.data, reader->within);
    return floe_index_next(&reader->cursor, within, &reader->entry, &reader->path, err);
}

static floe_status go_to_floor(floe_reader *reader, floe_error *err) {
    floe_error failure;
    reader->positioned = false;
    FLOE_TRY(floe_buf_status(&reader->floor, err));
    while (floe_index_seek(&reader->cursor, floe_buf_view(&reader->floor), &failure) ||
           next_file(reader, &failure))
        FLOE_TRY(heal(reader, &failure, err));
    reader->positioned = true;
    return FLOE_OK;
}

floe_status floe_reader_seek(floe_reader *reader, floe_view path, size_t within, floe_error *err) {
    floe_view floor = floe_buf_view(&reader->floor);
    if (reader->positioned && within == reader->within && !memcmp(floor.data, path.data, within) &&
        floe_view_compare(floor, path) <= 0 && (!reader->entry || floe_view_compare(path, reader->path) <= 0))
        return FLOE_OK;
    reader->within = within;
    floe_buf_set(&reader->floor, path, NULL);
    return go_to_floor(reader, err);
}

floe_status floe_reader_step(floe_reader *reader, floe_error *err) {
    floe_error failure;
    /* With its NUL, the path is the least key that sorts after it. */
    if (floe_buf_set(&reader->floor, (floe_view){reader->path.data, reader->path.len + 1}, NULL))
        return go_to_floor(reader, err);
    if (!next_file(reader, &failure)) return FLOE_OK;
    FLOE_TRY(heal(reader, &failure, err));
    return go_to_floor(reader, err);
}

floe_status floe_reader_look_ahead(floe_reader *reader, const char *const *paths, size_t count, size_t i,
                                   floe_error *err) {
    if (i % FLOE_PREFETCH_PATHS) return FLOE_OK;
    FLOE_TRY(floe_check_interrupt(floe_store_world(reader->store), err));
    floe_error failure;
    reader->positioned = false;
    size_t ahead = (size_t)floe_min(count - i, FLOE_PREFETCH_PATHS);
    return floe_index_prefetch(&reader->cursor, paths + i, ahead, &failure) ? heal(reader, &failure, err)
                                                                            : FLOE_OK;
}

floe_status floe_reader_each(floe_reader *reader, const char *path, bool folders, floe_entry_visitor visit,
                             void *context, uint64_t *count, floe_error *err) {
    floe_entry entry = {.path = path};
    bool found;
    FLOE_TRY(floe_reader_find(reader, floe_view_of(path), &entry, &found, err));
    *count = found;
    if (found) return visit(context, &entry, err);
    if (!folders) return FLOE_OK;

    floe_buf prefix = {0};
    floe_status s = floe_path_folder(path, &prefix, err);
    if (!s) s = floe_reader_enter(reader, floe_buf_view(&prefix), err);
    while (!s && reader->entry) {
        if (++*count % 4096 == 0) s = floe_check_interrupt(floe_store_world(reader->store), err);
        if (!s) s = visit(context, reader->entry, err);
        if (!s) s = floe_reader_step(reader, err);
    }
    floe_buf_release(&prefix);
    return s;
}

floe_status floe_reader_missing(floe_reader *reader, const char *path, floe_error *err) {
    floe_buf prefix = {0};
    floe_status s = floe_path_folder(path, &prefix, err);
    if (!s && !prefix.len) s = floe_path_check(floe_view_of(path), err);
    if (!s) s = floe_reader_enter(reader, floe_buf_view(&prefix), err);
    if (!s && reader->entry)
        s = floe_fail(err, FLOE_NOT_FOUND, "%s is a folder, not a file", floe_quote(path));
    floe_buf_release(&prefix);
    if (s) return s;
    return floe_fail(err, FLOE_NOT_FOUND, "no such file or folder in version %" PRIu64 " of the store: %s",
                     floe_state_version(reader->state), floe_quote(path));
}
