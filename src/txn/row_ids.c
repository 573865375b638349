/* Keeps the row ids of live rows unique.
 *
 * A relabel or a move gives a new row the id of one that the same commit deletes. That is safe while the old
 * row stays where it was read. But another writer may move it first, or restore a version in which the file
 * had another name. So if the rebase finds any row changed that the transaction read, the rows that have
 * become live since are searched for the kept ids. One at a path that this commit replaces or removes does no
 * harm. One anywhere else is a conflict. */
#include "table/packs.h"
#include "txn/txn.h"

#include <stdlib.h>

enum { BATCH_ROWS = 1 << 16 };

floe_status floe_txn_keep_row_id(floe_txn *txn, int64_t row_id, floe_error *err) {
    if (row_id < 0) return FLOE_OK;
    if (!txn->row_ids.ids) FLOE_TRY(floe_bitmap_new(&txn->row_ids.ids, err));
    return floe_bitmap_add(txn->row_ids.ids, row_id, err);
}

floe_status floe_txn_adopt_row_ids(floe_txn *txn, const floe_bitmap *ids, floe_error *err) {
    floe_kept_row_ids *kept = &txn->row_ids;
    floe_state_release(kept->checked);
    kept->checked = NULL;
    kept->revived = true;
    return kept->ids ? floe_bitmap_union(kept->ids, ids, err) : floe_bitmap_copy(ids, &kept->ids, err);
}

/* ---- The listings that may have new live rows ---- */

static bool same_vector(const floe_data_file *a, const floe_data_file *b) {
    return b->vector.name && !strcmp(a->vector.name, b->vector.name) && a->vector.offset == b->vector.offset;
}

/* `pairs` has each listing as it was, and then as it is. Only a restore makes a deleted row live again. */
static floe_status add_revived(floe_store *store, const floe_data_file **pairs, size_t count, floe_files *out,
                               floe_error *err) {
    floe_bitmap **deleted = calloc(count + 1, sizeof(floe_bitmap *));
    if (!deleted) return floe_no_memory(err);
    floe_status s = floe_vectors_load(floe_store_backend(store), pairs, count, 0, deleted, err);
    for (size_t i = 0; !s && i < count; i += 2) {
        if (deleted[i + 1]) s = floe_bitmap_union(deleted[i], deleted[i + 1], err);
        if (floe_bitmap_cardinality(deleted[i]) > floe_bitmap_cardinality(deleted[i + 1]))
            out->files[out->count++] = *pairs[i + 1];
    }
    for (size_t i = 0; i < count; i++) floe_bitmap_free(deleted[i]);
    free(deleted);
    return s;
}

/* `out` is empty, and has room for all of `now`. */
static floe_status find_changed(floe_store *store, floe_state *since, const floe_files *now, floe_files *out,
                                floe_error *err) {
    const floe_files *before;
    FLOE_TRY(floe_state_files(store, since, &before, err));
    const floe_data_file **pairs = calloc(2 * now->count + 1, sizeof(floe_data_file *));
    size_t count = 0;
    if (!pairs) return floe_no_memory(err);
    for (size_t i = 0; i < now->count; i++) {
        const floe_data_file *listing = &now->files[i], *earlier = floe_files_find(before, listing->name);
        if (!earlier) {
            out->files[out->count++] = *listing;
        } else if (earlier->vector.name && !same_vector(earlier, listing)) {
            pairs[count++] = earlier;
            pairs[count++] = listing;
        }
    }
    floe_status s = add_revived(store, pairs, count, out, err);
    free(pairs);
    return s;
}

/* ---- Searching them ---- */

typedef struct {
    floe_txn *txn;
    const floe_bitmap *ids;
    floe_row_id_visitor visit;
    void *context;
    floe_journal_cursor changes;
    /* The rows with one of the ids, whose paths have yet to be read. */
    floe_entry *rows;
    int64_t *found;
    size_t count, rows_cap, found_cap;
} search;

