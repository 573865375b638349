/* The commit loop. Writers take no lock: each builds on the head that it knows, and starts over if that turns
 * out not to be the head any more. One try goes like this:
 *
 * 1. `prepare` works out the next metadata from the base, and starts to upload the objects that it names.
 *    They have random names, so no other writer's are in their way, and no reader sees them yet.
 * 2. The loop waits until all of them are durable. Otherwise a crash could leave half a version.
 * 3. The catalog checks that the base is still the head, and swaps in the next metadata. That one write is
 *    the commit. Nothing after it can fail the call.
 *
 * If another writer was first, the try's objects are removed, the new head becomes the base, and the loop
 * goes back to step 1. The same happens if step 1 finds objects of the base missing while there is a newer
 * head, since gc or purge may have removed them. If the outcome of the swap is unknown, nothing is removed or
 * tried again: the objects may belong to a version by now, and gc takes them if they do not. */
#include "table/commit_loop.h"

#include "iceberg/author.h"
#include "iceberg/location.h"
#include "util/text.h"

#include <assert.h>

enum { FIRST_WAIT_US = 4000, LONGEST_WAIT_US = 1000000 };

static floe_status check_writable(const floe_store *store, const floe_state *state, unsigned despite,
                                  floe_error *err) {
    const char *location = floe_store_location(store);
    if (!floe_store_branch(store))
        return floe_fail(err, FLOE_DENIED,
                         "the store is read-only, since it was opened at a version, a tag or a time");
    if (!(despite & FLOE_DESPITE_FORMAT) && state->metadata->format == 1)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "%s is a store of format 1, which this release only reads: run floeberg upgrade",
                         floe_quote(location));
    if (!(despite & FLOE_DESPITE_MOVE) && !floe_location_same(state->metadata->location, location))
        return floe_fail(err, FLOE_DENIED,
                         "%s is read-only: it was moved or copied from %s; relocate makes it writable here",
                         floe_quote(location), floe_quote(state->metadata->location));
    FLOE_TRY(floe_author_check(floe_store_env(store)->author, err));
    return despite & FLOE_DESPITE_SCHEMA ? FLOE_OK : floe_state_check_schema(state, err);
}

floe_status floe_store_check_writable(const floe_store *store, const floe_state *state, floe_error *err) {
    return check_writable(store, state, 0, err);
}

static floe_status writable_head(floe_store *store, unsigned despite, floe_state **out, floe_error *err) {
    floe_state *known = floe_store_state(store);
    *out = NULL;
    floe_status s = check_writable(store, known, despite | FLOE_DESPITE_SCHEMA, err);
    if (!s) s = floe_store_load_any_head(store, known, out, err);
    floe_state_release(known);
    return s;
}

floe_status floe_store_writable_head(floe_store *store, floe_state **out, floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_catalog_check_complete(floe_store_catalog(store), err));
    FLOE_TRY(writable_head(store, 0, out, err));
    return floe_state_check_schema(*out, err);
}

floe_status floe_store_check_swap(floe_store *store, const floe_state *state, floe_error *err) {
    return floe_catalog_check_swap(floe_store_catalog(store), state->metadata, err);
}

floe_status floe_store_mend_catalog(floe_store *store, floe_error *err) {
    floe_error warning = {0};
    floe_state *known = floe_store_state(store);
    floe_status s = floe_catalog_mend(floe_store_catalog(store), known->metadata, &warning, err);
    floe_state_release(known);
    if (!s && warning.status) floe_store_warn(store, "%s", warning.message);
    return s;
}

floe_status floe_message_check(const char *message, floe_error *err) {
    floe_view text = floe_view_of(message);
    if (text.len > FLOE_MAX_MESSAGE)
        return floe_fail(err, FLOE_INVALID, "the message has %zu bytes, past the limit of %d", text.len,
                         FLOE_MAX_MESSAGE);
    size_t valid = floe_utf8_valid_prefix(text);
    if (valid == text.len) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "the message is not valid UTF-8 at byte %zu", valid);
}

floe_status floe_commit_back_off(const floe_env *env, unsigned tries, floe_error *err) {
    return floe_sleep_us(env, floe_backoff_us(env, tries, FIRST_WAIT_US, LONGEST_WAIT_US), err);
}

/* A commit adds at most one version to a branch, gives no row id out again, and keeps the table unless it
 * moves it. */
static void assert_follows(const floe_metadata *next, const floe_metadata *base, unsigned despite) {
    assert(next->number == base->number + 1);
    assert(*next->commit_id);
    uint64_t heads = 0;
    for (floe_ref ref = {0}; floe_metadata_next_ref(next, &ref);)
        heads += ref.snapshot->sequence_number > base->last_sequence_number;
    assert((uint64_t)next->last_sequence_number - (uint64_t)base->last_sequence_number <= floe_max(heads, 1));
    (void)heads;
    assert(next->next_row_id >= base->next_row_id);
    assert(despite & FLOE_DESPITE_MOVE || !strcmp(next->uuid, base->uuid));
    (void)next, (void)base, (void)despite;
}

