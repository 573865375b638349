/* Inspects every version, and goes to indexes and guesses where manifests and vectors fail. */
#include "ops/repair/survey.h"

#include "iceberg/fetch.h"
#include "iceberg/location.h"
#include "iceberg/manifest.h"
#include "ops/repair/guess.h"
#include "ops/repair/indexes.h"
#include "ops/repair/order.h"
#include "ops/repair/rows.h"
#include "table/resolve.h"
#include "util/hash.h"

#include <stdlib.h>

#define note(survey, ...)                                                                                    \
    floe_findings_add((survey)->notes, FLOE_FINDING_HISTORY, floe_view_of(""), __VA_ARGS__)

/* ---- Live rows by an index ---- */

static floe_status note_live(void *live, const floe_entry *entry, floe_error *err) {
    return floe_row_set_add(live, entry, err);
}

static floe_status complete_from(floe_survey *survey, const floe_snapshot *snapshot, const floe_row_set *live,
                                 floe_contents *contents, floe_error *err) {
    for (size_t i = 0; i < live->by_listing.cap; i++) {
        floe_part *part;
        if (!live->by_listing.slots[i].value) continue;
        FLOE_TRY(floe_contents_part(survey->evidence, contents, live->by_listing.slots[i].key, &part, err));
        if (!part->vector.name && !contents->lacks[FLOE_DELETE_MANIFEST]) part->deletions_known = true;
        if (!part->listing->first_version) part->listing->first_version = snapshot->sequence_number;
        part->held = true;
    }
    FLOE_TRY(floe_rows_gather(survey->evidence, err));
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) {
        if (!part->held || part->deletions_known) continue;
        const floe_known_listing *listing = part->listing;
        FLOE_TRY(floe_set_add_others(&part->deleted, floe_row_set_of(live, listing->id), listing->rows, err));
        part->deletions_known = true;
    }
    contents->lacks[FLOE_DATA_MANIFEST] = false;
    return FLOE_OK;
}

floe_status floe_survey_load(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *contents,
                             bool all_vectors, floe_error *err) {
    const char *root = floe_survey_of(survey, snapshot)->index;
    FLOE_TRY(floe_contents_load(survey->evidence, survey->base, contents, all_vectors, err));
    if (!root || floe_contents_are_known(contents)) return FLOE_OK;
    floe_row_set live = {0};
    floe_status s = floe_indexes_visit(survey->evidence, root, note_live, &live, err);
    if (!s) s = complete_from(survey, snapshot, &live, contents, err);
    floe_row_set_release(&live);
    return s;
}

floe_status floe_survey_read(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *out,
                             floe_error *err) {
    FLOE_TRY(floe_contents_inspect(survey->evidence, survey->base, snapshot, out, err));
    return floe_survey_load(survey, snapshot, out, true, err);
}

/* A version that only adds listings to an exact one, and has its damage, is exact too. The inspection has
 * held what it adds, unless that lies in an unreadable manifest. */
static floe_status settle(floe_survey *survey, const floe_snapshot *snapshot, uint64_t *last_damage,
                          floe_error *err) {
    floe_surveyed_version *version = floe_survey_of(survey, snapshot);
    const floe_snapshot *parent = floe_snapshot_parent(survey->base, snapshot);
    const char *operation;
    floe_contents contents = {0};
    uint64_t damage = 0;
    floe_status s = floe_snapshot_summary(snapshot, "operation", &operation, err);
    if (!s) s = floe_contents_inspect(survey->evidence, survey->base, snapshot, &contents, err);
    if (!s) damage = floe_contents_hash_unsound(survey->evidence, &contents);
    version->exact = damage && damage == *last_damage && parent && parent + 1 == snapshot &&
                     floe_survey_of(survey, parent)->exact &&
                     floe_view_equal(floe_view_of(operation), floe_view_of("append"));
    *last_damage = damage;
    if (!s && !version->exact && !(s = floe_survey_load(survey, snapshot, &contents, true, err)) &&
        (version->exact = floe_contents_are_known(&contents)))
        s = floe_contents_hold(&contents, err);
    floe_contents_release(&contents);
    return s;
}