static floe_status check_path(void *context, size_t index, const floe_row *row, floe_error *err) {
    search *s = context;
    FLOE_TRY(floe_journal_find(&s->changes, row->path, err));
    if (s->changes.at && !floe_packer_is_undone(&s->txn->packer, s->changes.at)) return FLOE_OK;
    return s->visit(s->context, s->found[index], row->path, err);
}

static floe_status check_paths(search *s, floe_error *err) {
    size_t count = s->count;
    s->count = 0;
    return floe_entries_visit_rows(s->txn->store, NULL, s->rows, count, FLOE_WITH_PATH, check_path, s, err);
}

static floe_status search_group(void *context, const floe_loaded_rows *rows, floe_error *err) {
    search *s = context;
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        if (!floe_rows_is_live(rows, i)) continue;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        if (!floe_bitmap_contains(s->ids, row.row_id)) continue;
        if (!floe_array_reserve(s->rows, s->rows_cap, s->count + 1) ||
            !floe_array_reserve(s->found, s->found_cap, s->count + 1))
            return floe_no_memory(err);
        s->rows[s->count] = (floe_entry){.listing = rows->listing, .row = i};
        s->found[s->count++] = row.row_id;
    }
    return s->count >= BATCH_ROWS ? check_paths(s, err) : FLOE_OK;
}

floe_status floe_txn_find_row_ids(floe_txn *txn, const floe_bitmap *ids, floe_state *since, floe_state *head,
                                  floe_row_id_visitor visit, void *context, floe_error *err) {
    const floe_files *all;
    FLOE_TRY(floe_state_files(txn->store, head, &all, err));
    floe_files changed = {.files = calloc(all->count + 1, sizeof(floe_data_file))};
    if (!changed.files) return floe_no_memory(err);
    floe_status s = since ? find_changed(txn->store, since, all, &changed, err) : FLOE_EXPIRED;
    bool searches_all = s == FLOE_EXPIRED || floe_is_damage(s);
    search found = {txn, ids, visit, context, .changes.journal = txn->journal};
    if (!s || searches_all)
        s = floe_files_walk(txn->store, searches_all ? all : &changed,
                            (floe_rows_walk){FLOE_WITH_ROW_ID, .visit = search_group, .context = &found},
                            err);
    if (!s) s = check_paths(&found, err);
    floe_journal_cursor_release(&found.changes);
    free(found.rows);
    free(found.found);
    free(changed.files);
    return floe_state_explain(txn->store, head, s, err);
}

static floe_status note_taken(void *taken, int64_t row_id, floe_view path, floe_error *err) {
    (void)path;
    return floe_bitmap_add(taken, row_id, err);
}

floe_status floe_txn_revive_row_ids(floe_txn *txn, const floe_bitmap *ids, floe_state *source,
                                    floe_bitmap **taken, floe_error *err) {
    FLOE_TRY(floe_bitmap_new(taken, err));
    if (!floe_bitmap_cardinality(ids)) return FLOE_OK;
    txn->row_ids.revived = true;
    return floe_txn_find_row_ids(txn, ids, source, txn->base, note_taken, *taken, err);
}

static floe_status refuse(void *context, int64_t row_id, floe_view path, floe_error *err) {
    (void)context, (void)row_id;
    return floe_fail(err, FLOE_CONFLICT, "another writer moved one of the files to %s; nothing was committed",
                     floe_quote_view(path));
}

floe_status floe_txn_check_row_ids(floe_txn *txn, floe_state *head, floe_error *err) {
    floe_kept_row_ids *kept = &txn->row_ids;
    bool same = kept->checked && kept->checked->metadata == head->metadata;
    if (kept->ids && !same && (kept->in_doubt || kept->revived))
        FLOE_TRY(floe_txn_find_row_ids(txn, kept->ids, kept->checked, head, refuse, NULL, err));
    floe_state_retain(head);
    floe_state_release(kept->checked);
    kept->checked = head;
    kept->in_doubt = false;
    return FLOE_OK;
}
