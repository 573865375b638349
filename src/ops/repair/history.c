/* Puts a table's metadata together from the newest whole file, the lines of a damaged one, and manifest
 * lists.
 *
 * Lists have checksums, so they say which snapshots there were. The lines of a damaged file add only what no
 * list knows: times, messages and indexes. */
#include "ops/repair/history.h"

#include "iceberg/author.h"
#include "iceberg/location.h"
#include "iceberg/metadata_text.h"
#include "ops/repair/lists.h"
#include "ops/repair/metadata_files.h"
#include "ops/repair/refs.h"
#include "pack/schema.h"
#include "table/ancestry.h"
#include "table/resolve.h"
#include "util/json.h"

#include <stdlib.h>

typedef struct {
    floe_evidence *evidence;
    floe_findings *notes;
    floe_metadata_remains remains;
    floe_found_lists found;
    const char *location;
    floe_map lines;   /* of the damaged file, by snapshot id */
    json_t *root;     /* of the new metadata */
    json_t *adopted;  /* the snapshots that the whole file lacks, newest first */
    json_t *branches; /* for each of them: the branch that its list names, or null */
    int64_t known;    /* the last sequence number of the whole file */
    int64_t next_row_id, newest_us;
    bool failed; /* for lack of memory */
} assembly;

/* These take over `value`. */
static void set(assembly *a, json_t *object, const char *key, json_t *value) {
    a->failed |= json_object_set_new(object, key, value) != 0;
}
static void append(assembly *a, json_t *array, json_t *value) {
    a->failed |= json_array_append_new(array, value) != 0;
}

static void set_figure(assembly *a, json_t *summary, const char *key, uint64_t value) {
    set(a, summary, key, json_string(floe_decimal((int64_t)value)));
}

static bool is_named(const json_t *snapshot, const floe_found_list *list) {
    floe_view path = floe_view_of(floe_json_string(snapshot, "manifest-list"));
    floe_view name = floe_view_of(list->name);
    return path.len >= name.len && floe_view_equal(floe_view_from(path, path.len - name.len), name);
}

/* ---- Choosing lists ---- */

static bool is_here(const assembly *a, const floe_found_list *list) {
    return !list->location || floe_location_same(list->location, a->location);
}

/* A lost commit may have been that of relocate. */
static void choose_location(assembly *a, const char *present) {
    a->location = a->remains.whole ? a->remains.whole->location : present;
    for (size_t i = 0; i < a->found.count; i++) {
        const char *stated = a->found.lists[i].location;
        if (!stated) continue;
        bool is_present = floe_location_same(stated, present);
        if (is_present || !a->remains.whole) a->location = stated;
        if (is_present) return;
    }
}

static const json_t *line_of(const assembly *a, int64_t id) { return floe_map_get(&a->lines, (uint64_t)id); }

static bool is_marked(const floe_found_list *list, const char *mark) {
    return list->branch && !strcmp(list->branch, mark);
}

static bool is_repairs(const floe_found_list *list) {
    return is_marked(list, FLOE_LIST_MENDED) || is_marked(list, FLOE_LIST_GUESSED);
}

/* A repair can be done again from the list that it replaced. Otherwise, of two lists of one snapshot, that
 * with fewer rows is the work of purge, which must never be undone. */
static bool replaces(const assembly *a, const floe_found_list *list, const floe_found_list *other) {
    if (is_repairs(list) != is_repairs(other) && !*a->evidence->unfinished_purge) return is_repairs(other);
    uint64_t rows = list->totals[FLOE_DATA_MANIFEST].rows,
             other_rows = other->totals[FLOE_DATA_MANIFEST].rows;
    return rows != other_rows ? rows < other_rows : list->stored_us > other->stored_us;
}

/* The lists from `*first` to before `*end` have this sequence number. */
static void find_lists(const assembly *a, int64_t sequence_number, size_t *first, size_t *end) {
    size_t low = 0, high = a->found.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (a->found.lists[middle].sequence_number < sequence_number)
            low = middle + 1;
        else
            high = middle;
    }
    *first = *end = low;
    while (*end < a->found.count && a->found.lists[*end].sequence_number == sequence_number) ++*end;
}

