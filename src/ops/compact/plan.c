/* Chooses the packs to rewrite: those with enough deleted rows, and small ones if there are several. */
#include "ops/compact/plan.h"

#include "table/rows.h"

#include <stdlib.h>

enum { DEAD_ONE_IN = 20, ROW_OVERHEAD = 16 };

typedef struct {
    floe_store *store;
    floe_compaction_plan *plan;
    bool has_waste;
} weighing;

static floe_status weigh(void *context, const floe_loaded_pack *pack, floe_error *err) {
    (void)err;
    weighing *w = context;
    const floe_data_file *file = pack->file;
    uint64_t weight = 0, dead_weight = 0, live_bytes = 0, text = 0;
    for (uint64_t i = 0; i < file->rows; i++) {
        floe_pack_row row;
        floe_pack_suffix_row(pack->suffix, i, &row);
        uint64_t own = row.size + row.path.len + row.attributes.len + ROW_OVERHEAD;
        text += row.path.len + row.attributes.len;
        weight += own;
        if (floe_bitmap_contains(pack->deleted, (int64_t)i))
            dead_weight += own;
        else
            live_bytes += row.size;
    }
    bool wasteful = dead_weight && dead_weight >= weight / DEAD_ONE_IN;
    if (!wasteful && !floe_pack_is_small(&floe_store_tuning(w->store)->pack, file->size, file->rows, text))
        return FLOE_OK;

    floe_compaction_plan *plan = w->plan;
    w->has_waste |= wasteful;
    plan->packs.files[plan->packs.count++] = *file;
    plan->live_files += file->rows - file->vector.cardinality;
    plan->live_bytes += live_bytes;
    plan->stored_bytes += file->size + file->vector.length;
    if (dead_weight)
        plan->dead_bytes +=
            (uint64_t)((double)file->size * (double)dead_weight / (double)weight) + file->vector.length;
    return FLOE_OK;
}

static int by_age(const void *left, const void *right) {
    const floe_data_file *a = left, *b = right;
    int order = floe_order((uint64_t)a->first_row_id, (uint64_t)b->first_row_id);
    return order ? order : strcmp(a->name, b->name);
}

floe_status floe_compaction_choose(floe_store *store, const floe_files *files, floe_compaction_plan *out,
                                   floe_error *err) {
    floe_files suspects = {.files = calloc(files->count + 1, sizeof(floe_data_file))};
    *out = (floe_compaction_plan){.packs.files = calloc(files->count + 1, sizeof(floe_data_file))};
    floe_status s = suspects.files && out->packs.files ? FLOE_OK : floe_no_memory(err);
    for (const floe_data_file *file = files->files; !s && file && file < files->files + files->count; file++)
        if (file->vector.name ||
            floe_pack_is_small(&floe_store_tuning(store)->pack, file->size, file->rows, 0))
            suspects.files[suspects.count++] = *file;
    if (!s) qsort(suspects.files, suspects.count, sizeof(floe_data_file), by_age);

    weighing w = {store, out, false};
    if (!s) s = floe_packs_visit(store, floe_store_backend(store), &suspects, false, weigh, &w, err);
    if (!w.has_waste && out->packs.count < 2) *out = (floe_compaction_plan){.packs.files = out->packs.files};
    free(suspects.files);
    return s;
}
