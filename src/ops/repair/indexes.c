/* Finds index roots among the listed objects, and reads their shards. */
#include "ops/repair/indexes.h"

#include "index/shard.h"

floe_status floe_indexes_check(floe_evidence *e, const char *root, bool *sound, floe_error *err) {
    floe_error failure;
    char damaged[FLOE_INDEX_NAME_SIZE] = "";
    *sound = !floe_index_check(e->index_io, root, &e->sound_shards, damaged, &failure);
    return *sound ? FLOE_OK : floe_evidence_note(e, *damaged ? damaged : root, &failure, err);
}

static floe_status visit_files(floe_index *index, floe_entry_visitor visit, void *context, floe_error *err) {
    floe_view all = floe_view_of(""), path;
    floe_index_cursor cursor;
    const floe_entry *entry;
    FLOE_TRY(floe_index_cursor_init(&cursor, index, err));
    floe_status s = floe_index_seek(&cursor, all, err);
    for (uint64_t n = 0; !s && !(s = floe_index_next(&cursor, all, &entry, &path, err)) && entry; n++) {
        s = visit(context, entry, err);
        if (!s && n % 4096 == 0) s = floe_check_interrupt(index->io->env, err);
    }
    floe_index_cursor_release(&cursor);
    return s;
}

floe_status floe_indexes_visit(floe_evidence *e, const char *root, floe_entry_visitor visit, void *context,
                               floe_error *err) {
    floe_index *index;
    FLOE_TRY(floe_index_load(e->index_io, root, &index, err));
    floe_status s = visit_files(index, visit, context, err);
    floe_index_free(index);
    return s;
}

/* Leaves `name` empty unless the object is a root. Its footer tells, so no shard is read whole. */
static floe_status name_if_root(floe_evidence *e, const floe_item *item, char name[FLOE_INDEX_NAME_SIZE],
                                floe_error *err) {
    char tail[1024];
    floe_read read = {floe_index_name(item->id, name), FLOE_READ_TAIL, .length = sizeof tail, .data = tail};
    bool may_be = item->kind == FLOE_ITEM_INDEX && !floe_map_get(&e->sound_shards, item->id);
    floe_status s = may_be ? floe_backend_read(e->backend, &read, err) : FLOE_NOT_FOUND;
    if (s || !memmem(tail, read.length, FLOE_INDEX_ROOT_TYPE, strlen(FLOE_INDEX_ROOT_TYPE))) *name = 0;
    return floe_is_damage(s) ? FLOE_OK : s;
}

static floe_status visit_new_shards(floe_index *index, floe_map *seen, floe_entry_visitor visit,
                                    void *context, floe_error *err) {
    for (floe_run *run = index->runs; run && run < index->runs + index->run_count; run++) {
        for (floe_shard **shard = run->shards; shard && shard < run->shards + run->count; shard++) {
            if (floe_map_get(seen, (*shard)->facts.id)) continue;
            if (!floe_map_put(seen, (*shard)->facts.id, seen)) return floe_no_memory(err);
            floe_index alone = {index->io, &(floe_run){shard, 1, 1}, .run_count = 1};
            floe_status s = visit_files(&alone, visit, context, err);
            if (s && !floe_is_damage(s)) return s;
        }
    }
    return FLOE_OK;
}

floe_status floe_indexes_visit_all(floe_evidence *e, floe_entry_visitor visit, void *context,
                                   floe_error *err) {
    floe_map seen = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < e->objects.count; i++) {
        char root[FLOE_INDEX_NAME_SIZE];
        floe_index *index = NULL;
        if ((s = name_if_root(e, &e->objects.items[i], root, err)) || !*root) continue;
        s = floe_index_load(e->index_io, root, &index, err);
        if (!s) s = visit_new_shards(index, &seen, visit, context, err);
        if (floe_is_damage(s)) s = FLOE_OK;
        floe_index_free(index);
    }
    floe_map_release(&seen);
    return s;
}

floe_status floe_indexes_newest(floe_evidence *e, char root[FLOE_INDEX_NAME_SIZE], floe_error *err) {
    int64_t newest_us = INT64_MIN;
    bool sound = false;
    *root = 0;
    for (size_t i = 0; i < e->objects.count; i++) {
        const floe_item *item = &e->objects.items[i];
        char name[FLOE_INDEX_NAME_SIZE];
        if (item->modified_us < newest_us) continue;
        FLOE_TRY(name_if_root(e, item, name, err));
        if (!*name) continue;
        memcpy(root, name, sizeof name);
        if (item->modified_us == newest_us) *root = 0;
        newest_us = item->modified_us;
    }
    if (*root) FLOE_TRY(floe_indexes_check(e, root, &sound, err));
    if (!sound) *root = 0;
    return FLOE_OK;
}
