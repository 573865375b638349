/* Versions: finding one, moving a store to it, and getting its index. */
#include "iceberg/schema.h"
#include "io/cache/notes.h"
#include "table/properties.h"
#include "table/reader.h"
#include "table/resolve.h"
#include "table/rows.h"
#include "util/text.h"

#include <stdlib.h>

floe_status floe_state_of(floe_metadata *metadata, const floe_snapshot *snapshot, floe_state **out,
                          floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_state){.references = 1, .metadata = floe_metadata_retain(metadata), .snapshot = snapshot};
    return FLOE_OK;
}

floe_status floe_state_new(floe_metadata *metadata, const char *at, bool *is_branch, floe_state **out,
                           floe_error *err) {
    const floe_snapshot *snapshot;
    bool branch;
    *out = NULL;
    FLOE_TRY(floe_ref_resolve(metadata, at, &branch, &snapshot, err));
    FLOE_TRY(floe_state_of(metadata, snapshot, out, err));
    (*out)->refused_schema = branch && floe_metadata_check_schema(metadata, NULL);
    if (is_branch) *is_branch = branch;
    return FLOE_OK;
}

floe_status floe_state_check_schema(const floe_state *state, floe_error *err) {
    return state->refused_schema ? floe_metadata_check_schema(state->metadata, err) : FLOE_OK;
}

floe_state *floe_state_retain(floe_state *state) {
    state->references++;
    return state;
}

void floe_state_release(floe_state *state) {
    if (!state || --state->references) return;
    floe_index_free(state->stored_index);
    floe_index_free(state->rebuilt_index);
    floe_metadata_release(state->metadata);
    free(state);
}

floe_state *floe_store_state(floe_store *store) {
    floe_lock_enter(&store->lock);
    floe_state *state = floe_state_retain(store->state);
    floe_lock_leave(&store->lock);
    return state;
}

uint64_t floe_store_version(floe_store *store) {
    floe_lock_enter(&store->lock);
    uint64_t version = floe_state_version(store->state);
    floe_lock_leave(&store->lock);
    return version;
}

void floe_store_identity(floe_store *store, char out[FLOE_IDENTITY_SIZE]) {
    floe_state *state = floe_store_state(store);
    floe_version_identity(state->metadata, state->snapshot, out);
    floe_state_release(state);
}

const char *floe_store_ref(floe_store *store, const char *ref, char own[FLOE_DECIMAL_SIZE]) {
    return ref ? ref : floe_decimal_into(own, (int64_t)floe_store_version(store));
}

floe_status floe_store_newest_metadata(floe_store *store, floe_metadata **out, floe_error *err) {
    floe_state *known = floe_store_state(store);
    floe_status s = floe_catalog_load(store->catalog, known->metadata, 0, out, err);
    floe_state_release(known);
    return s;
}

floe_status floe_store_load_any_head(floe_store *store, const floe_state *since, floe_state **out,
                                     floe_error *err) {
    floe_metadata *head;
    bool is_branch;
    *out = NULL;
    FLOE_TRY(floe_catalog_load(store->catalog, since->metadata, 0, &head, err));
    floe_metadata_ref(head, store->branch, &is_branch);
    floe_status s =
        is_branch || !strcmp(store->branch, FLOE_MAIN_BRANCH)
            ? floe_state_new(head, store->branch, NULL, out, err)
            : floe_fail(err, FLOE_NOT_FOUND, "the branch %s has been deleted", floe_quote(store->branch));
    floe_metadata_release(head);
    return s;
}

floe_status floe_store_load_head(floe_store *store, const floe_state *since, floe_state **out,
                                 floe_error *err) {
    FLOE_TRY(floe_store_load_any_head(store, since, out, err));
    floe_status s = floe_state_check_schema(*out, err);
    if (s) {
        floe_state_release(*out);
        *out = NULL;
    }
    return s; // NOLINT(clang-analyzer-unix.Malloc): it cannot count references
}

/* A purge changes only the index of a version that had no more of a file than its tombstone. */
static bool index_differs(const floe_snapshot *a, const floe_snapshot *b) {
    const char *first, *second;
    return !floe_snapshot_summary(a, FLOE_SUMMARY_INDEX, &first, NULL) &&
           !floe_snapshot_summary(b, FLOE_SUMMARY_INDEX, &second, NULL) &&
           !floe_view_equal(floe_view_of(first), floe_view_of(second));
}

