/* floe_txn_stage: writes a transaction's journal as a run of shards, and describes that and its packs. */
#include "ops/fragments/fragment.h"
#include "table/properties.h"
#include "txn/rebase.h"

#include <floeberg/stage.h>
#include <stdlib.h>

typedef struct {
    floe_txn *txn;
    floe_fragment fragment;
    floe_state *head, *empty;
    floe_overlay alone; /* the journal over no files: the store may change before the commit */
    floe_journal_cursor changes;
    floe_run_writer *writer;
    floe_buf previous, encoded;
} staging;

static floe_status write_record(staging *g, const floe_noted *change, floe_error *err) {
    if (floe_packer_is_taken_back(&g->txn->packer, change)) return FLOE_OK;
    if (!change->file)
        return floe_fail(err, FLOE_INVALID, "a fragment cannot remove a file, such as %s",
                         floe_quote_view(change->path));
    FLOE_TRY(floe_overlay_check_clash(&g->alone, change->path, floe_buf_view(&g->previous), err));
    FLOE_TRY(floe_buf_set(&g->previous, change->path, err));
    floe_packer_mark_live(&g->txn->packer, change->file);
    g->fragment.bytes += change->file->size;
    return floe_run_writer_add(g->writer, change->path, change->file, err);
}

static floe_status write_shards(staging *g, floe_error *err) {
    floe_txn *txn = g->txn;
    floe_store *store = txn->store;
    FLOE_TRY(floe_state_new(txn->began->metadata, "0", NULL, &g->empty, err));
    FLOE_TRY(floe_overlay_init(&g->alone, store, g->empty, txn->journal, err));
    FLOE_TRY(
        floe_run_writer_new(floe_store_index_home(store), txn->packs, &g->fragment.run, &g->writer, err));
    FLOE_TRY(floe_journal_seek(&g->changes, floe_view_of(""), err));
    for (uint64_t done = 0; g->changes.at; done++) {
        if (done % FLOE_PREFETCH_PATHS == 0) FLOE_TRY(floe_check_interrupt(floe_store_world(store), err));
        FLOE_TRY(write_record(g, g->changes.at, err));
        FLOE_TRY(floe_journal_step(&g->changes, err));
    }
    return floe_run_writer_cut(g->writer, err);
}

/* What the transaction relies on stays behind, so it is judged now. All inherited labels are then those of
 * one version, which the fragment names. */
static floe_status fit_to_head(staging *g, floe_error *err) {
    floe_txn *txn = g->txn;
    floe_status s = FLOE_OK;
    for (bool again = txn->packer.pack_count || txn->reliances.sorter; again;) {
        floe_state *earlier = g->head;
        floe_error failure;
        floe_status loaded =
            floe_store_load_head(txn->store, earlier ? earlier : txn->base, &g->head, &failure);
        bool moved = !loaded && (!earlier || earlier->metadata != g->head->metadata);
        floe_state_release(earlier);
        if (loaded) return floe_error_copy(err, &failure);
        if (moved) s = floe_txn_rebase(txn, g->head, err);
        again = moved && s == FLOE_EXPIRED && txn->phase != FLOE_TXN_FAILED;
    }
    if (s == FLOE_CONFLICT) floe_store_advance(txn->store, g->head); /* or a new try would fail too */
    return s;
}

static floe_status mark_own_labels(staging *g, const floe_map *packs, floe_view path, floe_error *err) {
    FLOE_TRY(floe_journal_find(&g->changes, path, err));
    const floe_entry *file = g->changes.at ? g->changes.at->file : NULL;
    floe_staged_pack *pack = file ? floe_map_get(packs, file->pack) : NULL;
    if (pack && !pack->own_labels) FLOE_TRY(floe_bitmap_new(&pack->own_labels, err));
    return pack ? floe_bitmap_add(pack->own_labels, (int64_t)file->row, err) : FLOE_OK;
}

