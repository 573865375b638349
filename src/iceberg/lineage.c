/* Compares the head with an earlier one, by the commit id under the earlier number and by their snapshots. */
#include "iceberg/lineage.h"

#include "iceberg/metadata_text.h"
#include "iceberg/stubs.h"
#include "iceberg/versions.h"
#include "io/backend.h"

static bool snapshots_agree(const floe_metadata *held, const floe_metadata *head) {
    for (size_t i = held->snapshot_count; i--;) {
        const floe_snapshot *same = floe_metadata_snapshot_at(head, held->snapshots[i].sequence_number);
        if (same && same->id != held->snapshots[i].id) return false;
    }
    return head->last_sequence_number >= held->last_sequence_number;
}

/* A file that is gone or damaged tells nothing, and neither does a stub without a commit id. */
static floe_status find_other_commit(floe_backend *backend, const floe_metadata *held, bool *other,
                                     floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE], commit_id[FLOE_COMMIT_ID_SIZE];
    floe_buf text = {0};
    floe_status s =
        floe_backend_get(backend, floe_version_name(held->number, name), 0, FLOE_METADATA_MAX, &text, err);
    if (!s) s = floe_metadata_read_commit_id(floe_buf_view(&text), name, commit_id, err);
    if (!s)
        *other = *commit_id ? strcmp(commit_id, held->commit_id) != 0
                            : text.len > FLOE_STUB_MAX &&
                                  !floe_view_equal(floe_buf_view(&text), floe_buf_view(&held->text));
    floe_buf_release(&text);
    return s == FLOE_CORRUPT || floe_version_is_absent(backend, s) ? FLOE_OK : s;
}

floe_status floe_lineage_check(floe_backend *backend, const floe_metadata *held, const floe_metadata *head,
                               bool in_place, floe_error *err) {
    bool foreign = strcmp(head->uuid, held->uuid) != 0;
    bool other = foreign || head->number <= held->number || !snapshots_agree(held, head);
    if (!other && !in_place) FLOE_TRY(find_other_commit(backend, held, &other, err));
    if (!other) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "the store at %s has been replaced by %s since it was opened: open it again",
                     floe_quote(floe_backend_location(backend)), foreign ? "another" : "an earlier copy");
}
