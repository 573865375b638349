/* Rewrites a snapshot's manifests entry by entry, and remembers what became of each. */
#include "iceberg/rewrite.h"

#include "iceberg/entry.h"
#include "iceberg/location.h"
#include "iceberg/rewrite_vectors.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/map.h"
#include "util/text.h"

#include <stdlib.h>

/* What became of a manifest or a Puffin file. */
typedef struct {
    bool done;
    floe_manifest manifest; /* its path is NULL if it stays, and its length 0 if it has no entry left */
    int64_t growth;         /* of the bytes of its live files */
    floe_moved_vectors vectors;
    char old_path[];
} outcome;

struct floe_rewriter {
    floe_rewrite_rules rules;
    floe_manifest_output output;
    floe_map outcomes; /* by the hash of the old path */
    floe_new_entry entry;
    floe_buf path, data_path;

    /* The snapshot in hand, and its manifest in hand. */
    floe_manifest_list list;
    outcome **of_manifest;
    floe_manifest_writer writer;
    size_t position;
    bool writing, changed;
};

floe_status floe_rewriter_new(const floe_rewrite_rules *rules, floe_rewriter **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->rules = *rules;
    return FLOE_OK;
}

void floe_rewriter_free(floe_rewriter *r) {
    if (!r) return;
    FLOE_EACH_VALUE (outcome, o, &r->outcomes) {
        free(o->manifest.path);
        free(o->vectors.moves);
    }
    floe_map_release_all(&r->outcomes);
    floe_new_entry_release(&r->entry);
    floe_buf_release(&r->path);
    floe_buf_release(&r->data_path);
    floe_buf_release(&r->writer.records);
    free(r);
}

static floe_status outcome_of(floe_rewriter *r, const char *path, outcome **out, floe_error *err) {
    uint64_t key = floe_hash(floe_view_of(path));
    for (; (*out = floe_map_get(&r->outcomes, key)); key++)
        if (!strcmp((*out)->old_path, path)) return FLOE_OK;
    size_t size = strlen(path) + 1;
    outcome *o = floe_map_put_new(&r->outcomes, key, sizeof *o + size);
    if (!o) return floe_no_memory(err);
    memcpy(o->old_path, path, size);
    *out = o;
    return FLOE_OK;
}

/* Whether a list or a manifest may stay where nothing in it changes. */
static bool may_stay(const floe_rewriter *r, const char *path, const char *start) {
    const char *name;
    uint64_t id;
    if (r->rules.location || floe_location_name(r->output.location, path, &name, NULL)) return false;
    size_t n = strlen(start), digits = 2 * sizeof id;
    return !strncmp(name, start, n) && strlen(name + n) > digits && !strcmp(name + n + digits, ".avro") &&
           floe_parse_hex(floe_view_at(name + n, digits), &id);
}

/* ---- Entries ---- */

static bool is_live(const floe_avro_value *entry) { return entry[FLOE_ENTRY_STATUS].number != FLOE_DELETED; }

static int64_t live_bytes(const floe_avro_value *entry) {
    size_t field = entry[FLOE_ENTRY_CONTENT_SIZE].present ? FLOE_ENTRY_CONTENT_SIZE : FLOE_ENTRY_FILE_SIZE;
    return is_live(entry) ? entry[field].number : 0;
}

/* `entry` takes the place of `old`, or is NULL if nothing does. */
static void keep(floe_rewriter *r, const floe_avro_value *old, floe_avro_value *entry) {
    outcome *o = r->of_manifest[r->position];
    o->growth = (int64_t)((uint64_t)o->growth + (uint64_t)(entry ? live_bytes(entry) : 0) -
                          (uint64_t)live_bytes(old));
    r->changed |= entry != old;
    if (!entry) return;
    for (size_t i = 0; i < FLOE_ENTRY_FILE; i++) entry[i] = old[i];
    entry[FLOE_ENTRY_FIRST_ROW_ID] = old[FLOE_ENTRY_FIRST_ROW_ID];
    /* Bounds hold pieces of paths, which must not outlive their file. */
    for (size_t i = FLOE_ENTRY_LOWER_BOUNDS; !is_live(entry) && i <= FLOE_ENTRY_UPPER_BOUNDS; i++) {
        r->changed |= entry[i].present;
        entry[i].present = false;
    }
    floe_manifest_writer_add(&r->writer, entry);
}

static floe_status rewrite_file(floe_rewriter *r, floe_avro_value *entry, const floe_new_file *replacement,
                                const char *new_path, floe_error *err) {
    if (replacement) FLOE_TRY(floe_new_entry_of_file(&r->entry, 0, new_path, replacement, err));
    entry[FLOE_ENTRY_PATH] = floe_avro_bytes(floe_view_of(new_path));
    r->changed = true;
    keep(r, entry, replacement ? r->entry.values : entry);
    return FLOE_OK;
}