static floe_status publish(floe_commit_loop *l, const floe_state *base, floe_write_queue *write_queue,
                           floe_metadata *next, floe_proposal *proposal, bool *lost, floe_error *err) {
    floe_store *store = l->store;
    floe_state *state;
    floe_error warning = {0};
    assert_follows(next, base->metadata, l->despite);
    floe_parent_check_start(l->parent_check, base->metadata);
    FLOE_TRY(l->before_swap ? l->before_swap(l->context, base, err)
                            : floe_store_check_swap(store, base, err));
    FLOE_TRY(floe_write_queue_wait(write_queue, err));
    FLOE_TRY(floe_check_interrupt(floe_store_env(store), err));
    /* Made first, so that nothing can fail once the commit has happened. */
    FLOE_TRY(floe_state_new(next, floe_store_branch(store), NULL, &state, err));
    state->stored_index = proposal->index;
    proposal->index = NULL;

    floe_status s = floe_catalog_commit(floe_store_catalog(store), next, l->parent_check, &warning, err);
    *lost = s == FLOE_CONFLICT;
    l->may_have_committed = !s || s == FLOE_UNKNOWN_OUTCOME;
    if (s)
        floe_state_release(state);
    else
        l->committed = state;
    if (!s && !l->stay) floe_store_advance(store, state);
    if (!s && warning.status && !l->quiet) floe_store_warn(store, "%s", warning.message);
    return s;
}

static floe_status try_once(floe_commit_loop *l, floe_state *base, floe_write_queue *write_queue, bool *lost,
                            floe_error *err) {
    floe_proposal proposal = {0};
    floe_metadata *next = NULL;
    assert(!l->may_have_committed); /* or one change could be committed twice */
    floe_status s = check_writable(l->store, base, l->despite, err);
    if (!s && l->prepare) s = l->prepare(l->context, base, write_queue, &proposal, err);
    if (!s && l->edit) s = floe_draft_init(&proposal.draft, base->metadata, floe_store_env(l->store), err);
    if (!s && l->edit) s = l->edit(l->context, &proposal.draft, err);
    if (!s && proposal.draft.root) s = floe_draft_finish(&proposal.draft, &next, err);
    floe_draft_release(&proposal.draft);
    l->bytes_written = next ? floe_write_queue_bytes(write_queue) + next->text.len : 0;
    if (!s && next && !l->dry_run) s = publish(l, base, write_queue, next, &proposal, lost, err);
    floe_metadata_release(next);
    floe_index_free(proposal.index);
    if (!l->may_have_committed) floe_write_queue_discard(write_queue);
    return s;
}

static floe_status keep_trying(floe_commit_loop *l, floe_state **base, floe_write_queue *write_queue,
                               floe_error *err) {
    for (unsigned tries = 0; tries < FLOE_COMMIT_TRIES; tries++) {
        bool lost = false;
        floe_status s = try_once(l, *base, write_queue, &lost, err);
        /* Maintenance may have removed what the base refers to. */
        if (l->may_have_committed || !(lost || s == FLOE_EXPIRED || floe_is_damage(s))) return s;
        /* The first loss mostly means only that the store was behind. */
        if (tries) FLOE_TRY(floe_commit_back_off(floe_store_env(l->store), tries, err));
        floe_state *head;
        floe_error failure;
        if (floe_store_load_any_head(l->store, *base, &head, &failure)) return floe_error_copy(err, &failure);
        assert(head->metadata->number >= (*base)->metadata->number);
        bool moved = head->metadata != (*base)->metadata;
        floe_state_release(*base);
        *base = head;
        if (!lost && !moved) return s;
    }
    return floe_fail(err, FLOE_CONFLICT, "other writers committed first %d times in a row",
                     FLOE_COMMIT_TRIES);
}

floe_status floe_commit_loop_run(floe_commit_loop *l, floe_error *err) {
    FLOE_TRY(floe_parent_check_new(floe_store_catalog(l->store), &l->parent_check, err));
    floe_state *base = l->base ? floe_state_retain(l->base) : NULL;
    floe_pool *own_pool = NULL;
    floe_write_queue *write_queue = NULL;
    floe_state *known = floe_store_state(l->store);
    if (!l->dry_run) floe_parent_check_start(l->parent_check, (base ? base : known)->metadata);
    floe_state_release(known);
    floe_status s = base ? FLOE_OK : writable_head(l->store, l->despite, &base, err);
    if (!s && !l->pool) s = floe_store_waiting_pool(l->store, &own_pool, err);
    if (!s)
        s = floe_write_queue_new(l->dry_run ? NULL : floe_store_backend(l->store),
                                 l->pool ? l->pool : own_pool, &write_queue, err);
    if (!s) s = keep_trying(l, &base, write_queue, err);
    assert(!l->committed || (!s && !l->dry_run));
    floe_parent_check_free(l->parent_check);
    if (!s && !l->committed && !l->dry_run && !l->quiet) s = floe_store_mend_catalog(l->store, err);
    floe_write_queue_free(write_queue);
    floe_pool_free(own_pool);
    floe_state_release(base);
    return s;
}
