/* What a version holds according to its listings and vectors, which are the truth. */
#ifndef FLOE_TABLE_ROWS_H
#define FLOE_TABLE_ROWS_H

#include "table/store.h"
#include "util/sorter.h"

#include <floeberg/dv.h>

/* The vector of each listing, or NULL where it has none, in few requests. `flags` are floe_dv_read's. */
floe_status floe_vectors_load(floe_backend *backend, const floe_data_file *const *listings, size_t count,
                              unsigned flags, floe_bitmap **out, floe_error *err);

/* ---- All rows of some listings ---- */

/* The id of a listing. FLOE_UNSUPPORTED with the way out if another engine wrote the file. */
floe_status floe_file_listing_id(const floe_data_file *file, uint64_t *id, floe_error *err);
/* The same check for all of them. */
floe_status floe_files_check_listings(const floe_files *files, floe_error *err);

/* One row group, with what the version says of its listing. */
typedef struct {
    uint64_t listing;
    const floe_data_file *file;
    const floe_listing_footer *footer; /* NULL if it is missing or damaged */
    const floe_listing_group *group;   /* NULL if it, or the footer, is */
    uint32_t first, end;               /* the group's rows; without a footer, all of the listing's */
    const floe_bitmap *deleted;        /* of the listing. NULL for none */
    const floe_error *damage;          /* NULL unless the footer, the group or the vector is damaged */
} floe_loaded_rows;

typedef floe_status (*floe_rows_visitor)(void *context, const floe_loaded_rows *rows, floe_error *err);

typedef struct {
    floe_columns columns;
    floe_backend
        *backend;   /* to read from, past the store's cache. NULL: floe_store_backend, with the cache */
    bool verifying; /* the visitor is told of damage, which is otherwise a failure; vectors' footers are
                       checked */
    floe_rows_visitor visit;
    void *context;
    const floe_keys *keys; /* of the attributes */
} floe_rows_walk;

/* Visits every row group of `files` in order, on this thread, while the next ones load. A listing starts
 * with `first == 0` and ends with `end == file->rows`. Only `files->files` and `files->count` are used. */
floe_status floe_files_walk(floe_store *store, const floe_files *files, floe_rows_walk walk, floe_error *err);

static inline bool floe_rows_is_live(const floe_loaded_rows *rows, uint32_t row) {
    return !rows->deleted || !floe_bitmap_contains(rows->deleted, row);
}

/* A row as another listing must hold it: with the lineage that it inherits written out, if those columns were
 * loaded. Checks its path, if that was. `row` counts from the start of the listing. */
floe_status floe_rows_get(const floe_loaded_rows *rows, uint32_t row, floe_row *out, floe_error *err);

/* Writes out the lineage that row `index` of `file` inherits, as far as it is among the loaded `columns`. */
void floe_row_inherit(floe_row *row, floe_columns columns, const floe_data_file *file, uint32_t index);

/* Adds to `packs`, by id, those that the live rows of format 2's `files` refer to. */
floe_status floe_files_used_packs(floe_store *store, const floe_files *files, floe_map *packs,
                                  floe_error *err);

/* ---- The rows of given entries (entry_rows.c) ---- */

/* The row is lent for the call. */
typedef floe_status (*floe_entry_row_visitor)(void *context, size_t index, const floe_row *row,
                                              floe_error *err);

/* Visits the row of each entry, in order of listing and row, and loads row groups side by side through the
 * store's cache. Entries may come in any order, and only their `listing` and `row` must be set. If just
 * FLOE_WITH_ATTRIBUTES is asked for, those without FLOE_ENTRY_HAS_ATTRIBUTES cost no read. Inherited lineage
 * is written out for the listings that are in `files`, which may be NULL. */
floe_status floe_entries_visit_rows(floe_store *store, const floe_files *files, const floe_entry *entries,
                                    size_t count, floe_columns columns, floe_entry_row_visitor visit,
                                    void *context, floe_error *err);

/* ---- Live rows by path (sorted_rows.c) ---- */

/* The entry of a record whose key is a path, and whose value is from floe_value_encode. */
floe_status floe_rows_decode(const floe_sorted *record, floe_entry *out, floe_error *err);

/* The live rows of all of `files` as such records, with the places of their bytes, in a new sorter, which the
 * caller frees on failure too. Reports progress if `done` is not NULL. */
floe_status floe_files_sort_rows(floe_store *store, const floe_files *files, floe_progress *done,
                                 floe_sorter **out, floe_error *err);
/* An index of such rows, or of those of a version, in temporary files. */
floe_status floe_rows_index(floe_store *store, floe_sorter *rows, floe_index **out, floe_error *err);
floe_status floe_rows_build_index(floe_store *store, const floe_state *state, floe_progress *done,
                                  floe_index **out, floe_error *err);

#endif