/* The list that the snapshot `id` had last, or NULL. `stated` is what metadata of `stated_us` says of it. */
static const floe_found_list *list_of(const assembly *a, int64_t sequence_number, int64_t id,
                                      const json_t *stated, int64_t stated_us) {
    const floe_found_list *named = NULL, *best = NULL;
    size_t first, end;
    find_lists(a, sequence_number, &first, &end);
    for (const floe_found_list *list = a->found.lists + first; first < end; first++, list++) {
        if (list->id != id || !is_here(a, list)) continue;
        if (is_named(stated, list)) named = list;
        if (!best || replaces(a, list, best)) best = list;
    }
    return named && best->stored_us < stated_us ? named : best;
}

/* ---- Snapshots ---- */

static void point_to(assembly *a, json_t *snapshot, const floe_found_list *list) {
    json_t *summary = json_object_get(snapshot, "summary");
    char *path = floe_location_path(a->location, list->name);
    set(a, snapshot, "manifest-list", path ? json_string(path) : NULL);
    free(path);
    for (size_t kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) {
        set_figure(a, summary, floe_total_files_key[kind], list->totals[kind].files);
        set_figure(a, summary, floe_total_rows_key[kind], list->totals[kind].rows);
    }
    json_object_del(summary, "total-files-size");
    if (!json_object_get(summary, FLOE_SUMMARY_LOST)) set_figure(a, summary, FLOE_SUMMARY_LOST, 0);
}

static bool has_index(const assembly *a, const json_t *snapshot) {
    const char *root = floe_json_string(json_object_get(snapshot, "summary"), FLOE_SUMMARY_INDEX);
    floe_item item;
    return root && floe_item_of_name(root, &item) &&
           floe_inventory_find(&a->evidence->objects, item.kind, item.id);
}

/* A lost commit may have given old snapshots new lists. */
static void follow_rewrites(assembly *a) {
    json_t *snapshots = json_object_get(a->root, "snapshots");
    for (size_t i = 0; i < json_array_size(snapshots); i++) {
        json_t *snapshot = json_array_get(snapshots, i);
        const floe_found_list *list =
            list_of(a, floe_json_integer(snapshot, "sequence-number", 0),
                    floe_json_integer(snapshot, "snapshot-id", 0), snapshot, a->remains.whole_us);
        if (!list || is_named(snapshot, list) || (is_repairs(list) && has_index(a, snapshot))) continue;
        point_to(a, snapshot, list);
        json_object_del(json_object_get(snapshot, "summary"), FLOE_SUMMARY_INDEX);
    }
}

static void take_from_line(assembly *a, json_t *snapshot, const json_t *line, bool same_list) {
    static const char *const keys[] = {FLOE_SUMMARY_MESSAGE,   FLOE_SUMMARY_AUTHOR,     FLOE_SUMMARY_ADDED,
                                       FLOE_SUMMARY_REMOVED,   FLOE_SUMMARY_SUPERSEDED, FLOE_SUMMARY_MERGED,
                                       FLOE_SUMMARY_ANCESTORS, FLOE_SUMMARY_INDEX};
    static const char *const operations[] = {"append", "overwrite", "delete", "replace"};
    json_t *summary = json_object_get(snapshot, "summary");
    const json_t *stated = json_object_get(line, "summary");
    for (size_t i = 0; i < FLOE_COUNT(keys) - !same_list; i++)
        if (floe_json_string(stated, keys[i]))
            set(a, summary, keys[i], json_string(floe_json_string(stated, keys[i])));
    for (size_t i = 0; i < FLOE_COUNT(operations); i++)
        if (floe_view_equal(floe_view_of(floe_json_string(stated, "operation")), floe_view_of(operations[i])))
            set(a, summary, "operation", json_string(operations[i]));
    /* A time in the future would become that of every later commit. */
    int64_t time_ms = floe_json_integer(line, "timestamp-ms", -1);
    if (time_ms >= 0 && time_ms <= floe_now_us(a->evidence->env) / 1000)
        set(a, snapshot, "timestamp-ms", json_integer(time_ms));
}

