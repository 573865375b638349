/* What a version holds according to its packs and vectors, which are the truth. */
#ifndef FLOE_TABLE_ROWS_H
#define FLOE_TABLE_ROWS_H

#include "table/store.h"
#include "util/sorter.h"

#include <floeberg/dv.h>

/* The vector of each pack, or NULL where it has none, in few requests. `flags` are floe_dv_read's. */
floe_status floe_vectors_load(floe_backend *backend, const floe_data_file *const *packs, size_t count,
                              unsigned flags, floe_bitmap **out, floe_error *err);

typedef struct {
    uint64_t id;
    const floe_data_file *file;
    const floe_pack1_suffix *suffix; /* NULL if it is missing or damaged */
    const floe_bitmap *deleted;      /* NULL for none */
    const floe_error *damage;        /* NULL unless the suffix or the vector is missing or damaged */
} floe_loaded_pack;

typedef floe_status (*floe_pack_visitor)(void *context, const floe_loaded_pack *pack, floe_error *err);

/* Visits the packs of `files` in order, on this thread, while the next ones load. A data file that another
 * engine wrote is FLOE_UNSUPPORTED. Damage is a failure, unless `verifying`: then the visitor is told of it,
 * and the footers of vectors are checked too. */
floe_status floe_packs_visit(floe_store *store, floe_backend *backend, const floe_files *files,
                             bool verifying, floe_pack_visitor visit, void *context, floe_error *err);

/* FLOE_UNSUPPORTED with the way out if another engine wrote one of the data files. */
floe_status floe_files_check_packs(const floe_files *files, floe_error *err);

/* A row as another pack must hold it: with the lineage that it inherits written out. Checks its path. */
floe_status floe_row_with_lineage(const floe_loaded_pack *pack, uint64_t index, floe_pack1_row *out,
                                  floe_error *err);

/* Adds the pack's live rows to `sorter`: the path, and an index value. */
floe_status floe_rows_sort(const floe_loaded_pack *pack, floe_sorter *sorter, floe_error *err);
floe_status floe_rows_decode(const floe_sorted *record, floe_entry *out, floe_error *err);

/* The live rows of all of `files`, in a new sorter, which the caller frees on failure too. Reports progress
 * if `done` is not NULL. */
floe_status floe_files_sort_rows(floe_store *store, const floe_files *files, floe_progress *done,
                                 floe_sorter **out, floe_error *err);
/* An index of such rows, or of those of a version, in temporary files. */
floe_status floe_rows_index(floe_store *store, floe_sorter *rows, floe_index **out, floe_error *err);
floe_status floe_rows_build_index(floe_store *store, const floe_state *state, floe_progress *done,
                                  floe_index **out, floe_error *err);

#endif
