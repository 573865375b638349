/* Finds bytes again that the transaction's rows refer to, after compact has moved them and gc has dropped
 * their pack.
 *
 * Nothing records where an item went. But compact leaves a file its path, so the bytes are looked for in the
 * head at each path where the transaction found them, and at the path of the new row itself. */
#include "table/packs.h"
#include "txn/fence.h"
#include "txn/row_writer.h"
#include "txn/txn.h"

#include <stdlib.h>

enum { PACK_BYTES = 8, ITEM_BYTES = 4, KIND_AT = PACK_BYTES + ITEM_BYTES, PATH_AT, SORT_SHARE = 4 };
enum { FOUND, WANTED };

typedef struct {
    floe_txn *txn;
    floe_state *head;
    const floe_packs *packs;
    floe_journal_cursor changes;
    floe_sorter *places; /* by path: a file that had lost bytes there */
    /* By lost item, then FOUND with a file of the head that has its bytes, or WANTED with a path and its row.
     */
    floe_sorter *items;
    floe_finder *finder;
    floe_row_writer rows;
    floe_buf key, paths;
    floe_entry batch[FLOE_PREFETCH_PATHS];
} search;

static bool is_lost(const search *s, const floe_entry *file) {
    return !floe_packer_owns_bytes(&s->txn->packer, file) && !floe_packs_find(s->packs, file->pack);
}

static floe_status add_item(search *s, const floe_entry *lost, uint8_t kind, floe_view path,
                            const floe_entry *file, floe_error *err) {
    floe_buf_clear(&s->key);
    floe_buf_be(&s->key, lost->pack, PACK_BYTES);
    floe_buf_be(&s->key, lost->item, ITEM_BYTES);
    floe_buf_byte(&s->key, kind);
    floe_buf_view_append(&s->key, path);
    FLOE_TRY(floe_buf_status(&s->key, err));
    return floe_sorter_add(s->items, floe_buf_view(&s->key), floe_entry_bytes(file), err);
}

floe_status floe_txn_note_origin(floe_txn *txn, floe_view path, floe_entry file, bool *known,
                                 floe_error *err) {
    const floe_txn_hooks *hooks = &txn->packer.hooks;
    floe_dependency origin;
    *known = true;
    if (!hooks->find_origin || !floe_packer_row_is_adopted(&txn->packer, &file)) return FLOE_OK;
    file.path = (const char *)path.data;
    FLOE_TRY(hooks->find_origin(hooks->context, &file, &origin, err));
    if (!(*known = !origin.is_lost)) return FLOE_OK;
    return floe_dependencies_note(&txn->dependencies, path, origin.kind,
                                  origin.has_file ? &origin.file : NULL, err);
}

static floe_status list_wanted(search *s, floe_error *err) {
    FLOE_TRY(floe_journal_seek(&s->changes, floe_view_of(""), err));
    for (const floe_journal_record *change; (change = s->changes.at);) {
        bool wanted =
            change->file && !floe_packer_is_undone(&s->txn->packer, change) && is_lost(s, change->file);
        if (wanted) FLOE_TRY(floe_txn_note_origin(s->txn, change->path, *change->file, &wanted, err));
        if (wanted) {
            FLOE_TRY(add_item(s, change->file, WANTED, change->path, change->file, err));
            FLOE_TRY(floe_sorter_add(s->places, change->path, floe_entry_bytes(change->file), err));
        }
        FLOE_TRY(floe_journal_step(&s->changes, err));
    }
    return FLOE_OK;
}

static floe_status list_noted(search *s, floe_error *err) {
    floe_sorter *notes = s->txn->dependencies.sorter;
    if (!notes) return FLOE_OK;
    FLOE_TRY(floe_sorter_rewind(notes, err));
    for (const floe_sorted *record;;) {
        floe_dependency note;
        FLOE_TRY(floe_sorter_next(notes, &record, err));
        if (!record) return FLOE_OK;
        FLOE_TRY(floe_dependency_decode(record->value, NULL, &note, err));
        if (note.has_file && is_lost(s, &note.file))
            FLOE_TRY(floe_sorter_add(s->places, record->key, floe_entry_bytes(&note.file), err));
    }
}

