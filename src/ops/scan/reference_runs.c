/* Finds the runs of references in listings. In format 1, the manifests alone tell them. */
#include "ops/scan/reference_runs.h"

#include "table/rows.h"

#include <stdlib.h>

enum { VECTOR_BATCH = 256, RUN_BYTES = 20 };

typedef struct {
    const floe_files *files;
    const floe_packs *packs;
    floe_reference_runs *out;
    const floe_stored_pack *pack; /* of the latest run */
    floe_reference_run run;       /* empty unless it may still grow */
} loading;

static floe_status end_run(loading *l, floe_error *err) {
    uint8_t key[RUN_BYTES];
    if (l->run.item == l->run.end) return FLOE_OK;
    floe_store_be(key, l->run.pack, 4);
    floe_store_be(key + 4, l->run.item, 4);
    floe_store_be(key + 8, l->run.end, 4);
    floe_store_be(key + 12, l->run.row, 8);
    l->run.item = l->run.end;
    return floe_sorter_add(l->out->runs, (floe_view){key, RUN_BYTES}, floe_view_of(""), err);
}

floe_status floe_reference_runs_next(floe_reference_runs *references, floe_reference_run *out,
                                     floe_error *err) {
    const floe_sorted *record;
    FLOE_TRY(floe_sorter_next(references->runs, &record, err));
    *out = (floe_reference_run){.pack = UINT32_MAX};
    if (!record) return FLOE_OK;
    const uint8_t *key = record->key.data;
    *out = (floe_reference_run){(uint32_t)floe_load_be(key, 4), (uint32_t)floe_load_be(key + 4, 4),
                                (uint32_t)floe_load_be(key + 8, 4), floe_load_be(key + 12, 8)};
    return FLOE_OK;
}

static floe_status start_run(loading *l, const floe_data_file *file, uint32_t row, uint64_t pack,
                             uint32_t item, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    if (!l->pack || l->pack->id != pack) l->pack = floe_packs_find(l->packs, pack);
    if (!l->pack || item >= l->pack->items || item >= FLOE_PACK_MAX_ITEMS)
        return floe_fail(err, FLOE_CORRUPT,
                         "row %" PRIu32 " of %s refers to item %" PRIu32 " of %s, %s: " FLOE_RUN_REPAIR, row,
                         file->name, item, floe_pack_name(pack, l->packs->format_1, name),
                         l->pack ? "which has fewer" : "which the content snapshot lacks");
    l->run = (floe_reference_run){(uint32_t)(l->pack - l->packs->packs), item, item + 1,
                                  floe_row_number((size_t)(file - l->files->files), row)};
    return FLOE_OK;
}

static floe_status add_row_group(void *context, const floe_loaded_rows *rows, floe_error *err) {
    loading *l = context;
    const floe_listing_group *group = rows->group;
    l->out->row_groups++;
    if (!rows->first && rows->deleted)
        FLOE_TRY(floe_bitmap_copy(rows->deleted, &l->out->deleted[rows->file - l->files->files], err));
    for (uint32_t row = rows->first; row < rows->end; row++) {
        uint64_t pack = group->packs[row - group->first];
        uint32_t item = group->items[row - group->first];
        if (l->run.item != l->run.end && item == l->run.end && pack == l->pack->id && item < l->pack->items) {
            l->run.end++;
            continue;
        }
        FLOE_TRY(end_run(l, err));
        if (floe_rows_is_live(rows, row)) FLOE_TRY(start_run(l, rows->file, row, pack, item, err));
    }
    return rows->end == rows->file->rows ? end_run(l, err) : FLOE_OK;
}

static floe_status add_format_1_pack(loading *l, const floe_data_file *file, const floe_bitmap *deleted,
                                     floe_error *err) {
    uint64_t id;
    FLOE_TRY(floe_file_listing_id(file, &id, err));
    if (file->rows > FLOE_LISTING_MAX_ROWS || floe_bitmap_maximum(deleted) >= (int64_t)file->rows)
        return floe_fail(err, FLOE_CORRUPT,
                         "the manifest or the vector of %s has rows that the pack cannot have", file->name);
    uint32_t first = deleted ? (uint32_t)floe_bitmap_nth_unset(deleted, 0) : 0;
    if (first == file->rows) return FLOE_OK;
    l->out->row_groups++;
    FLOE_TRY(start_run(l, file, first, id, first, err));
    l->run.end = (uint32_t)file->rows;
    return end_run(l, err);
}

static floe_status add_format_1_packs(loading *l, floe_store *store, floe_error *err) {
    for (size_t done = 0, count; (count = (size_t)floe_min(l->files->count - done, VECTOR_BATCH));
         done += count) {
        const floe_data_file *batch[VECTOR_BATCH];
        floe_bitmap *deleted[VECTOR_BATCH];
        for (size_t i = 0; i < count; i++) batch[i] = &l->files->files[done + i];
        FLOE_TRY(floe_check_interrupt(floe_store_env(store), err));
        FLOE_TRY(floe_vectors_load(floe_store_backend(store), batch, count, 0, deleted, err));
        for (size_t i = 0; i < count; i++) l->out->deleted[done + i] = deleted[i];
        for (size_t i = 0; i < count; i++) FLOE_TRY(add_format_1_pack(l, batch[i], deleted[i], err));
    }
    return FLOE_OK;
}

floe_status floe_reference_runs_load(floe_store *store, const floe_files *files, const floe_packs *packs,
                                     floe_reference_runs *out, floe_error *err) {
    loading l = {files, packs, .out = out};
    *out = (floe_reference_runs){.deleted = calloc(files->count + 1, sizeof(floe_bitmap *))};
    if (!out->deleted) return floe_no_memory(err);
    out->listings = files->count;
    FLOE_TRY(floe_sorter_new(floe_store_tuning(store)->sort_bytes, &out->runs, err));
    floe_rows_walk walk = {FLOE_WITH_REFERENCE, .visit = add_row_group, &l};
    FLOE_TRY(packs->format_1 ? add_format_1_packs(&l, store, err) : floe_files_walk(store, files, walk, err));
    return floe_sorter_rewind(out->runs, err);
}

void floe_reference_runs_release(floe_reference_runs *references) {
    for (size_t i = 0; i < references->listings; i++) floe_bitmap_free(references->deleted[i]);
    free(references->deleted);
    floe_sorter_free(references->runs);
    *references = (floe_reference_runs){0};
}