/* ---- Guessed versions ---- */

static floe_status add_candidate(floe_survey *survey, floe_contents *contents, uint64_t id, floe_error *err) {
    floe_part *part;
    FLOE_TRY(floe_contents_part(survey->evidence, contents, id, &part, err));
    if (part->held) return FLOE_OK;
    /* If a vector of the version names the listing, the version holds it. */
    part->guessed = !part->vector.name;
    part->held = true;
    if (part->guessed) part->deletions_known = !contents->lacks[FLOE_DELETE_MANIFEST];
    return FLOE_OK;
}

static floe_status add_listings_of(floe_survey *survey, const floe_snapshot *ancestor,
                                   floe_contents *contents, floe_error *err) {
    floe_contents known = {0};
    floe_status s = floe_survey_read(survey, ancestor, &known, err);
    FLOE_EACH_VALUE (floe_part, earlier, &known.parts) {
        if (s || !earlier->held || (s = add_candidate(survey, contents, earlier->listing->id, err))) continue;
        floe_part *part = floe_map_get(&contents->parts, earlier->listing->id);
        if (part->deletions_known) continue;
        part->inherited = true;
        part->deleted = earlier->deleted;
        earlier->deleted = NULL;
    }
    floe_contents_release(&known);
    return s;
}

static floe_status refuse_erased(const floe_survey *survey, const char *name, floe_error *err) {
    return floe_fail(
        err, FLOE_DENIED,
        "a purge was cut short, and nothing tells whether %s holds files that it erased, so "
        "nothing was changed: delete %s to take such listings all the same, and then purge again",
        name, floe_quote(survey->evidence->unfinished_purge));
}

/* An upgrade leaves the old packs beside their listings until gc runs, and one that was killed leaves
 * listings beside the old packs. */
static floe_status is_of_other_format(const floe_survey *survey, uint64_t id, bool *out, floe_error *err) {
    const floe_evidence *e = survey->evidence;
    bool is_old_store = survey->history->metadata->format == 1, known, format_1;
    *out = false;
    if (survey->history->bare || floe_map_get(&e->listings, id)) return FLOE_OK;
    *out = !is_old_store && floe_inventory_find(&e->objects, FLOE_ITEM_PACK, id);
    if (*out || survey->history->format_unknown) return FLOE_OK;
    FLOE_TRY(floe_listing_peek(e, id, &known, &format_1, err));
    *out = known && format_1 != is_old_store;
    return FLOE_OK;
}

/* Where no version tells the format, an old pack counts only if it has not been converted. */
static void leave_out_converted(floe_contents *contents) {
    FLOE_EACH_VALUE (const floe_part, part, &contents->parts) {
        floe_part *old = floe_map_get(&contents->parts, part->listing->mirrored);
        if (!old || old == part || !old->guessed) continue;
        old->held = false;
        if (!old->converted_to || part->listing->object.stored_us < old->converted_to->object.stored_us)
            old->converted_to = part->listing;
    }
}

/* The listings of the last exact ancestor, and those that may have come since. */
static floe_status add_candidates(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *contents,
                                  floe_error *err) {
    floe_evidence *e = survey->evidence;
    floe_map since = {0}; /* the versions after that ancestor */
    floe_status s = FLOE_OK;
    const floe_snapshot *ancestor = snapshot;
    do {
        if (!floe_map_put(&since, (uint64_t)ancestor->id, survey)) s = floe_no_memory(err);
        ancestor = floe_snapshot_parent(survey->base, ancestor);
    } while (!s && ancestor && !floe_survey_of(survey, ancestor)->exact);
    if (!s && ancestor) s = add_listings_of(survey, ancestor, contents, err);
    for (const floe_item *item = e->objects.items; !s && item && item < e->objects.items + e->objects.count;
         item++) {
        char name[FLOE_ITEM_NAME_SIZE];
        bool is_other;
        if (item->kind != FLOE_ITEM_LISTING || (s = is_of_other_format(survey, item->id, &is_other, err)) ||
            is_other)
            continue;
        const floe_known_listing *listing = floe_map_get(&e->listings, item->id);
        const floe_snapshot *first =
            listing ? floe_metadata_snapshot_at(survey->base, listing->first_version) : NULL;
        if (!first && *e->unfinished_purge)
            s = refuse_erased(survey, floe_item_name(item, name), err);
        else if (!first || floe_map_get(&since, (uint64_t)first->id) || (!ancestor && first < snapshot))
            s = add_candidate(survey, contents, item->id, err);
    }
    floe_map_release(&since);
    return s;
}

