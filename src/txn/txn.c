/* Begins, ends and frees a transaction, and keeps track of the version that it reads. */
#include "txn/txn.h"

#include "table/properties.h"
#include "util/options.h"

#include <assert.h>

#include <stdlib.h>

enum { DEPENDENCIES_SORT_SHARE = 4 };

static floe_status set_up(floe_txn *txn, const char *message, floe_error *err) {
    floe_store *store = txn->store;
    floe_packer *p = &txn->packer;
    *p = (floe_packer){.store = store,
                       .began = txn->began,
                       .dry_run = floe_txn_is_dry_run(txn),
                       .branch = floe_store_branch(store),
                       .typed = floe_typed_retain(txn->began->metadata->typed)};
    p->options = floe_store_tuning(store)->pack;
    if (txn->options.flags & FLOE_TXN_NO_COMPRESSION) p->options.no_compression = true;
    txn->row_ids.checked = floe_state_retain(txn->began);
    FLOE_TRY(floe_message_check(message, err));
    FLOE_TRY(floe_store_check_writable(store, txn->base, err));
    if (message && *message && !(txn->options.message = strdup(message))) return floe_no_memory(err);
    FLOE_TRY(floe_store_waiting_pool(store, &p->pool, err));
    FLOE_TRY(
        floe_write_queue_new(p->dry_run ? NULL : floe_store_backend(store), p->pool, &p->write_queue, err));
    FLOE_TRY(floe_journal_new(floe_store_index_io(store), floe_store_tuning(store)->sort_bytes / 2,
                              &txn->journal, err));
    p->journal = txn->file.earlier.journal = txn->journal;
    txn->dependencies.memory = floe_store_tuning(store)->sort_bytes / DEPENDENCIES_SORT_SHARE;
    return FLOE_OK;
}

floe_status floe_txn_begin_on(floe_store *store, floe_state *version, const floe_txn_options *options,
                              floe_txn **out, floe_error *err) {
    floe_txn_options known;
    *out = NULL;
    FLOE_TRY(floe_options_take(&known, options, FLOE_TXN_DRY_RUN | FLOE_TXN_NO_COMPRESSION, err));
    floe_txn *txn = calloc(1, sizeof *txn);
    if (!txn) return floe_no_memory(err);
    txn->options = known;
    txn->options.message = NULL;
    txn->store = store;
    txn->began = floe_state_retain(version);
    txn->base = floe_state_retain(txn->began);
    txn->fork_generation = floe_fork_generation();
    floe_status s = set_up(txn, known.message, err);
    if (s)
        floe_txn_free(txn);
    else
        *out = txn;
    return s; // NOLINT(clang-analyzer-unix.Malloc): no fork lies between the allocation and the free
}

floe_status floe_txn_begin(floe_store *store, const floe_txn_options *options, floe_txn **out,
                           floe_error *err) {
    floe_state *version = floe_store_state(store);
    floe_status s = floe_txn_begin_on(store, version, options, out, err);
    floe_state_release(version);
    return s;
}

static void close_hooks(floe_txn *txn, bool succeeded) {
    floe_txn_hooks *hooks = &txn->packer.hooks;
    if (hooks->close) hooks->close(hooks->context, succeeded);
    *hooks = (floe_txn_hooks){0};
}

floe_status floe_txn_end(floe_txn *txn, floe_status s) {
    assert(s || txn->phase == FLOE_TXN_OPEN || txn->phase == FLOE_TXN_COMMITTING);
    txn->phase = s ? FLOE_TXN_FAILED : FLOE_TXN_ENDED;
    if (!s) close_hooks(txn, true);
    return s;
}

void floe_txn_free(floe_txn *txn) {
    /* In the child of a fork, its threads are gone in mid-step and its uploads are the parent's. */
    if (!txn || txn->fork_generation != floe_fork_generation()) return;
    floe_column_changes *columns = &txn->columns;
    for (size_t i = 0; i < columns->branch_count; i++) floe_txn_free(columns->branches[i]);
    free(columns->branches);
    floe_typed_release(columns->wanted);
    floe_typed_release(columns->set);
    floe_typed_release(columns->dropped);
    floe_row_set_release(&columns->converted);
    floe_row_set_release(&columns->examined);
    floe_packer_release(&txn->packer);
    floe_write_queue_free(txn->packer.write_queue);
    close_hooks(txn, false);
    floe_pool_free(txn->packer.pool);
    free(columns->branch); /* a listing that was being encoded named it */
    floe_overlay_release(&txn->overlay);
    floe_journal_cursor_release(&txn->file.earlier);
    floe_journal_free(txn->journal);
    floe_dependencies_release(&txn->dependencies);
    floe_bitmap_free(txn->row_ids.ids);
    floe_state_release(txn->row_ids.checked);
    free(txn->pending.puts);
    floe_buf_release(&txn->pending.paths);
    floe_buf_release(&txn->pending.labels);
    floe_buf_release(&txn->file.path);
    floe_buf_release(&txn->file.attributes);
    floe_buf_release(&txn->file.held);
    floe_state_release(txn->base);
    floe_state_release(txn->began);
    free((char *)txn->options.message);
    free(txn);
}

