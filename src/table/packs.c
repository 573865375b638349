/* Loads a version's manifests and those of the content snapshot, and puts packs in their order. */
#include "table/packs.h"

#include "table/inventory.h"

#include <stdlib.h>

floe_status floe_state_files(floe_store *store, floe_state *state, const floe_files **out, floe_error *err) {
    if (!state->files) {
        floe_files *files, *none = NULL;
        floe_status s =
            floe_files_load(floe_store_tiered(store), state->metadata, state->snapshot, &files, err);
        if (s) return floe_state_explain(store, state, s, err);
        if (!atomic_compare_exchange_strong(&state->files, &none, files)) floe_files_free(files);
    }
    *out = state->files;
    return FLOE_OK;
}

/* Row ids only ever grow. But in format 1, another engine may have left a pack without one. */
static int by_age(const void *left, const void *right) {
    const floe_data_file *a = *(const floe_data_file *const *)left,
                         *b = *(const floe_data_file *const *)right;
    if (a->sequence_number != b->sequence_number)
        return floe_order_signed(a->sequence_number, b->sequence_number);
    return a->first_row_id != b->first_row_id ? floe_order_signed(a->first_row_id, b->first_row_id)
                                              : strcmp(a->name, b->name);
}

static int by_row_id(const void *left, const void *right) {
    const floe_data_file *a = *(const floe_data_file *const *)left,
                         *b = *(const floe_data_file *const *)right;
    return a->first_row_id != b->first_row_id ? floe_order_signed(a->first_row_id, b->first_row_id)
                                              : by_age(left, right);
}

static int by_id(const void *left, const void *right) {
    return floe_order((*(const floe_stored_pack *const *)left)->id,
                      (*(const floe_stored_pack *const *)right)->id);
}

const floe_stored_pack *floe_packs_find(const floe_packs *packs, uint64_t id) {
    const floe_stored_pack *key = &(floe_stored_pack){.id = id};
    const floe_stored_pack **found =
        bsearch(&key, packs->by_id, packs->count, sizeof(floe_stored_pack *), by_id);
    return found ? *found : NULL;
}

static floe_status add_pack(floe_packs *packs, const floe_data_file *file, floe_error *err) {
    floe_item named;
    bool old = packs->format_1;
    if (!floe_item_of_name(file->name, &named) || named.kind != (old ? FLOE_ITEM_LISTING : FLOE_ITEM_PACK))
        return floe_fail(err, FLOE_UNSUPPORTED, "another engine wrote the data file %s" FLOE_WAY_BACK,
                         floe_quote(file->path));
    floe_stored_pack *pack = &packs->packs[packs->count];
    *pack = (floe_stored_pack){named.id, old ? file->rows : file->items, file->size,
                               old ? file->size : file->weight};
    packs->by_id[packs->count++] = pack;
    if (old || (pack->items && pack->items <= file->rows)) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT,
                     "the content snapshot gives %s an impossible number of items: " FLOE_RUN_REPAIR,
                     file->name);
}

static floe_status put_in_order(floe_state *state, const floe_files *files, floe_error *err) {
    size_t count = files->count;
    floe_packs *packs =
                   calloc(1, sizeof *packs + count * (sizeof(floe_stored_pack) + sizeof(floe_stored_pack *))),
               *none = NULL;
    const floe_data_file **sorted = calloc(count + 1, sizeof(floe_data_file *));
    floe_status s = packs && sorted ? FLOE_OK : floe_no_memory(err);
    if (!s) {
        packs->format_1 = state->metadata->format == 1;
        packs->by_id = (const floe_stored_pack **)(packs->packs + count);
        for (size_t i = 0; i < count; i++) sorted[i] = &files->files[i];
        qsort(sorted, count, sizeof(floe_data_file *), packs->format_1 ? by_age : by_row_id);
    }
    for (size_t i = 0; !s && i < count; i++) s = add_pack(packs, sorted[i], err);
    if (!s) qsort(packs->by_id, count, sizeof(floe_stored_pack *), by_id);
    if (s || !atomic_compare_exchange_strong(&state->packs, &none, packs)) free(packs);
    free(sorted);
    return s;
}

/* gc removes a content snapshot some time after it was replaced, even while the version stays. The newest one
 * has the packs of all versions that stay, in the same order. */
static floe_status load_content(floe_store *store, const floe_state *state, floe_files **out,
                                floe_error *err) {
    floe_metadata *metadata = floe_metadata_retain(state->metadata);
    floe_status s;
    for (bool moved = true; moved;) {
        s = floe_files_load(floe_store_tiered(store), metadata, metadata->content, out, err);
        floe_metadata *head = NULL;
        if ((!floe_is_damage(s) && s != FLOE_DENIED) ||
            floe_catalog_load(floe_store_catalog(store), metadata, 0, &head, NULL))
            break;
        moved = head != metadata;
        floe_metadata_release(metadata);
        metadata = head;
    }
    bool is_newer = metadata != state->metadata;
    floe_metadata_release(metadata);
    if (is_newer) FLOE_TRY(floe_state_check_kept(store, state, err));
    return floe_is_damage(s)
               ? floe_wrap(err, FLOE_CORRUPT, "cannot read the content snapshot (" FLOE_RUN_REPAIR ")")
               : s;
}

static floe_status load_packs(floe_store *store, floe_state *state, floe_error *err) {
    const floe_files *files = NULL;
    floe_files *content = NULL;
    bool old = state->metadata->format == 1;
    floe_status s =
        old ? floe_state_files(store, state, &files, err) : load_content(store, state, &content, err);
    if (!old) files = content;
    if (!s && files) s = put_in_order(state, files, err);
    floe_files_free(content);
    return s;
}

floe_status floe_state_packs(floe_store *store, floe_state *state, const floe_packs **out, floe_error *err) {
    if (!state->packs) FLOE_TRY(load_packs(store, state, err));
    *out = state->packs;
    return FLOE_OK;
}

typedef struct {
    floe_task task; /* first, so that it finds the rest */
    floe_store *store;
    floe_state *state;
} pack_load;

static floe_status run_load(floe_task *task, floe_error *err) {
    const pack_load *load = (pack_load *)task;
    return load_packs(load->store, load->state, err);
}

floe_status floe_state_files_and_packs(floe_store *store, floe_state *state, const floe_files **files,
                                       const floe_packs **packs, floe_error *err) {
    floe_pool *pool = NULL;
    pack_load load = {{.run = run_load}, store, state};
    if (floe_store_is_remote(store) && state->metadata->content && !state->files && !state->packs) {
        FLOE_TRY(floe_store_pool(store, 1, &pool, err));
        floe_pool_submit(pool, &load.task);
    }
    floe_status s = floe_state_files(store, state, files, err);
    if (pool && s) floe_pool_cancel(pool, &load.task);
    if (pool && !s) s = floe_pool_wait(pool, &load.task, err);
    floe_pool_free(pool);
    return s ? s : floe_state_packs(store, state, packs, err);
}