floe_status floe_state_check_kept(floe_store *store, const floe_state *state, floe_error *err) {
    floe_metadata *head;
    floe_error failure;
    if (!state->snapshot) return FLOE_OK;
    if (floe_catalog_load(store->catalog, state->metadata, 0, &head, &failure))
        return failure.status == FLOE_CONFLICT ? floe_error_copy(err, &failure) : FLOE_OK;
    const floe_snapshot *now = floe_metadata_snapshot(head, state->snapshot->id);
    const char *before, *after;
    floe_status s = FLOE_OK;
    if (!now)
        s = floe_fail(err, FLOE_EXPIRED,
                      "version %" PRIu64
                      " has expired, and gc has removed it: move on to the newest, and tag the "
                      "versions that must stay",
                      floe_state_version(state));
    else if ((!floe_snapshot_manifest_list(state->snapshot, &before, NULL) &&
              !floe_snapshot_manifest_list(now, &after, NULL) && strcmp(before, after)) ||
             (floe_property_differs(state->metadata, head, FLOE_PURGE_EPOCH) &&
              index_differs(state->snapshot, now)))
        s = floe_fail(err, FLOE_EXPIRED,
                      "a purge or a repair has rewritten version %" PRIu64 ": open the store again",
                      floe_state_version(state));
    floe_metadata_release(head);
    return s;
}

void floe_store_advance(floe_store *store, floe_state *state) {
    floe_lock_enter(&store->lock);
    floe_state *old = store->state;
    floe_reader *stale = store->idle_readers;
    bool later = state->metadata->number > old->metadata->number;
    if (later) {
        store->state = floe_state_retain(state);
        store->idle_readers = NULL;
    }
    floe_lock_leave(&store->lock);
    if (!later) return;
    floe_readers_free(stale);
    floe_state_release(old);
    floe_hot_tier_advance(store->tiered, floe_property_number(state->metadata, FLOE_PURGE_EPOCH));
    floe_hot_tier_remember(&store->tier, floe_store_location(store), state->metadata->number);
}

floe_status floe_store_refresh(floe_store *store, floe_error *err) {
    if (!store->branch) return FLOE_OK;
    floe_state *since = floe_store_state(store), *head;
    floe_status s = floe_store_load_head(store, since, &head, err);
    if (!s) floe_store_advance(store, head);
    floe_state_release(head);
    floe_state_release(since); // NOLINT(clang-analyzer-unix.Malloc): it cannot count references
    return s;
}

/* Threads may make an index at the same time. The first one's is kept. */
static floe_index *publish(_Atomic(floe_index *) *slot, floe_index *index) {
    floe_index *first = NULL;
    if (atomic_compare_exchange_strong(slot, &first, index)) return index;
    floe_index_free(index);
    return first;
}

static floe_status load_index(floe_index_home *home, const floe_state *state, floe_index **out,
                              floe_error *err) {
    const char *root = NULL;
    FLOE_TRY(floe_state_check_schema(state, err));
    if (state->snapshot) FLOE_TRY(floe_snapshot_summary(state->snapshot, FLOE_SUMMARY_INDEX, &root, err));
    if (state->snapshot && !root) return floe_fail(err, FLOE_NOT_FOUND, "another engine wrote this version");
    return floe_index_load(home, root, out, err);
}

floe_status floe_state_read_index_through(
    floe_store *store, const floe_state *state, floe_backend *backend, floe_progress *done,
    floe_status (*visit)(void *context, floe_index *index, floe_error *err), void *context, floe_error *err) {
    floe_index_home home;
    floe_index *index = NULL;
    floe_index_home_init(&home, &store->tuning.world, store->tuning.index);
    home.backend = backend;
    floe_status s = load_index(&home, state, &index, err);
    if (!s) s = floe_index_read_through(index, done, err);
    if (!s && visit) s = visit(context, index, err);
    floe_index_free(index);
    floe_index_home_release(&home);
    return s;
}

floe_status floe_state_stored_index(floe_store *store, floe_state *state, floe_index **out, floe_error *err) {
    if ((*out = state->stored_index)) return FLOE_OK;
    FLOE_TRY(load_index(&store->index_home, state, out, err));
    *out = publish(&state->stored_index, *out);
    return FLOE_OK;
}

floe_status floe_state_heal(floe_store *store, floe_state *state, floe_index **index,
                            const floe_error *failure, floe_error *err) {
    if (failure->status == FLOE_DENIED) FLOE_TRY(floe_state_check_kept(store, state, err));
    if (!floe_is_damage(failure->status) || (*index && *index == state->rebuilt_index))
        return floe_error_copy(err, failure);
    floe_index *rebuilt = state->rebuilt_index;
    if (!rebuilt) {
        FLOE_TRY(floe_state_check_kept(store, state, err));
        floe_store_warn(store, "rebuilding the index of version %" PRIu64 " from its packs: %s",
                        floe_state_version(state), failure->message);
        floe_status s = floe_rows_build_index(store, state, NULL, &rebuilt, err);
        /* FLOE_NOT_FOUND would tell the caller that its file does not exist. */
        if (s) return floe_wrap(err, s == FLOE_NOT_FOUND ? FLOE_CORRUPT : s, "cannot rebuild the index");
        rebuilt = publish(&state->rebuilt_index, rebuilt);
    }
    *index = rebuilt;
    return FLOE_OK;
}

floe_status floe_state_index(floe_store *store, floe_state *state, floe_index **out, floe_error *err) {
    floe_error failure;
    if ((*out = state->rebuilt_index) || !floe_state_stored_index(store, state, out, &failure))
        return FLOE_OK;
    return floe_state_heal(store, state, out, &failure, err);
}
