/* Keeps the names of a scope in a sorter, and merges them with sorted paths. */
#include "ops/history/scope.h"

#include "pack/path.h"

/* What is noted of a name. Of several notes, the least decides. */
enum { COMES, GOES, STAYS };

static floe_status note(floe_sorter *names, floe_view name, uint8_t what, floe_error *err) {
    return floe_sorter_add(names, name, (floe_view){&what, 1}, err);
}

floe_status floe_scope_init(floe_scope *scope, size_t memory, const char *const *paths, size_t count,
                            floe_error *err) {
    *scope = (floe_scope){.memory = memory};
    FLOE_TRY(floe_sorter_new(memory, &scope->names, err));
    for (size_t i = 0; i < count; i++) {
        floe_view file = floe_view_of(paths[i]);
        FLOE_TRY(floe_path_folder(paths[i], &scope->name, err));
        FLOE_TRY(note(scope->names, floe_buf_view(&scope->name), STAYS, err));
        if (!floe_name_is_folder(file)) FLOE_TRY(note(scope->names, file, STAYS, err));
    }
    return FLOE_OK;
}

void floe_scope_release(floe_scope *scope) {
    floe_sorter_free(scope->names);
    floe_buf_release(&scope->name);
}

floe_status floe_scope_rewind(floe_scope *scope, floe_error *err) {
    scope->started = false;
    FLOE_TRY(floe_sorter_rewind(scope->names, err));
    return floe_sorter_next(scope->names, &scope->next, err);
}

static bool name_covers(const floe_scope *scope, floe_view path) {
    floe_view name = floe_buf_view(&scope->name);
    if (!scope->started) return false;
    return floe_name_is_folder(name) ? floe_view_starts(path, name) : floe_view_equal(path, name);
}

floe_status floe_scope_step(floe_scope *scope, bool *ended, floe_error *err) {
    if ((*ended = !scope->next)) return FLOE_OK;
    FLOE_TRY(floe_buf_set(&scope->name, scope->next->key, err));
    scope->started = true;
    while (scope->next && name_covers(scope, scope->next->key))
        FLOE_TRY(floe_sorter_next(scope->names, &scope->next, err));
    return FLOE_OK;
}

floe_status floe_scope_covers(floe_scope *scope, floe_view path, bool *out, floe_error *err) {
    for (bool ended; scope->next && floe_view_compare(scope->next->key, path) <= 0;)
        FLOE_TRY(floe_scope_step(scope, &ended, err));
    *out = name_covers(scope, path);
    return FLOE_OK;
}

/* A path that was asked for stands for a file and for a folder, so both go. */
floe_status floe_scope_note_rename(floe_sorter *renames, floe_view name, floe_view older, floe_error *err) {
    floe_buf folder = {0};
    floe_view file = {name.data, name.len - floe_name_is_folder(name)};
    floe_buf_view_append(&folder, file);
    floe_buf_byte(&folder, '/');
    floe_status s = floe_buf_status(&folder, err);
    if (!s) s = note(renames, file, GOES, err);
    if (!s) s = note(renames, floe_buf_view(&folder), GOES, err);
    floe_buf_release(&folder);
    return s ? s : note(renames, older, COMES, err);
}

static floe_status keep_names(floe_sorter *notes, floe_buf *name, floe_sorter *out, floe_error *err) {
    const floe_sorted *record;
    FLOE_TRY(floe_sorter_rewind(notes, err));
    FLOE_TRY(floe_sorter_next(notes, &record, err));
    while (record) {
        if (*record->value.data != GOES) FLOE_TRY(note(out, record->key, STAYS, err));
        FLOE_TRY(floe_buf_set(name, record->key, err));
        while (record && floe_view_equal(record->key, floe_buf_view(name)))
            FLOE_TRY(floe_sorter_next(notes, &record, err));
    }
    return FLOE_OK;
}

floe_status floe_scope_rename(floe_scope *scope, floe_sorter *renames, floe_error *err) {
    FLOE_TRY(floe_scope_rewind(scope, err));
    for (bool ended;;) {
        FLOE_TRY(floe_scope_step(scope, &ended, err));
        if (ended) break;
        FLOE_TRY(note(renames, floe_buf_view(&scope->name), STAYS, err));
    }
    floe_sorter_free(scope->names);
    FLOE_TRY(floe_sorter_new(scope->memory, &scope->names, err));
    return keep_names(renames, &scope->name, scope->names, err);
}
