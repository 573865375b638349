/* Checks each version, and mends it, guesses it or gives it up.
 *
 * A version keeps its number if its manifests or its index tell exactly which files it held, and loses only
 * those whose bytes are gone. Otherwise it is guessed if it heads a branch, and given up if not. */
#include "ops/repair/versions.h"

#include "iceberg/location.h"
#include "ops/repair/guess.h"
#include "ops/repair/indexes.h"
#include "ops/repair/manifests.h"
#include "ops/repair/salvage.h"
#include "table/resolve.h"
#include "util/hash.h"

#include <stdlib.h>

typedef struct {
    const char *index; /* its root, or NULL unless that is sound */
    bool foreign, heads_branch, exact;
    bool unfiltered; /* it is a guess that heeds no vector */
} version_state;

typedef struct {
    floe_mending *m;
    floe_evidence *evidence;
    const floe_metadata *base;
    version_state *states;
    const floe_snapshot *head;
    floe_replacement replacement;
    uint64_t replaced; /* a hash of the manifests that `replacement` stands for, or 0 */
} run;

#define note(r, ...) floe_findings_add((r)->m->notes, FLOE_FINDING_HISTORY, floe_view_of(""), __VA_ARGS__)

static version_state *state_of(const run *r, const floe_snapshot *snapshot) {
    return &r->states[snapshot - r->base->snapshots];
}

/* ---- Live rows by an index ---- */

static floe_status note_live(void *live, const floe_entry *entry, floe_error *err) {
    return floe_row_set_add(live, entry, err);
}

/* Leaves those rows deleted that `live` lacks and, with `only_deleted`, that were deleted before. */
static floe_status delete_all_but(floe_part *part, const floe_bitmap *live, bool only_deleted,
                                  floe_error *err) {
    floe_bitmap *deleted = NULL;
    floe_status s = FLOE_OK;
    for (int64_t row = 0; !s && (uint64_t)row < part->pack->rows; row++)
        if (!floe_bitmap_contains(live, row) && (!only_deleted || floe_bitmap_contains(part->deleted, row)))
            s = floe_rows_add(&deleted, (uint64_t)row, err);
    floe_bitmap_free(part->deleted);
    part->deleted = deleted;
    return s;
}

static floe_status complete_from(run *r, const floe_snapshot *snapshot, const floe_row_set *live,
                                 floe_contents *contents, floe_error *err) {
    for (size_t i = 0; i < live->by_listing.cap; i++) {
        floe_part *part;
        if (!live->by_listing.slots[i].value) continue;
        FLOE_TRY(floe_contents_part(r->evidence, contents, live->by_listing.slots[i].key, &part, err));
        if (!part->vector.name && !contents->lacks[FLOE_DELETE_MANIFEST]) part->deletions_known = true;
        if (!part->pack->first_version) part->pack->first_version = snapshot->sequence_number;
        part->held = true;
    }
    FLOE_TRY(floe_packs_salvage(r->evidence, r->m->copies, err));
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) {
        if (!part->held || part->deletions_known) continue;
        FLOE_TRY(delete_all_but(part, floe_row_set_of(live, part->pack->id), false, err));
        part->deletions_known = true;
    }
    contents->lacks[FLOE_DATA_MANIFEST] = false;
    return FLOE_OK;
}

/* Fills in inspected contents from the manifests, and from the index where those do not suffice. */
static floe_status load(run *r, const floe_snapshot *snapshot, floe_contents *contents, bool all_vectors,
                        floe_error *err) {
    const char *root = state_of(r, snapshot)->index;
    FLOE_TRY(floe_contents_load(r->evidence, r->base, contents, all_vectors, err));
    if (!root || floe_contents_are_known(contents)) return FLOE_OK;
    floe_row_set live = {0};
    floe_status s = floe_indexes_visit(r->evidence, root, note_live, &live, err);
    if (!s) s = complete_from(r, snapshot, &live, contents, err);
    floe_row_set_release(&live);
    return s;
}

/* ---- Exact versions ---- */

/* 0 if all the manifests are sound. */
static uint64_t hash_of_unsound(const run *r, const floe_manifest_list *list) {
    uint64_t sum = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!floe_manifest_is_sound(r->evidence, &list->manifests[i]))
            sum += floe_hash(floe_view_of(list->manifests[i].path)) | 1;
    return sum;
}