static floe_status note_choice(void *evidence, const floe_entry *file, bool sure, floe_error *err) {
    floe_known_listing *listing = floe_map_get(&((floe_evidence *)evidence)->listings, file->listing);
    return sure ? FLOE_OK : floe_set_add(&listing->unsure, file->row, err);
}

floe_status floe_survey_decide(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *contents,
                               const floe_row_set *likely, floe_error *err) {
    floe_surveyed_version *version = floe_survey_of(survey, snapshot);
    floe_choosing choosing = {likely,           snapshot == survey->head ? note_choice : NULL,
                              survey->evidence, survey->notes,
                              version->branch,  version->unfiltered};
    FLOE_TRY(floe_guess_rows(survey->evidence, contents, &choosing, err));
    FLOE_TRY(floe_contents_hold(contents, err));
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) part->entry_stays = part->vector_stays = false;
    if (!(version->guessed = malloc(sizeof *contents))) return floe_no_memory(err);
    *version->guessed = *contents;
    *contents = (floe_contents){0};
    return FLOE_OK;
}

static floe_status guess(floe_survey *survey, const floe_snapshot *snapshot, floe_contents *contents,
                         floe_row_set *likely, floe_error *err) {
    floe_evidence *e = survey->evidence;
    char root[FLOE_INDEX_NAME_SIZE] = "";
    bool unfiltered = floe_survey_of(survey, snapshot)->unfiltered;
    FLOE_TRY(floe_contents_inspect(e, survey->base, snapshot, contents, err));
    FLOE_TRY(floe_contents_load(e, survey->base, contents, true, err));
    if (contents->lacks[FLOE_DATA_MANIFEST]) FLOE_TRY(add_candidates(survey, snapshot, contents, err));
    if (!unfiltered && survey->history->bare) FLOE_TRY(floe_indexes_newest(e, root, err));
    if (*root) FLOE_TRY(floe_indexes_visit(e, root, note_live, likely, err));
    for (size_t i = 0; i < likely->by_listing.cap; i++) /* some of its listings may be missing */
        if (likely->by_listing.slots[i].value)
            FLOE_TRY(add_candidate(survey, contents, likely->by_listing.slots[i].key, err));
    FLOE_TRY(floe_rows_gather(e, err));
    leave_out_converted(contents);
    if (!unfiltered) FLOE_TRY(floe_guess_deletions(e, contents, err));
    FLOE_EACH_VALUE (floe_part, part, &contents->parts)
        FLOE_TRY(floe_set_subtract(&part->deleted, floe_row_set_of(likely, part->listing->id), err));
    survey->guessed = true;
    if (unfiltered)
        note(survey,
             "version %" PRId64 " has the newest content of every path, also of those that were deleted",
             snapshot->sequence_number);
    else
        note(survey,
             "the files of version %" PRId64 " were worked out from the listings and deletion vectors",
             snapshot->sequence_number);
    return floe_survey_decide(survey, snapshot, contents, likely, err);
}

/* ---- Commits that have left no version ---- */

/* Counts of the objects that no version names, by kind. */
typedef struct {
    size_t all[FLOE_ITEM_KINDS];
    size_t late[FLOE_ITEM_KINDS]; /* stored after the last known commit */
} strays;