static floe_status describe_labels(staging *g, floe_error *err) {
    const floe_reliances *reliances = &g->txn->reliances;
    floe_fragment *f = &g->fragment;
    f->labels_version = g->head ? floe_state_version(g->head) : 0;
    f->inherits = floe_reliances_have(reliances, FLOE_RELY_INHERITED);
    if (!floe_reliances_have(reliances, FLOE_RELY_OWN_LABELS) &&
        !floe_reliances_have(reliances, FLOE_RELY_REMOVED))
        return FLOE_OK;
    floe_map packs = {0};
    const floe_sorted *note;
    floe_status s = floe_sorter_rewind(reliances->sorter, err);
    for (size_t i = 0; !s && i < f->pack_count; i++)
        if (!floe_map_put(&packs, f->packs[i].id, &f->packs[i])) s = floe_no_memory(err);
    while (!s && !(s = floe_sorter_next(reliances->sorter, &note, err)) && note) {
        floe_reliance_kind kind = floe_reliance_kind_of(note->value);
        if (kind == FLOE_RELY_OWN_LABELS || kind == FLOE_RELY_REMOVED)
            s = mark_own_labels(g, &packs, note->key, err);
    }
    floe_map_release(&packs);
    return s;
}

static floe_status describe(staging *g, floe_error *err) {
    const floe_packer *packer = &g->txn->packer;
    const floe_metadata *began = g->txn->began->metadata;
    floe_fragment *f = &g->fragment;
    f->uuid = floe_view_of(began->uuid);
    f->sequence_number = (uint64_t)began->last_sequence_number;
    f->gc_runs = floe_property_number(began, FLOE_GC_RUNS);
    f->purge_epoch = floe_property_number(began, FLOE_PURGE_EPOCH);
    f->skipped = g->txn->skipped;
    if (!(f->packs = calloc(packer->pack_count + 1, sizeof *f->packs))) return floe_no_memory(err);
    for (size_t i = 0; i < packer->pack_count; i++) {
        const floe_new_pack *pack = packer->packs[i];
        if (pack->live_rows) f->packs[f->pack_count++] = (floe_staged_pack){pack->id, .file = pack->file};
    }
    FLOE_TRY(describe_labels(g, err));
    return floe_fragment_encode(f, &g->encoded, err);
}

static floe_status stage(staging *g, floe_error *err) {
    floe_txn *txn = g->txn;
    FLOE_TRY(floe_txn_inherit_now(txn, err));
    FLOE_TRY(floe_packer_finish(&txn->packer, err));
    FLOE_TRY(fit_to_head(g, err));
    FLOE_TRY(write_shards(g, err));
    FLOE_TRY(floe_outbox_wait(txn->packs, err));
    /* The commit decides, but a worker on an old version would otherwise stage void fragments for ever. */
    if (g->head) FLOE_TRY(floe_txn_check_packs(txn, g->head, err));
    FLOE_TRY(describe(g, err));
    txn->keep_packs = true;
    if (!floe_resume_has_noted(txn->resume)) floe_packer_remove_unused(&txn->packer);
    floe_resume_done(txn->resume);
    return FLOE_OK;
}

floe_status floe_txn_stage(floe_txn *txn, uint8_t **fragment, size_t *length, floe_error *err) {
    *fragment = NULL;
    *length = 0;
    FLOE_TRY(floe_txn_ready(txn, err));
    if (floe_txn_is_dry_run(txn)) return floe_fail(err, FLOE_INVALID, "a dry run cannot be staged");
    /* Its commit could not tell whether another writer has changed the original. */
    if (floe_reliances_have(&txn->reliances, FLOE_RELY_ANNOTATED))
        return floe_fail(err, FLOE_INVALID, "a transaction that annotates stored files cannot be staged");
    if (txn->has_conditions)
        return floe_fail(err, FLOE_INVALID,
                         "a transaction with conditions cannot be staged: commit it instead");
    staging g = {txn, .changes.journal = txn->journal};
    floe_status s = stage(&g, err);
    txn->phase = FLOE_TXN_ENDED;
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
    return floe_txn_settle(txn, s);
}
