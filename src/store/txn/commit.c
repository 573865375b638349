/* Commits: writes for the newest version known, swaps, and starts over after losing a race. */
#include "store/txn/attempt.h"

#include <stdlib.h>

enum { MOST_ATTEMPTS = 200, FIRST_WAIT_US = 4000, LONGEST_WAIT_US = 2000000 };

typedef struct {
    floe_txn *txn;
    floe_state *base;
    floe_outbox *outbox;
    floe_commit_result result;
    bool lost_race;
} commit;

/* Packs whose rows were all replaced within the transaction. */
static void remove_unused_packs(const floe_txn *txn) {
    for (size_t i = 0; i < txn->packer.pack_count; i++) {
        const floe_new_pack *pack = txn->packer.packs[i];
        if (!pack->live_rows) floe_backend_remove(txn->store->backend, &pack->file.name, 1, NULL);
    }
}

static floe_status publish(commit *c, floe_attempt *attempt, floe_error *err) {
    floe_txn *txn = c->txn;
    floe_store *store = txn->store;
    floe_state *state;
    FLOE_TRY(floe_outbox_wait(txn->packs, err));
    FLOE_TRY(floe_outbox_wait(c->outbox, err));
    FLOE_TRY(floe_txn_await_check(txn, err));
    FLOE_TRY(floe_check_interrupt(&store->tuning.world, err));
    /* Made first, so that nothing can fail once the commit has happened. */
    FLOE_TRY(floe_state_new(attempt->next, store->branch, NULL, &state, err));
    state->stored_index = attempt->index;
    attempt->index = NULL;

    floe_status s = floe_catalog_swap(store->catalog, attempt->next, err);
    c->lost_race = s == FLOE_CONFLICT;
    txn->keep_packs = !s || s == FLOE_UNKNOWN_OUTCOME;
    if (!s) {
        c->result.version = floe_state_version(state);
        c->result.snapshot_id = state->snapshot->id;
        floe_store_advance(store, state);
        remove_unused_packs(txn);
    }
    floe_state_release(state);
    return s;
}

/* `*damage` is set if `index` turned out damaged. */
static floe_status try_with(commit *c, floe_index *index, bool *damage, floe_error *err) {
    floe_txn *txn = c->txn;
    floe_attempt attempt = {txn, c->base, .outbox = c->outbox};
    floe_status s = floe_attempt_write(&attempt, index, err);
    *damage = s && attempt.index_is_damaged;
    c->result = attempt.counts;
    if (!s && attempt.next) {
        bool dry_run = floe_txn_is_dry_run(txn);
        c->result.bytes_written = floe_outbox_bytes(txn->packs) + floe_outbox_bytes(c->outbox) +
                                  attempt.next->text.len + (dry_run ? txn->packer.content_bytes : 0);
        if (!dry_run) s = publish(c, &attempt, err);
    }
    floe_attempt_release(&attempt);
    if (!txn->keep_packs) floe_outbox_discard(c->outbox);
    return s;
}

static floe_status try_once(commit *c, floe_error *err) {
    floe_store *store = c->txn->store;
    floe_index *index;
    floe_error failure;
    bool damage;
    c->lost_race = false;
    FLOE_TRY(floe_state_index(store, c->base, &index, err));
    while (try_with(c, index, &damage, &failure)) {
        if (!damage) return floe_error_copy(err, &failure);
        FLOE_TRY(floe_state_heal(store, c->base, &index, &failure, err));
    }
    return FLOE_OK;
}

static floe_status catch_up(commit *c, floe_error *err) {
    floe_state *head;
    FLOE_TRY(floe_store_load_head(c->txn->store, c->base, &head, err));
    floe_state_release(c->base);
    c->base = head;
    return floe_txn_check_place(c->txn->store, head, err);
}

static floe_status commit_changes(commit *c, floe_error *err) {
    floe_txn *txn = c->txn;
    const floe_world *world = &txn->store->tuning.world;
    floe_overlay_release(&txn->overlay); /* its readers serve the attempt */
    FLOE_TRY(floe_packer_finish(&txn->packer, err));
    FLOE_TRY(
        floe_outbox_new(floe_txn_is_dry_run(txn) ? NULL : txn->store->backend, txn->pool, &c->outbox, err));
    for (unsigned lost = 0; lost < MOST_ATTEMPTS; lost++) {
        floe_status s = try_once(c, err);
        if (!c->lost_race) return s;
        /* The first loss mostly means only that the store was behind. */
        if (lost)
            FLOE_TRY(floe_sleep_us(world, floe_backoff_us(world, lost, FIRST_WAIT_US, LONGEST_WAIT_US), err));
        FLOE_TRY(catch_up(c, err));
    }
    return floe_fail(err, FLOE_CONFLICT, "other writers committed first %d times in a row", MOST_ATTEMPTS);
}

floe_status floe_txn_commit(floe_txn *txn, floe_commit_result *out, floe_error *err) {
    FLOE_TRY(floe_txn_ready(txn, err));
    commit c = {txn, .base = floe_store_state(txn->store)};
    floe_status s = floe_journal_count(txn->journal) ? commit_changes(&c, err) : FLOE_OK;
    floe_outbox_free(c.outbox);
    floe_state_release(c.base);
    txn->phase = FLOE_TXN_ENDED;
    if (!c.result.version) c.result.snapshot_id = FLOE_NO_SNAPSHOT;
    c.result.skipped = txn->skipped;
    if (!s) floe_sized_return(out, &c.result);
    return floe_txn_settle(txn, s);
}
