/* Writes and reads the layout of floeberg's metadata files. */
#include "iceberg/metadata_text.h"

#include "util/hash.h"
#include "util/json.h"
#include "util/json_scan.h"

#include <stdio.h>

#define CHECKSUM_START "{\"" FLOE_CHECKSUM_MEMBER "\":\""
#define CHECKSUM_END "\","

enum {
    CHECKSUM_AT = sizeof CHECKSUM_START - 1,
    CHECKSUM_LENGTH = FLOE_HASH_TEXT_SIZE - 1,
    COVERED_FROM = CHECKSUM_AT + CHECKSUM_LENGTH + sizeof CHECKSUM_END - 1
};

/* The members that every snapshot's line starts with. */
enum { SEQUENCE_NUMBER, SNAPSHOT_ID, PARENT_ID, TIME, LEADING_MEMBERS };
static const struct {
    const char *key, *spelled;
} leading[LEADING_MEMBERS] = {{"sequence-number", "{\"sequence-number\":"},
                              {"snapshot-id", ",\"snapshot-id\":"},
                              {"parent-snapshot-id", ",\"parent-snapshot-id\":"},
                              {"timestamp-ms", ",\"timestamp-ms\":"}};

/* Appends a comma and the members of `object`, if it has any. */
static void put_members(floe_buf *out, const json_t *object) {
    size_t start = out->len;
    floe_buf_json(out, object);
    if (out->failed) return;
    out->data[start] = ',';
    out->len = json_object_size(object) ? out->len - 1 : start;
}

static void put_identity(floe_buf *out, const char *commit_id) {
    floe_buf_clear(out);
    floe_buf_printf(out, CHECKSUM_START "%*s" CHECKSUM_END "\"" FLOE_COMMIT_MEMBER "\":\"%s\"",
                    CHECKSUM_LENGTH, "", commit_id);
}

void floe_metadata_text_start(floe_buf *out, const char *commit_id, const json_t *root) {
    put_identity(out, commit_id);
    put_members(out, root);
}

static const char *checksum_of(floe_view text, char out[FLOE_HASH_TEXT_SIZE]) {
    return floe_hash_text(floe_hash(floe_view_from(text, COVERED_FROM)), out);
}

floe_status floe_metadata_text_seal(floe_buf *text, floe_error *err) {
    char checksum[FLOE_HASH_TEXT_SIZE];
    FLOE_TRY(floe_buf_status(text, err));
    if (text->len > FLOE_METADATA_MAX)
        return floe_fail(err, FLOE_INVALID, "the table's metadata would pass %zu bytes: expire old versions",
                         FLOE_METADATA_MAX);
    memcpy(text->data + CHECKSUM_AT, checksum_of(floe_buf_view(text), checksum), CHECKSUM_LENGTH);
    return FLOE_OK;
}

floe_status floe_metadata_stub(const char *commit_id, floe_buf *out, floe_error *err) {
    put_identity(out, commit_id);
    floe_buf_text(out, ",\"" FLOE_STUB_MEMBER "\":true}");
    return floe_metadata_text_seal(out, err);
}

void floe_metadata_peek_commit_id(floe_view start, char out[FLOE_COMMIT_ID_SIZE]) {
    floe_view key = floe_view_of("\"" FLOE_COMMIT_MEMBER "\":\"");
    size_t at = COVERED_FROM + key.len, digits = FLOE_COMMIT_ID_SIZE - 1;
    *out = 0;
    if (start.len < at + digits || !floe_view_starts(floe_view_from(start, COVERED_FROM), key)) return;
    memcpy(out, start.data + at, digits);
    out[digits] = 0;
    if (strspn(out, "0123456789abcdef") < digits) *out = 0;
}

void floe_history_add(floe_buf *out, floe_view snapshot) {
    floe_buf_text(out, out->len && out->data[out->len - 1] == '[' ? "\n" : ",\n");
    floe_buf_view_append(out, snapshot);
}

void floe_log_spell(floe_buf *out, const json_t *log, size_t first) {
    for (size_t i = first; i < json_array_size(log); i++) {
        if (i > first) floe_buf_byte(out, ',');
        floe_buf_json(out, json_array_get(log, i));
    }
}

void floe_snapshot_spell(floe_buf *out, const json_t *snapshot) {
    json_t *rest = json_deep_copy(snapshot);
    for (size_t i = 0; i < LEADING_MEMBERS; i++) {
        const json_t *value = json_object_get(snapshot, leading[i].key);
        if (json_is_integer(value))
            floe_buf_printf(out, "%s%" JSON_INTEGER_FORMAT, leading[i].spelled, json_integer_value(value));
        json_object_del(rest, leading[i].key);
    }
    put_members(out, rest);
    floe_buf_byte(out, '}');
    json_decref(rest);
}

/* ---- Reading ---- */

static bool skip(floe_cursor *c, const char *text) {
    floe_view expected = floe_view_of(text);
    bool found = floe_view_starts(floe_view_from(c->in, c->pos), expected);
    if (found) c->pos += expected.len;
    return found;
}

