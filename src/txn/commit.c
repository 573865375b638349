/* Commits a transaction.
 *
 * A transaction takes no lock. While it is open, it reads one version of the store, its base. Content goes
 * into new packs at once, and rows into new listings, under random names that no version refers to. A row may
 * instead refer to bytes that the store has. The journal notes the new row of each changed path, and the
 * dependencies note each file that a change was worked out from.
 *
 * The commit finishes the last pack and listing, and then makes one try after another, each on some version:
 *
 *  1. Rebase (rebase.c). If the version is not the one that was read, the dependencies are checked against
 *     it. Labels that both sides changed are merged; any other difference refuses the commit. So does a kept
 *     row id that now lives elsewhere (row_ids.c). Rows follow bytes that have moved (moved_bytes.c).
 *     Rows are then encoded for the typed columns that the table is to have (columns.c).
 *  2. Apply (apply.c). The journal gives the rows to add and to delete, and so an index, deletion vectors,
 *     manifests and metadata. A row of a new listing that no path ends up with is deleted at once.
 *  3. Fence (fence.h). Once the packs and listings are durable, the version must show that gc and purge spare
 *     them, and the packs that the rows refer to.
 *  4. Swap (table/commit_loop.c). The next metadata file is created if it is absent. This is the
 *     commit point, and it succeeds only if the version of steps 1 to 3 is still the newest.
 *
 * A writer that loses the swap removes what step 2 wrote, keeps its packs and listings, and tries again on
 * the new head. A transaction that fails removes those when it is freed, unless the outcome of a swap is
 * unknown or another process knows of them.
 *
 * Other operations vary this through a floe_commit_plan and floe_txn_hooks, and by adopting objects. */
#include "txn/fence.h"
#include "txn/txn.h"

#include <assert.h>

typedef struct {
    floe_txn *txn;
    const floe_commit_plan *plan;
    floe_commit_result counts;
    bool has_changes;                   /* of files, before any conversion */
    size_t early_packs, early_listings; /* finished before the commit began, and not yet looked for */
    floe_state *tried;                  /* the base of the last try */
    floe_error failure;                 /* of that try, if it was not ready for the swap */
} commit;

/* A value that fitted when it was given may not fit a column that another writer has made since. */
static floe_status blame_columns(const floe_txn *txn, const floe_state *base, floe_status s,
                                 floe_error *err) {
    if (s != FLOE_INVALID || floe_typed_equal(txn->began->metadata->typed, base->metadata->typed)) return s;
    return floe_wrap(err, FLOE_CONFLICT, "another writer changed the columns, so nothing was committed");
}

static floe_status rebase(floe_txn *txn, const floe_commit_plan *plan, floe_state *base, floe_error *err) {
    FLOE_TRY(floe_txn_choose_columns(txn, base->metadata, err));
    /* A change that replaces only the very row that it was made from has nothing to merge. */
    if (!plan->only_rows) {
        FLOE_TRY(floe_txn_rebase(txn, base, plan->stale_labels, err));
        FLOE_TRY(floe_txn_follow_moved_bytes(txn, base, err));
    }
    return floe_txn_encode_again(txn, base, err);
}

/* The transaction's own version comes last, so it is the newest. */
static floe_status propose_with_columns(commit *c, floe_state *base, floe_write_queue *write_queue,
                                        floe_proposal *out, floe_error *err) {
    floe_txn *txn = c->txn;
    bool follow = !c->has_changes;
    floe_status s = floe_txn_convert(txn, base, err);
    if (!s) s = floe_txn_convert_branches(txn, base, follow, write_queue, out, err);
    if (s == FLOE_INVALID && !floe_txn_sets_columns(txn))
        return floe_wrap(err, s,
                         "stored labels are not of the new ones' type (to keep both, first give their key a "
                         "column whose type takes both, such as double or string)");
    FLOE_TRY(s);
    FLOE_TRY(floe_txn_apply(txn, c->plan, base, write_queue, out, &c->counts, err));
    if (!follow || !c->counts.replaced) return FLOE_OK;
    return floe_branches_follow(&out->draft, base->snapshot, txn->packer.branch, txn->packer.branch, err);
}