static floe_status look_for_new_entry(void *found, size_t index, const char *url, floe_avro_reader *reader,
                                      floe_error *err) {
    (void)index, (void)url;
    for (floe_avro_value *entry; !*(bool *)found;) {
        FLOE_TRY(floe_avro_reader_next(reader, &entry, err));
        if (!entry) break;
        *(bool *)found = !entry[FLOE_ENTRY_SEQUENCE_NUMBER].present;
    }
    return FLOE_OK;
}

/* Only a commit that makes a version leaves a sequence number to be inherited. A repair or an upgrade that
 * was killed has spelled them out. */
static floe_status is_of_new_version(const floe_evidence *e, const char *manifest, bool *out,
                                     floe_error *err) {
    *out = false;
    floe_status s = floe_fetch_avro(e->backend, &(floe_avro_object){.name = manifest}, 1,
                                    &floe_manifest_layout, false, look_for_new_entry, out, err);
    *out |= floe_is_unreadable(s);
    return floe_is_unreadable(s) ? FLOE_OK : s;
}

static floe_status count_strays(const floe_survey *survey, strays *out, floe_error *err) {
    const floe_evidence *e = survey->evidence;
    const floe_history *history = survey->history;
    for (size_t i = 0; i < e->objects.count; i++) {
        const floe_item *item = &e->objects.items[i];
        char name[FLOE_ITEM_NAME_SIZE];
        char *path = floe_location_path(history->metadata->location, floe_item_name(item, name));
        if (!path) return floe_no_memory(err);
        const floe_known_pack *pack = floe_pack_find(e, item->id, false);
        bool stray = item->kind == FLOE_ITEM_PACK      ? !pack || !pack->needed
                     : item->kind == FLOE_ITEM_LISTING ? !floe_map_get(&e->listings, item->id)
                                                       : !floe_manifest_is_known(e, path);
        bool is_other = false;
        free(path);
        if (stray && item->kind == FLOE_ITEM_LISTING)
            FLOE_TRY(is_of_other_format(survey, item->id, &is_other, err));
        if (is_other) continue;
        bool late = stray && item->modified_us >= history->complete_until_us;
        if (late && item->kind == FLOE_ITEM_MANIFEST && !out->late[item->kind])
            FLOE_TRY(is_of_new_version(e, name, &late, err));
        out->all[item->kind] += stray;
        out->late[item->kind] += late;
    }
    return FLOE_OK;
}

/* Gives main a head for the listings of commits that have lost both their metadata and their list. */
static floe_status add_unknown_versions(floe_survey *survey, floe_error *err) {
    const floe_evidence *e = survey->evidence;
    floe_history *history = survey->history;
    strays found = {0};
    if (history->incomplete) FLOE_TRY(count_strays(survey, &found, err));
    size_t listings = found.all[FLOE_ITEM_LISTING];
    if (!listings && (history->metadata->snapshot_count || !found.all[FLOE_ITEM_PACK])) return FLOE_OK;
    history->bare = !history->metadata->snapshot_count;
    /* A writer that left no manifest never came to its commit, unless the damage is wider than that. */
    bool committed =
        found.late[FLOE_ITEM_MANIFEST] || (found.late[FLOE_ITEM_LISTING] && !found.all[FLOE_ITEM_INDEX]);
    if (!history->bare && (*e->unfinished_purge || !committed)) {
        note(survey, "%zu listing%s that no version holds %s left out, as never committed", listings,
             listings == 1 ? "" : "s", listings == 1 ? "was" : "were");
        return FLOE_OK;
    }
    if ((survey->versions[0].unfiltered = history->bare && found.all[FLOE_ITEM_VECTORS]))
        FLOE_TRY(floe_history_add_unknown(history, e->env, "repair: all files, also deleted ones", err));
    return floe_history_add_unknown(history, e->env, "repair: files that were found", err);
}

/* ---- The whole ---- */

/* Makes the listings of all versions known. */
static floe_status inspect_all(floe_survey *survey, const floe_metadata *metadata, floe_error *err) {
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        floe_contents contents = {0};
        floe_status s =
            floe_contents_inspect(survey->evidence, metadata, &metadata->snapshots[i], &contents, err);
        survey->versions[i].foreign = contents.foreign;
        survey->versions[i].exact = !contents.foreign && !contents.has_bad_vector &&
                                    !contents.lacks[FLOE_DATA_MANIFEST] &&
                                    !contents.lacks[FLOE_DELETE_MANIFEST];
        floe_contents_release(&contents);
        FLOE_TRY(s);
    }
    return FLOE_OK;
}

