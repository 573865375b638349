/* Sorts the live rows of listings by path, as entries, and builds an index from them. */
#include "index/value.h"
#include "table/rows.h"

#include <stdlib.h>

/* Rows wait for their places in batches, so that the suffixes of many small packs load side by side. */
enum { BATCH_SHARE = 4 };

typedef struct {
    floe_store *store;
    floe_sorter *rows;
    floe_progress *done;
    floe_entry *entries;
    size_t count, cap;
    floe_buf paths; /* of the entries, each with a NUL */
} sorting;

static floe_status add_entry(floe_sorter *rows, floe_view path, const floe_entry *entry, floe_error *err) {
    uint8_t value[FLOE_VALUE_MAX];
    return floe_sorter_add(rows, path, floe_value_encode(entry, value), err);
}

floe_status floe_rows_decode(const floe_sorted *record, floe_entry *out, floe_error *err) {
    out->path = (const char *)record->key.data;
    return floe_value_decode(floe_cursor_at(record->value, "a temporary file", 0), out, err);
}

static floe_status flush(sorting *s, floe_error *err) {
    floe_entry *next = s->entries;
    if (!s->count) return FLOE_OK;
    FLOE_EACH_STRING (path, &s->paths) next++->path = path;
    FLOE_TRY(floe_content_place(floe_store_content(s->store), s->entries, s->count, NULL, err));
    for (size_t i = 0; i < s->count; i++)
        FLOE_TRY(add_entry(s->rows, floe_view_of(s->entries[i].path), &s->entries[i], err));
    s->count = 0;
    floe_buf_clear(&s->paths);
    return FLOE_OK;
}

static floe_status add_row(sorting *s, const floe_loaded_rows *rows, uint32_t index, floe_error *err) {
    floe_row row;
    FLOE_TRY(floe_rows_get(rows, index, &row, err));
    floe_entry entry = floe_entry_of_row(&row, rows->listing, index);
    if (row.format_1) return add_entry(s->rows, row.path, &entry, err);
    floe_buf_view_append(&s->paths, row.path);
    floe_buf_byte(&s->paths, 0);
    if (s->paths.failed || !floe_array_reserve(s->entries, s->cap, s->count + 1)) return floe_no_memory(err);
    s->entries[s->count++] = entry;
    bool full =
        s->count * sizeof entry + s->paths.len >= floe_store_tuning(s->store)->sort_bytes / BATCH_SHARE;
    return full ? flush(s, err) : FLOE_OK;
}

static floe_status add_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    sorting *s = context;
    for (uint32_t i = rows->first; i < rows->end; i++)
        if (floe_rows_is_live(rows, i)) FLOE_TRY(add_row(s, rows, i, err));
    if (!s->done || rows->end < rows->file->rows) return FLOE_OK;
    s->done->files += rows->file->rows - rows->file->vector.cardinality;
    s->done->bytes += floe_listing_bytes(rows->footer);
    return floe_store_report(s->store, s->done, err);
}

floe_status floe_files_sort_rows(floe_store *store, const floe_files *files, floe_progress *done,
                                 floe_sorter **out, floe_error *err) {
    size_t bytes = floe_store_tuning(store)->sort_bytes;
    FLOE_TRY(floe_sorter_new(bytes - bytes / BATCH_SHARE, out, err));
    sorting all = {store, *out, .done = done};
    floe_status s = floe_files_walk(
        store, files, (floe_rows_walk){FLOE_WITH_ENTRY, .visit = add_rows, .context = &all}, err);
    if (!s) s = flush(&all, err);
    free(all.entries);
    floe_buf_release(&all.paths);
    return s;
}

static floe_status index_sorted(floe_sorter *rows, floe_index_update *update, floe_error *err) {
    floe_buf previous = {0};
    const floe_sorted *record;
    floe_status s = floe_sorter_rewind(rows, err);
    while (!s && !(s = floe_sorter_next(rows, &record, err)) && record) {
        floe_entry entry;
        if (floe_view_equal(record->key, floe_buf_view(&previous)))
            s = floe_fail(err, FLOE_CORRUPT, "%s has two live rows", floe_quote_view(record->key));
        if (!s) s = floe_buf_set(&previous, record->key, err);
        if (!s) s = floe_rows_decode(record, &entry, err);
        if (!s) s = floe_index_update_set(update, record->key, NULL, &entry, err);
    }
    floe_buf_release(&previous);
    return s;
}

floe_status floe_rows_index(floe_store *store, floe_sorter *rows, floe_index **out, floe_error *err) {
    floe_index empty = {.io = floe_store_index_io(store)};
    floe_index_update *update;
    FLOE_TRY(floe_index_update_new(&empty, (floe_index_extent){0}, NULL, &update, err));
    floe_status s = index_sorted(rows, update, err);
    if (!s) s = floe_index_update_finish(update, out, err);
    floe_index_update_free(update);
    return s;
}

floe_status floe_rows_build_index(floe_store *store, const floe_state *state, floe_progress *done,
                                  floe_index **out, floe_error *err) {
    floe_files *files;
    floe_sorter *rows = NULL;
    *out = NULL;
    FLOE_TRY(floe_files_load(floe_store_backend(store), state->metadata, state->snapshot, &files, err));
    floe_status s = floe_files_sort_rows(store, files, done, &rows, err);
    if (!s) s = floe_rows_index(store, rows, out, err);
    floe_sorter_free(rows);
    floe_files_free(files);
    return s;
}
