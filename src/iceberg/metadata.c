/* The life of decoded metadata, and look-ups in it. */
#include "iceberg/metadata.h"

#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>

floe_metadata *floe_metadata_retain(floe_metadata *metadata) {
    if (metadata) atomic_fetch_add_explicit(&metadata->references, 1, memory_order_relaxed);
    return metadata;
}

void floe_metadata_release(floe_metadata *metadata) {
    if (!metadata || atomic_fetch_sub(&metadata->references, 1) > 1) return;
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        json_decref(atomic_load(&metadata->snapshots[i].json));
    if (metadata->content) json_decref(atomic_load(&metadata->content->json));
    free(metadata->content);
    floe_typed_release(metadata->typed);
    json_decref(metadata->root);
    floe_buf_release(&metadata->text);
    floe_buf_release(&metadata->respelled);
    free(metadata->snapshots);
    free(metadata->by_id);
    free(metadata);
}

const char *floe_metadata_property(const floe_metadata *metadata, const char *key) {
    return floe_json_string(json_object_get(metadata->root, "properties"), key);
}

static int compare_with_id(const void *key, const void *item) {
    return floe_order_signed(*(const int64_t *)key, (*(floe_snapshot *const *)item)->id);
}

const floe_snapshot *floe_metadata_snapshot(const floe_metadata *metadata, int64_t id) {
    if (!metadata->snapshot_count) return NULL;
    floe_snapshot **found =
        bsearch(&id, metadata->by_id, metadata->snapshot_count, sizeof(floe_snapshot *), compare_with_id);
    return found ? *found : NULL;
}

static int compare_with_sequence_number(const void *key, const void *item) {
    return floe_order_signed(*(const int64_t *)key, ((const floe_snapshot *)item)->sequence_number);
}

const floe_snapshot *floe_metadata_snapshot_at(const floe_metadata *metadata, int64_t sequence_number) {
    if (!metadata->snapshot_count) return NULL;
    return bsearch(&sequence_number, metadata->snapshots, metadata->snapshot_count, sizeof(floe_snapshot),
                   compare_with_sequence_number);
}

const floe_snapshot *floe_metadata_ref(const floe_metadata *metadata, const char *name, bool *is_branch) {
    const json_t *ref = json_object_get(json_object_get(metadata->root, "refs"), name);
    const char *type = floe_json_string(ref, "type");
    if (is_branch) *is_branch = type && !strcmp(type, "branch");
    return floe_metadata_snapshot(metadata, floe_json_integer(ref, "snapshot-id", FLOE_NO_SNAPSHOT));
}

bool floe_metadata_next_ref(const floe_metadata *metadata, floe_ref *ref) {
    json_t *refs = json_object_get(metadata->root, "refs");
    do {
        ref->position = ref->position ? json_object_iter_next(refs, ref->position) : json_object_iter(refs);
        if (!ref->position) return false;
        ref->name = json_object_iter_key(ref->position);
    } while (!(ref->snapshot = floe_metadata_ref(metadata, ref->name, &ref->is_branch)));
    return true;
}

/* Threads that parse at the same time agree on the first result. */
static floe_status parse_snapshot(const floe_snapshot *snapshot, const json_t **out, floe_error *err) {
    _Atomic(json_t *) *slot = &((floe_snapshot *)snapshot)->json;
    json_t *kept = atomic_load(slot), *parsed;
    if (!kept) {
        floe_status s =
            floe_json_parse(floe_cursor_at(snapshot->text, "snapshots", 0), "its text", &parsed, err);
        if (s) return floe_wrap(err, s, "cannot read version %" PRId64, snapshot->sequence_number);
        if (atomic_compare_exchange_strong(slot, &kept, parsed))
            kept = parsed;
        else
            json_decref(parsed);
    }
    *out = kept;
    return FLOE_OK;
}

floe_status floe_snapshot_summary(const floe_snapshot *snapshot, const char *key, const char **out,
                                  floe_error *err) {
    const json_t *json;
    *out = NULL;
    FLOE_TRY(parse_snapshot(snapshot, &json, err));
    *out = floe_json_string(json_object_get(json, "summary"), key);
    return FLOE_OK;
}

floe_status floe_snapshot_figure(const floe_snapshot *snapshot, const char *key, uint64_t *out,
                                 floe_error *err) {
    const char *text;
    uint64_t number;
    FLOE_TRY(floe_snapshot_summary(snapshot, key, &text, err));
    if (floe_parse_decimal(floe_view_of(text), &number)) *out = number;
    return FLOE_OK;
}

floe_status floe_snapshot_first_row_id(const floe_snapshot *snapshot, int64_t *out, floe_error *err) {
    const json_t *json;
    FLOE_TRY(parse_snapshot(snapshot, &json, err));
    *out = floe_json_integer(json, "first-row-id", 0);
    return FLOE_OK;
}

floe_status floe_snapshot_schema_id(const floe_snapshot *snapshot, int64_t *out, floe_error *err) {
    const json_t *json;
    FLOE_TRY(parse_snapshot(snapshot, &json, err));
    *out = floe_json_integer(json, "schema-id", -1);
    return FLOE_OK;
}

floe_status floe_snapshot_manifest_list(const floe_snapshot *snapshot, const char **out, floe_error *err) {
    const json_t *json;
    *out = NULL;
    FLOE_TRY(parse_snapshot(snapshot, &json, err));
    if ((*out = floe_json_string(json, "manifest-list"))) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "the table's metadata gives version %" PRId64 " no manifest list",
                     snapshot->sequence_number);
}
