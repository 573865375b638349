/* Reads the snapshot log. Parents would not do: a fast-forward brings in snapshots that are older than it. */
#include "iceberg/timeline.h"

#include "util/iso_time.h"
#include "util/json.h"

floe_status floe_timeline_parse(const floe_metadata *metadata, json_t **out, floe_error *err) {
    floe_buf array = {0};
    *out = NULL;
    floe_buf_byte(&array, '[');
    floe_buf_view_append(&array, metadata->snapshot_log);
    floe_buf_byte(&array, ']');
    floe_status s = floe_buf_status(&array, err);
    if (!s) s = floe_json_parse(floe_cursor_at(floe_buf_view(&array), "snapshot-log", 0), "it", out, err);
    floe_buf_release(&array);
    return s;
}

floe_status floe_timeline_find(const floe_metadata *metadata, int64_t time_ms, const floe_snapshot **out,
                               floe_error *err) {
    json_t *log;
    const floe_snapshot *oldest = floe_metadata_ref(metadata, FLOE_MAIN_BRANCH, NULL);
    if (!oldest) return floe_fail(err, FLOE_NOT_FOUND, "the store has no commit yet");
    /* Another engine may leave the log out. The loop then knows only the head. */
    int64_t since_ms = oldest->time_ms;
    FLOE_TRY(floe_timeline_parse(metadata, &log, err));
    for (size_t i = json_array_size(log); i--;) {
        const json_t *entry = json_array_get(log, i);
        const floe_snapshot *snapshot =
            floe_metadata_snapshot(metadata, floe_json_integer(entry, "snapshot-id", FLOE_NO_SNAPSHOT));
        if (!snapshot) break;
        oldest = snapshot;
        since_ms = floe_json_integer(entry, "timestamp-ms", snapshot->time_ms);
        if (since_ms <= time_ms) break;
    }
    json_decref(log);
    *out = oldest;
    if (since_ms <= time_ms) return FLOE_OK;
    if (oldest->parent_id == FLOE_NO_SNAPSHOT)
        return floe_fail(err, FLOE_NOT_FOUND, "there was no version at %s: the first is of %s",
                         floe_time_text(time_ms), floe_time_text(since_ms));
    return floe_fail(err, FLOE_EXPIRED,
                     "the history at %s has expired: give a time from %s on, or a tag or a version's number",
                     floe_time_text(time_ms), floe_time_text(since_ms));
}
