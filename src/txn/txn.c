/* A transaction's life, and the calls through which all its changes pass. */
#include "txn/txn.h"

#include "table/revision.h"
#include "util/options.h"

#include <stdlib.h>

enum { RELIANCES_SORT_SHARE = 4 };

static floe_status run_check(floe_task *task, floe_error *err) {
    const floe_txn *txn = ((floe_txn_check *)task)->txn;
    return floe_store_check_swap(txn->store, txn->began, err);
}

static void start_check(floe_txn *txn) {
    if (txn->check.state != FLOE_CHECK_NOT_STARTED) return;
    bool needed = !floe_txn_is_dry_run(txn);
    txn->check = (floe_txn_check){{.run = run_check}, txn, needed ? FLOE_CHECK_STARTED : FLOE_CHECK_PASSED};
    if (needed) floe_pool_submit(txn->pool, &txn->check.task);
}

floe_status floe_txn_await_check(floe_txn *txn, floe_error *err) {
    start_check(txn);
    if (txn->check.state == FLOE_CHECK_PASSED) return FLOE_OK;
    txn->check.state = FLOE_CHECK_NOT_STARTED;
    FLOE_TRY(floe_pool_wait(txn->pool, &txn->check.task, err));
    txn->check.state = FLOE_CHECK_PASSED;
    return FLOE_OK;
}

static floe_status may_upload(void *context, floe_error *err) { return floe_txn_await_check(context, err); }

static floe_status set_up(floe_txn *txn, const char *message, floe_error *err) {
    floe_store *store = txn->store;
    bool dry_run = floe_txn_is_dry_run(txn);
    FLOE_TRY(floe_message_check(message, err));
    FLOE_TRY(floe_store_check_writable(store, txn->base, err));
    if (message && *message && !(txn->options.message = strdup(message))) return floe_no_memory(err);
    FLOE_TRY(floe_store_waiting_pool(store, &txn->pool, err));
    FLOE_TRY(floe_outbox_new(dry_run ? NULL : floe_store_backend(store), txn->pool, &txn->packs, err));
    FLOE_TRY(floe_journal_new(floe_store_index_home(store), floe_store_tuning(store)->sort_bytes,
                              &txn->journal, err));
    txn->file.earlier.journal = txn->journal;
    txn->reliances.memory = floe_store_tuning(store)->sort_bytes / RELIANCES_SORT_SHARE;
    txn->packer = (floe_packer){store, txn->packs, txn->journal, dry_run, may_upload, .context = txn};
    return FLOE_OK;
}

floe_status floe_txn_begin(floe_store *store, const floe_txn_options *options, floe_txn **out,
                           floe_error *err) {
    floe_txn_options known;
    *out = NULL;
    FLOE_TRY(floe_options_take(&known, options, FLOE_TXN_DRY_RUN, err));
    floe_txn *txn = calloc(1, sizeof *txn);
    if (!txn) return floe_no_memory(err);
    txn->options = known;
    txn->options.message = NULL;
    txn->store = store;
    txn->began = floe_store_state(store);
    txn->base = floe_state_retain(txn->began);
    txn->fork_generation = floe_fork_generation();
    floe_status s = set_up(txn, known.message, err);
    if (s)
        floe_txn_free(txn);
    else
        *out = txn;
    return s; // NOLINT(clang-analyzer-unix.Malloc): no fork lies between the allocation and the free
}

void floe_txn_free(floe_txn *txn) {
    /* In the child of a fork, its threads are gone in mid-step and its uploads are the parent's. */
    if (!txn || txn->fork_generation != floe_fork_generation()) return;
    if (txn->check.state == FLOE_CHECK_STARTED) floe_pool_cancel(txn->pool, &txn->check.task);
    floe_packer_release(&txn->packer);
    if (floe_resume_has_noted(txn->resume))
        floe_outbox_wait(txn->packs, NULL); /* the next run can use whatever still gets through */
    else if (txn->packs && !txn->keep_packs)
        floe_outbox_discard(txn->packs);
    floe_outbox_free(txn->packs);
    floe_resume_free(txn->resume);
    floe_pool_free(txn->pool);
    floe_overlay_release(&txn->overlay);
    floe_journal_cursor_release(&txn->file.earlier);
    floe_journal_free(txn->journal);
    floe_reliances_release(&txn->reliances);
    floe_waiting_puts_release(&txn->waiting);
    floe_buf_release(&txn->file.path);
    floe_buf_release(&txn->file.attributes);
    floe_buf_release(&txn->file.held);
    floe_state_release(txn->base);
    floe_state_release(txn->began);
    free((char *)txn->options.message);
    free(txn);
}

