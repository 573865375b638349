/* An open store: lends its parts, and moves it from version to version. */
#include "io/backend.h"
#include "table/properties.h"
#include "table/resolve.h"
#include "table/store_private.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MOST_THREADS = 256, WAITING_THREADS = 16 };

const floe_store_options *floe_store_settings(const floe_store *store) { return &store->options; }
const floe_tuning *floe_store_tuning(const floe_store *store) { return &store->tuning; }
const floe_storage *floe_store_storage(const floe_store *store) { return &store->storage; }
floe_content *floe_store_content(const floe_store *store) { return store->content; }
floe_listings *floe_store_listings(floe_store *store) { return &store->listings; }
floe_index_io *floe_store_index_io(floe_store *store) { return &store->index_io; }
floe_backend *floe_store_backend(const floe_store *store) { return store->backend; }
bool floe_store_is_remote(const floe_store *store) {
    return floe_backend_abilities(store->storage.cold).remote;
}
const char *floe_store_branch(const floe_store *store) { return store->branch; }

const char *floe_store_location(const floe_store *store) {
    return floe_backend_location(store->storage.cold);
}

floe_io_stats floe_store_io_stats(floe_store *store) {
    floe_io_stats stats = store->pretends ? (floe_io_stats){0} : floe_backend_io_stats(store->storage.cold);
    stats.requests += store->other_requests + store->content->open_packs.requests;
    stats.bytes_read += store->other_bytes + store->content->open_packs.bytes;
    return stats;
}

void floe_store_count_traffic(floe_store *store, floe_io_stats traffic) {
    store->other_requests += traffic.requests;
    store->other_bytes += traffic.bytes_read;
}

void floe_store_warn(const floe_store *store, const char *format, ...) {
    if (!store->options.warn) return;
    char text[2 * sizeof(floe_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    store->options.warn(store->options.context, text);
}

floe_status floe_store_report(const floe_store *store, const floe_progress *progress, floe_error *err) {
    if (store->options.progress) store->options.progress(store->options.context, progress);
    return floe_check_interrupt(&store->tuning.env, err);
}

unsigned floe_store_threads(const floe_store *store, bool remote) {
    /* Twice the processors, so that they stay busy while some threads wait for a disk. */
    uint64_t usual = floe_min(floe_max(2 * (uint64_t)floe_cpu_count(), remote ? 16 : 4), 64);
    return (unsigned)floe_min(store->options.threads ? store->options.threads : usual, MOST_THREADS);
}

floe_status floe_store_pool(const floe_store *store, unsigned threads, floe_pool **out, floe_error *err) {
    return floe_pool_new(store->tuning.no_threads ? 0 : threads, &store->tuning.env, out, err);
}

floe_status floe_store_waiting_pool(const floe_store *store, floe_pool **out, floe_error *err) {
    return floe_store_pool(store, WAITING_THREADS, out, err);
}

floe_status floe_store_pipeline(const floe_store *store, floe_pipeline_options options, floe_pipeline **out,
                                floe_error *err) {
    floe_pool *pool;
    *out = NULL;
    FLOE_TRY(floe_store_pool(store, floe_store_threads(store, floe_store_is_remote(store)), &pool, err));
    options.owns_pool = true;
    return floe_pipeline_new(pool, &options, out, err);
}

/* ---- Idle finders ---- */

static void free_finders(floe_finder *first) {
    for (floe_finder *next; first; first = next) {
        next = first->next_idle;
        floe_index_cursor_release(&first->cursor);
        floe_state_release(first->state);
        floe_buf_release(&first->floor);
        free(first);
    }
}

floe_finder *floe_store_idle_finder(floe_store *store, const floe_state *state) {
    floe_lock_enter(&store->lock);
    floe_finder *finder = !state || state == store->state ? store->idle_finders : NULL;
    if (finder) store->idle_finders = finder->next_idle;
    floe_lock_leave(&store->lock);
    return finder;
}

void floe_finder_give(floe_finder *finder) {
    if (!finder) return;
    floe_store *store = finder->store;
    floe_lock_enter(&store->lock);
    bool reusable = finder->cursor.stream && finder->state == store->state;
    finder->next_idle = reusable ? store->idle_finders : NULL;
    if (reusable) store->idle_finders = finder;
    floe_lock_leave(&store->lock);
    if (!reusable) free_finders(finder);
}

/* ---- The version ---- */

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
    floe_status s = floe_catalog_load(store->storage.catalog, known->metadata, 0, out, err);
    floe_state_release(known);
    return s;
}

floe_status floe_store_load_any_head(floe_store *store, const floe_state *since, floe_state **out,
                                     floe_error *err) {
    floe_metadata *head;
    bool is_branch;
    *out = NULL;
    FLOE_TRY(floe_catalog_load(store->storage.catalog, since->metadata, 0, &head, err));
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
    if (floe_catalog_load(store->storage.catalog, state->metadata, 0, &head, &failure))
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
                      "a purge, a repair or an upgrade has rewritten version %" PRIu64
                      ": open the store again",
                      floe_state_version(state));
    floe_metadata_release(head);
    return s;
}

/* Without the right to list, S3 denies the read of an object that is gone. */
floe_status floe_state_explain(floe_store *store, const floe_state *state, floe_status s, floe_error *err) {
    if (floe_is_damage(s) || s == FLOE_DENIED) FLOE_TRY(floe_state_check_kept(store, state, err));
    return s;
}

static floe_status explain_missing(void *store, floe_status failure, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_status s = floe_state_explain(store, state, failure, err);
    floe_state_release(state);
    return s;
}

floe_status floe_store_explained(floe_store *store, floe_backend *backend, floe_backend **out,
                                 floe_error *err) {
    return floe_backend_open_alias(backend, explain_missing, store, out, err);
}

void floe_store_advance(floe_store *store, floe_state *state) {
    floe_lock_enter(&store->lock);
    floe_state *old = store->state;
    floe_finder *stale = store->idle_finders;
    bool later = state->metadata->number > old->metadata->number;
    if (later) {
        store->state = floe_state_retain(state);
        store->idle_finders = NULL;
    }
    floe_lock_leave(&store->lock);
    if (!later) return;
    free_finders(stale);
    if (floe_property_number(old->metadata, FLOE_PURGE_EPOCH) !=
        floe_property_number(state->metadata, FLOE_PURGE_EPOCH))
        floe_pages_clear(&store->content->pages);
    floe_state_release(old);
    floe_storage_note_head(&store->storage, state->metadata);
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

void floe_store_close(floe_store *store) {
    if (!store) return;
    free_finders(store->idle_finders);
    floe_state_release(store->state);
    floe_content_free(store->content);
    floe_listings_release(&store->listings);
    floe_index_io_release(&store->index_io);
    floe_backend_close(store->backend);
    floe_storage_close(&store->storage);
    floe_lock_release(&store->lock);
    free(store->branch);
    free(store);
}