static void adopt(assembly *a, const floe_found_list *list) {
    enum { DATA = FLOE_DATA_MANIFEST, VECTORS = FLOE_DELETE_MANIFEST };
    bool deletes = list->rows_removed[DATA] || list->rows_added[VECTORS];
    int64_t stored_us = (int64_t)floe_min((uint64_t)list->stored_us, (uint64_t)floe_now_us(a->evidence->env));
    // clang-format off
    json_t *snapshot = json_pack("{sI sI sI s{ss} sI sI sI}",
        "sequence-number", (json_int_t)list->sequence_number,
        "snapshot-id", (json_int_t)list->id,
        "timestamp-ms", (json_int_t)(stored_us / 1000),
        "summary", "operation", !deletes ? "append" : list->rows_added[DATA] ? "overwrite" : "delete",
        "schema-id", (json_int_t)floe_json_integer(a->root, "current-schema-id", 0),
        "first-row-id", (json_int_t)list->first_row_id,
        "added-rows", (json_int_t)(list->next_row_id - list->first_row_id));
    // clang-format on
    json_t *summary = json_object_get(snapshot, "summary");
    if (list->parent_id != FLOE_NO_SNAPSHOT)
        set(a, snapshot, "parent-snapshot-id", json_integer(list->parent_id));
    set_figure(a, summary, "added-records", list->rows_added[DATA]);
    set_figure(a, summary, "deleted-records", list->rows_removed[DATA]);
    set_figure(a, summary, "added-position-deletes", list->rows_added[VECTORS]);
    set_figure(a, summary, "removed-position-deletes", list->rows_removed[VECTORS]);
    point_to(a, snapshot, list);
    const json_t *line = line_of(a, list->id);
    if (line) take_from_line(a, snapshot, line, is_named(line, list));
    append(a, a->adopted, snapshot);
    append(a, a->branches,
           list->branch && !floe_ref_check_name(list->branch, NULL) ? json_string(list->branch)
                                                                    : json_null());
    if (list->next_row_id > a->next_row_id) a->next_row_id = list->next_row_id;
    if (list->stored_us > a->newest_us) a->newest_us = list->stored_us;
}

/* The last sequence number that was committed. The last list may be that of a writer that was killed, but
 * only the hint can tell that no file is missing after the last one. */
static int64_t last_committed(const assembly *a) {
    const floe_metadata_remains *r = &a->remains;
    int64_t stated = floe_json_integer(r->members, "last-sequence-number", -1);
    const json_t *last_line = json_array_get(r->lines, json_array_size(r->lines) - 1);
    if (r->damaged_number == r->highest && stated == floe_json_integer(last_line, "sequence-number", -2))
        return stated;
    if (!r->whole || !a->found.count || !a->evidence->hint) return INT64_MAX;
    uint64_t proven = (uint64_t)a->found.lists[a->found.count - 1].sequence_number - 1;
    return (int64_t)floe_max(proven, (uint64_t)a->known + r->highest - r->whole->number);
}

/* Several lists may have one sequence number, since a writer that lost its race may have been killed. The
 * winner is the one that a line or a child names, and else the last. */
static floe_status adopt_lists(assembly *a, floe_error *err) {
    floe_map parents = {0};
    int64_t last = last_committed(a);
    bool unconfirmed = false;
    for (size_t next = a->found.count, first, end; next && !a->failed; next = first) {
        int64_t sequence_number = a->found.lists[next - 1].sequence_number;
        const floe_found_list *winner = NULL;
        find_lists(a, sequence_number, &first, &end);
        if (sequence_number <= a->known || sequence_number > last) continue;
        for (size_t i = first; i < end; i++) {
            const floe_found_list *list = &a->found.lists[i];
            bool confirmed = line_of(a, list->id) || floe_map_get(&parents, (uint64_t)list->id);
            if (!is_here(a, list) || (!confirmed && is_marked(list, FLOE_LIST_GUESSED))) continue;
            winner = list;
            unconfirmed = !confirmed;
            if (confirmed) break;
        }
        if (!winner) continue;
        bool is_last_word = a->remains.damaged_number == a->remains.highest;
        adopt(a, list_of(a, sequence_number, winner->id, line_of(a, winner->id),
                         is_last_word ? INT64_MAX : INT64_MIN));
        a->failed |= !floe_map_put(&parents, (uint64_t)winner->parent_id, a);
        if (unconfirmed)
            floe_findings_add(a->notes, FLOE_FINDING_HISTORY, floe_view_of(""),
                              "version %" PRId64 " is known only from its manifest list, so its writer may "
                              "have been stopped just before the commit",
                              sequence_number);
    }
    floe_map_release(&parents);
    return a->failed ? floe_no_memory(err) : FLOE_OK;
}