static floe_status check_checksum(floe_view text, const char *object, floe_error *err) {
    char checksum[FLOE_HASH_TEXT_SIZE];
    if (text.len < COVERED_FROM) return floe_damaged(err, object, text.len, "the metadata is cut short");
    if (memcmp(text.data + CHECKSUM_AT, checksum_of(text, checksum), CHECKSUM_LENGTH))
        return floe_damaged(err, object, COVERED_FROM,
                            "the checksum does not match the metadata that starts");
    return FLOE_OK;
}

floe_status floe_metadata_text_parse(floe_view text, const char *object, json_t **root, floe_cursor *history,
                                     floe_error *err) {
    const uint8_t *line_end = NULL;
    *root = NULL;
    *history = floe_cursor_at(floe_view_of(""), object, 0);
    if (floe_view_starts(text, floe_view_of(CHECKSUM_START))) {
        FLOE_TRY(check_checksum(text, object, err));
        line_end = memmem(text.data, text.len, FLOE_HISTORY_START, strlen(FLOE_HISTORY_START));
    }
    if (!line_end) return floe_json_parse(floe_cursor_at(text, object, 0), "the metadata", root, err);

    floe_buf line = {0};
    size_t length = (size_t)(line_end - text.data);
    *history = floe_cursor_at(floe_view_from(text, length), object, length);
    floe_buf_append(&line, text.data, length);
    floe_buf_byte(&line, '}');
    floe_status s = floe_buf_status(&line, err);
    if (!s) s = floe_json_parse(floe_cursor_at(floe_buf_view(&line), object, 0), "the metadata", root, err);
    floe_buf_release(&line);
    return s;
}

void floe_metadata_commit_id(const json_t *root, char out[FLOE_COMMIT_ID_SIZE]) {
    const char *id = floe_json_string(root, FLOE_COMMIT_MEMBER);
    bool valid = id && strlen(id) == FLOE_COMMIT_ID_SIZE - 1 && !id[strspn(id, "0123456789abcdef")];
    snprintf(out, FLOE_COMMIT_ID_SIZE, "%s", valid ? id : "");
}

floe_status floe_metadata_read_commit_id(floe_view text, const char *object, char out[FLOE_COMMIT_ID_SIZE],
                                         floe_error *err) {
    json_t *root;
    floe_cursor history;
    FLOE_TRY(floe_metadata_text_parse(text, object, &root, &history, err));
    floe_metadata_commit_id(root, out);
    json_decref(root);
    return FLOE_OK;
}

/* Leaves the cursor before the comma or the line break that ends the snapshot. */
static floe_status parse_snapshot(floe_cursor *c, floe_snapshot *out, floe_error *err) {
    int64_t values[LEADING_MEMBERS] = {[PARENT_ID] = FLOE_NO_SNAPSHOT};
    size_t start = c->pos;
    for (size_t i = 0; i < LEADING_MEMBERS; i++)
        if (skip(c, leading[i].spelled)
                ? floe_json_scan_integer(c, leading[i].key, &values[i], NULL) != FLOE_OK
                : i != PARENT_ID)
            return floe_cursor_fail(c, err, "a snapshot lacks its '%s'", leading[i].key);
    const uint8_t *end = memchr(c->in.data + c->pos, '\n', floe_cursor_left(c));
    if (!end) return floe_cursor_fail(c, err, "a snapshot is cut short");
    c->pos = (size_t)(end - c->in.data) - (end[-1] == ',');
    if (c->in.data[c->pos - 1] != '}') return floe_cursor_fail(c, err, "a snapshot is cut short");
    *out = (floe_snapshot){.id = values[SNAPSHOT_ID],
                           .parent_id = values[PARENT_ID],
                           .sequence_number = values[SEQUENCE_NUMBER],
                           .time_ms = values[TIME],
                           .text = {c->in.data + start, c->pos - start}};
    return FLOE_OK;
}

floe_status floe_history_parse(floe_cursor history, floe_metadata *metadata, floe_error *err) {
    floe_cursor *c = &history;
    size_t cap = 0;
    c->pos += strlen(FLOE_HISTORY_START);
    while (!skip(c, FLOE_LOG_START)) {
        if (!skip(c, metadata->snapshot_count ? ",\n" : "\n"))
            return floe_cursor_fail(c, err, "the list of snapshots is broken");
        if (!floe_array_reserve(metadata->snapshots, cap, metadata->snapshot_count + 1))
            return floe_no_memory(err);
        FLOE_TRY(parse_snapshot(c, &metadata->snapshots[metadata->snapshot_count], err));
        metadata->snapshot_count++;
    }
    size_t log_start = c->pos;
    c->pos = (size_t)floe_max(log_start, c->in.len - strlen(FLOE_HISTORY_END));
    metadata->snapshot_log = (floe_view){c->in.data + log_start, c->pos - log_start};
    return skip(c, FLOE_HISTORY_END) ? FLOE_OK : floe_cursor_fail(c, err, "the snapshot log is cut short");
}