floe_status floe_txn_ready(floe_txn *txn, floe_error *err) {
    static const char *const flaws[] = {[FLOE_TXN_IN_FILE] = "is in the middle of a file",
                                        [FLOE_TXN_FAILED] = "has failed, and can commit nothing",
                                        [FLOE_TXN_ENDED] = "has ended"};
    const char *flaw =
        txn->fork_generation != floe_fork_generation() ? "belongs to the parent process" : flaws[txn->phase];
    return flaw ? floe_fail(err, FLOE_INVALID, "the transaction %s", flaw) : FLOE_OK;
}

floe_status floe_txn_settle(floe_txn *txn, floe_status s) {
    if (s) txn->phase = FLOE_TXN_FAILED;
    return s;
}

floe_store *floe_txn_store(const floe_txn *txn) { return txn->store; }

bool floe_txn_is_dry_run(const floe_txn *txn) { return txn->options.flags & FLOE_TXN_DRY_RUN; }

bool floe_txn_has_changes(const floe_txn *txn) { return floe_journal_count(txn->journal); }

floe_status floe_txn_overlay(floe_txn *txn, floe_overlay **out, floe_error *err) {
    *out = &txn->overlay;
    FLOE_TRY(floe_txn_inherit_now(txn, err));
    if (txn->overlay.walker) return FLOE_OK;
    floe_overlay_release(&txn->overlay);
    return floe_overlay_init(&txn->overlay, txn->store, txn->base, txn->journal, err);
}

bool floe_txn_outlive(floe_txn *txn, floe_status s) {
    floe_state *head;
    if (s != FLOE_EXPIRED || txn->phase == FLOE_TXN_FAILED) return false;
    if (floe_store_load_head(txn->store, txn->base, &head, NULL)) return false;
    bool moved = head->metadata != txn->base->metadata;
    floe_overlay_release(&txn->overlay);
    floe_state_release(txn->base);
    txn->base = head;
    return moved;
}

floe_status floe_txn_seek(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    floe_overlay *overlay;
    floe_status s;
    do {
        if (!(s = floe_txn_overlay(txn, &overlay, err))) s = floe_overlay_seek(overlay, path, 0, out, err);
    } while (floe_txn_outlive(txn, s));
    return s;
}

floe_status floe_txn_find(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    floe_overlay *overlay;
    floe_status s;
    do {
        if (!(s = floe_txn_overlay(txn, &overlay, err))) s = floe_overlay_find(overlay, path, out, err);
    } while (floe_txn_outlive(txn, s));
    return s;
}

floe_status floe_txn_find_placed(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    FLOE_TRY(floe_txn_find(txn, path, out, err));
    if (!*out || !floe_packer_is_open(&txn->packer, *out) || (*out)->row < txn->packer.small.placed)
        return FLOE_OK;
    FLOE_TRY(floe_packer_flush(&txn->packer, err));
    return floe_txn_find(txn, path, out, err);
}

floe_status floe_txn_find_stored(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    floe_overlay *overlay;
    floe_status s;
    do {
        if (!(s = floe_txn_overlay(txn, &overlay, err))) s = floe_overlay_find_below(overlay, path, out, err);
    } while (floe_txn_outlive(txn, s));
    return s;
}

floe_status floe_txn_find_source(floe_txn *txn, floe_view path, const floe_entry **out, bool *stored,
                                 floe_error *err) {
    FLOE_TRY(floe_txn_find(txn, path, out, err));
    *stored = *out ? !floe_txn_owns(txn, *out) : !txn->overlay.changes.at;
    if (*stored || !*out || !floe_reliances_have(&txn->reliances, FLOE_RELY_ANNOTATED)) return FLOE_OK;
    const floe_entry own = **out, *below;
    FLOE_TRY(floe_txn_find_stored(txn, path, &below, err));
    *stored = below && floe_entries_alike(&own, below);
    return floe_txn_find(txn, path, out, err);
}