/* Moves the adopted snapshots behind the others, oldest first. No time is before an earlier one. */
static void join_snapshots(assembly *a) {
    json_t *snapshots = json_object_get(a->root, "snapshots");
    int64_t time_ms =
        floe_json_integer(json_array_get(snapshots, json_array_size(snapshots) - 1), "timestamp-ms", 0);
    for (size_t i = json_array_size(a->adopted); i--;) {
        json_t *snapshot = json_array_get(a->adopted, i);
        time_ms =
            (int64_t)floe_max((uint64_t)time_ms, (uint64_t)floe_json_integer(snapshot, "timestamp-ms", 0));
        set(a, snapshot, "timestamp-ms", json_integer(time_ms));
        set(a, a->root, "last-sequence-number", json_incref(json_object_get(snapshot, "sequence-number")));
        append(a, snapshots, json_incref(snapshot));
    }
    set(a, a->root, "next-row-id", json_integer(a->next_row_id));
}

/* ---- The whole ---- */

static bool is_uuid(const char *text) {
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    size_t i = 0;
    while (text && text[i] &&
           (form[i] == '-' ? text[i] == '-' : form[i] && strchr("0123456789abcdef", text[i])))
        i++;
    return i == strlen(form) && !text[i];
}

/* Later commits may have added packs, and purged others, so it has to be made anew. */
static void drop_content(assembly *a, int64_t id) {
    json_t *snapshots = json_object_get(a->root, "snapshots");
    json_object_del(json_object_get(a->root, "refs"), FLOE_CONTENT_TAG);
    for (size_t i = json_array_size(snapshots); i--;)
        if (floe_json_integer(json_array_get(snapshots, i), "snapshot-id", FLOE_NO_SNAPSHOT) == id)
            json_array_remove(snapshots, i);
}

static floe_status start_root(assembly *a, floe_error *err) {
    floe_metadata *start = floe_metadata_retain(a->remains.whole);
    if (!start)
        FLOE_TRY(floe_metadata_create(floe_backend_location(a->evidence->backend), &floe_listing_schema,
                                      floe_table_properties, a->evidence->env, &start, err));
    a->known = start->last_sequence_number;
    a->next_row_id = start->next_row_id;
    a->newest_us = a->remains.whole ? a->remains.whole_us : INT64_MIN;
    floe_status s =
        floe_json_parse(floe_cursor_at(floe_buf_view(&start->text), "the metadata", 0), "it", &a->root, err);
    floe_metadata_release(start);
    FLOE_TRY(s);
    json_object_del(a->root, FLOE_CHECKSUM_MEMBER);
    json_object_del(a->root, FLOE_COMMIT_MEMBER);
    if (!json_is_array(json_object_get(a->root, "snapshots"))) set(a, a->root, "snapshots", json_array());
    if (a->remains.whole && a->remains.whole->content) drop_content(a, a->remains.whole->content->id);
    set(a, a->root, "location", json_string(a->location));
    const char *uuid = floe_json_string(a->remains.members, "table-uuid");
    if (!a->remains.whole && is_uuid(uuid)) set(a, a->root, "table-uuid", json_string(uuid));
    for (size_t i = 0; i < json_array_size(a->remains.lines); i++) {
        json_t *line = json_array_get(a->remains.lines, i);
        a->failed |= !floe_map_put(&a->lines, (uint64_t)floe_json_integer(line, "snapshot-id", 0), line);
    }
    a->adopted = json_array();
    a->branches = json_array();
    return a->failed || !a->adopted || !a->branches ? floe_no_memory(err) : FLOE_OK;
}

static void note_sources(const assembly *a) {
    const floe_metadata_remains *r = &a->remains;
    floe_view unnamed = floe_view_of("");
    if (json_array_size(r->lines))
        floe_findings_add(a->notes, FLOE_FINDING_HISTORY, unnamed,
                          "messages, times, tags and branches were read from the damaged v%" PRIu64
                          ".metadata.json where that was possible, so check them",
                          r->damaged_number);
    if (json_array_size(r->lines) && r->damaged_number == r->highest) return;
    if (r->whole)
        floe_findings_add(a->notes, FLOE_FINDING_HISTORY, unnamed,
                          "the metadata after v%" PRIu64 ".metadata.json is lost, and with it the messages "
                          "of later versions and later changes to tags and branches",
                          r->whole->number);
    else
        floe_findings_add(
            a->notes, FLOE_FINDING_HISTORY, unnamed,
            "all metadata files are lost, and with them the messages, tags and table properties");
}

