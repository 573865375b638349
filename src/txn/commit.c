/* Commits a transaction: an attempt for each try of a revision. */
#include "table/revision.h"
#include "txn/attempt.h"
#include "txn/rebase.h"

typedef struct {
    floe_txn *txn;
    floe_commit_result counts;
    size_t early_packs; /* finished before the commit began, and not yet looked for */
    floe_state *tried;  /* the base of the last try */
    floe_error failure; /* of that try, if it was not ready for the swap */
} commit;

static bool has_changes(const floe_txn *txn) {
    return floe_txn_has_changes(txn) || txn->moves || txn->carried;
}

static bool is_overtaken(floe_store *store, const floe_state *base) {
    floe_state *head;
    bool moved = !floe_store_load_head(store, base, &head, NULL) && head->metadata != base->metadata;
    floe_state_release(head);
    return moved;
}

static floe_status propose(commit *c, floe_state *base, floe_outbox *outbox, floe_proposal *out,
                           floe_error *err) {
    floe_index *index;
    if (c->txn->carried) FLOE_TRY(c->txn->carried->prepare(c->txn->carried, base, err));
    FLOE_TRY(floe_resume_check(c->txn->resume, base, err));
    FLOE_TRY(floe_txn_rebase(c->txn, base, err));
    if (!has_changes(c->txn)) return FLOE_OK;
    FLOE_TRY(floe_state_index(c->txn->store, base, &index, err));
    for (floe_error failure;;) {
        floe_attempt attempt = {c->txn, base, .outbox = outbox};
        floe_status s = floe_attempt_write(&attempt, index, &failure);
        c->counts = attempt.counts;
        if (!s) {
            *out = (floe_proposal){attempt.next, attempt.index};
            return FLOE_OK;
        }
        floe_attempt_release(&attempt);
        /* What is missing may be a fragment's shard that gc has taken. A try on the new head says so. */
        if (!attempt.index_is_damaged || (c->txn->carried && is_overtaken(c->txn->store, base)))
            return floe_error_copy(err, &failure);
        floe_outbox_discard(outbox);
        FLOE_TRY(floe_state_heal(c->txn->store, base, &index, &failure, err));
    }
}

static floe_status prepare(void *context, floe_state *base, floe_outbox *outbox, floe_proposal *out,
                           floe_error *err) {
    commit *c = context;
    floe_state_release(c->tried);
    c->tried = floe_state_retain(base);
    if (c->txn->phase != FLOE_TXN_FAILED && !propose(c, base, outbox, out, &c->failure))
        c->failure.status = FLOE_OK;
    return floe_error_copy(err, &c->failure);
}

static floe_status before_swap(void *context, const floe_state *base, floe_error *err) {
    commit *c = context;
    floe_txn *txn = c->txn;
    FLOE_TRY(floe_outbox_wait(txn->packs, err));
    FLOE_TRY(floe_txn_await_check(txn, err));
    FLOE_TRY(floe_txn_check_packs(txn, base, err));
    FLOE_TRY(floe_txn_check_present(txn, c->early_packs, err));
    c->early_packs = 0;
    return FLOE_OK;
}

static floe_status commit_on(commit *c, floe_state *base, floe_error *err) {
    floe_txn *txn = c->txn;
    floe_revision revision = {.store = txn->store,
                              .prepare = prepare,
                              .before_swap = before_swap,
                              .context = c,
                              .base = base,
                              .pool = txn->pool,
                              .dry_run = floe_txn_is_dry_run(txn)};
    floe_status s = floe_revision_run(&revision, err);
    txn->keep_packs = revision.may_have_committed;
    if (revision.bytes_written)
        c->counts.bytes_written = revision.bytes_written + floe_outbox_bytes(txn->packs) +
                                  (revision.dry_run ? txn->packer.content_bytes : 0);
    if (!revision.committed) return s;
    c->counts.version = floe_state_version(revision.committed);
    c->counts.snapshot_id = revision.committed->snapshot->id;
    floe_state_release(revision.committed);
    if (!txn->carried && !floe_resume_has_noted(txn->resume)) floe_packer_remove_unused(&txn->packer);
    return s;
}

static bool is_refused(const commit *c) {
    return c->failure.status == FLOE_CONFLICT || c->failure.status == FLOE_EXISTS;
}

/* The first try is made on the newest version that is known, which saves a request. A swap proves that this
 * was the head. A verdict without a swap, be it a refusal or that there is nothing to do, proves nothing, so
 * then the head is asked for. */
static floe_status commit_from(commit *c, floe_state *known, floe_error *err) {
    floe_txn *txn = c->txn;
    bool relies = txn->reliances.sorter;
    bool first_try = !relies || (has_changes(txn) && !floe_txn_is_dry_run(txn));
    floe_status s = first_try ? commit_on(c, known, err) : FLOE_OK;
    bool in_doubt = s ? is_refused(c) && !txn->carried : relies && !c->counts.version;
    if (!in_doubt || (first_try && c->tried != known)) return s;
    floe_state *head;
    floe_error failure;
    if (floe_store_load_head(txn->store, known, &head, &failure)) return floe_error_copy(err, &failure);
    bool moved = head->metadata != known->metadata;
    if (moved || !first_try) s = commit_on(c, moved ? head : known, err);
    floe_state_release(head);
    return s;
}

static floe_status commit_changes(commit *c, floe_error *err) {
    floe_txn *txn = c->txn;
    FLOE_TRY(floe_txn_inherit_now(txn, err));
    floe_overlay_release(&txn->overlay); /* its readers serve the attempt */
    floe_resume_near_end(txn->resume);
    c->early_packs = txn->carried ? 0 : txn->packer.pack_count;
    FLOE_TRY(floe_packer_finish(&txn->packer, err));

    floe_state *known = floe_store_state(txn->store);
    floe_status s =
        commit_from(c, known->metadata->number > txn->base->metadata->number ? known : txn->base, err);
    if (s && is_refused(c)) floe_store_advance(txn->store, c->tried); /* or a new try would fail too */
    floe_state_release(c->tried);
    floe_state_release(known);
    return s;
}

floe_status floe_txn_commit(floe_txn *txn, floe_commit_result *out, floe_error *err) {
    FLOE_TRY(floe_txn_ready(txn, err));
    commit c = {.txn = txn};
    floe_status s = has_changes(txn) || txn->reliances.sorter ? commit_changes(&c, err)
                    : floe_txn_is_dry_run(txn)                ? FLOE_OK
                                                              : floe_store_mend_hint(txn->store, err);
    txn->phase = FLOE_TXN_ENDED;
    if (!s) floe_resume_done(txn->resume);
    if (!c.counts.version) c.counts.snapshot_id = FLOE_NO_SNAPSHOT;
    c.counts.skipped = txn->skipped;
    if (!s) floe_sized_return(out, &c.counts);
    return floe_txn_settle(txn, s);
}