floe_status floe_txn_look_ahead(floe_txn *txn, const char *const *paths, size_t count, floe_error *err) {
    floe_overlay *overlay;
    floe_status s = floe_txn_overlay(txn, &overlay, err);
    if (!s && count) s = floe_reader_look_ahead(overlay->finder, paths, count, 0, err);
    return floe_txn_outlive(txn, s) ? FLOE_OK : s;
}

floe_status floe_txn_make_readable(floe_txn *txn, const floe_entry *entry, floe_error *err) {
    floe_packer *packer = &txn->packer;
    if (floe_packer_is_open(packer, entry)) FLOE_TRY(floe_packer_finish(packer, err));
    return floe_map_get(&packer->by_id, entry->pack) ? floe_outbox_wait(txn->packs, err) : FLOE_OK;
}

static floe_status before_change(floe_txn *txn, floe_error *err) {
    start_check(txn);
    if (!floe_journal_is_full(txn->journal)) return FLOE_OK;
    FLOE_TRY(floe_packer_flush(&txn->packer, err));
    return floe_journal_spill(txn->journal, err);
}

static floe_status before_row(floe_txn *txn, const floe_pack_row *row, floe_error *err) {
    txn->has_labels |= row->attributes.len > 0;
    if (txn->waiting.count && !floe_pack_writer_has_room(txn->packer.small.writer, row))
        FLOE_TRY(floe_txn_inherit_now(txn, err));
    return before_change(txn, err);
}

floe_status floe_txn_append(floe_txn *txn, const floe_pack_row *row, floe_view content, floe_error *err) {
    FLOE_TRY(before_row(txn, row, err));
    return floe_packer_add(&txn->packer, row, content, err);
}

floe_status floe_txn_append_begin(floe_txn *txn, const floe_pack_row *row, floe_error *err) {
    FLOE_TRY(before_row(txn, row, err));
    return floe_packer_begin(&txn->packer, row, err);
}

floe_status floe_txn_append_piece(floe_txn *txn, floe_view piece, floe_error *err) {
    return floe_packer_write(&txn->packer, piece, err);
}

floe_status floe_txn_append_end(floe_txn *txn, floe_error *err) { return floe_packer_end(&txn->packer, err); }

floe_status floe_txn_remove(floe_txn *txn, floe_view path, floe_error *err) {
    const floe_entry *file;
    bool stored;
    FLOE_TRY(floe_txn_find_source(txn, path, &file, &stored, err));
    if (stored && file && floe_txn_owns(txn, file)) FLOE_TRY(floe_txn_find_stored(txn, path, &file, err));
    FLOE_TRY(stored ? floe_reliances_note(&txn->reliances, path, FLOE_RELY_REMOVED, file, err)
                    : floe_txn_replace_labels(txn, path, err));
    FLOE_TRY(before_change(txn, err));
    return floe_journal_set(txn->journal, path, NULL, NULL, err);
}

floe_status floe_txn_point(floe_txn *txn, floe_view path, const floe_entry *row, floe_error *err) {
    txn->has_labels |= floe_entry_has_labels(row);
    FLOE_TRY(before_change(txn, err));
    return floe_journal_set(txn->journal, path, row, NULL, err);
}

floe_status floe_txn_keep(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err) {
    floe_overlay *overlay;
    const floe_entry *seen;
    bool relies = !floe_txn_owns(txn, stored);
    txn->skipped++;
    if (!relies) FLOE_TRY(floe_txn_find_source(txn, path, &seen, &relies, err));
    if (relies) FLOE_TRY(floe_reliances_note(&txn->reliances, path, FLOE_RELY_CONTENT, stored, err));
    FLOE_TRY(floe_txn_overlay(txn, &overlay, err));
    FLOE_TRY(floe_journal_find(&overlay->changes, path, err));
    const floe_noted *own = overlay->changes.at;
    if (!own || (own->file && floe_entries_same_row(own->file, stored))) return FLOE_OK;
    return floe_txn_point(txn, path, stored, err);
}
