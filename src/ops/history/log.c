/* The log of a store, and of one path. */
#include "ops/history/diff.h"
#include "pack/path.h"
#include "table/resolve.h"

/* For a snapshot that another engine wrote. A vector that replaces another repeats its deletes. */
static floe_status count_from_standard_keys(const floe_snapshot *snapshot, floe_log_entry *entry,
                                            floe_error *err) {
    uint64_t dropped = 0, newly_deleted = 0, formerly_deleted = 0;
    FLOE_TRY(floe_snapshot_figure(snapshot, "added-records", &entry->added, err));
    FLOE_TRY(floe_snapshot_figure(snapshot, "deleted-records", &dropped, err));
    FLOE_TRY(floe_snapshot_figure(snapshot, "added-position-deletes", &newly_deleted, err));
    FLOE_TRY(floe_snapshot_figure(snapshot, "removed-position-deletes", &formerly_deleted, err));
    entry->removed = dropped + newly_deleted - floe_min(formerly_deleted, dropped + newly_deleted);
    return FLOE_OK;
}

static floe_status describe(const floe_snapshot *snapshot, floe_log_entry *entry, floe_error *err) {
    *entry = (floe_log_entry){.version = (uint64_t)snapshot->sequence_number,
                              .snapshot_id = snapshot->id,
                              .time_us = floe_snapshot_time_us(snapshot)};
    FLOE_TRY(floe_snapshot_summary(snapshot, "operation", &entry->operation, err));
    if (!entry->operation) entry->operation = "overwrite";
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_MESSAGE, &entry->message, err));
    FLOE_TRY(count_from_standard_keys(snapshot, entry, err));
    FLOE_TRY(floe_snapshot_figure(snapshot, FLOE_SUMMARY_ADDED, &entry->added, err));
    return floe_snapshot_figure(snapshot, FLOE_SUMMARY_REMOVED, &entry->removed, err);
}

floe_status floe_store_log(floe_store *store, floe_log_visitor visit, void *context, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_status s = FLOE_OK;
    for (const floe_snapshot *at = state->snapshot, *parent; !s && at; at = parent) {
        floe_log_entry entry;
        s = describe(at, &entry, err);
        if (!s) s = visit(context, &entry, err);
        parent = floe_metadata_snapshot(state->metadata, at->parent_id);
        if (!s && parent && parent->sequence_number >= at->sequence_number)
            s = floe_fail(err, FLOE_CORRUPT, "version %" PRIu64 " is not later than its parent",
                          entry.version);
    }
    floe_state_release(state);
    return s;
}

typedef struct {
    floe_store *store;
    const char *path;
    floe_state *later, *earlier; /* `later` is version 0 at the end */
} path_walk;

/* Compares `later` with the nearest ancestor that can be read, or else with the empty store. */
static floe_status compare_with_ancestor(path_walk *w, floe_commit_result *counts, floe_error *err) {
    floe_metadata *metadata = w->later->metadata;
    const floe_snapshot *parent = w->later->snapshot;
    floe_log_entry entry;
    floe_status s;
    FLOE_TRY(describe(parent, &entry, err));
    do {
        parent = floe_snapshot_parent(metadata, parent);
        floe_state_release(w->earlier);
        FLOE_TRY(floe_state_of(metadata, parent, &w->earlier, err));
        if (parent && !strcmp(entry.operation, "replace")) return FLOE_OK; /* it changes no file */
        s = floe_states_diff(w->store, w->earlier, w->later, &w->path, 1, floe_change_count, counts, err);
    } while (s == FLOE_UNSUPPORTED && parent);
    return s;
}

floe_status floe_store_log_path(floe_store *store, const char *path, floe_log_visitor visit, void *context,
                                floe_error *err) {
    path_walk w = {store, .path = path ? path : ""};
    floe_metadata *head = NULL;
    floe_buf folder = {0};
    floe_index *unused;
    floe_status s = floe_path_folder(w.path, &folder, err);
    if (!s) s = floe_store_newest_metadata(store, &head, err);
    if (!s) s = floe_ref_state(head, floe_decimal((int64_t)floe_store_version(store)), &w.later, err);
    if (!s) s = floe_state_index(store, w.later, &unused, err);
    while (!s && w.later->snapshot) {
        floe_commit_result counts = {0};
        floe_log_entry entry;
        s = floe_check_interrupt(floe_store_env(store), err);
        if (!s) s = compare_with_ancestor(&w, &counts, err);
        if (!s) s = describe(w.later->snapshot, &entry, err);
        entry.added = counts.added + counts.replaced;
        entry.removed = counts.removed + counts.replaced;
        if (!s && (entry.added || entry.removed)) s = visit(context, &entry, err);
        floe_state_release(w.later);
        w.later = w.earlier;
        w.earlier = NULL;
    }
    floe_state_release(w.later);
    floe_metadata_release(head);
    floe_buf_release(&folder);
    return s;
}
