/* Decodes and checks a metadata file, whoever wrote it. */
#include "iceberg/metadata_text.h"
#include "iceberg/schema.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>

enum { ICEBERG_VERSION = 3, UUID_LENGTH = 36 };

static floe_status malformed(const char *object, const char *what, const char *name, floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT, "the metadata in %s has %s %s", floe_quote(object), what,
                     floe_quote(name));
}

static floe_status check_format(floe_metadata *m, const char *object, floe_error *err) {
    int64_t iceberg = floe_json_integer(m->root, "format-version", 0);
    const char *stated = floe_metadata_property(m, FLOE_FORMAT_PROPERTY);
    if (iceberg < 1) return malformed(object, "no valid", "format-version", err);
    if (!stated)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "%s belongs to an Iceberg table that is not a floeberg store: it lacks the "
                         "property " FLOE_FORMAT_PROPERTY,
                         floe_quote(object));
    if (!floe_parse_decimal(floe_view_of(stated), &m->format) || !m->format ||
        m->format > FLOE_FORMAT_VERSION)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "%s is of store format %s, and this release reads up to format %d: upgrade floeberg",
                         floe_quote(object), floe_quote(stated), FLOE_FORMAT_VERSION);
    if (iceberg != ICEBERG_VERSION)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "%s is of Iceberg format %" PRId64 ", and this release reads format %d",
                         floe_quote(object), iceberg, ICEBERG_VERSION);
    return FLOE_OK;
}

static floe_status read_counter(const json_t *parent, const char *key, const char *object, int64_t *out,
                                floe_error *err) {
    *out = floe_json_integer(parent, key, -1);
    return *out >= 0 && *out < INT64_MAX ? FLOE_OK : malformed(object, "no valid", key, err);
}

static floe_status read_members(floe_metadata *m, const char *object, floe_error *err) {
    floe_metadata_commit_id(m->root, m->commit_id);
    json_object_del(m->root, FLOE_CHECKSUM_MEMBER);
    json_object_del(m->root, FLOE_COMMIT_MEMBER);
    /* The UUID names a folder of the hot tier. */
    m->uuid = floe_json_string(m->root, "table-uuid");
    if (!m->uuid || strlen(m->uuid) != UUID_LENGTH || m->uuid[strspn(m->uuid, "0123456789abcdefABCDEF-")])
        return malformed(object, "no valid", "table-uuid", err);
    m->location = floe_json_string(m->root, "location");
    if (!m->location || !*m->location) return malformed(object, "no valid", "location", err);
    FLOE_TRY(read_counter(m->root, "last-sequence-number", object, &m->last_sequence_number, err));
    FLOE_TRY(read_counter(m->root, "last-updated-ms", object, &m->last_updated_ms, err));
    m->last_column_id = floe_json_integer(m->root, "last-column-id", 0);
    FLOE_TRY(floe_schema_own_typed(m->root, &m->typed, err));
    return read_counter(m->root, "next-row-id", object, &m->next_row_id, err);
}

/* ---- Another engine's snapshots ---- */

static int by_sequence_number(const void *a, const void *b) {
    return floe_order_signed(floe_json_integer(*(const json_t *const *)a, "sequence-number", 0),
                             floe_json_integer(*(const json_t *const *)b, "sequence-number", 0));
}

static floe_status check_foreign_snapshots(const json_t *snapshots, const char *object, floe_error *err) {
    static const char *const required[] = {"sequence-number", "snapshot-id", "timestamp-ms"};
    if (snapshots && !json_is_null(snapshots) && !json_is_array(snapshots))
        return malformed(object, "no valid", "snapshots", err);
    for (size_t i = 0; i < json_array_size(snapshots); i++)
        for (size_t k = 0; k < FLOE_COUNT(required); k++)
            if (!json_is_integer(json_object_get(json_array_get(snapshots, i), required[k])))
                return malformed(object, "a snapshot without", required[k], err);
    return FLOE_OK;
}

static floe_status respell_history(floe_metadata *m, const char *object, floe_error *err) {
    const json_t *snapshots = json_object_get(m->root, "snapshots");
    FLOE_TRY(check_foreign_snapshots(snapshots, object, err));
    size_t count = json_array_size(snapshots);
    const json_t **sorted = calloc(count + 1, sizeof(json_t *));
    if (!sorted) return floe_no_memory(err);
    for (size_t i = 0; i < count; i++) sorted[i] = json_array_get(snapshots, i);
    qsort(sorted, count, sizeof(json_t *), by_sequence_number);

    floe_buf *out = &m->respelled;
    floe_buf_text(out, FLOE_HISTORY_START);
    for (size_t i = 0; i < count; i++) {
        floe_history_add(out, floe_view_of(""));
        floe_snapshot_spell(out, sorted[i]);
    }
    free(sorted);
    floe_buf_text(out, FLOE_LOG_START);
    floe_log_spell(out, json_object_get(m->root, "snapshot-log"), 0);
    floe_buf_text(out, FLOE_HISTORY_END);
    return floe_buf_status(out, err);
}

/* ---- Checks across members ---- */

static int by_id(const void *a, const void *b) {
    return floe_order_signed((*(floe_snapshot *const *)a)->id, (*(floe_snapshot *const *)b)->id);
}

