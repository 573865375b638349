/* Searches a pack, an index file or a manifest for the selected paths. */
#include "ops/purge/object_search.h"

#include "iceberg/manifest.h"
#include "index/shard.h"
#include "io/backend.h"
#include "pack/schema.h"

#include <floeberg/puffin.h>

static floe_status add_found(floe_object_search *search, floe_view path, floe_error *err) {
    floe_buf_view_append(&search->found, path);
    floe_buf_byte(&search->found, 0);
    return floe_buf_status(&search->found, err);
}

static floe_status try_name(floe_object_search *search, floe_view path, floe_error *err) {
    if (!floe_selection_has_path(search->selection, path)) return FLOE_OK;
    return add_found(search, path, err);
}

static floe_status search_pack(floe_object_search *search, uint64_t id, floe_error *err) {
    floe_pack1_suffix *suffix;
    FLOE_TRY(floe_pack1_suffix_load(search->backend, id, 0, &suffix, err));
    floe_status s = FLOE_OK;
    for (uint64_t i = 0; !s && i < floe_pack1_suffix_rows(suffix); i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(suffix, i, &row);
        if (floe_selection_is_trace(search->selection, &row)) s = add_found(search, row.path, err);
    }
    floe_pack1_suffix_free(suffix);
    return s;
}

static floe_status search_table(floe_object_search *search, floe_view bytes, floe_error *err) {
    floe_reftable_iter_options options = {.size = sizeof options, .show_deletions = true};
    floe_source *source = NULL;
    floe_reftable *table = NULL;
    floe_reftable_iter *it = NULL;
    const floe_reftable_ref *ref;
    floe_status s = floe_source_open_memory(bytes, search->name, &source, err);
    if (!s) s = floe_reftable_open(source, &table, err);
    if (!s) s = floe_reftable_iter_new(table, &options, &it, err);
    while (!s && !(s = floe_reftable_iter_next_ref(it, &ref, err)) && ref)
        s = try_name(search, ref->name, err);
    floe_reftable_iter_free(it);
    floe_reftable_close(table);
    floe_source_close(source);
    return s;
}

static floe_status search_root(floe_object_search *search, floe_view file, floe_error *err) {
    floe_index *index;
    FLOE_TRY(floe_index_decode(&(floe_index_io){0}, file, search->name, &index, err));
    floe_status s = FLOE_OK;
    for (size_t r = 0; r < index->run_count; r++)
        for (size_t i = 0; i < index->runs[r].count; i++) {
            if (!s) s = try_name(search, index->runs[r].shards[i]->facts.first, err);
            if (!s) s = try_name(search, index->runs[r].shards[i]->facts.last, err);
        }
    floe_index_free(index);
    return s;
}

static floe_status search_index_file(floe_object_search *search, floe_view file, floe_error *err) {
    floe_source *source = NULL;
    floe_puffin *puffin = NULL;
    floe_status s = floe_source_open_memory(file, search->name, &source, err);
    if (!s) s = floe_puffin_open(source, NULL, &puffin, err);
    const floe_puffin_blob *blob = s ? NULL : floe_puffin_blob_at(puffin, 0);
    if (blob && !strcmp(blob->type, FLOE_SHARD_TABLE_TYPE))
        s = search_table(search, floe_view_at(file.data + blob->offset, (size_t)blob->length), err);
    else if (!s)
        s = search_root(search, file, err);
    floe_puffin_close(puffin);
    floe_source_close(source);
    return s;
}

/* A bound may be the start of some other path. While its pack exists, that tells. */
static floe_status try_bound(void *context, floe_view file, floe_view bound, floe_error *err) {
    floe_object_search *search = context;
    floe_item item;
    if (floe_item_of_path(file, &item) && floe_map_get(search->packs, item.id)) return FLOE_OK;
    return try_name(search, bound, err);
}

floe_status floe_object_search_run(floe_object_search *search, floe_item item, floe_error *err) {
    if (item.kind == FLOE_ITEM_LISTING) return search_pack(search, item.id, err);
    floe_buf file = {0};
    floe_status s = floe_backend_get(search->backend, search->name, 0, UINT32_MAX, &file, err);
    if (!s && item.kind == FLOE_ITEM_INDEX)
        s = search_index_file(search, floe_buf_view(&file), err);
    else if (!s)
        s = floe_manifest_bounds(floe_buf_view(&file), search->name, floe_pack_fields[FLOE_PACK_PATH].id,
                                 try_bound, search, err);
    floe_buf_release(&file);
    return s;
}
