/* Searches a listing, an index file or a manifest for the selected paths, and a pack for items without a
 * name. */
#include "ops/purge/object_search.h"

#include "iceberg/manifest.h"
#include "index/shard.h"
#include "io/backend.h"
#include "pack/listing.h"
#include "pack/suffix.h"

#include <floeberg/puffin.h>

enum { GROUPS_AT_ONCE = 16 };

floe_bitmap *floe_named_items_of(floe_map *references, uint64_t pack) {
    floe_bitmap *items = floe_map_get(references, pack);
    if (items || floe_bitmap_new(&items, NULL)) return items;
    if (floe_map_put(references, pack, items)) return items;
    floe_bitmap_free(items);
    return NULL;
}

void floe_named_items_release(floe_map *references) {
    FLOE_EACH_VALUE (floe_bitmap, items, references) floe_bitmap_free(items);
    floe_map_release(references);
}

void floe_object_search_release(floe_object_search *search) {
    floe_buf_release(&search->found);
    floe_named_items_release(&search->references);
}

static floe_status add_found(floe_object_search *search, floe_view path, floe_error *err) {
    floe_buf_view_append(&search->found, path);
    floe_buf_byte(&search->found, 0);
    return floe_buf_status(&search->found, err);
}

static floe_status try_name(floe_object_search *search, floe_view path, floe_error *err) {
    if (!floe_selection_erases_name(search->selection, path)) return FLOE_OK;
    return add_found(search, path, err);
}

static floe_status search_group(floe_object_search *search, const floe_listing_group *group,
                                floe_error *err) {
    for (uint32_t i = group->first; i < group->end; i++) {
        floe_row row;
        floe_listing_group_row(group, i, &row);
        if (floe_selection_is_trace(search->selection, &row)) FLOE_TRY(add_found(search, row.path, err));
        if (row.format_1) continue; /* its bytes lie beside it */
        floe_bitmap *items = floe_named_items_of(&search->references, row.pack);
        FLOE_TRY(items ? floe_bitmap_add(items, row.item, err) : floe_no_memory(err));
    }
    return FLOE_OK;
}

static floe_status search_listing(floe_object_search *search, uint64_t id, floe_error *err) {
    floe_listing_footer *footer;
    FLOE_TRY(floe_listing_footer_load(search->backend, id, 0, 0, &footer, err));
    floe_status s = FLOE_OK;
    for (size_t next = 0; !s && next < footer->group_count;) {
        floe_listing_group *groups[GROUPS_AT_ONCE] = {0};
        size_t indexes[GROUPS_AT_ONCE], count = 0;
        while (count < GROUPS_AT_ONCE && next < footer->group_count) indexes[count++] = next++;
        s = floe_listing_groups_load(search->backend, footer, indexes, count, FLOE_WITH_ENTRY, groups, err);
        for (size_t i = 0; i < count; i++) {
            if (!s) s = search_group(search, groups[i], err);
            floe_listing_group_free(groups[i]);
        }
    }
    floe_listing_footer_free(footer);
    return s;
}

static floe_status search_pack(floe_object_search *search, uint64_t id, floe_error *err) {
    floe_pack_suffix *suffix;
    FLOE_TRY(floe_pack_suffix_load(search->backend, (floe_pack_wanted){.id = id}, 0, &suffix, err));
    for (uint32_t i = 0; i < floe_pack_suffix_items(suffix); i++) {
        if (floe_bitmap_contains(search->named, i)) continue;
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        if (!search->by_checksum || floe_selection_has_content(search->selection, item.size, item.checksum))
            search->nameless_bytes += item.size;
    }
    floe_pack_suffix_free(suffix);
    return FLOE_OK;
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

/* A bound may be the start of some other path. While its listing exists, that tells. */
static floe_status try_bound(void *context, floe_view file, floe_view bound, floe_error *err) {
    floe_object_search *search = context;
    floe_item item;
    if (floe_item_of_path(file, &item) && floe_map_get(search->listings, item.id)) return FLOE_OK;
    return try_name(search, bound, err);
}

floe_status floe_object_search_run(floe_object_search *search, floe_item item, floe_error *err) {
    if (item.kind == FLOE_ITEM_LISTING) return search_listing(search, item.id, err);
    if (item.kind == FLOE_ITEM_PACK) return search_pack(search, item.id, err);
    floe_buf file = {0};
    floe_status s = floe_backend_get(search->backend, search->name, 0, UINT32_MAX, &file, err);
    if (!s && item.kind == FLOE_ITEM_INDEX)
        s = search_index_file(search, floe_buf_view(&file), err);
    else if (!s)
        s = floe_manifest_bounds(floe_buf_view(&file), search->name, floe_listing_fields[FLOE_COLUMN_PATH].id,
                                 try_bound, search, err);
    floe_buf_release(&file);
    return s;
}
