/* Recovers tags and branches: takes the last that were written down, and moves branches along the snapshots
 * that came later. */
#include "ops/repair/refs.h"

#include "table/resolve.h"
#include "util/json.h"

#include <stdio.h>

typedef struct {
    json_t *refs;
    floe_map snapshots; /* by id */
    floe_findings *notes;
    bool failed; /* for lack of memory */
} recovery;

static int64_t id_of(const json_t *object) {
    return floe_json_integer(object, "snapshot-id", FLOE_NO_SNAPSHOT);
}

static int64_t parent_of(const json_t *snapshot) {
    return floe_json_integer(snapshot, "parent-snapshot-id", FLOE_NO_SNAPSHOT);
}

static int64_t version_of(const json_t *snapshot) {
    return floe_json_integer(snapshot, "sequence-number", 0);
}

static const json_t *find(const recovery *r, int64_t id) { return floe_map_get(&r->snapshots, (uint64_t)id); }

static bool has_type(const json_t *ref, const char *type) {
    return floe_view_equal(floe_view_of(floe_json_string(ref, "type")), floe_view_of(type));
}

static void set_ref(recovery *r, const char *name, int64_t id, bool is_tag) {
    is_tag &= strcmp(name, FLOE_MAIN_BRANCH) != 0;
    json_t *ref = json_pack("{sIss}", "snapshot-id", (json_int_t)id, "type", is_tag ? "tag" : "branch");
    r->failed |= json_object_set_new(r->refs, name, ref) != 0;
}

