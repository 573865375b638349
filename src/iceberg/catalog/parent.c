/* Checks that a commit's parent is the very file that the writer read, and that no later file exists.
 *
 * That the next number is free proves neither. The store may have been removed, made anew or restored from a
 * backup, and later files may lie behind a gap or under a compressed name. So the check reads the start of
 * the parent, the hint, and the two names under which a later file would hide. */
#include "iceberg/catalog/private.h"

#include <assert.h>
#include <stdlib.h>

enum { PARENT, HINT, BEHIND_GAP, COMPRESSED, PROBES };
/* A commit whose uploads take longer than this can afford one more round trip. */
enum { RECENT_US = 3000000 };

struct floe_parent_check {
    const floe_catalog *catalog;
    floe_metadata *parent;
    int64_t started_us;
    floe_probe probes[PROBES];
};

floe_status floe_parent_check_new(floe_catalog *catalog, floe_parent_check **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->catalog = catalog;
    return FLOE_OK;
}

static void cancel(floe_parent_check *check) {
    floe_probes_release(check->catalog->backend, check->probes, PROBES);
}

void floe_parent_check_free(floe_parent_check *check) {
    if (!check) return;
    cancel(check);
    floe_metadata_release(check->parent);
    free(check);
}

static void send_unless_recent(floe_parent_check *check) {
    int64_t now_us = floe_now_us(check->catalog->env);
    if (check->probes[PARENT].read.name && (uint64_t)now_us - (uint64_t)check->started_us < RECENT_US) return;
    cancel(check);
    check->started_us = now_us;
    floe_probe_identity(&check->probes[PARENT], check->parent);
    floe_probe_hint(&check->probes[HINT]);
    floe_probe_presence(&check->probes[BEHIND_GAP], check->parent->number + 2, false);
    floe_probe_presence(&check->probes[COMPRESSED], check->parent->number + 1, true);
    floe_probes_start(check->catalog->backend, check->probes, PROBES);
}

void floe_parent_check_start(floe_parent_check *check, floe_metadata *parent) {
    if (check->parent != parent) {
        cancel(check);
        floe_metadata_release(check->parent);
        check->parent = floe_metadata_retain(parent);
    }
    /* On a disk there is no round trip to hide, so the check waits for the last moment. */
    if (floe_backend_abilities(check->catalog->backend).remote) send_unless_recent(check);
}

static floe_status judge(floe_parent_check *check, floe_error *err) {
    floe_backend *backend = check->catalog->backend;
    const floe_probe *found = check->probes;
    uint64_t number = check->parent->number;
    FLOE_TRY(floe_probes_wait(backend, check->probes, PROBES, err));
    if (!floe_probe_matches(&found[PARENT], check->parent) ||
        floe_hint_parse(floe_probe_bytes(&found[HINT])) > number)
        return floe_fail(err, FLOE_CONFLICT, "another writer has committed to %s",
                         floe_quote(floe_backend_location(backend)));
    /* If the next file exists after all, the commit finds its name taken. */
    bool suspect = found[BEHIND_GAP].arrived || found[COMPRESSED].arrived;
    return suspect ? floe_numbers_look_past(backend, number, err) : FLOE_OK;
}

floe_status floe_parent_check_finish(floe_parent_check *check, const floe_metadata *next, floe_error *err) {
    assert(check->parent && next->number == check->parent->number + 1);
    (void)next;
    send_unless_recent(check);
    floe_status s = judge(check, err);
    cancel(check);
    return s;
}