static floe_status check_index(floe_survey *survey, const floe_snapshot *snapshot, floe_error *err) {
    floe_surveyed_version *version = floe_survey_of(survey, snapshot);
    const char *root, *added, *lost;
    bool sound = false;
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &root, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_ADDED, &added, err));
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_LOST, &lost, err));
    if (root) FLOE_TRY(floe_indexes_check(survey->evidence, root, &sound, err));
    version->index = sound ? root : NULL;
    /* Another engine's version never had one. */
    survey->needs_index |= !sound && !version->foreign && (root || added || lost);
    return FLOE_OK;
}

static void note_refs(floe_survey *survey) {
    survey->head = floe_metadata_ref(survey->base, survey->branch, NULL);
    for (floe_ref ref = {0}; floe_metadata_next_ref(survey->base, &ref);) {
        floe_surveyed_version *version = floe_survey_of(survey, ref.snapshot);
        version->has_ref = true;
        if (ref.is_branch && (!version->branch || !strcmp(ref.name, FLOE_MAIN_BRANCH)))
            version->branch = ref.name;
    }
}

static floe_status settle_all(floe_survey *survey, floe_error *err) {
    if (!survey->base->snapshot_count) return FLOE_OK;
    const floe_snapshot *first = survey->base->snapshots, *end = first + survey->base->snapshot_count;
    uint64_t last_damage = 0;
    for (const floe_snapshot *snapshot = first; snapshot < end; snapshot++) {
        const floe_surveyed_version *version = floe_survey_of(survey, snapshot);
        if (version->exact || version->foreign)
            last_damage = 0;
        else
            FLOE_TRY(settle(survey, snapshot, &last_damage, err));
        /* Which packs another engine's listings refer to is not known. */
        if (version->foreign && !survey->content_is_whole && survey->base->format > 1)
            FLOE_TRY(floe_order_need_all(survey->evidence, err));
    }
    for (const floe_snapshot *snapshot = first; snapshot < end; snapshot++) {
        const floe_surveyed_version *version = floe_survey_of(survey, snapshot);
        if (version->exact || version->foreign || !(version->branch || version->unfiltered)) continue;
        floe_contents contents = {0};
        floe_row_set likely = {0};
        floe_status s = guess(survey, snapshot, &contents, &likely, err);
        floe_row_set_release(&likely);
        floe_contents_release(&contents);
        FLOE_TRY(s);
    }
    return FLOE_OK;
}

floe_status floe_survey_take(floe_survey *survey, floe_error *err) {
    floe_evidence *e = survey->evidence;
    const floe_metadata *known = survey->history->metadata;
    /* Up to two unknown versions may follow the known ones. */
    if (!(survey->versions = calloc(known->snapshot_count + 2, sizeof *survey->versions)))
        return floe_no_memory(err);
    FLOE_TRY(inspect_all(survey, known, err));
    FLOE_TRY(floe_order_read(e, known, &survey->content_is_whole, err));
    FLOE_TRY(add_unknown_versions(survey, err));
    survey->base = survey->history->metadata;
    note_refs(survey);
    for (size_t i = 0; i < survey->base->snapshot_count; i++)
        FLOE_TRY(check_index(survey, &survey->base->snapshots[i], err));
    /* Packs come first, so that one reading of a listing also checks its references. */
    FLOE_TRY(floe_packs_examine(e, err));
    FLOE_TRY(floe_rows_gather(e, err));
    return settle_all(survey, err);
}

void floe_survey_release(floe_survey *survey) {
    for (size_t i = 0; survey->base && i < survey->base->snapshot_count; i++) {
        if (survey->versions[i].guessed) floe_contents_release(survey->versions[i].guessed);
        free(survey->versions[i].guessed);
    }
    free(survey->versions);
}
