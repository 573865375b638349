/* The log of a store. */
#include "ops/history/log.h"

#include "iceberg/author.h"
#include "table/ancestry.h"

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

floe_status floe_log_describe(const floe_snapshot *snapshot, floe_log_entry *entry, floe_error *err) {
    *entry = (floe_log_entry){.version = (uint64_t)snapshot->sequence_number,
                              .snapshot_id = snapshot->id,
                              .time_us = floe_snapshot_time_us(snapshot)};
    FLOE_TRY(floe_snapshot_summary(snapshot, "operation", &entry->operation, err));
    if (!entry->operation) entry->operation = "overwrite";
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_MESSAGE, &entry->message, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_AUTHOR, &entry->author, err));
    FLOE_TRY(floe_snapshot_figure(snapshot, FLOE_SUMMARY_MERGED, &entry->merged, err));
    FLOE_TRY(count_from_standard_keys(snapshot, entry, err));
    FLOE_TRY(floe_snapshot_figure(snapshot, FLOE_SUMMARY_ADDED, &entry->added, err));
    return floe_snapshot_figure(snapshot, FLOE_SUMMARY_REMOVED, &entry->removed, err);
}

floe_status floe_store_log(floe_store *store, floe_log_visitor visit, void *context, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_status s = FLOE_OK;
    for (const floe_snapshot *at = state->snapshot, *parent; !s && at; at = parent) {
        floe_log_entry entry;
        s = floe_log_describe(at, &entry, err);
        if (!s) s = visit(context, &entry, err);
        parent = floe_metadata_snapshot(state->metadata, at->parent_id);
        if (!s && parent && parent->sequence_number >= at->sequence_number)
            s = floe_fail(err, FLOE_CORRUPT, "version %" PRIu64 " is not later than its parent",
                          entry.version);
    }
    floe_state_release(state);
    return s;
}