static floe_status assemble(assembly *a, const char *present, floe_history *out, floe_error *err) {
    const floe_metadata_remains *r = &a->remains;
    floe_lists_release(&a->found);
    FLOE_TRY(floe_lists_find(a->evidence, NULL, &a->found, err));
    choose_location(a, present);
    FLOE_TRY(start_root(a, err));
    note_sources(a);
    follow_rewrites(a);
    FLOE_TRY(adopt_lists(a, err));
    join_snapshots(a);
    if (a->failed) return floe_no_memory(err);
    FLOE_TRY(floe_refs_recover(a->root, a->adopted, a->branches, r, a->notes, err));

    uint64_t adopted = json_array_size(a->adopted), before = r->whole ? r->whole->number : 0;
    out->incomplete = !r->whole || adopted < r->highest - before;
    out->complete_until_us = a->newest_us;
    floe_buf text = {0};
    floe_buf_json(&text, a->root);
    floe_status s = floe_buf_status(&text, err);
    if (!s)
        s = floe_metadata_decode(&text, r->whole ? floe_max(r->highest, before + adopted) : r->highest,
                                 "the recovered metadata", &out->metadata, err);
    floe_buf_release(&text);
    return s;
}

/* A list two versions ahead proves a commit, though neither a file nor the hint tells of it. If the hint is
 * lost, the next version's list may be all that is left of its commit. */
static floe_status lists_are_ahead(assembly *a, bool *out, floe_error *err) {
    const floe_metadata *head = a->remains.whole;
    bool moved;
    int64_t lead = a->evidence->hint ? 2 : 1;
    *out = false;
    FLOE_TRY(floe_lists_find(a->evidence, head, &a->found, err));
    if (!a->found.count ||
        a->found.lists[a->found.count - 1].sequence_number - lead < head->last_sequence_number)
        return FLOE_OK;
    FLOE_TRY(floe_metadata_file_exists(a->evidence, head->number + 1, &moved, err));
    *out = !moved;
    return FLOE_OK;
}

static floe_status recover(assembly *a, const char *present, floe_history *out, floe_error *err) {
    floe_evidence *e = a->evidence;
    floe_metadata_remains *r = &a->remains;
    FLOE_TRY(floe_metadata_remains_read(e, r, err));
    /* Packs and listings sort first. Damaged files alone might be those of any Iceberg table. */
    if (!r->whole && !(e->objects.count && e->objects.items[0].kind <= FLOE_ITEM_LISTING))
        return floe_fail(err, FLOE_NOT_FOUND,
                         "there is no floeberg store at %s: it has neither a whole metadata file nor a pack",
                         floe_quote(floe_backend_location(e->backend)));
    out->format_unknown = !r->whole;
    out->spare_damaged = r->spare_damaged;
    out->rebuilt = !r->whole || r->whole->number < r->highest;
    if (!out->rebuilt) FLOE_TRY(lists_are_ahead(a, &out->rebuilt, err));
    if ((out->lacks_commits = out->rebuilt)) return assemble(a, present, out, err);
    out->rebuilt = r->mended;
    out->metadata = floe_metadata_retain(r->whole);
    return FLOE_OK;
}

floe_status floe_history_recover(floe_evidence *evidence, floe_findings *notes, floe_history *out,
                                 floe_error *err) {
    assembly a = {.evidence = evidence, .notes = notes};
    char *present = floe_location_qualify(floe_backend_location(evidence->backend));
    floe_status s = present ? recover(&a, present, out, err) : floe_no_memory(err);
    free(present);
    json_decref(a.root);
    json_decref(a.adopted);
    json_decref(a.branches);
    floe_map_release(&a.lines);
    floe_lists_release(&a.found);
    floe_metadata_remains_release(&a.remains);
    return s;
}

floe_status floe_history_add_unknown(floe_history *history, const floe_env *env, const char *message,
                                     floe_error *err) {
    floe_metadata *base = history->metadata, *next = NULL;
    floe_draft draft;
    json_t *summary = json_pack("{ssss}", "operation", "overwrite", FLOE_SUMMARY_MESSAGE, message);
    floe_status s = floe_draft_init(&draft, base, env, err);
    floe_snapshot_identity identity = floe_draft_identity(&draft, FLOE_MAIN_BRANCH);
    if (!s && !summary) s = floe_no_memory(err);
    if (!s) s = floe_draft_add_snapshot(&draft, &identity, "", 0, summary, err);
    if (!s) s = floe_draft_finish(&draft, &next, err);
    json_decref(summary);
    floe_draft_release(&draft);
    FLOE_TRY(s);
    next->number = base->number;
    history->metadata = next;
    floe_metadata_release(base);
    return FLOE_OK;
}