static floe_status relist(run *r, const floe_snapshot *snapshot, const floe_manifest_list *old, bool is_new,
                          floe_error *err) {
    uint64_t lost = r->replacement.files_lost;
    r->m->counts.versions_mended++;
    r->m->needs_index |= r->replacement.moves_rows || !state_of(r, snapshot)->index;
    for (floe_ref ref = {0}; lost && floe_metadata_next_ref(r->base, &ref);)
        if (ref.snapshot == snapshot && strcmp(ref.name, r->m->branch))
            note(r, "the %s %s has lost %" PRIu64 " file%s", ref.is_branch ? "branch" : "tag",
                 floe_quote(ref.name), lost, lost == 1 ? "" : "s");
    /* A later repair may come upon the list, so all that it names must be there first. */
    FLOE_TRY(floe_write_queue_wait(r->m->copies, err));
    if (is_new) FLOE_TRY(floe_write_queue_wait(r->m->write_queue, err));
    return floe_manifests_relist(&r->replacement, snapshot, old, err);
}

static floe_status mend_if_exact(run *r, const floe_snapshot *snapshot, floe_contents *contents,
                                 floe_error *err) {
    version_state *state = state_of(r, snapshot);
    FLOE_TRY(floe_contents_inspect(r->evidence, r->base, snapshot, contents, err));
    uint64_t unsound = hash_of_unsound(r, &contents->list);
    state->exact = !unsound && !contents->lacks[FLOE_DATA_MANIFEST];
    if (state->exact) return FLOE_OK;
    if (state->foreign) {
        note(r, "version %" PRId64 " has files of another engine, and was left as it is",
             snapshot->sequence_number);
        return FLOE_OK;
    }
    /* Successive versions mostly share their damaged manifests, and so can share the new ones. */
    bool is_new = !unsound || unsound != r->replaced || snapshot == r->head;
    if (is_new) {
        FLOE_TRY(load(r, snapshot, contents, false, err));
        if (!floe_contents_are_known(contents)) return FLOE_OK;
        FLOE_TRY(floe_manifests_replace(&r->replacement, snapshot, contents, snapshot == r->head, err));
        r->replaced = unsound;
    }
    state->exact = true;
    return relist(r, snapshot, &contents->list, is_new, err);
}

/* ---- Guessed versions ---- */

static floe_status add_candidate(run *r, floe_contents *contents, uint64_t id, floe_error *err) {
    floe_part *part;
    FLOE_TRY(floe_contents_part(r->evidence, contents, id, &part, err));
    if (part->held) return FLOE_OK;
    /* If a vector of the version names the pack, the version holds it. */
    part->guessed = !part->vector.name;
    part->held = true;
    if (part->guessed) part->deletions_known = !contents->lacks[FLOE_DELETE_MANIFEST];
    return FLOE_OK;
}

static floe_status add_packs_of(run *r, const floe_snapshot *ancestor, floe_contents *contents,
                                floe_error *err) {
    floe_contents known = {0};
    floe_status s = floe_contents_inspect(r->evidence, r->base, ancestor, &known, err);
    if (!s) s = load(r, ancestor, &known, true, err);
    FLOE_EACH_VALUE (floe_part, earlier, &known.parts) {
        if (s || !earlier->held || (s = add_candidate(r, contents, earlier->pack->id, err))) continue;
        floe_part *part = floe_map_get(&contents->parts, earlier->pack->id);
        if (part->deletions_known) continue;
        part->inherited = true;
        part->deleted = earlier->deleted;
        earlier->deleted = NULL;
    }
    floe_contents_release(&known);
    return s;
}

static floe_status refuse_erased(const run *r, const char *name, floe_error *err) {
    return floe_fail(err, FLOE_DENIED,
                     "a purge was cut short, and nothing tells whether %s holds files that it erased, so "
                     "nothing was changed: delete %s to take such packs all the same, and then purge again",
                     name, floe_quote(r->evidence->unfinished_purge));
}

/* The packs of the last exact ancestor, and those that may have come since. */
static floe_status add_candidates(run *r, const floe_snapshot *snapshot, floe_contents *contents,
                                  floe_error *err) {
    floe_evidence *e = r->evidence;
    floe_map since = {0}; /* the versions after that ancestor */
    floe_status s = FLOE_OK;
    const floe_snapshot *ancestor = snapshot;
    do {
        if (!floe_map_put(&since, (uint64_t)ancestor->id, r)) s = floe_no_memory(err);
        ancestor = floe_snapshot_parent(r->base, ancestor);
    } while (!s && ancestor && !state_of(r, ancestor)->exact);
    if (!s && ancestor) s = add_packs_of(r, ancestor, contents, err);
    for (size_t i = 0; !s && i < e->objects.count && e->objects.items[i].kind == FLOE_ITEM_LISTING; i++) {
        floe_known_pack *pack;
        if ((s = floe_pack_get(e, e->objects.items[i].id, &pack, err))) break;
        const floe_snapshot *first = floe_metadata_snapshot_at(r->base, pack->first_version);
        if (!first && *e->unfinished_purge)
            s = refuse_erased(r, pack->name, err);
        else if (!first || floe_map_get(&since, (uint64_t)first->id) || (!ancestor && first < snapshot))
            s = add_candidate(r, contents, pack->id, err);
    }
    floe_map_release(&since);
    return s;
}

