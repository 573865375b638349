/* Makes new metadata: a table's first, or the one after another. */
#include "iceberg/draft.h"

#include "iceberg/author.h"
#include "iceberg/location.h"
#include "iceberg/metadata_text.h"
#include "iceberg/new_file.h"
#include "iceberg/schema.h"
#include "iceberg/timeline.h"
#include "util/json.h"

#include <stdio.h>
#include <stdlib.h>

enum { UUID_SIZE = 37, NO_PARTITION_FIELD = 999 };

typedef struct floe_snapshot_edit {
    bool dropped;
    floe_buf text; /* empty if it stays as it is */
} snapshot_edit;

/* Takes over `value`. */
static floe_status set(json_t *object, const char *key, json_t *value, floe_error *err) {
    return json_object_set_new(object, key, value) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status set_text(json_t *object, const char *key, const char *value, floe_error *err) {
    if (value) return set(object, key, json_string(value), err);
    json_object_del(object, key);
    return FLOE_OK;
}

static int64_t now_ms(const floe_env *env) {
    int64_t now_us = floe_now_us(env);
    return now_us < 0 ? 0 : now_us / 1000;
}

floe_status floe_draft_init(floe_draft *draft, const floe_metadata *base, const floe_env *env,
                            floe_error *err) {
    *draft = (floe_draft){.base = base, .env = env, .time_ms = now_ms(env)};
    if (draft->time_ms < base->last_updated_ms) draft->time_ms = base->last_updated_ms;
    for (size_t i = 0; i < base->snapshot_count; i++)
        if (draft->time_ms < base->snapshots[i].time_ms) draft->time_ms = base->snapshots[i].time_ms;
    if (!(draft->root = json_deep_copy(base->root))) return floe_no_memory(err);
    /* Numbered files need no log of their predecessors, and another engine's would now have a gap. */
    json_object_del(draft->root, "metadata-log");
    return set(draft->root, "last-updated-ms", json_integer(draft->time_ms), err);
}

void floe_draft_release(floe_draft *draft) {
    json_decref(draft->root);
    for (size_t i = 0; draft->edits && i < draft->base->snapshot_count; i++)
        floe_buf_release(&draft->edits[i].text);
    free(draft->edits);
    floe_buf_release(&draft->snapshot);
    floe_buf_release(&draft->content);
    floe_buf_release(&draft->log_entry);
    *draft = (floe_draft){0};
}

floe_snapshot_identity floe_draft_identity(const floe_draft *draft, const char *branch) {
    floe_snapshot_identity identity = {.parent_id = FLOE_NO_SNAPSHOT,
                                       .sequence_number =
                                           floe_json_integer(draft->root, "last-sequence-number", 0),
                                       .first_row_id = floe_json_integer(draft->root, "next-row-id", 0),
                                       .branch = branch};
    uint64_t id = floe_random(draft->env) & INT64_MAX;
    while (!id || floe_metadata_snapshot(draft->base, (int64_t)id)) id = (id + 1) & INT64_MAX;
    identity.id = (int64_t)id;
    if (floe_identity_is_content(&identity)) return identity;
    const floe_snapshot *parent = floe_metadata_ref(draft->base, branch, NULL);
    if (parent) identity.parent_id = parent->id;
    identity.sequence_number++;
    return identity;
}

floe_status floe_snapshot_identify(const floe_snapshot *snapshot, floe_snapshot_identity *out,
                                   floe_error *err) {
    *out = (floe_snapshot_identity){snapshot->id, snapshot->parent_id,
                                    .sequence_number = snapshot->sequence_number};
    return floe_snapshot_first_row_id(snapshot, &out->first_row_id, err);
}

static floe_status spell_snapshot(floe_draft *draft, const floe_snapshot_identity *identity, int64_t time_ms,
                                  int64_t schema_id, const char *manifest_list, uint64_t added_rows,
                                  json_t *summary, floe_buf *out, floe_error *err) {
    if (added_rows >= (uint64_t)(INT64_MAX - identity->first_row_id))
        return floe_fail(err, FLOE_INVALID, "the table has run out of row ids");
    FLOE_TRY(set(draft->root, "last-sequence-number", json_integer(identity->sequence_number), err));
    FLOE_TRY(
        set(draft->root, "next-row-id", json_integer(identity->first_row_id + (int64_t)added_rows), err));
    // clang-format off
    json_t *snapshot = json_pack("{sI sI sI sI sO ss sI sI sI}",
        "sequence-number", (json_int_t)identity->sequence_number,
        "snapshot-id", (json_int_t)identity->id,
        "parent-snapshot-id", (json_int_t)identity->parent_id,
        "timestamp-ms", (json_int_t)time_ms,
        "summary", summary,
        "manifest-list", manifest_list,
        "schema-id", (json_int_t)schema_id,
        "first-row-id", (json_int_t)identity->first_row_id,
        "added-rows", (json_int_t)added_rows);
    // clang-format on
    if (identity->parent_id == FLOE_NO_SNAPSHOT) json_object_del(snapshot, "parent-snapshot-id");
    floe_snapshot_spell(out, snapshot);
    json_decref(snapshot);
    FLOE_TRY(floe_buf_status(out, err));
    return floe_draft_set_ref(draft, identity->branch, identity->id, !floe_identity_is_content(identity),
                              err);
}

floe_status floe_draft_add_snapshot(floe_draft *draft, const floe_snapshot_identity *identity,
                                    const char *manifest_list, uint64_t added_rows, json_t *summary,
                                    floe_error *err) {
    char author[FLOE_MAX_AUTHOR + 1];
    FLOE_TRY(floe_author_find(draft->env ? draft->env->author : NULL, author, err));
    if (*author) FLOE_TRY(set_text(summary, FLOE_SUMMARY_AUTHOR, author, err));
    if (draft->snapshot.len) floe_buf_text(&draft->snapshot, ",\n");
    return spell_snapshot(draft, identity, draft->time_ms,
                          floe_json_integer(draft->root, "current-schema-id", 0), manifest_list, added_rows,
                          summary, &draft->snapshot, err);
}

floe_status floe_draft_set_content(floe_draft *draft, const floe_snapshot_identity *identity,
                                   int64_t schema_id, const char *manifest_list, uint64_t added_rows,
                                   json_t *summary, floe_error *err) {
    /* It is dated before every version, since some engines travel in time by the dates of all snapshots. */
    int64_t first_ms = draft->time_ms;
    for (size_t i = 0; i < draft->base->snapshot_count; i++)
        if (first_ms > draft->base->snapshots[i].time_ms) first_ms = draft->base->snapshots[i].time_ms;
    floe_buf_clear(&draft->content);
    return spell_snapshot(draft, identity, first_ms > 0 ? first_ms - 1 : 0, schema_id, manifest_list,
                          added_rows, summary, &draft->content, err);
}

floe_status floe_draft_set_ref(floe_draft *draft, const char *name, int64_t snapshot_id, bool is_branch,
                               floe_error *err) {
    json_t *refs = json_object_get(draft->root, "refs");
    if (!json_object_get(refs, name)) FLOE_TRY(set(refs, name, json_object(), err));
    json_t *ref = json_object_get(refs, name);
    FLOE_TRY(set(ref, "snapshot-id", json_integer(snapshot_id), err));
    FLOE_TRY(set(ref, "type", json_string(is_branch ? "branch" : "tag"), err));
    if (strcmp(name, FLOE_MAIN_BRANCH)) return FLOE_OK;
    FLOE_TRY(set(draft->root, "current-snapshot-id", json_integer(snapshot_id), err));
    floe_buf_clear(&draft->log_entry);
    floe_buf_printf(&draft->log_entry, "{\"timestamp-ms\":%" PRId64 ",\"snapshot-id\":%" PRId64 "}",
                    draft->time_ms, snapshot_id);
    return floe_buf_status(&draft->log_entry, err);
}

void floe_draft_drop_ref(floe_draft *draft, const char *name) {
    json_object_del(json_object_get(draft->root, "refs"), name);
}

floe_status floe_draft_set_property(floe_draft *draft, const char *key, const char *value, floe_error *err) {
    return set_text(json_object_get(draft->root, "properties"), key, value, err);
}

/* Version 4 of RFC 9562. */
static const char *random_uuid(const floe_env *env, char out[UUID_SIZE]) {
    uint64_t high = floe_random(env), low = floe_random(env);
    snprintf(out, UUID_SIZE, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
             high >> 32, high >> 16 & 0xffff, high & 0xfff, 0x8000 | low >> 50, low & 0xffffffffffff);
    return out;
}

floe_status floe_draft_move(floe_draft *draft, const char *location, floe_error *err) {
    /* Through these, another engine would go on using the old place. */
    static const char *const members[] = {"statistics", "partition-statistics"};
    static const char *const properties[] = {"write.data.path", "write.metadata.path",
                                             "write.object-storage.path", "write.folder-storage.path"};
    char uuid[UUID_SIZE];
    FLOE_TRY(floe_location_check(location, err));
    for (size_t i = 0; i < FLOE_COUNT(members); i++) json_object_del(draft->root, members[i]);
    for (size_t i = 0; i < FLOE_COUNT(properties); i++)
        FLOE_TRY(floe_draft_set_property(draft, properties[i], NULL, err));
    FLOE_TRY(set(draft->root, "location", json_string(location), err));
    return set(draft->root, "table-uuid", json_string(random_uuid(draft->env, uuid)), err);
}

static floe_status edit_of(floe_draft *draft, const floe_snapshot *snapshot, snapshot_edit **out,
                           floe_error *err) {
    if (!draft->edits && !(draft->edits = calloc(draft->base->snapshot_count, sizeof *draft->edits)))
        return floe_no_memory(err);
    *out = &draft->edits[snapshot - draft->base->snapshots];
    return FLOE_OK;
}

floe_status floe_draft_drop_snapshot(floe_draft *draft, const floe_snapshot *snapshot, floe_error *err) {
    snapshot_edit *edit;
    FLOE_TRY(edit_of(draft, snapshot, &edit, err));
    edit->dropped = true;
    return FLOE_OK;
}

/* Parses a snapshot as it is to be. `*text` is where its new spelling goes. */
static floe_status begin_edit(floe_draft *draft, const floe_snapshot *snapshot, floe_buf **text,
                              json_t **json, floe_error *err) {
    snapshot_edit *edit = NULL;
    if (snapshot != draft->base->content) FLOE_TRY(edit_of(draft, snapshot, &edit, err));
    *text = edit ? &edit->text : &draft->content;
    floe_view now = (*text)->len ? floe_buf_view(*text) : snapshot->text;
    return floe_json_parse(floe_cursor_at(now, "snapshots", 0), "a snapshot", json, err);
}

static floe_status end_edit(floe_buf *text, json_t *json, floe_status s, floe_error *err) {
    floe_buf_clear(text);
    if (!s) floe_snapshot_spell(text, json);
    json_decref(json);
    return s ? s : floe_buf_status(text, err);
}

floe_status floe_draft_edit_snapshot(floe_draft *draft, const floe_snapshot *snapshot,
                                     const char *manifest_list, const floe_property *summary,
                                     size_t summary_count, floe_error *err) {
    floe_buf *text;
    json_t *json;
    FLOE_TRY(begin_edit(draft, snapshot, &text, &json, err));
    floe_status s = manifest_list ? set(json, "manifest-list", json_string(manifest_list), err) : FLOE_OK;
    for (size_t i = 0; !s && i < summary_count; i++)
        s = set_text(json_object_get(json, "summary"), summary[i].key, summary[i].value, err);
    return end_edit(text, json, s, err);
}

static floe_status free_content_tag(json_t *refs, char renamed[FLOE_RENAMED_REF_SIZE], floe_error *err) {
    json_t *ref = json_object_get(refs, FLOE_CONTENT_TAG);
    *renamed = 0;
    if (!ref) return FLOE_OK;
    for (size_t n = 1; !*renamed || json_object_get(refs, renamed); n++)
        snprintf(renamed, FLOE_RENAMED_REF_SIZE, FLOE_CONTENT_TAG "_%zu", n);
    FLOE_TRY(set(refs, renamed, json_incref(ref), err));
    json_object_del(refs, FLOE_CONTENT_TAG);
    return FLOE_OK;
}

floe_status floe_draft_upgrade(floe_draft *draft, const floe_schema *schema, const floe_property *properties,
                               char renamed[FLOE_RENAMED_REF_SIZE], floe_error *err) {
    int64_t last_column = floe_json_integer(draft->root, "last-column-id", 0);
    if (last_column < FLOE_LAST_FIELD_ID)
        FLOE_TRY(set(draft->root, "last-column-id", json_integer(FLOE_LAST_FIELD_ID), err));
    FLOE_TRY(set(draft->root, "schemas", json_array(), err));
    FLOE_TRY(floe_schema_reset(draft->root, schema, NULL, err));
    for (const floe_property *p = properties; p->key; p++)
        FLOE_TRY(floe_draft_set_property(draft, p->key, p->value, err));
    for (size_t i = 0; i < draft->base->snapshot_count; i++) {
        floe_buf *text;
        json_t *json;
        FLOE_TRY(begin_edit(draft, &draft->base->snapshots[i], &text, &json, err));
        FLOE_TRY(end_edit(text, json, set(json, "schema-id", json_integer(0), err), err));
    }
    return free_content_tag(json_object_get(draft->root, "refs"), renamed, err);
}

/* Appends the base's snapshots as they are to be. Returns whether any was dropped. */
static bool add_old_snapshots(const floe_draft *draft, floe_buf *text) {
    bool dropped = false;
    for (size_t i = 0; i < draft->base->snapshot_count; i++) {
        const snapshot_edit *edit = draft->edits ? &draft->edits[i] : &(snapshot_edit){0};
        dropped |= edit->dropped;
        if (!edit->dropped)
            floe_history_add(text,
                             edit->text.len ? floe_buf_view(&edit->text) : draft->base->snapshots[i].text);
    }
    return dropped;
}

/* Appends the log's entries after the last one whose snapshot is gone, as the specification asks: with a gap
 * in the log, a reader would take the wrong snapshot for a time in that gap. */
static floe_status add_unbroken_log(const floe_draft *draft, floe_buf *text, floe_error *err) {
    const floe_metadata *base = draft->base;
    json_t *log;
    FLOE_TRY(floe_timeline_parse(base, &log, err));
    size_t first = json_array_size(log);
    for (; first; first--) {
        int64_t id = floe_json_integer(json_array_get(log, first - 1), "snapshot-id", FLOE_NO_SNAPSHOT);
        const floe_snapshot *snapshot = floe_metadata_snapshot(base, id);
        if (!snapshot || draft->edits[snapshot - base->snapshots].dropped) break;
    }
    floe_log_spell(text, log, first);
    json_decref(log);
    return FLOE_OK;
}

/* Decoding what was written applies every check that a reader will. */
floe_status floe_draft_finish(floe_draft *draft, floe_metadata **out, floe_error *err) {
    const floe_metadata *base = draft->base;
    char commit_id[FLOE_COMMIT_ID_SIZE];
    uint64_t high = floe_random(draft->env), low = floe_random(draft->env);
    snprintf(commit_id, sizeof commit_id, "%016" PRIx64 "%016" PRIx64, high, low);

    floe_buf text = {0};
    floe_metadata_text_start(&text, commit_id, draft->root);
    floe_buf_reserve(&text, base->text.len + draft->snapshot.len + draft->content.len + draft->log_entry.len);
    floe_buf_text(&text, FLOE_HISTORY_START);
    if (draft->content.len || base->content)
        floe_history_add(&text, draft->content.len ? floe_buf_view(&draft->content) : base->content->text);
    bool dropped = add_old_snapshots(draft, &text);
    if (draft->snapshot.len) floe_history_add(&text, floe_buf_view(&draft->snapshot));
    floe_buf_text(&text, FLOE_LOG_START);
    size_t log_start = text.len;
    floe_status s = dropped ? add_unbroken_log(draft, &text, err) : FLOE_OK;
    if (!dropped) floe_buf_view_append(&text, base->snapshot_log);
    if (text.len > log_start && draft->log_entry.len) floe_buf_byte(&text, ',');
    floe_buf_view_append(&text, floe_buf_view(&draft->log_entry));
    floe_buf_text(&text, FLOE_HISTORY_END);

    *out = NULL;
    if (!s) s = floe_metadata_text_seal(&text, err);
    if (!s) s = floe_metadata_decode(&text, base->number + 1, "the new metadata", out, err);
    floe_buf_release(&text);
    return s;
}

/* ---- A new table ---- */

static json_t *first_root(const char *location, json_t *schema, const floe_env *env) {
    char uuid[UUID_SIZE];
    const json_t *fields = json_object_get(schema, "fields");
    int64_t last_column = FLOE_LAST_FIELD_ID;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        int64_t id = floe_json_integer(json_array_get(fields, i), "id", 0);
        if (id > last_column) last_column = id;
    }
    // clang-format off
    return json_pack("{si ss ss si sI sI si s[O] sI s[{si s[]}] si si s[{si s[]}] si s{} s{}}",
        "format-version", 3,
        "table-uuid", random_uuid(env, uuid),
        "location", location,
        "last-sequence-number", 0,
        "last-updated-ms", (json_int_t)now_ms(env),
        "last-column-id", (json_int_t)last_column,
        "next-row-id", 0,
        "schemas", schema,
        "current-schema-id", (json_int_t)floe_json_integer(schema, "schema-id", 0),
        "partition-specs", "spec-id", 0, "fields",
        "default-spec-id", 0,
        "last-partition-id", NO_PARTITION_FIELD,
        "sort-orders", "order-id", 0, "fields",
        "default-sort-order-id", 0,
        "properties",
        "refs");
    // clang-format on
}

floe_status floe_metadata_create(const char *location, const floe_schema *schema,
                                 const floe_property *properties, const floe_env *env, floe_metadata **out,
                                 floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_location_check(location, err));
    json_t *spelled = floe_schema_json(schema, NULL);
    const floe_metadata nothing = {.snapshot_log = floe_view_of("")};
    char *qualified = floe_location_qualify(location);
    floe_draft draft = {
        .base = &nothing, .env = env, .root = qualified ? first_root(qualified, spelled, env) : NULL};
    free(qualified);
    floe_status s = draft.root ? FLOE_OK : floe_no_memory(err);
    for (const floe_property *p = properties; !s && p->key; p++)
        s = set(json_object_get(draft.root, "properties"), p->key, json_string(p->value), err);
    if (!s) s = floe_draft_finish(&draft, out, err);
    floe_draft_release(&draft);
    json_decref(spelled);
    return s;
}
