/* Works out when each snapshot stopped being some ref's. */
#include "ops/gc/expiry.h"

#include "iceberg/timeline.h"
#include "table/resolve.h"
#include "util/json.h"

#include <stdlib.h>

#define NEVER INT64_MAX
#define UNKNOWN INT64_MIN

/* A fast-forward has to see that main's head is an ancestor of the branch. */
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
        uint64_t released = floe_released_ms(releases, metadata, &snapshots[i]);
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