static floe_status note_choice(void *context, const floe_entry *file, bool sure, floe_error *err) {
    run *r = context;
    const floe_known_pack *pack = floe_map_get(&r->evidence->packs, file->pack);
    (void)err;
    if (sure || (floe_pack_is_damaged(pack) && !floe_bitmap_contains(pack->kept, (int64_t)file->row)))
        return FLOE_OK;
    r->m->counts.files_unsure++;
    floe_findings_add(r->m->notes, FLOE_FINDING_UNSURE, floe_view_of(file->path),
                      "it may have been deleted or replaced, or never committed");
    return FLOE_OK;
}

static floe_status guess(run *r, const floe_snapshot *snapshot, floe_contents *contents, floe_row_set *likely,
                         floe_error *err) {
    floe_evidence *e = r->evidence;
    char root[FLOE_INDEX_NAME_SIZE] = "";
    bool unfiltered = state_of(r, snapshot)->unfiltered;
    FLOE_TRY(floe_contents_inspect(e, r->base, snapshot, contents, err));
    FLOE_TRY(floe_contents_load(e, r->base, contents, true, err));
    if (contents->lacks[FLOE_DATA_MANIFEST]) FLOE_TRY(add_candidates(r, snapshot, contents, err));
    if (!unfiltered && r->m->history->bare) FLOE_TRY(floe_indexes_newest(e, root, err));
    if (*root) FLOE_TRY(floe_indexes_visit(e, root, note_live, likely, err));
    for (size_t i = 0; i < likely->by_listing.cap; i++) /* some of its packs may be missing */
        if (likely->by_listing.slots[i].value)
            FLOE_TRY(add_candidate(r, contents, likely->by_listing.slots[i].key, err));
    FLOE_TRY(floe_packs_salvage(e, r->m->copies, err));
    if (!unfiltered) FLOE_TRY(floe_guess_deletions(e, contents, err));
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) {
        part->entry_stays = part->vector_stays = false;
        FLOE_TRY(delete_all_but(part, floe_row_set_of(likely, part->pack->id), true, err));
    }
    bool is_head = snapshot == r->head;
    floe_choosing choosing = {likely, is_head ? note_choice : NULL, r, r->m->notes};
    FLOE_TRY(floe_guess_rows(e, contents, &choosing, err));
    FLOE_TRY(floe_manifests_replace(&r->replacement, snapshot, contents, is_head, err));
    r->m->guessed = r->replacement.moves_rows = true;
    if (unfiltered)
        note(r, "version %" PRId64 " has the newest content of every path, also of those that were deleted",
             snapshot->sequence_number);
    else
        note(r, "the files of version %" PRId64 " were worked out from the packs and deletion vectors",
             snapshot->sequence_number);
    return relist(r, snapshot, &(floe_manifest_list){0}, true, err);
}

static floe_status give_up(run *r, const floe_snapshot *snapshot, floe_error *err) {
    r->m->counts.versions_lost++;
    note(r, "version %" PRId64 " is lost: neither its manifests nor its index tell its files",
         snapshot->sequence_number);
    for (floe_ref ref = {0}; floe_metadata_next_ref(r->base, &ref);) {
        if (ref.snapshot != snapshot) continue;
        note(r, "the tag %s is lost with version %" PRId64, floe_quote(ref.name), snapshot->sequence_number);
        floe_draft_drop_ref(&r->m->draft, ref.name);
    }
    return floe_draft_drop_snapshot(&r->m->draft, snapshot, err);
}

/* ---- The whole ---- */

/* Makes the packs of all versions known. */
static floe_status inspect_all(run *r, const floe_metadata *metadata, floe_error *err) {
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        floe_contents contents = {0};
        floe_status s = floe_contents_inspect(r->evidence, metadata, &metadata->snapshots[i], &contents, err);
        r->states[i].foreign = contents.foreign;
        floe_contents_release(&contents);
        FLOE_TRY(s);
    }
    return FLOE_OK;
}

/* Counts of the objects that no version names, by kind. */
typedef struct {
    size_t all[FLOE_ITEM_KINDS];
    size_t late[FLOE_ITEM_KINDS]; /* stored after the last known commit */
} strays;

static floe_status count_strays(const run *r, strays *out, floe_error *err) {
    const floe_evidence *e = r->evidence;
    const floe_history *history = r->m->history;
    for (size_t i = 0; i < e->objects.count; i++) {
        const floe_item *item = &e->objects.items[i];
        char name[FLOE_ITEM_NAME_SIZE];
        char *path = floe_location_path(history->metadata->location, floe_item_name(item, name));
        if (!path) return floe_no_memory(err);
        bool stray = item->kind == FLOE_ITEM_LISTING ? !floe_map_get(&e->packs, item->id)
                                                     : !floe_manifest_is_known(e, path);
        free(path);
        out->all[item->kind] += stray;
        out->late[item->kind] += stray && item->modified_us >= history->complete_until_us;
    }
    return FLOE_OK;
}