/* The Puffin file of an entry marked deleted may be gone, so that is followed only if it has been read. */
static floe_status move_vector(floe_rewriter *r, const floe_avro_value *entry, floe_vector_place *place,
                               floe_error *err) {
    outcome *o;
    FLOE_TRY(floe_buf_set(&r->path, entry[FLOE_ENTRY_PATH].bytes, err));
    const char *path = floe_buf_string(&r->path);
    *place = floe_entry_vector(entry, NULL);
    FLOE_TRY(floe_location_name(r->rules.base->location, path, &place->name, err));
    FLOE_TRY(outcome_of(r, path, &o, err));
    if (!o->done && is_live(entry)) {
        FLOE_TRY(floe_rewrite_vectors(&r->rules, place, &o->vectors, err));
        o->done = true;
    }
    if (floe_moved_vector(&o->vectors, place->offset, place) || !is_live(entry)) return FLOE_OK;
    return floe_damaged(err, path, place->offset, "the footer lists no vector of %s",
                        floe_quote_view(entry[FLOE_ENTRY_REFERENCED_FILE].bytes));
}

static floe_status rewrite_vector(floe_rewriter *r, const floe_avro_value *entry, const char *data_path,
                                  floe_error *err) {
    floe_vector_place place;
    FLOE_TRY(move_vector(r, entry, &place, err));
    char *path = floe_location_path(r->output.location, place.name);
    floe_status s =
        path ? floe_new_entry_of_vector(&r->entry, 0, path, data_path, &place, err) : floe_no_memory(err);
    if (!s) keep(r, entry, place.cardinality ? r->entry.values : NULL);
    free(path);
    return s;
}

static floe_status rewrite_entry(floe_rewriter *r, floe_avro_value *entry, floe_error *err) {
    bool is_vector = entry[FLOE_ENTRY_CONTENT].number == FLOE_CONTENT_POSITION_DELETES;
    /* Other strange files hold no path, and their entries can be written as they are. */
    if (is_vector || entry[FLOE_ENTRY_PARTITION].number) FLOE_TRY(floe_entry_check(entry, err));
    FLOE_TRY(floe_buf_set(&r->data_path,
                          entry[is_vector ? FLOE_ENTRY_REFERENCED_FILE : FLOE_ENTRY_PATH].bytes, err));
    const char *name;
    floe_file_fate fate;
    char *new_path;
    FLOE_TRY(floe_rewrite_path(&r->rules, floe_buf_string(&r->data_path), &name, &fate, &new_path, err));
    if (!new_path) {
        keep(r, entry, fate.dropped ? NULL : entry);
        return FLOE_OK;
    }
    floe_status s = is_vector ? rewrite_vector(r, entry, new_path, err)
                              : rewrite_file(r, entry, fate.replacement, new_path, err);
    free(new_path);
    return s;
}

/* ---- Manifests ---- */

static floe_status finish_manifest(floe_rewriter *r, floe_error *err) {
    if (!r->writing) return FLOE_OK;
    const floe_manifest *old = &r->list.manifests[r->position];
    outcome *o = r->of_manifest[r->position];
    r->writing = false;
    o->done = true;
    if (!r->changed) {
        o->manifest.length = old->length;
        return FLOE_OK;
    }
    if (!r->writer.count) return FLOE_OK;
    FLOE_TRY(floe_manifest_put(r->output, &r->writer, &r->writer.manifest.path, err));
    o->manifest = r->writer.manifest;
    o->manifest.spec_id = old->spec_id;
    o->manifest.first_row_id = old->first_row_id;
    return FLOE_OK;
}

static floe_status visit_entry(void *context, size_t position, floe_avro_value *entry, floe_error *err) {
    floe_rewriter *r = context;
    if (!r->writing || position != r->position) {
        const floe_manifest *old = &r->list.manifests[position];
        FLOE_TRY(finish_manifest(r, err));
        floe_buf_release(&r->writer.records);
        r->writer = floe_manifest_writer_start(
            old->kind,
            &(floe_snapshot_identity){.id = old->snapshot_id, .sequence_number = old->sequence_number});
        r->position = position;
        r->writing = true;
        r->changed = !may_stay(r, old->path, "metadata/manifest-");
    }
    return rewrite_entry(r, entry, err);
}