static floe_status propose(commit *c, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    floe_txn *txn = c->txn;
    const floe_commit_plan *plan = c->plan;
    const floe_txn_hooks *hooks = &txn->packer.hooks;
    if (hooks->before_try) FLOE_TRY(hooks->before_try(hooks->context, base, err));
    FLOE_TRY(blame_columns(txn, base, rebase(txn, plan, base, err), err));
    for (size_t i = 0; i < txn->columns.branch_count; i++) /* this try may have no use for some */
        if (txn->columns.branches[i]->phase != FLOE_TXN_FAILED)
            floe_packer_clear_live(&txn->columns.branches[i]->packer);
    /* Setting a column that is there already converts what a repair may have left in the JSON. */
    if (txn->columns.changes || txn->columns.set) return propose_with_columns(c, base, write_queue, out, err);
    floe_row_set_release(&txn->columns.converted);
    floe_row_set_release(&txn->columns.examined);
    if (!floe_txn_has_changes(txn) && !plan->run.count && !plan->reorganises && !plan->even_if_empty)
        return FLOE_OK;
    return floe_txn_apply(txn, plan, base, write_queue, out, &c->counts, err);
}

static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    commit *c = context;
    floe_state_release(c->tried);
    c->tried = floe_state_retain(base);
    if (c->txn->phase != FLOE_TXN_FAILED && !propose(c, base, write_queue, out, &c->failure))
        c->failure.status = FLOE_OK;
    return floe_error_copy(err, &c->failure);
}

static floe_status before_swap(void *context, const floe_state *base, floe_error *err) {
    commit *c = context;
    floe_packer *packer = &c->txn->packer;
    assert(floe_txn_is_committing(c->txn) && base == c->tried && !packer->dry_run);
    FLOE_TRY(floe_write_queue_wait(packer->write_queue, err));
    FLOE_TRY(floe_packer_check_storage(packer, err));
    FLOE_TRY(floe_fence_check_packs(packer, base, err));
    FLOE_TRY(floe_txn_check_branches(c->txn, base, err));
    /* A pack may also be newer than the base, so this refusal is no more final than one of the rebase. */
    if (floe_fence_check_references(packer, c->tried, &c->failure)) return floe_error_copy(err, &c->failure);
    FLOE_TRY(floe_fence_check_present(packer, c->early_packs, c->early_listings, c->txn->base, err));
    c->early_packs = c->early_listings = 0;
    return FLOE_OK;
}

static floe_status commit_on(commit *c, floe_state *base, floe_error *err) {
    floe_txn *txn = c->txn;
    floe_commit_loop loop = {.store = txn->store,
                             .prepare = prepare,
                             .before_swap = before_swap,
                             .context = c,
                             .base = base,
                             .pool = txn->packer.pool,
                             .dry_run = floe_txn_is_dry_run(txn)};
    floe_status s = floe_commit_loop_run(&loop, err);
    assert(!loop.committed || (!s && loop.may_have_committed));
    txn->packer.keep_uploads |= loop.may_have_committed;
    for (size_t i = 0; i < txn->columns.branch_count; i++) {
        floe_packer *packer = &txn->columns.branches[i]->packer;
        packer->keep_uploads = loop.may_have_committed;
        if (loop.committed) floe_packer_remove_unused(packer);
    }
    if (loop.bytes_written)
        c->counts.bytes_written = loop.bytes_written + floe_write_queue_bytes(txn->packer.write_queue) +
                                  (loop.dry_run ? txn->packer.content_bytes : 0);
    if (!loop.committed) return s;
    c->counts.version = floe_state_version(loop.committed);
    c->counts.snapshot_id = loop.committed->snapshot->id;
    floe_state_release(loop.committed);
    floe_packer_remove_unused(&txn->packer);
    return s;
}

static bool is_refused(const commit *c) {
    return c->failure.status == FLOE_CONFLICT || c->failure.status == FLOE_EXISTS;
}

/* The first try is made on the newest version that is known, which saves a request. A swap proves that this
 * was the head. A refusal, or finding nothing to do, proves nothing, so then the try is repeated on the real
 * head if that is another. */