/* Gives main a head for the packs of commits that have lost both their metadata and their list. */
static floe_status add_unknown_versions(run *r, floe_error *err) {
    const floe_evidence *e = r->evidence;
    floe_history *history = r->m->history;
    strays found = {0};
    if (history->incomplete) FLOE_TRY(count_strays(r, &found, err));
    size_t packs = found.all[FLOE_ITEM_LISTING];
    if (!packs) return FLOE_OK;
    history->bare = !history->metadata->snapshot_count;
    /* A writer that left no manifest never came to its commit, unless the damage is wider than that. */
    bool committed =
        found.late[FLOE_ITEM_MANIFEST] || (found.late[FLOE_ITEM_LISTING] && !found.all[FLOE_ITEM_INDEX]);
    if (!history->bare && (*e->unfinished_purge || !committed)) {
        note(r, "%zu pack%s that no version holds %s left out, as never committed", packs,
             packs == 1 ? "" : "s", packs == 1 ? "was" : "were");
        return FLOE_OK;
    }
    if ((r->states[0].unfiltered = history->bare && found.all[FLOE_ITEM_VECTORS]))
        FLOE_TRY(floe_history_add_unknown(history, e->env, "repair: all files, also deleted ones", err));
    return floe_history_add_unknown(history, e->env, "repair: files found in packs", err);
}

static floe_status check_index(run *r, const floe_snapshot *snapshot, floe_error *err) {
    version_state *state = state_of(r, snapshot);
    const char *root, *added, *lost;
    bool sound = false;
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &root, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_ADDED, &added, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_LOST, &lost, err));
    if (root) FLOE_TRY(floe_indexes_check(r->evidence, root, &sound, err));
    state->index = sound ? root : NULL;
    /* Another engine's version never had one. */
    r->m->needs_index |= !sound && !state->foreign && (root || added || lost);
    return FLOE_OK;
}

static floe_status start(run *r, floe_error *err) {
    floe_mending *m = r->m;
    /* Up to two unknown versions may follow the known ones. */
    if (!(r->states = calloc(m->history->metadata->snapshot_count + 2, sizeof *r->states)))
        return floe_no_memory(err);
    FLOE_TRY(inspect_all(r, m->history->metadata, err));
    FLOE_TRY(add_unknown_versions(r, err));
    r->base = m->history->metadata;
    r->head = floe_metadata_ref(r->base, m->branch, NULL);
    for (floe_ref ref = {0}; floe_metadata_next_ref(r->base, &ref);)
        state_of(r, ref.snapshot)->heads_branch |= ref.is_branch;
    for (size_t i = 0; i < r->base->snapshot_count; i++)
        FLOE_TRY(check_index(r, &r->base->snapshots[i], err));
    FLOE_TRY(floe_packs_salvage(r->evidence, m->copies, err));
    return floe_draft_init(&m->draft, r->base, r->evidence->env, err);
}

static floe_status mend_all(run *r, floe_error *err) {
    const floe_snapshot *first = r->base->snapshots, *end = first + r->base->snapshot_count;
    floe_status s = FLOE_OK;
    for (const floe_snapshot *snapshot = first; !s && snapshot < end; snapshot++) {
        floe_contents contents = {0};
        s = mend_if_exact(r, snapshot, &contents, err);
        floe_contents_release(&contents);
    }
    for (const floe_snapshot *snapshot = first; !s && snapshot < end; snapshot++) {
        const version_state *state = state_of(r, snapshot);
        floe_contents contents = {0};
        floe_row_set likely = {0};
        if (state->exact || state->foreign) continue;
        s = state->heads_branch || state->unfiltered ? guess(r, snapshot, &contents, &likely, err)
                                                     : give_up(r, snapshot, err);
        floe_row_set_release(&likely);
        floe_contents_release(&contents);
    }
    return s ? s : floe_salvage_tell(r->evidence, r->m->notes, &r->m->counts, err);
}

/* Forgets what an earlier try found out about its own versions. */
static void reset_packs(const floe_evidence *e) {
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        floe_bitmap_free(pack->held_by_head);
        pack->held_by_head = NULL;
        pack->given_row_id = 0;
    }
}

floe_status floe_mend_versions(floe_mending *m, floe_error *err) {
    run r = {m, m->evidence, .replacement = {m->evidence, &m->draft, .write_queue = m->write_queue}};
    reset_packs(m->evidence);
    floe_status s = start(&r, err);
    if (!s && (m->evidence->damage.sorter || m->history->rebuilt)) s = mend_all(&r, err);
    floe_manifest_list_release(&r.replacement.manifests);
    free(r.states);
    return s;
}