/* Returns whether main was among them. */
static bool take_stated(recovery *r, json_t *stated) {
    bool has_main = false;
    for (void *at = json_object_iter(stated); at; at = json_object_iter_next(stated, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *ref = json_object_iter_value(at);
        bool is_main = !strcmp(name, FLOE_MAIN_BRANCH);
        if (!strcmp(name, FLOE_CONTENT_TAG)) {
            /* In format 1 it may be a user's, which needs another name. */
            if (find(r, id_of(ref)) && !json_object_get(r->refs, name))
                set_ref(r, FLOE_CONTENT_TAG "_1", id_of(ref), has_type(ref, "tag"));
        } else if (find(r, id_of(ref)) && (is_main || !floe_ref_check_name(name, NULL))) {
            set_ref(r, name, id_of(ref), has_type(ref, "tag"));
            has_main |= is_main;
        } else if (!is_main) {
            floe_findings_add(r->notes, FLOE_FINDING_HISTORY, floe_view_of(""),
                              "the damaged metadata has the tag or branch %s, but not its version",
                              floe_quote(name));
        }
    }
    return has_main;
}

/* The branch whose head is `id`, main before others, or NULL. */
static const char *branch_at(recovery *r, int64_t id, int64_t version) {
    const char *found = NULL;
    size_t count = 0;
    for (void *at = json_object_iter(r->refs); at; at = json_object_iter_next(r->refs, at)) {
        const json_t *ref = json_object_iter_value(at);
        if (id_of(ref) != id || !has_type(ref, "branch")) continue;
        if (!count++ || !strcmp(json_object_iter_key(at), FLOE_MAIN_BRANCH)) found = json_object_iter_key(at);
    }
    if (count > 1)
        floe_findings_add(r->notes, FLOE_FINDING_HISTORY, floe_view_of(""),
                          "version %" PRId64 " was put on the branch %s, but may belong to another", version,
                          floe_quote(found));
    return found;
}

static void follow(recovery *r, const json_t *snapshot, const char *branch, bool knows_refs) {
    if (!branch)
        branch = knows_refs && json_object_get(r->refs, FLOE_MAIN_BRANCH)
                     ? branch_at(r, parent_of(snapshot), version_of(snapshot))
                     : FLOE_MAIN_BRANCH;
    if (branch && !has_type(json_object_get(r->refs, branch), "tag"))
        set_ref(r, branch, id_of(snapshot), false);
}

/* A version that neither a ref nor a child leads to had a name, which is lost. */
static void name_the_rest(recovery *r, const json_t *adopted, int64_t settled) {
    floe_map reached = {0};
    for (void *at = json_object_iter(r->refs); at; at = json_object_iter_next(r->refs, at))
        r->failed |= !floe_map_put(&reached, (uint64_t)id_of(json_object_iter_value(at)), r);
    for (size_t i = 0; i < json_array_size(adopted); i++) {
        const json_t *snapshot = json_array_get(adopted, i);
        char name[32];
        r->failed |= !floe_map_put(&reached, (uint64_t)parent_of(snapshot), r);
        snprintf(name, sizeof name, "recovered-%" PRId64, version_of(snapshot));
        if (version_of(snapshot) <= settled || floe_map_get(&reached, (uint64_t)id_of(snapshot)) ||
            json_object_get(r->refs, name))
            continue;
        set_ref(r, name, id_of(snapshot), false);
        floe_findings_add(r->notes, FLOE_FINDING_HISTORY, floe_view_of(""),
                          "version %" PRId64 " has lost its name, and is now the branch '%s'",
                          version_of(snapshot), name);
    }
    floe_map_release(&reached);
}

/* Logs the versions that main has had since the last entry. */
static void extend_log(recovery *r, json_t *root, const json_t *head) {
    if (!json_is_array(json_object_get(root, "snapshot-log")))
        r->failed |= json_object_set_new(root, "snapshot-log", json_array()) != 0;
    json_t *log = json_object_get(root, "snapshot-log");
    size_t end = json_array_size(log);
    const json_t *last = json_array_get(log, end - 1);
    int64_t logged = version_of(find(r, id_of(last))), logged_ms = floe_json_integer(last, "timestamp-ms", 0);
    for (int64_t later = INT64_MAX; version_of(head) > logged && version_of(head) < later;) {
        int64_t time_ms = floe_json_integer(head, "timestamp-ms", 0);
        json_t *entry =
            json_pack("{sIsI}", "timestamp-ms", (json_int_t)(time_ms > logged_ms ? time_ms : logged_ms),
                      "snapshot-id", (json_int_t)id_of(head));
        r->failed |= json_array_insert_new(log, end, entry) != 0;
        later = version_of(head);
        head = find(r, parent_of(head));
    }
}

floe_status floe_refs_recover(json_t *root, const json_t *adopted, const json_t *branches,
                              const floe_metadata_remains *remains, floe_findings *notes, floe_error *err) {
    if (!json_is_object(json_object_get(root, "refs")) && json_object_set_new(root, "refs", json_object()))
        return floe_no_memory(err);
    recovery r = {.refs = json_object_get(root, "refs"), .notes = notes};
    const json_t *snapshots = json_object_get(root, "snapshots");
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        json_t *snapshot = json_array_get(snapshots, i);
        r.failed |= !floe_map_put(&r.snapshots, (uint64_t)id_of(snapshot), snapshot);
    }
    /* The refs that were written down account for the versions up to this one. */
    int64_t settled = 0;
    json_t *stated = json_object_get(remains->members, "refs");
    if (take_stated(&r, stated))
        for (void *at = json_object_iter(stated); at; at = json_object_iter_next(stated, at))
            settled = (int64_t)floe_max((uint64_t)settled,
                                        (uint64_t)version_of(find(&r, id_of(json_object_iter_value(at)))));
    for (size_t i = json_array_size(adopted); i--;)
        if (version_of(json_array_get(adopted, i)) > settled)
            follow(&r, json_array_get(adopted, i), json_string_value(json_array_get(branches, i)),
                   remains->whole || settled);
    if (!json_object_get(r.refs, FLOE_MAIN_BRANCH) && json_array_size(adopted))
        set_ref(&r, FLOE_MAIN_BRANCH, id_of(json_array_get(adopted, 0)), false);
    name_the_rest(&r, adopted, settled);

    const json_t *head = find(&r, id_of(json_object_get(r.refs, FLOE_MAIN_BRANCH)));
    if (head) {
        r.failed |= json_object_set_new(root, "current-snapshot-id", json_integer(id_of(head))) != 0;
        extend_log(&r, root, head);
    }
    floe_map_release(&r.snapshots);
    return r.failed ? floe_no_memory(err) : FLOE_OK;
}