static floe_status look_up_batch(search *s, size_t count, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS];
    floe_buf_clear(&s->paths);
    for (size_t i = 0; i < count; i++) {
        const floe_sorted *place;
        FLOE_TRY(floe_sorter_next(s->places, &place, err));
        s->batch[i] = floe_entry_from_bytes(place->value.data, NULL);
        floe_buf_append(&s->paths, place->key.data, place->key.len + 1);
    }
    FLOE_TRY(floe_buf_status(&s->paths, err));
    const char *path = floe_buf_string(&s->paths);
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1) paths[i] = path;
    FLOE_TRY(floe_finder_look_ahead(s->finder, paths, count, 0, err));
    for (size_t i = 0; i < count; i++) {
        const floe_entry *lost = &s->batch[i];
        floe_entry now = {0};
        bool exists;
        FLOE_TRY(floe_finder_find(s->finder, floe_view_of(paths[i]), &now, &exists, err));
        if (exists && now.size == lost->size && now.checksum == lost->checksum)
            FLOE_TRY(add_item(s, lost, FOUND, floe_view_of(""), &now, err));
    }
    return FLOE_OK;
}

static floe_status plan_rows(search *s, floe_error *err) {
    uint8_t lost[KIND_AT];
    floe_pack_item found;
    bool has_found = false;
    FLOE_TRY(floe_sorter_rewind(s->items, err));
    for (const floe_sorted *record;;) {
        FLOE_TRY(floe_sorter_next(s->items, &record, err));
        if (!record) return FLOE_OK;
        floe_entry file = floe_entry_from_bytes(record->value.data, NULL);
        if (record->key.data[KIND_AT] == FOUND) {
            memcpy(lost, record->key.data, sizeof lost);
            found = floe_pack_item_of(&file);
            has_found = true;
        } else if (has_found && !memcmp(lost, record->key.data, sizeof lost)) {
            floe_entry_set_item(&file, &found);
            FLOE_TRY(floe_row_writer_add(&s->rows, floe_view_from(record->key, PATH_AT), &file, NULL, err));
        }
    }
}

static floe_status find_all(search *s, floe_error *err) {
    floe_store *store = s->txn->store;
    size_t memory = floe_store_tuning(store)->sort_bytes / SORT_SHARE;
    FLOE_TRY(floe_state_packs(store, s->head, &s->packs, err));
    FLOE_TRY(floe_sorter_new(memory, &s->places, err));
    FLOE_TRY(floe_sorter_new(memory, &s->items, err));
    FLOE_TRY(list_wanted(s, err));
    if (!floe_sorter_count(s->items)) return FLOE_OK;
    FLOE_TRY(list_noted(s, err));
    FLOE_TRY(floe_finder_take(store, s->head, &s->finder, err));
    FLOE_TRY(floe_sorter_rewind(s->places, err));
    for (uint64_t left = floe_sorter_count(s->places), count; left; left -= count)
        FLOE_TRY(look_up_batch(s, (size_t)(count = floe_min(left, FLOE_PREFETCH_PATHS)), err));
    return plan_rows(s, err);
}

static floe_status write_rows(search *s, floe_error *err) {
    floe_status status = floe_row_writer_run(&s->rows, err);
    if (!status) status = floe_packer_finish(&s->txn->packer, err);
    return floe_txn_fail_if(s->txn, floe_txn_blame_maintenance(s->txn, status, err));
}

floe_status floe_txn_follow_moved_bytes(floe_txn *txn, floe_state *head, floe_error *err) {
    if (floe_txn_is_dry_run(txn) || !floe_fence_doubts_references(&txn->packer, head) ||
        floe_property_differs(txn->began->metadata, head->metadata, FLOE_PURGE_EPOCH))
        return FLOE_OK;
    search *s = calloc(1, sizeof *s);
    if (!s) return floe_no_memory(err);
    s->txn = txn;
    s->head = head;
    s->changes.journal = txn->journal;
    s->rows = (floe_row_writer){txn, head, .row_ids = FLOE_ROW_IDS_KEPT};
    floe_status status = floe_state_explain(txn->store, head, find_all(s, err), err);
    floe_journal_cursor_release(&s->changes);
    floe_sorter_free(s->places);
    floe_sorter_free(s->items);
    floe_finder_give(s->finder);
    if (!status && s->rows.files) status = write_rows(s, err);
    floe_row_writer_release(&s->rows);
    floe_buf_release(&s->key);
    floe_buf_release(&s->paths);
    free(s);
    return status;
}
