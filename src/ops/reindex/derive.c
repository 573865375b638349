/* Derives a version's index from its parent's, by comparing the live rows of the packs that differ. */
#include "ops/reindex/derive.h"

#include "table/rows.h"

#include <stdlib.h>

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

static floe_status apply(floe_index_update *update, const floe_sorted *before, const floe_sorted *after,
                         floe_error *err) {
    floe_entry was, is;
    if (before) FLOE_TRY(floe_rows_decode(before, &was, err));
    if (after) FLOE_TRY(floe_rows_decode(after, &is, err));
    return floe_index_update_set(update, (after ? after : before)->key, before ? &was : NULL,
                                 after ? &is : NULL, err);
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
        bool changed = order || !floe_view_equal(a->value, b->value);
        *count += changed;
        if (changed && update) FLOE_TRY(apply(update, order <= 0 ? a : NULL, order >= 0 ? b : NULL, err));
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

floe_status floe_index_derive(floe_store *store, floe_index *index, const floe_files *before,
                              const floe_files *after, floe_outbox *outbox, char root[FLOE_INDEX_NAME_SIZE],
                              floe_error *err) {
    floe_sorter *old_rows = NULL, *new_rows = NULL;
    floe_index_update *update = NULL;
    floe_index *derived = NULL;
    floe_index_extent extent = {.touches = may_touch};
    floe_status s = sort_own_rows(store, before, after, &old_rows, err);
    if (!s) s = sort_own_rows(store, after, before, &new_rows, err);
    if (!s) s = pass(old_rows, new_rows, NULL, &extent.count, err);
    if (!s) s = floe_index_update_new(index, extent, outbox, &update, err);
    if (!s) s = pass(old_rows, new_rows, update, &extent.count, err);
    if (!s) s = floe_index_update_finish(update, &derived, err);
    if (!s) s = floe_index_save(derived, outbox, root, err);
    floe_index_free(derived);
    floe_index_update_free(update);
    floe_sorter_free(old_rows);
    floe_sorter_free(new_rows);
    return s;
}
