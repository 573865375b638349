/* Compares the content snapshot with what rows refer to. */
#include "ops/gc/dead_packs.h"

#include "iceberg/change.h"
#include "iceberg/fetch.h"
#include "iceberg/manifest_list.h"
#include "pack/schema.h"
#include "table/properties.h"

#include <stdlib.h>

void floe_dead_packs_release(floe_dead_packs *dead) {
    floe_references_release(&dead->references);
    floe_map_release(&dead->ids);
    floe_map_release(&dead->manifests);
}

static floe_status check_listed(const floe_references *references, const floe_files *content,
                                floe_error *err) {
    for (size_t i = 0; i < references->packs.cap; i++) {
        char name[FLOE_PACK_NAME_SIZE];
        if (references->packs.slots[i].value &&
            !floe_files_find(content, floe_pack_name(references->packs.slots[i].key, false, name)))
            return floe_fail(err, FLOE_CORRUPT, "a file lies in %s, which the content snapshot lacks", name);
    }
    return FLOE_OK;
}

static bool is_dead(const floe_references *references, const floe_data_file *pack, uint64_t *id) {
    return floe_pack_id(pack->name, false, id) && !references->in_doubt &&
           !floe_map_get(&references->packs, *id);
}

static floe_status load(floe_references *references, const floe_metadata *metadata, const floe_map *going,
                        floe_files **content, floe_error *err) {
    *content = NULL;
    FLOE_TRY(floe_references_add(references, metadata, going, err));
    return floe_files_load(floe_store_tiered(references->store), metadata, metadata->content, content, err);
}

floe_status floe_dead_packs_find(floe_dead_packs *dead, const floe_metadata *head, const floe_map *going,
                                 floe_error *err) {
    floe_files *content;
    floe_dead_packs_release(dead);
    floe_status s = load(&dead->references, head, going, &content, err);
    if (!s) s = check_listed(&dead->references, content, err);
    for (size_t i = 0; !s && i < content->count; i++) {
        uint64_t id;
        floe_item manifest;
        if (!is_dead(&dead->references, &content->files[i], &id)) continue;
        bool ours = floe_item_of_path(floe_view_of(content->list->manifests[content->files[i].manifest].path),
                                      &manifest);
        if (!floe_map_put(&dead->ids, id, dead) ||
            (ours && !floe_map_put(&dead->manifests, manifest.id, dead)))
            s = floe_no_memory(err);
    }
    floe_files_free(content);
    return s;
}

void floe_dead_packs_mark(const floe_dead_packs *dead, floe_inventory *inventory) {
    for (size_t i = 0; dead->ids.count && i < inventory->count; i++) {
        floe_item *item = &inventory->items[i];
        if (item->kind == FLOE_ITEM_PACK && floe_map_get(&dead->ids, item->id))
            item->marks = FLOE_ITEM_EXPIRED;
        if (item->kind == FLOE_ITEM_CONTENT_LIST ||
            (item->kind == FLOE_ITEM_MANIFEST && floe_map_get(&dead->manifests, item->id)))
            item->marks = 0;
    }
}

floe_status floe_dead_packs_drop(floe_dead_packs *dead, const floe_map *going, floe_write_queue *write_queue,
                                 floe_draft *draft, size_t *count, floe_error *err) {
    floe_files *content;
    const char **names = NULL;
    *count = 0;
    if (!dead->ids.count) return FLOE_OK;
    floe_status s = load(&dead->references, draft->base, going, &content, err);
    if (!s && !(names = calloc(content->count + 1, sizeof(char *)))) s = floe_no_memory(err);
    for (size_t i = 0; !s && i < content->count; i++) {
        uint64_t id;
        if (is_dead(&dead->references, &content->files[i], &id) && floe_map_get(&dead->ids, id))
            names[(*count)++] = content->files[i].name;
    }
    floe_change change = {.files = content, .removed = names, .removed_count = *count};
    if (!s && *count)
        s = floe_content_change_write(floe_store_tiered(dead->references.store), write_queue,
                                      &floe_content_schema, &change, draft, err);
    free(names);
    floe_files_free(content);
    return s;
}

static floe_status keep_manifests(void *inventory, size_t index, const char *url, floe_avro_reader *reader,
                                  floe_error *err) {
    floe_manifest_list list = {0};
    (void)index;
    floe_status s = floe_manifest_list_read(reader, url, NULL, &list, err);
    for (size_t i = 0; !s && i < list.count; i++) {
        floe_item named;
        floe_item *item = floe_item_of_path(floe_view_of(list.manifests[i].path), &named)
                              ? floe_inventory_find(inventory, FLOE_ITEM_MANIFEST, named.id)
                              : NULL;
        if (item) item->marks |= FLOE_ITEM_KEPT | FLOE_ITEM_CONTENT;
    }
    floe_manifest_list_release(&list);
    return s;
}

floe_status floe_keep_recent_content(floe_store *store, floe_inventory *inventory, uint64_t cutoff_s,
                                     floe_error *err) {
    floe_item *newest = NULL;
    char name[FLOE_ITEM_NAME_SIZE];
    for (size_t i = 0; i < inventory->count; i++) {
        floe_item *item = &inventory->items[i];
        if (item->kind == FLOE_ITEM_CONTENT_LIST && floe_before_cutoff(item->modified_us, cutoff_s) &&
            (!newest || item->modified_us > newest->modified_us))
            newest = item;
    }
    if (!newest || newest->marks & FLOE_ITEM_KEPT) return FLOE_OK;
    newest->marks |= FLOE_ITEM_KEPT | FLOE_ITEM_CONTENT;
    floe_status s =
        floe_fetch_avro(floe_store_tiered(store), &(floe_avro_object){floe_item_name(newest, name), 0}, 1,
                        &floe_manifest_list_layout, false, keep_manifests, inventory, err);
    return floe_is_damage(s) ? FLOE_OK : s;
}
