/* Finds the newest whole metadata file, and reads what it can of a damaged one. */
#include "ops/repair/metadata_files.h"

#include "iceberg/catalog/objects.h"
#include "iceberg/metadata_text.h"
#include "io/backend.h"
#include "util/json.h"

/* A hint that is farther beyond the last file is more likely damaged than right. */
enum { MOST_HINT_LEAD = 1024, MOST_GAPS = 1 << 20 };

void floe_metadata_remains_release(floe_metadata_remains *remains) {
    floe_metadata_release(remains->whole);
    json_decref(remains->lines);
    json_decref(remains->members);
    *remains = (floe_metadata_remains){0};
}

/* The JSON value that follows the next `key` in `*rest`, or NULL. Moves past the key, or else to the end. */
static json_t *value_at(floe_view *rest, const char *key, size_t skipped) {
    const uint8_t *found = memmem(rest->data, rest->len, key, strlen(key));
    *rest = floe_view_from(*rest, found ? (size_t)(found - rest->data) + skipped : rest->len);
    json_t *value =
        json_loadb((const char *)rest->data, rest->len, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
    if (rest->len) *rest = floe_view_from(*rest, 1);
    return value;
}

static floe_status pick_over(floe_view text, floe_metadata_remains *out, floe_error *err) {
    static const char *const members[][2] = {{"refs", "\"refs\":"},
                                             {"table-uuid", "\"table-uuid\":"},
                                             {"last-sequence-number", "\"last-sequence-number\":"}};
    if (!(out->lines = json_array()) || !(out->members = json_object())) return floe_no_memory(err);
    for (size_t i = 0; i < FLOE_COUNT(members); i++) {
        floe_view rest = text;
        json_t *value = value_at(&rest, members[i][1], strlen(members[i][1]));
        if (value && json_object_set_new(out->members, members[i][0], value)) return floe_no_memory(err);
    }
    for (floe_view rest = text; rest.len;) {
        json_t *line = value_at(&rest, "{\"sequence-number\":", 0);
        if (line && json_array_append_new(out->lines, line)) return floe_no_memory(err);
    }
    return FLOE_OK;
}

static bool matches_checksum(floe_buf *text, size_t flipped, void *context) {
    (void)flipped, (void)context;
    json_t *root;
    floe_cursor history;
    /* Without this start, a file counts as another engine's, which has no checksum. */
    if (!floe_view_starts(floe_buf_view(text), floe_view_of("{\"" FLOE_CHECKSUM_MEMBER "\":\"")) ||
        floe_metadata_text_parse(floe_buf_view(text), "", &root, &history, NULL))
        return false;
    json_decref(root);
    return true;
}

static floe_status examine_damaged(floe_evidence *e, uint64_t number, const char *name,
                                   floe_metadata_remains *out, floe_error *err) {
    floe_buf text = {0};
    floe_flip flip = {0};
    floe_status s = floe_backend_get(e->backend, name, 0, FLOE_METADATA_MAX, &text, err);
    if (!s && text.len <= FLOE_MENDABLE_BYTES)
        s = floe_flip_back(&text, matches_checksum, NULL, e->env, &flip, err);
    if (!s && flip.bit) {
        s = floe_metadata_decode(&text, number, name, &out->whole, err);
    } else if (!s && !out->damaged_number) {
        out->damaged_number = number;
        s = pick_over(floe_buf_view(&text), out, err);
    }
    out->mended = out->whole;
    floe_buf_release(&text);
    return floe_is_damage(s) ? FLOE_OK : s;
}

/* What seems damaged is read once more, since that may have happened on the way. */
static floe_status load(floe_evidence *e, uint64_t number, floe_metadata **out, bool *damaged,
                        floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_error failure;
    floe_status s = floe_catalog_load_old(e->catalog, number, out, &failure);
    if (s == FLOE_CORRUPT) s = floe_catalog_load_old(e->catalog, number, out, &failure);
    *damaged = s;
    return s ? floe_evidence_note(e, floe_metadata_name(number, name), &failure, err) : FLOE_OK;
}

floe_status floe_metadata_remains_read(floe_evidence *e, floe_metadata_remains *out, floe_error *err) {
    uint64_t last = e->objects.metadata.last;
    out->highest = e->hint > last && e->hint - last <= MOST_HINT_LEAD ? e->hint : last;
    for (size_t i = e->objects.metadata.count; i-- && !out->whole;) {
        const floe_metadata_file *file = &e->objects.metadata.files[i];
        char name[FLOE_METADATA_NAME_SIZE];
        bool damaged;
        if (!floe_metadata_file_excess(file) && file->number < last) continue;
        FLOE_TRY(load(e, file->number, &out->whole, &damaged, err));
        floe_metadata_name(file->number, name);
        if (damaged) FLOE_TRY(examine_damaged(e, file->number, name, out, err));
        if (!damaged && !out->whole && file->number == out->highest)
            floe_findings_add(&e->damage, FLOE_FINDING_DAMAGED, floe_view_of(name),
                              "the newest metadata file is only a stub");
        out->whole_us = file->stored_us;
    }
    if (!out->whole || out->whole->number != out->highest || out->highest == 1) return FLOE_OK;
    floe_metadata *spare = NULL;
    floe_status s = load(e, out->highest - 1, &spare, &out->spare_damaged, err);
    floe_metadata_release(spare);
    return s;
}

floe_status floe_metadata_file_exists(floe_evidence *e, uint64_t number, bool *out, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_status s = floe_backend_stat(e->backend, floe_metadata_name(number, name), &(floe_object){0}, err);
    *out = !s;
    return s == FLOE_NOT_FOUND ? FLOE_OK : s;
}

static floe_status fill_gap(floe_evidence *e, const char *name, floe_error *err) {
    floe_buf stub = {0};
    floe_status s = floe_metadata_stub("", &stub, err);
    if (!s) s = floe_backend_put(e->backend, name, FLOE_IF_ABSENT, floe_buf_view(&stub), err);
    floe_buf_release(&stub);
    return s == FLOE_EXISTS || s == FLOE_UNKNOWN_OUTCOME
               ? floe_wrap(err, FLOE_CONFLICT, "another process has written %s", name)
               : s;
}

floe_status floe_metadata_gaps(floe_evidence *e, uint64_t highest, bool fill, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    if (highest - e->objects.metadata.count > MOST_GAPS)
        return floe_fail(err, FLOE_CORRUPT, "more than %d numbers are missing below %s: move that file away",
                         MOST_GAPS, floe_metadata_name(highest, name));
    for (uint64_t number = 1; number <= highest; number++) {
        bool exists = floe_metadata_files_find(&e->objects.metadata, number);
        /* An inventory may miss a file that is made meanwhile, and show a later one. */
        if (!exists && !fill) FLOE_TRY(floe_metadata_file_exists(e, number, &exists, err));
        if (exists) continue;
        FLOE_TRY(floe_check_interrupt(e->env, err));
        floe_metadata_name(number, name);
        FLOE_TRY(fill ? fill_gap(e, name, err)
                      : floe_evidence_note(e, name, &(floe_error){.status = FLOE_NOT_FOUND}, err));
    }
    return FLOE_OK;
}
