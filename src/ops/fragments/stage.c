/* floe_txn_stage: writes a transaction's journal as index shards, and makes a fragment of those, its
 * listings and its packs. */
#include "ops/fragments/fragment.h"
#include "txn/commit.h"
#include "txn/overlay.h"

#include <floeberg/stage.h>
#include <stdlib.h>

typedef struct {
    floe_txn *txn;
    floe_packer *packer;
    floe_fragment fragment;
    floe_state *head, *empty;
    floe_overlay alone; /* the journal over no files: the store may change before the commit */
    floe_journal_cursor changes;
    floe_run_writer *writer;
    floe_buf previous, encoded;
} staging;

static floe_status write_record(staging *g, const floe_journal_record *change, floe_error *err) {
    if (floe_packer_is_undone(g->packer, change)) return FLOE_OK;
    if (!change->file)
        return floe_fail(err, FLOE_INVALID, "a fragment cannot remove a file, such as %s",
                         floe_quote_view(change->path));
    FLOE_TRY(floe_overlay_check_clash(&g->alone, change->path, floe_buf_view(&g->previous), err));
    FLOE_TRY(floe_buf_set(&g->previous, change->path, err));
    FLOE_TRY(floe_packer_mark_live(g->packer, change->file, err));
    g->fragment.bytes += change->file->size;
    return floe_run_writer_add(g->writer, change->path, change->file, err);
}

static floe_status write_shards(staging *g, floe_error *err) {
    floe_packer *packer = g->packer;
    floe_store *store = packer->store;
    floe_packer_clear_live(packer);
    FLOE_TRY(floe_state_new(packer->began->metadata, "0", NULL, &g->empty, err));
    FLOE_TRY(floe_overlay_init(&g->alone, store, g->empty, packer->journal, err));
    FLOE_TRY(floe_run_writer_new(floe_store_index_io(store), packer->write_queue, &g->fragment.run,
                                 &g->writer, err));
    FLOE_TRY(floe_journal_seek(&g->changes, floe_view_of(""), err));
    for (uint64_t done = 0; g->changes.at; done++) {
        if (done % FLOE_PREFETCH_PATHS == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(store), err));
        FLOE_TRY(write_record(g, g->changes.at, err));
        FLOE_TRY(floe_journal_step(&g->changes, err));
    }
    return floe_run_writer_cut(g->writer, err);
}

static floe_status describe_labels(staging *g, floe_error *err) {
    const floe_dependencies *dependencies = floe_txn_dependencies(g->txn);
    floe_fragment *f = &g->fragment;
    f->labels_version = g->head ? floe_state_version(g->head) : 0;
    f->inherits = floe_dependencies_have(dependencies, FLOE_DEP_INHERITED);
    if (!floe_dependencies_have(dependencies, FLOE_DEP_OWN_LABELS) &&
        !floe_dependencies_have(dependencies, FLOE_DEP_REMOVED))
        return FLOE_OK;
    FLOE_TRY(floe_sorter_rewind(dependencies->sorter, err));
    for (const floe_sorted *note;;) {
        FLOE_TRY(floe_sorter_next(dependencies->sorter, &note, err));
        if (!note) return FLOE_OK;
        floe_dependency_kind kind = floe_dependency_kind_of(note->value);
        if (kind != FLOE_DEP_OWN_LABELS && kind != FLOE_DEP_REMOVED) continue;
        FLOE_TRY(floe_journal_find(&g->changes, note->key, err));
        if (g->changes.at && g->changes.at->file)
            FLOE_TRY(floe_row_set_add(&f->own_labels, g->changes.at->file, err));
    }
}

static void describe_live(floe_fragment *f, floe_new_object *const *objects, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (objects[i]->live_rows)
            f->objects[f->object_count++] = (floe_staged_object){objects[i]->id, .file = objects[i]->file};
}

static floe_status describe(staging *g, floe_error *err) {
    const floe_packer *packer = g->packer;
    floe_fragment *f = &g->fragment;
    f->uuid = floe_view_of(packer->began->metadata->uuid);
    f->fence = floe_fence_of(packer->began->metadata);
    f->skipped = floe_txn_skipped(g->txn);
    f->typed = floe_typed_retain(packer->typed);
    f->wanted = floe_typed_retain(floe_txn_wanted_columns(g->txn));
    f->refers = packer->referred.count > 0;
    if (!(f->objects = calloc(packer->listings.count + packer->packs.count + 1, sizeof *f->objects)))
        return floe_no_memory(err);
    describe_live(f, packer->listings.items, packer->listings.count);
    f->listing_count = f->object_count;
    describe_live(f, packer->packs.items, packer->packs.count);
    const floe_bitmap *row_ids = floe_txn_kept_row_ids(g->txn);
    if (row_ids) FLOE_TRY(floe_bitmap_copy(row_ids, &f->row_ids, err));
    FLOE_TRY(describe_labels(g, err));
    return floe_fragment_encode(f, &g->encoded, err);
}

static floe_status stage(staging *g, floe_error *err) {
    /* The dependencies do not travel with the fragment, so they are checked now. All inherited labels are
     * then those of one version, which the fragment names. */
    FLOE_TRY(floe_txn_rebase_on_head(g->txn, &g->head, err));
    FLOE_TRY(write_shards(g, err));
    FLOE_TRY(floe_write_queue_wait(g->packer->write_queue, err));
    /* The commit decides, but a worker on an old version would otherwise stage void fragments for ever. */
    if (g->head) FLOE_TRY(floe_fence_check_packs(g->packer, g->head, err));
    FLOE_TRY(describe(g, err));
    g->packer->keep_uploads = true;
    floe_packer_remove_unused(g->packer);
    return FLOE_OK;
}

floe_status floe_txn_stage(floe_txn *txn, uint8_t **fragment, size_t *length, floe_error *err) {
    *fragment = NULL;
    *length = 0;
    FLOE_TRY(floe_txn_check_open(txn, err));
    if (floe_txn_is_dry_run(txn)) return floe_fail(err, FLOE_INVALID, "a dry run cannot be staged");
    /* Its commit could not tell whether another writer has changed the original. */
    if (floe_dependencies_have(floe_txn_dependencies(txn), FLOE_DEP_ANNOTATED))
        return floe_fail(err, FLOE_INVALID, "a transaction that annotates stored files cannot be staged");
    if (floe_txn_dependencies(txn)->kinds & FLOE_DEP_STATED)
        return floe_fail(err, FLOE_INVALID,
                         "a transaction with conditions cannot be staged: commit it instead");
    if (floe_dependencies_have(floe_txn_dependencies(txn), FLOE_DEP_MOVED))
        return floe_fail(err, FLOE_INVALID, "a transaction that moves stored files cannot be staged");
    if (floe_txn_sets_columns(txn))
        return floe_fail(err, FLOE_INVALID,
                         "a transaction that sets a column cannot be staged: commit it instead");
    floe_packer *packer = floe_txn_packer(txn);
    staging g = {txn, packer, .changes.journal = packer->journal};
    floe_status s = stage(&g, err);
    if (s) floe_buf_release(&g.encoded);
    *fragment = g.encoded.data;
    *length = g.encoded.len;
    floe_run_writer_free(g.writer);
    floe_journal_cursor_release(&g.changes);
    floe_overlay_release(&g.alone);
    floe_state_release(g.empty);
    floe_state_release(g.head);
    floe_buf_release(&g.previous);
    floe_fragment_release(&g.fragment);
    return floe_txn_end(txn, s);
}
