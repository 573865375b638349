/* Lists a store's four folders, and tells floeberg's names from all others. */
#include "table/inventory.h"

#include "util/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

/* As a glob. Without the backslashes it would hold trigraphs. */
#define UUID "???????\?-???\?-???\?-???\?-????????????"

enum { ID_DIGITS = 16, REPORT_EVERY = 1024 };

static const struct {
    const char *start, *end;
} spellings[FLOE_ITEM_KINDS] = {[FLOE_ITEM_PACK] = {"packs/", ".parquet"},
                                [FLOE_ITEM_LISTING] = {"data/", ".parquet"},
                                [FLOE_ITEM_VECTORS] = {"data/", ".puffin"},
                                [FLOE_ITEM_INDEX] = {"_index/", ".puffin"},
                                [FLOE_ITEM_MANIFEST] = {"metadata/manifest-", ".avro"},
                                [FLOE_ITEM_MANIFEST_LIST] = {"metadata/snap-", ".avro"},
                                [FLOE_ITEM_CONTENT_LIST] = {"metadata/content-", ".avro"}};

const char *floe_item_name(const floe_item *item, char out[FLOE_ITEM_NAME_SIZE]) {
    snprintf(out, FLOE_ITEM_NAME_SIZE, "%s%016" PRIx64 "%s", spellings[item->kind].start, item->id,
             spellings[item->kind].end);
    return out;
}

bool floe_item_of_path(floe_view path, floe_item *out) {
    for (floe_item_kind kind = 0; kind < FLOE_ITEM_KINDS; kind++) {
        floe_view start = floe_view_of(spellings[kind].start), end = floe_view_of(spellings[kind].end);
        size_t length = start.len + ID_DIGITS + end.len;
        if (path.len < length) continue;
        floe_view name = floe_view_from(path, path.len - length);
        if (floe_view_starts(name, start) && floe_view_equal(floe_view_from(name, length - end.len), end) &&
            floe_parse_hex(floe_view_at(name.data + start.len, ID_DIGITS), &out->id)) {
            out->kind = kind;
            return true;
        }
    }
    return false;
}

bool floe_item_of_name(const char *name, floe_item *out) {
    char spelled[FLOE_ITEM_NAME_SIZE];
    return floe_item_of_path(floe_view_of(name), out) && !strcmp(floe_item_name(out, spelled), name);
}

bool floe_foreign_item_of_name(const char *name, floe_item *out) {
    bool is_list = !fnmatch("metadata/snap-*-" UUID ".avro", name, FNM_PATHNAME);
    out->kind = is_list ? FLOE_ITEM_MANIFEST_LIST : FLOE_ITEM_MANIFEST;
    return is_list || !fnmatch("metadata/" UUID "-m[0-9]*.avro", name, FNM_PATHNAME) ||
           !fnmatch("metadata/optimized-m-*" UUID ".avro", name, FNM_PATHNAME);
}

floe_status floe_inventory_add(floe_inventory *inventory, floe_item item, floe_error *err) {
    if (!floe_array_reserve(inventory->items, inventory->cap, inventory->count + 1))
        return floe_no_memory(err);
    inventory->items[inventory->count++] = item;
    return FLOE_OK;
}

floe_status floe_inventory_note(floe_inventory *inventory, const floe_object *object, floe_error *err) {
    floe_item item = {.size = object->size, .modified_us = object->modified_us};
    if (floe_item_of_name(object->name, &item)) return floe_inventory_add(inventory, item, err);
    if (!floe_foreign_item_of_name(object->name, &item))
        return floe_metadata_files_add(&inventory->metadata, object, err);
    floe_buf_append(&inventory->foreign, object->name, strlen(object->name) + 1);
    return floe_buf_status(&inventory->foreign, err);
}

typedef struct {
    floe_store *store;
    floe_inventory *inventory;
    floe_progress seen;
} taking;

static floe_status note(void *context, const floe_object *object, floe_error *err) {
    taking *t = context;
    t->seen.bytes += object->size;
    if (++t->seen.files % REPORT_EVERY == 0) FLOE_TRY(floe_store_report(t->store, &t->seen, err));
    if (floe_other_catalog_owns(object->name))
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "an Iceberg catalog has written %s, and may use any object, so nothing was deleted: "
                         "drop the table from that catalog without purging it, and remove such files",
                         floe_quote(object->name));
    return floe_inventory_note(t->inventory, object, err);
}

static int by_kind_and_id(const void *left, const void *right) {
    const floe_item *a = left, *b = right;
    return a->kind != b->kind ? floe_order(a->kind, b->kind) : floe_order(a->id, b->id);
}

floe_status floe_inventory_take(floe_store *store, floe_inventory *inventory, floe_error *err) {
    static const char *const folders[] = {"metadata/", "data/", "packs/", "_index/"};
    taking t = {.store = store, .inventory = inventory};
    for (size_t i = 0; i < FLOE_COUNT(folders); i++) {
        floe_list_options options = {.size = sizeof options, .prefix = folders[i]};
        FLOE_TRY(floe_backend_list(floe_store_cold(store), &options, note, &t, err));
    }
    floe_inventory_sort(inventory);
    return FLOE_OK;
}

void floe_inventory_sort(floe_inventory *inventory) {
    if (inventory->count) qsort(inventory->items, inventory->count, sizeof(floe_item), by_kind_and_id);
    floe_metadata_files_sort(&inventory->metadata);
}

void floe_inventory_release(floe_inventory *inventory) {
    free(inventory->items);
    floe_metadata_files_release(&inventory->metadata);
    floe_buf_release(&inventory->foreign);
    *inventory = (floe_inventory){0};
}

floe_item *floe_inventory_find(const floe_inventory *inventory, floe_item_kind kind, uint64_t id) {
    if (!inventory->count) return NULL;
    return bsearch(&(floe_item){.id = id, .kind = kind}, inventory->items, inventory->count,
                   sizeof(floe_item), by_kind_and_id);
}
