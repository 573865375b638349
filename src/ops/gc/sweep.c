/* Deletes in bulk, from the leaves up, and stubs old metadata. */
#include "ops/gc/sweep.h"

#include "table/commit_loop.h"
#include "table/properties.h"

#include <stdlib.h>

enum { REMOVALS_AT_ONCE = 1000, STUBS_AT_ONCE = 16 };

bool floe_item_is_garbage(const floe_inventory *inventory, const floe_item *item, uint64_t cutoff_s) {
    if (item->marks & FLOE_ITEM_KEPT || (item->kind == FLOE_ITEM_INDEX && inventory->index_in_doubt))
        return false;
    return item->marks & FLOE_ITEM_EXPIRED || floe_before_cutoff(item->modified_us, cutoff_s);
}

typedef struct {
    floe_store *store;
    floe_progress *done;
    char texts[REMOVALS_AT_ONCE][FLOE_ITEM_NAME_SIZE];
    const char *names[REMOVALS_AT_ONCE];
    size_t count;
    uint64_t bytes;
} removal;

static floe_status flush(removal *r, floe_error *err) {
    if (!r->count) return FLOE_OK;
    FLOE_TRY(floe_backend_remove(floe_store_tiered(r->store), r->names, r->count, err));
    r->done->files += r->count;
    r->done->bytes += r->bytes;
    r->count = r->bytes = 0;
    return floe_store_report(r->store, r->done, err);
}

enum { LEAVES, MANIFESTS_AND_ROOTS, LISTS, LEVELS };

static int level_of(const floe_item *item) {
    if (item->kind == FLOE_ITEM_MANIFEST_LIST || item->kind == FLOE_ITEM_CONTENT_LIST) return LISTS;
    return item->kind == FLOE_ITEM_MANIFEST || item->marks & FLOE_ITEM_ROOT ? MANIFESTS_AND_ROOTS : LEAVES;
}

static floe_status remove_level(removal *r, const floe_inventory *inventory, uint64_t cutoff_s, int level,
                                floe_error *err) {
    for (size_t i = 0; i < inventory->count; i++) {
        const floe_item *item = &inventory->items[i];
        if (level_of(item) != level || !floe_item_is_garbage(inventory, item, cutoff_s)) continue;
        r->names[r->count] = floe_item_name(item, r->texts[r->count]);
        r->bytes += item->size;
        if (++r->count == REMOVALS_AT_ONCE) FLOE_TRY(flush(r, err));
    }
    return flush(r, err);
}

floe_status floe_sweep(floe_store *store, const floe_inventory *inventory, uint64_t cutoff_s,
                       floe_progress *done, floe_error *err) {
    removal *r = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    r->store = store;
    r->done = done;
    floe_status s = FLOE_OK;
    for (int level = LEAVES; !s && level < LEVELS; level++)
        s = remove_level(r, inventory, cutoff_s, level, err);
    free(r);
    return s;
}

floe_status floe_sweep_foreign(floe_store *store, const floe_inventory *inventory, floe_progress *done,
                               floe_error *err) {
    FLOE_EACH_STRING (name, &inventory->foreign) {
        FLOE_TRY(floe_backend_remove(floe_store_tiered(store), &name, 1, err));
        done->files++;
    }
    return FLOE_OK;
}

static floe_status write_stub(void *store, void *number, floe_error *err) {
    return floe_catalog_retire(floe_store_catalog(store), *(uint64_t *)number, err);
}

static floe_status commit_copy(floe_store *store, floe_releases *releases, floe_error *err) {
    floe_state *base = floe_store_state(store);
    floe_commit_loop loop = {.store = store,
                             .edit = floe_releases_note,
                             .context = releases,
                             .base = base,
                             .quiet = true,
                             .despite = FLOE_DESPITE_SCHEMA};
    floe_status s = floe_commit_loop_run(&loop, err);
    floe_state_release(loop.committed);
    floe_state_release(base);
    return s;
}

floe_status floe_retire_metadata(floe_store *store, const floe_metadata_files *listed,
                                 floe_releases *releases, const floe_metadata *head, floe_error *err) {
    FLOE_TRY(floe_releases_find(releases, store, listed, head->number, err));
    FLOE_TRY(commit_copy(store, releases, err));
    floe_pool *pool;
    FLOE_TRY(floe_store_waiting_pool(store, &pool, err));
    floe_pipeline_options options = {STUBS_AT_ONCE, sizeof(uint64_t), .context = store, .work = write_stub,
                                     .owns_pool = true};
    floe_pipeline *stubs;
    floe_status s = floe_pipeline_new(pool, &options, &stubs, err);
    for (uint64_t number = 0; !s && !(s = floe_check_interrupt(floe_store_env(store), err));) {
        number = floe_metadata_files_next(listed, number);
        if (number >= head->number) break;
        *(uint64_t *)floe_pipeline_slot(stubs) = number;
        s = floe_pipeline_submit(stubs, 0, err);
    }
    if (!s) s = floe_pipeline_drain(stubs, err);
    floe_pipeline_free(stubs);
    return s;
}