static floe_status set_content_apart(floe_metadata *m, const char *object, floe_error *err) {
    const json_t *tag = json_object_get(json_object_get(m->root, "refs"), FLOE_CONTENT_TAG);
    if (m->format == 1 || !tag) return FLOE_OK;
    int64_t id = floe_json_integer(tag, "snapshot-id", FLOE_NO_SNAPSHOT);
    size_t at = 0;
    while (at < m->snapshot_count && m->snapshots[at].id != id) at++;
    if (at == m->snapshot_count) return malformed(object, "no snapshot for the ref", FLOE_CONTENT_TAG, err);
    if (!(m->content = malloc(sizeof *m->content))) return floe_no_memory(err);
    memcpy(m->content, &m->snapshots[at], sizeof *m->content);
    memmove(m->snapshots + at, m->snapshots + at + 1, (--m->snapshot_count - at) * sizeof *m->snapshots);
    return FLOE_OK;
}

static floe_status index_snapshots(floe_metadata *m, const char *object, floe_error *err) {
    if (!(m->by_id = calloc(m->snapshot_count + 1, sizeof(floe_snapshot *)))) return floe_no_memory(err);
    for (size_t i = 0; i < m->snapshot_count; i++) {
        floe_snapshot *snapshot = m->by_id[i] = &m->snapshots[i];
        if (snapshot->sequence_number <= (i ? snapshot[-1].sequence_number : 0) ||
            snapshot->sequence_number > m->last_sequence_number)
            return malformed(object, "a snapshot with a repeated or impossible", "sequence-number", err);
    }
    qsort(m->by_id, m->snapshot_count, sizeof(floe_snapshot *), by_id);
    for (size_t i = 0; i < m->snapshot_count; i++)
        if (m->by_id[i]->id == FLOE_NO_SNAPSHOT || (m->content && m->by_id[i]->id == m->content->id) ||
            (i && m->by_id[i]->id == m->by_id[i - 1]->id))
            return malformed(object, "a snapshot with a repeated or impossible", "snapshot-id", err);
    return FLOE_OK;
}

/* The main branch may be implied by the current snapshot. */
static floe_status complete_refs(floe_metadata *m, int64_t current, floe_error *err) {
    if (!json_is_object(json_object_get(m->root, "refs")) &&
        json_object_set_new(m->root, "refs", json_object()))
        return floe_no_memory(err);
    json_t *refs = json_object_get(m->root, "refs");
    if (current == FLOE_NO_SNAPSHOT || json_object_get(refs, FLOE_MAIN_BRANCH)) return FLOE_OK;
    json_t *ref = json_pack("{sIss}", "snapshot-id", (json_int_t)current, "type", "branch");
    return json_object_set_new(refs, FLOE_MAIN_BRANCH, ref) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status check_refs(floe_metadata *m, const char *object, floe_error *err) {
    int64_t current = floe_json_integer(m->root, "current-snapshot-id", FLOE_NO_SNAPSHOT);
    FLOE_TRY(complete_refs(m, current, err));
    json_t *refs = json_object_get(m->root, "refs");
    for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at))
        if (!floe_metadata_ref(m, json_object_iter_key(at), NULL) &&
            !(m->content && !strcmp(json_object_iter_key(at), FLOE_CONTENT_TAG)))
            return malformed(object, "no snapshot for the ref", json_object_iter_key(at), err);
    bool is_branch;
    const floe_snapshot *head = floe_metadata_ref(m, FLOE_MAIN_BRANCH, &is_branch);
    if (head && (head->id != current || !is_branch))
        return malformed(object, "a current snapshot that is not the head of the branch", FLOE_MAIN_BRANCH,
                         err);
    return FLOE_OK;
}

static floe_status read_table(floe_metadata *m, floe_cursor history, const char *object, floe_error *err) {
    FLOE_TRY(check_format(m, object, err));
    FLOE_TRY(read_members(m, object, err));
    if (!history.in.len) {
        FLOE_TRY(respell_history(m, object, err));
        history = floe_cursor_at(floe_buf_view(&m->respelled), object, 0);
    }
    json_object_del(m->root, "snapshots");
    json_object_del(m->root, "snapshot-log");
    FLOE_TRY(floe_history_parse(history, m, err));
    FLOE_TRY(set_content_apart(m, object, err));
    FLOE_TRY(index_snapshots(m, object, err));
    return check_refs(m, object, err);
}

floe_status floe_metadata_decode(floe_buf *text, uint64_t number, const char *object, floe_metadata **out,
                                 floe_error *err) {
    *out = NULL;
    floe_metadata *m = malloc(sizeof *m);
    if (!m) {
        floe_buf_release(text);
        return floe_no_memory(err);
    }
    *m = (floe_metadata){.number = number, .text = *text, .references = 1};
    *text = (floe_buf){0};
    floe_cursor history;
    floe_status s = floe_metadata_text_parse(floe_buf_view(&m->text), object, &m->root, &history, err);
    bool is_stub = !s && json_is_true(json_object_get(m->root, FLOE_STUB_MEMBER));
    if (!s && !is_stub) s = read_table(m, history, object, err);
    if (s || is_stub)
        floe_metadata_release(m);
    else
        *out = m;
    return s;
}
