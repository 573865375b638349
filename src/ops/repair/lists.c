/* Reads the headers and the totals of manifest lists. */
#include "ops/repair/lists.h"

#include "iceberg/fetch.h"
#include "util/hash.h"

#include <stdlib.h>

void floe_lists_release(floe_found_lists *lists) {
    for (size_t i = 0; i < lists->count; i++) {
        free(lists->lists[i].name);
        free(lists->lists[i].location);
        free(lists->lists[i].branch);
    }
    free(lists->lists);
    *lists = (floe_found_lists){0};
}

static int64_t header_number(const floe_avro_reader *reader, const char *key, int64_t absent) {
    uint64_t number;
    bool good = floe_parse_decimal(floe_avro_reader_header(reader, key), &number) && number < INT64_MAX;
    return good ? (int64_t)number : absent;
}

static void count_rows(const floe_manifest_list *list, floe_found_list *found) {
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++)
        found->totals[kind] = floe_manifest_list_tally(list, kind);
    found->next_row_id = found->first_row_id;
    for (size_t i = 0; i < list->count; i++) {
        const floe_manifest *manifest = &list->manifests[i];
        uint64_t end = (uint64_t)manifest->first_row_id + floe_manifest_live_rows(manifest);
        if (manifest->first_row_id >= 0)
            found->next_row_id = (int64_t)floe_min(floe_max((uint64_t)found->next_row_id, end), INT64_MAX);
        if (manifest->snapshot_id != found->id) continue;
        found->rows_added[manifest->kind] += manifest->rows[FLOE_ADDED];
        found->rows_removed[manifest->kind] += manifest->rows[FLOE_DELETED];
    }
}

/* Leaves `*out` NULL for an empty text. False without memory. */
static bool copy_text(floe_view text, char **out) {
    return !text.len || (*out = strndup((const char *)text.data, text.len));
}

static floe_view location_of(const floe_manifest_list *list) {
    static const char folder[] = "/metadata";
    floe_view path = floe_view_of(list->count ? list->manifests[0].path : NULL);
    const uint8_t *slash = memrchr(path.data, '/', path.len);
    size_t end = slash ? (size_t)(slash - path.data) : 0;
    return floe_view_at(path.data, end - (size_t)floe_min(end, strlen(folder)));
}

typedef struct {
    floe_found_lists *out;
    const char *name;
    int64_t stored_us;
} reading;

static floe_status describe(void *context, size_t index, const char *url, floe_avro_reader *reader,
                            floe_error *err) {
    const reading *r = context;
    floe_found_list found = {.id = header_number(reader, "snapshot-id", FLOE_NO_SNAPSHOT),
                             .parent_id = header_number(reader, "parent-snapshot-id", FLOE_NO_SNAPSHOT),
                             .sequence_number = header_number(reader, "sequence-number", 0),
                             .first_row_id = header_number(reader, "first-row-id", 0),
                             .stored_us = r->stored_us};
    (void)index;
    if (found.id == FLOE_NO_SNAPSHOT || !found.sequence_number) return FLOE_OK;
    floe_manifest_list list = {0};
    floe_snapshot unknown = {.text = floe_view_of("{}")};
    floe_status s = floe_manifest_list_read(reader, url, &unknown, &list, err);
    json_decref(unknown.json);
    if (!s && !floe_array_reserve(r->out->lists, r->out->cap, r->out->count + 1)) s = floe_no_memory(err);
    if (!s) {
        count_rows(&list, &found);
        if (!copy_text(floe_view_of(r->name), &found.name) ||
            !copy_text(location_of(&list), &found.location) ||
            !copy_text(floe_avro_reader_header(reader, FLOE_LIST_BRANCH_KEY), &found.branch))
            s = floe_no_memory(err);
        r->out->lists[r->out->count++] = found;
    }
    floe_manifest_list_release(&list);
    return s;
}

static uint64_t key_of(const char *path) { return floe_hash(floe_view_of(floe_base_name(path))); }

static floe_status read_list(floe_evidence *e, reading r, floe_error *err) {
    FLOE_TRY(floe_check_interrupt(e->env, err));
    floe_status s = floe_fetch_avro(e->backend, &(floe_avro_object){.name = r.name}, 1,
                                    &floe_manifest_list_layout, false, describe, &r, err);
    return floe_is_damage(s) || s == FLOE_UNSUPPORTED ? FLOE_OK : s;
}

static floe_status read_unnamed(floe_evidence *e, const floe_map *named, floe_found_lists *out,
                                floe_error *err) {
    for (size_t i = 0; i < e->objects.count; i++) {
        const floe_item *item = &e->objects.items[i];
        char name[FLOE_ITEM_NAME_SIZE];
        if (item->kind == FLOE_ITEM_MANIFEST_LIST && !floe_map_get(named, key_of(floe_item_name(item, name))))
            FLOE_TRY(read_list(e, (reading){out, name, item->modified_us}, err));
    }
    FLOE_EACH_STRING (name, &e->objects.foreign) {
        floe_item item;
        floe_object object;
        floe_foreign_item_of_name(name, &item);
        if (item.kind != FLOE_ITEM_MANIFEST_LIST || floe_map_get(named, key_of(name))) continue;
        floe_status s = floe_backend_stat(e->backend, name, &object, err);
        if (s != FLOE_NOT_FOUND)
            FLOE_TRY(s ? s : read_list(e, (reading){out, name, object.modified_us}, err));
    }
    return FLOE_OK;
}

static int by_sequence_number(const void *left, const void *right) {
    const floe_found_list *a = left, *b = right;
    if (a->sequence_number != b->sequence_number) return a->sequence_number < b->sequence_number ? -1 : 1;
    return floe_order_signed(a->stored_us, b->stored_us);
}

floe_status floe_lists_find(floe_evidence *e, const floe_metadata *known, floe_found_lists *out,
                            floe_error *err) {
    floe_map named = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && known && i < known->snapshot_count; i++) {
        const char *path;
        s = floe_snapshot_manifest_list(&known->snapshots[i], &path, err);
        if (!s && !floe_map_put(&named, key_of(path), &named)) s = floe_no_memory(err);
    }
    if (!s) s = read_unnamed(e, &named, out, err);
    if (out->count) qsort(out->lists, out->count, sizeof *out->lists, by_sequence_number);
    floe_map_release(&named);
    return s;
}
