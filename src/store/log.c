/* A store's history. */
#include "store/store.h"
#include "util/text.h"

/* Leaves `*out` alone if the summary has no such number. */
static floe_status number_in(const floe_snapshot *snapshot, const char *key, uint64_t *out, floe_error *err) {
    const char *text;
    uint64_t number;
    FLOE_TRY(floe_snapshot_summary(snapshot, key, &text, err));
    if (text && floe_parse_decimal(floe_view_of(text), &number)) *out = number;
    return FLOE_OK;
}

/* For a snapshot that another engine wrote. A vector that replaces another repeats its deletes. */
static floe_status count_from_standard_keys(const floe_snapshot *snapshot, floe_log_entry *entry,
                                            floe_error *err) {
    uint64_t dropped = 0, newly_deleted = 0, formerly_deleted = 0;
    FLOE_TRY(number_in(snapshot, "added-records", &entry->added, err));
    FLOE_TRY(number_in(snapshot, "deleted-records", &dropped, err));
    FLOE_TRY(number_in(snapshot, "added-position-deletes", &newly_deleted, err));
    FLOE_TRY(number_in(snapshot, "removed-position-deletes", &formerly_deleted, err));
    entry->removed = dropped + newly_deleted - floe_min(formerly_deleted, dropped + newly_deleted);
    return FLOE_OK;
}

static floe_status describe(const floe_snapshot *snapshot, floe_log_entry *entry, floe_error *err) {
    *entry = (floe_log_entry){.version = (uint64_t)snapshot->sequence_number,
                              .snapshot_id = snapshot->id,
                              .time_us = (int64_t)((uint64_t)snapshot->time_ms * 1000)};
    FLOE_TRY(floe_snapshot_summary(snapshot, "operation", &entry->operation, err));
    if (!entry->operation) entry->operation = "overwrite";
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_MESSAGE, &entry->message, err));
    FLOE_TRY(count_from_standard_keys(snapshot, entry, err));
    FLOE_TRY(number_in(snapshot, FLOE_SUMMARY_ADDED, &entry->added, err));
    return number_in(snapshot, FLOE_SUMMARY_REMOVED, &entry->removed, err);
}

floe_status floe_store_log(floe_store *store,
                           floe_status (*visit)(void *context, const floe_log_entry *entry, floe_error *err),
                           void *context, floe_error *err) {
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