static floe_status rewrite_manifests(floe_rewriter *r, floe_error *err) {
    bool *wanted = calloc(r->list.count + 1, sizeof *wanted);
    r->of_manifest = calloc(r->list.count + 1, sizeof(outcome *));
    floe_status s = wanted && r->of_manifest ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < r->list.count; i++)
        if (!(s = outcome_of(r, r->list.manifests[i].path, &r->of_manifest[i], err)))
            wanted[i] = !r->of_manifest[i]->done;
    if (!s)
        s = floe_manifests_read(r->rules.backend, r->rules.base, &r->list, wanted, true, visit_entry, r, err);
    if (!s) s = finish_manifest(r, err);
    free(wanted);
    return s;
}

/* ---- Snapshots ---- */

static floe_status relist(const floe_rewriter *r, floe_manifest_list *list, uint64_t *growth, bool *changed,
                          floe_error *err) {
    for (size_t i = 0; i < r->list.count; i++) {
        const outcome *o = r->of_manifest[i];
        const floe_manifest *manifest = o->manifest.path ? &o->manifest : &r->list.manifests[i];
        *changed |= o->manifest.path || !o->manifest.length;
        *growth += (uint64_t)o->growth;
        if (o->manifest.length)
            FLOE_TRY(floe_manifest_list_add(list, manifest, floe_view_of(manifest->path), err));
    }
    return FLOE_OK;
}

static floe_status set_figure(floe_draft *draft, const floe_snapshot *snapshot, const char *key,
                              uint64_t growth, floe_error *err) {
    uint64_t stated = UINT64_MAX;
    FLOE_TRY(floe_snapshot_figure(snapshot, key, &stated, err));
    if (!growth || stated == UINT64_MAX) return FLOE_OK;
    return floe_draft_edit_snapshot(draft, snapshot, NULL,
                                    &(floe_property){key, floe_decimal((int64_t)(stated + growth))}, 1, err);
}

/* Totals move by differences, which wrap when they are negative: so equality deletes keep out of them. */
static floe_status set_totals(const floe_rewriter *r, floe_draft *draft, const floe_snapshot *snapshot,
                              const floe_manifest_list *list, uint64_t growth, floe_error *err) {
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) {
        floe_tally before = floe_manifest_list_tally(&r->list, kind),
                   after = floe_manifest_list_tally(list, kind);
        FLOE_TRY(set_figure(draft, snapshot, floe_total_files_key[kind], after.files - before.files, err));
        FLOE_TRY(set_figure(draft, snapshot, floe_total_rows_key[kind], after.rows - before.rows, err));
    }
    return set_figure(draft, snapshot, "total-files-size", growth, err);
}

static floe_status write_list(floe_rewriter *r, floe_draft *draft, const floe_snapshot *snapshot,
                              const floe_manifest_list *list, floe_error *err) {
    floe_snapshot_identity identity;
    char *path;
    FLOE_TRY(floe_snapshot_identify(snapshot, &identity, err));
    if (snapshot == r->rules.base->content)
        identity.branch = FLOE_CONTENT_TAG;
    else if (r->rules.list_branch)
        identity.branch = r->rules.list_branch(r->rules.context, snapshot);
    FLOE_TRY(floe_manifest_list_put(r->output, list, &identity, &path, err));
    floe_status s = floe_draft_edit_snapshot(draft, snapshot, path, NULL, 0, err);
    free(path);
    return s;
}

floe_status floe_rewrite_snapshot(floe_rewriter *r, floe_draft *draft, const floe_snapshot *snapshot,
                                  bool *changed, floe_error *err) {
    floe_manifest_list list = {0};
    uint64_t growth = 0;
    const char *old_path;
    *changed = false;
    FLOE_TRY(floe_snapshot_manifest_list(snapshot, &old_path, err));
    bool is_content = snapshot == r->rules.base->content;
    r->output = floe_manifest_output_of(draft, r->rules.write_queue);
    if (r->rules.location) r->output.location = r->rules.location;
    if (is_content) FLOE_TRY(floe_snapshot_schema_id(snapshot, &r->output.schema_id, err));
    *changed = !may_stay(r, old_path, is_content ? "metadata/content-" : "metadata/snap-");
    floe_status s = floe_manifest_list_load(r->rules.backend, r->rules.base, snapshot, &r->list, err);
    if (!s) s = rewrite_manifests(r, err);
    if (!s) s = relist(r, &list, &growth, changed, err);
    if (!s && *changed) s = write_list(r, draft, snapshot, &list, err);
    if (!s && *changed) s = set_totals(r, draft, snapshot, &list, growth, err);
    floe_manifest_list_release(&list);
    floe_manifest_list_release(&r->list);
    free(r->of_manifest);
    r->of_manifest = NULL;
    if (s && is_content) return floe_wrap(err, s, "cannot rewrite the content snapshot");
    return s ? floe_wrap(err, s, "cannot rewrite version %" PRId64, snapshot->sequence_number) : FLOE_OK;
}
