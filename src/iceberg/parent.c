/* Reads the start of the parent, the hint, and the two names under which a later file would hide. */
#include "iceberg/parent.h"

#include "iceberg/hint.h"

enum { PARENT, HINT, BEHIND_GAP, COMPRESSED };
/* A commit whose uploads take longer than this can afford one more round trip. */
enum { RECENT_US = 3000000 };

void floe_parent_proof_cancel(floe_parent_proof *proof) {
    floe_lookups_release(proof->backend, proof->lookups, FLOE_PARENT_LOOKUPS);
    floe_metadata_release(proof->parent);
    proof->parent = NULL;
}

static void start_unless_recent(floe_parent_proof *proof, floe_metadata *parent) {
    int64_t now_us = floe_now_us(proof->world);
    if (proof->parent == parent && (uint64_t)now_us - (uint64_t)proof->started_us < RECENT_US) return;
    floe_parent_proof_cancel(proof);
    proof->parent = floe_metadata_retain(parent);
    proof->started_us = now_us;
    floe_lookup_identity(&proof->lookups[PARENT], parent);
    floe_lookup_hint(&proof->lookups[HINT]);
    floe_lookup_presence(&proof->lookups[BEHIND_GAP], parent->number + 2, false);
    floe_lookup_presence(&proof->lookups[COMPRESSED], parent->number + 1, true);
    floe_lookups_start(proof->backend, proof->lookups, FLOE_PARENT_LOOKUPS);
}

/* On a disk there is no round trip to hide, so the proof waits for the last moment. */
void floe_parent_proof_start(floe_parent_proof *proof, floe_metadata *parent) {
    if (floe_backend_abilities(proof->backend).remote) start_unless_recent(proof, parent);
}

static floe_status judge(floe_parent_proof *proof, floe_error *err) {
    const floe_lookup *found = proof->lookups;
    uint64_t number = proof->parent->number;
    FLOE_TRY(floe_lookups_wait(proof->backend, proof->lookups, FLOE_PARENT_LOOKUPS, err));
    if (!floe_lookup_matches(&found[PARENT], proof->parent) ||
        floe_hint_parse(floe_lookup_bytes(&found[HINT])) > number)
        return floe_fail(err, FLOE_CONFLICT, "another writer has committed to %s",
                         floe_quote(floe_backend_location(proof->backend)));
    /* If the next file exists after all, the commit finds its name taken. */
    bool suspect = found[BEHIND_GAP].arrived || found[COMPRESSED].arrived;
    return suspect ? floe_versions_look_past(proof->backend, number, err) : FLOE_OK;
}

floe_status floe_parent_proof_finish(floe_parent_proof *proof, floe_metadata *parent, floe_error *err) {
    start_unless_recent(proof, parent);
    floe_status s = judge(proof, err);
    floe_parent_proof_cancel(proof);
    return s;
}