floe_status floe_txn_check_open(floe_txn *txn, floe_error *err) {
    static const char *const flaws[] = {[FLOE_TXN_IN_FILE] = "is in the middle of a file",
                                        [FLOE_TXN_COMMITTING] = "is being committed",
                                        [FLOE_TXN_FAILED] = "has failed, and can commit nothing",
                                        [FLOE_TXN_ENDED] = "has ended"};
    const char *flaw =
        txn->fork_generation != floe_fork_generation() ? "belongs to the parent process" : flaws[txn->phase];
    return flaw ? floe_fail(err, FLOE_INVALID, "the transaction %s", flaw) : FLOE_OK;
}

floe_status floe_txn_fail_if(floe_txn *txn, floe_status s) {
    if (s) txn->phase = FLOE_TXN_FAILED;
    return s;
}

floe_store *floe_txn_store(const floe_txn *txn) { return txn->store; }

floe_state *floe_txn_base(const floe_txn *txn) { return txn->base; }

bool floe_txn_base_has_moved(const floe_txn *txn) { return txn->base != txn->began; }

floe_packer *floe_txn_packer(floe_txn *txn) { return &txn->packer; }

const floe_dependencies *floe_txn_dependencies(const floe_txn *txn) { return &txn->dependencies; }

const floe_bitmap *floe_txn_kept_row_ids(const floe_txn *txn) { return txn->row_ids.ids; }

uint64_t floe_txn_skipped(const floe_txn *txn) { return txn->skipped; }

bool floe_txn_is_committing(const floe_txn *txn) { return txn->phase == FLOE_TXN_COMMITTING; }

bool floe_txn_is_dry_run(const floe_txn *txn) { return txn->options.flags & FLOE_TXN_DRY_RUN; }

bool floe_txn_has_changes(const floe_txn *txn) { return floe_journal_count(txn->journal); }

bool floe_txn_wrote_content(const floe_txn *txn, const floe_entry *file) {
    return floe_packer_owns_bytes(&txn->packer, file);
}

bool floe_txn_compresses(const floe_txn *txn) { return !txn->packer.options.no_compression; }

floe_status floe_txn_set_compression(floe_txn *txn, bool compresses, floe_error *err) {
    if (compresses == floe_txn_compresses(txn)) return FLOE_OK;
    txn->packer.options.no_compression = !compresses;
    return floe_packer_finish_pack(&txn->packer, err);
}

floe_status floe_txn_open_overlay(floe_txn *txn, floe_error *err) {
    if (txn->overlay.walker) return FLOE_OK;
    floe_overlay_release(&txn->overlay);
    return floe_overlay_init(&txn->overlay, txn->store, txn->base, txn->journal, err);
}

bool floe_txn_refresh_expired(floe_txn *txn, floe_status s) {
    floe_state *head;
    if (s != FLOE_EXPIRED || txn->phase == FLOE_TXN_FAILED) return false;
    if (floe_store_load_head(txn->store, txn->base, &head, NULL)) return false;
    bool moved = head->metadata != txn->base->metadata;
    floe_overlay_release(&txn->overlay);
    floe_state_release(txn->base);
    txn->base = head;
    return moved;
}

floe_status floe_txn_load_head(floe_txn *txn, floe_state **head, bool *moved, floe_error *err) {
    floe_state *earlier = *head;
    floe_error failure;
    floe_status s = floe_store_load_head(txn->store, earlier ? earlier : txn->base, head, &failure);
    *moved = !s && (!earlier || earlier->metadata != (*head)->metadata);
    floe_state_release(earlier);
    return s ? floe_error_copy(err, &failure) : FLOE_OK;
}

floe_status floe_txn_blame_maintenance(floe_txn *txn, floe_status s, floe_error *err) {
    floe_state *head;
    if ((!floe_is_damage(s) && s != FLOE_EXPIRED) || floe_store_load_head(txn->store, txn->base, &head, NULL))
        return s;
    if (floe_sweeps_differ(txn->began->metadata, head->metadata))
        s = floe_fail(err, FLOE_CONFLICT, "gc or purge ran meanwhile, so nothing was committed: try again");
    floe_state_release(head);
    return s;
}

floe_status floe_txn_make_readable(floe_txn *txn, const floe_entry *entry, floe_error *err) {
    floe_packer *packer = &txn->packer;
    if (floe_packer_pack_is_open(packer, entry)) FLOE_TRY(floe_packer_finish_pack(packer, err));
    return floe_packer_owns_bytes(packer, entry) ? floe_write_queue_wait(packer->write_queue, err) : FLOE_OK;
}
