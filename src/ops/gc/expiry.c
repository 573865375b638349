/* Works out when each snapshot stopped being some ref's, since a version's age counts from then.
 *
 * Mostly that is the time of its child. If a tag or a branch is deleted or moved in another way, floeberg
 * notes that release in a property, but another engine leaves no word. So its metadata files, which lack a
 * commit id, are compared with the ones before them, and the result is noted before they become stubs. */
#include "ops/gc/expiry.h"

#include "iceberg/timeline.h"
#include "table/properties.h"
#include "table/resolve.h"
#include "util/json.h"

#include <stdlib.h>

#define NEVER INT64_MAX
#define UNKNOWN INT64_MIN

static uint64_t found_ms(const floe_releases *releases, const floe_snapshot *snapshot) {
    return (uintptr_t)floe_map_get(&releases->times, (uint64_t)snapshot->id);
}

static uint64_t noted_ms(const floe_metadata *metadata, const floe_snapshot *snapshot) {
    char key[FLOE_RELEASED_KEY_SIZE];
    return floe_property_number(metadata, floe_released_key(snapshot->id, key));
}

static floe_status compare_refs(floe_releases *releases, const floe_metadata *before,
                                const floe_metadata *after, floe_error *err) {
    for (floe_ref ref = {0}; floe_metadata_next_ref(before, &ref);) {
        const floe_snapshot *now = floe_metadata_ref(after, ref.name, NULL);
        /* A commit on top of the snapshot has its own time. */
        if (now && (now->id == ref.snapshot->id || now->parent_id == ref.snapshot->id)) continue;
        if (!releases->first_witness) releases->first_witness = before->number;
        uintptr_t time_ms = floe_max((uint64_t)after->last_updated_ms, 1);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (!floe_map_put(&releases->times, (uint64_t)ref.snapshot->id, (void *)time_ms))
            return floe_no_memory(err);
    }
    return FLOE_OK;
}

/* A file that cannot be read any more tells nothing. */
static floe_status examine(floe_catalog *catalog, floe_releases *releases, uint64_t number, floe_error *err) {
    floe_metadata *before = NULL, *after;
    floe_status s = floe_catalog_load_old(catalog, number, &after, err);
    if (!s && after) s = floe_catalog_load_old(catalog, number - 1, &before, err);
    if (!s && before) s = compare_refs(releases, before, after, err);
    floe_metadata_release(before);
    floe_metadata_release(after);
    return floe_is_damage(s) || s == FLOE_UNSUPPORTED ? FLOE_OK : s;
}

floe_status floe_releases_find(floe_releases *releases, floe_store *store, const floe_metadata_files *listed,
                               uint64_t last, floe_error *err) {
    floe_catalog *catalog = floe_store_catalog(store);
    while (releases->examined < last) {
        uint64_t numbers[FLOE_CATALOG_BATCH];
        bool foreign[FLOE_CATALOG_BATCH];
        size_t count = 0;
        FLOE_TRY(floe_check_interrupt(floe_store_env(store), err));
        while (count < FLOE_CATALOG_BATCH && releases->examined < last) {
            uint64_t number = floe_metadata_files_next(listed, releases->examined);
            releases->examined = floe_min(number, last);
            if (number <= last) numbers[count++] = number;
        }
        FLOE_TRY(floe_catalog_find_foreign(catalog, numbers, count, foreign, err));
        for (size_t i = 0; i < count; i++)
            if (foreign[i]) FLOE_TRY(examine(catalog, releases, numbers[i], err));
    }
    return FLOE_OK;
}

floe_status floe_releases_note(void *context, floe_draft *draft, floe_error *err) {
    const floe_releases *releases = context;
    for (size_t i = 0; releases->times.count && i < draft->base->snapshot_count; i++) {
        const floe_snapshot *snapshot = &draft->base->snapshots[i];
        char key[FLOE_RELEASED_KEY_SIZE];
        uint64_t time_ms = found_ms(releases, snapshot);
        if (time_ms > noted_ms(draft->base, snapshot))
            FLOE_TRY(floe_draft_set_property(draft, floe_released_key(snapshot->id, key),
                                             floe_decimal((int64_t)time_ms), err));
    }
    return FLOE_OK;
}

/* A fast-forward makes these versions main's own history. */
static void keep_path_to_main(const floe_metadata *metadata, const floe_snapshot *head, int64_t *times) {
    const floe_snapshot *main = floe_metadata_ref(metadata, FLOE_MAIN_BRANCH, NULL), *at = head;
    while (main && at && at > main) at = floe_snapshot_parent(metadata, at);
    if (!main || at != main) return;
    for (at = head; at != main; at = floe_snapshot_parent(metadata, at))
        times[at - metadata->snapshots] = NEVER;
}

static void note_time(int64_t *slot, int64_t time_ms) {
    if (time_ms > *slot) *slot = time_ms;
}

static void find_times(const floe_metadata *metadata, const floe_releases *releases, int64_t *times) {
    const floe_snapshot *snapshots = metadata->snapshots;
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        uint64_t released = floe_max(found_ms(releases, &snapshots[i]), noted_ms(metadata, &snapshots[i]));
        const floe_snapshot *parent = floe_snapshot_parent(metadata, &snapshots[i]);
        times[i] = released ? (int64_t)floe_min(released, NEVER - 1) : UNKNOWN;
        if (parent) note_time(&times[parent - snapshots], snapshots[i].time_ms);
    }
    for (floe_ref ref = {0}; floe_metadata_next_ref(metadata, &ref);) {
        times[ref.snapshot - snapshots] = NEVER;
        if (ref.is_branch) keep_path_to_main(metadata, ref.snapshot, times);
    }
}

/* Only the log tells when another engine rolled main back. */
static floe_status note_logged_times(const floe_metadata *metadata, int64_t *times, floe_error *err) {
    json_t *log;
    FLOE_TRY(floe_timeline_parse(metadata, &log, err));
    for (size_t i = 1; i < json_array_size(log); i++) {
        const floe_snapshot *left = floe_metadata_snapshot(
            metadata, floe_json_integer(json_array_get(log, i - 1), "snapshot-id", FLOE_NO_SNAPSHOT));
        if (left)
            note_time(&times[left - metadata->snapshots],
                      floe_json_integer(json_array_get(log, i), "timestamp-ms", UNKNOWN));
    }
    json_decref(log);
    return FLOE_OK;
}

floe_status floe_expiry_choose(const floe_metadata *metadata, const floe_releases *releases,
                               int64_t before_ms, floe_map *out, floe_error *err) {
    size_t count = metadata->snapshot_count;
    int64_t *times = calloc(count + 1, sizeof *times);
    if (!times) return floe_no_memory(err);
    find_times(metadata, releases, times);
    floe_status s = note_logged_times(metadata, times, err);
    for (size_t i = 0; !s && i < count; i++) {
        /* No ref ever named it, or the file that told of that is gone. */
        if (times[i] == UNKNOWN)
            times[i] = i + 1 < count ? metadata->snapshots[i + 1].time_ms : metadata->snapshots[i].time_ms;
        if (times[i] < before_ms && !floe_map_put(out, (uint64_t)metadata->snapshots[i].id, out))
            s = floe_no_memory(err);
    }
    free(times);
    return s;
}