static floe_status commit_from(commit *c, floe_state *known, floe_error *err) {
    floe_txn *txn = c->txn;
    bool depends = txn->dependencies.sorter || floe_txn_asks_for_columns(txn);
    bool first_try = !depends || (floe_txn_has_changes(txn) && !floe_txn_is_dry_run(txn));
    floe_status s = first_try ? commit_on(c, known, err) : FLOE_OK;
    bool in_doubt = s ? is_refused(c) : depends && !c->counts.version;
    if (!in_doubt || (first_try && c->tried != known)) return s;
    bool moved;
    floe_state *head = floe_state_retain(known);
    FLOE_TRY(floe_txn_load_head(txn, &head, &moved, err));
    if (moved || !first_try) s = commit_on(c, moved ? head : known, err);
    floe_state_release(head);
    return s;
}

static floe_status commit_changes(commit *c, bool is_fresh, floe_error *err) {
    floe_txn *txn = c->txn;
    FLOE_TRY(floe_txn_inherit_pending(txn, err));
    floe_overlay_release(&txn->overlay); /* the tries reuse its readers */
    txn->phase = FLOE_TXN_COMMITTING;
    FLOE_TRY(floe_packer_send_closed(&txn->packer, err));
    c->has_changes = floe_txn_has_changes(txn) || txn->packer.hooks.before_try;
    c->early_packs = txn->packer.packs.count;
    c->early_listings = txn->packer.listings.count;
    if (c->plan->row_ids) FLOE_TRY(floe_txn_adopt_row_ids(txn, c->plan->row_ids, err));
    FLOE_TRY(floe_packer_finish(&txn->packer, err));

    floe_state *known = floe_store_state(txn->store);
    floe_state *first = known->metadata->number > txn->base->metadata->number ? known : txn->base;
    floe_status s = is_fresh ? commit_on(c, first, err) : commit_from(c, first, err);
    if (s && is_refused(c)) floe_store_advance(txn->store, c->tried); /* or a new try would fail too */
    floe_state_release(c->tried);
    floe_state_release(known);
    return s;
}

static floe_status finish(commit *c, floe_status s, floe_commit_result *out) {
    if (!c->counts.version) c->counts.snapshot_id = FLOE_NO_SNAPSHOT;
    c->counts.skipped = c->txn->skipped;
    if (!s) floe_sized_return(out, &c->counts);
    return floe_txn_end(c->txn, s);
}

floe_status floe_txn_commit(floe_txn *txn, floe_commit_result *out, floe_error *err) {
    FLOE_TRY(floe_txn_check_open(txn, err));
    commit c = {txn, .plan = &(floe_commit_plan){0}};
    floe_status s = floe_txn_has_changes(txn) || txn->dependencies.sorter || floe_txn_asks_for_columns(txn)
                        ? commit_changes(&c, false, err)
                    : floe_txn_is_dry_run(txn) ? FLOE_OK
                                               : floe_store_mend_catalog(txn->store, err);
    return finish(&c, s, out);
}

floe_status floe_txn_commit_plan(floe_txn *txn, const floe_commit_plan *plan, floe_commit_result *out,
                                 floe_error *err) {
    FLOE_TRY(floe_txn_check_open(txn, err));
    commit c = {txn, .plan = plan};
    return finish(&c, commit_changes(&c, true, err), out);
}

floe_status floe_txn_rebase_on_head(floe_txn *txn, floe_state **head, floe_error *err) {
    FLOE_TRY(floe_txn_inherit_pending(txn, err));
    FLOE_TRY(floe_packer_finish(&txn->packer, err));
    floe_status s = FLOE_OK;
    for (bool moved, again = txn->packer.listings.count || txn->dependencies.sorter; again;) {
        FLOE_TRY(floe_txn_load_head(txn, head, &moved, err));
        if (moved) s = blame_columns(txn, *head, rebase(txn, &(floe_commit_plan){0}, *head, err), err);
        again = moved && s == FLOE_EXPIRED && txn->phase != FLOE_TXN_FAILED;
    }
    if (s == FLOE_CONFLICT) floe_store_advance(txn->store, *head); /* or a new try would fail too */
    return s;
}
