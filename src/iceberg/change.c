/* Writes the manifests of a new snapshot and their list, and drafts the metadata that names them. */
#include "iceberg/change.h"

#include "iceberg/effect.h"
#include "iceberg/entry.h"
#include "iceberg/location.h"
#include "iceberg/merge.h"

#include <stdlib.h>

typedef struct {
    floe_manifest_output output;
    const floe_metadata *base;
    floe_effect effect;
    floe_snapshot_identity snapshot;
    floe_manifest_writer writers[FLOE_MANIFEST_KINDS];
    uint64_t entries_each[FLOE_MANIFEST_KINDS];
    floe_manifest_list list; /* of the new snapshot */
    uint64_t added_rows;     /* the row ids given out so far */
    floe_new_entry entry;
    floe_buf path;
} writing;

/* A data manifest that has no first row id gets the next `rows` ids. */
static floe_status list_manifest(writing *w, floe_manifest manifest, const char *path, uint64_t rows,
                                 floe_error *err) {
    if (manifest.kind == FLOE_DATA_MANIFEST && manifest.first_row_id == FLOE_NO_ROW_ID) {
        uint64_t first = (uint64_t)w->snapshot.first_row_id + w->added_rows;
        if (rows >= INT64_MAX - first)
            return floe_fail(err, FLOE_INVALID, "the table has run out of row ids");
        manifest.first_row_id = (int64_t)first;
        w->added_rows += rows;
    }
    return floe_manifest_list_add(&w->list, &manifest, floe_view_of(path), err);
}

static floe_status flush_manifest(writing *w, floe_manifest_kind kind, floe_error *err) {
    floe_manifest_writer *writer = &w->writers[kind];
    if (!writer->count) return FLOE_OK;
    char *path = NULL;
    floe_status s = floe_manifest_put(w->output, writer, &path, err);
    if (!s) s = list_manifest(w, writer->manifest, path, writer->rows_without_id, err);
    free(path);
    floe_buf_release(&writer->records);
    *writer = floe_manifest_writer_start(kind, &w->snapshot);
    return s;
}

static floe_status write_entry(writing *w, floe_manifest_kind kind, const floe_avro_value *entry,
                               floe_error *err) {
    floe_manifest_writer_add(&w->writers[kind], entry);
    return w->writers[kind].count < w->entries_each[kind] ? FLOE_OK : flush_manifest(w, kind, err);
}

/* The path to store for `name`, from malloc. It is checked as a reader will check it. */
static floe_status path_of(const writing *w, const char *name, char **out, floe_error *err) {
    const char *unused;
    if (!(*out = floe_location_path(w->output.location, name))) return floe_no_memory(err);
    if (!floe_location_name(w->output.location, *out, &unused, NULL)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is not the name of an object", floe_quote(name));
}

static floe_status write_new_file(writing *w, const floe_new_file *file, const int64_t *sequence_number,
                                  floe_error *err) {
    char *path;
    floe_status s = path_of(w, file->name, &path, err);
    if (!s) s = floe_new_entry_of_file(&w->entry, w->snapshot.id, path, file, err);
    if (sequence_number)
        w->entry.values[FLOE_ENTRY_SEQUENCE_NUMBER] = w->entry.values[FLOE_ENTRY_FILE_SEQUENCE_NUMBER] =
            floe_avro_number(*sequence_number);
    if (!s) s = write_entry(w, FLOE_DATA_MANIFEST, w->entry.values, err);
    free(path);
    return s;
}

static floe_status write_new_vector(writing *w, const floe_new_vector *vector, floe_error *err) {
    const floe_files *files = w->effect.files;
    const floe_data_file *live = files ? floe_files_find(files, vector->data_name) : NULL;
    char *path, *data_path = NULL;
    floe_status s = path_of(w, vector->place.name, &path, err);
    if (!s && !live) s = path_of(w, vector->data_name, &data_path, err);
    if (!s)
        s = floe_new_entry_of_vector(&w->entry, w->snapshot.id, path, live ? live->path : data_path,
                                     &vector->place, err);
    if (!s) s = write_entry(w, FLOE_DELETE_MANIFEST, w->entry.values, err);
    free(path);
    free(data_path);
    return s;
}

/* Whether the change drops the file or the vector that an old entry stands for. */
static floe_status is_dropped(writing *w, size_t position, const floe_avro_value *entry, bool *out,
                              floe_error *err) {
    const floe_effect *effect = &w->effect;
    floe_manifest_kind kind = effect->list->manifests[position].kind;
    const char *name;
    *out = false;
    if (!effect->removed[kind].files) return FLOE_OK;
    size_t field = kind == FLOE_DATA_MANIFEST ? FLOE_ENTRY_PATH : FLOE_ENTRY_REFERENCED_FILE;
    FLOE_TRY(floe_buf_set(&w->path, entry[field].bytes, err));
    const char *path = floe_buf_string(&w->path);
    if (floe_location_name(w->base->location, path, &name, NULL)) return FLOE_OK;
    const floe_data_file *file = floe_files_find(effect->files, name);
    *out = file && effect->dropped[file - effect->files->files][kind] && !strcmp(file->path, path) &&
           file->sequence_number <= entry[FLOE_ENTRY_SEQUENCE_NUMBER].number;
    return FLOE_OK;
}

static floe_status rewrite_entry(void *context, size_t position, floe_avro_value *entry, floe_error *err) {
    writing *w = context;
    bool dropped;
    if (entry[FLOE_ENTRY_STATUS].number == FLOE_DELETED) return FLOE_OK;
    FLOE_TRY(floe_entry_check(entry, err));
    FLOE_TRY(is_dropped(w, position, entry, &dropped, err));
    entry[FLOE_ENTRY_STATUS].number = dropped ? FLOE_DELETED : FLOE_EXISTING;
    if (dropped) {
        entry[FLOE_ENTRY_SNAPSHOT_ID].number = w->snapshot.id;
        /* Bounds hold pieces of paths, which must not outlive their file. */
        entry[FLOE_ENTRY_LOWER_BOUNDS].present = entry[FLOE_ENTRY_UPPER_BOUNDS].present = false;
    }
    return write_entry(w, w->effect.list->manifests[position].kind, entry, err);
}

static floe_status write_manifests(writing *w, floe_backend *backend, const floe_change *change,
                                   floe_error *err) {
    const floe_effect *effect = &w->effect;
    const floe_manifest_list *old = effect->list;
    uint64_t most = change->manifest_entries ? change->manifest_entries : FLOE_MANIFEST_ENTRIES;
    for (size_t i = 0; change->merge_manifests && i < old->count; i++)
        effect->rewritten[i] |= floe_manifest_live_files(&old->manifests[i]) > 0;
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) {
        w->writers[kind] = floe_manifest_writer_start(kind, &w->snapshot);
        w->entries_each[kind] = floe_merge_plan(old, kind, effect->added[kind].files,
                                                effect->removed[kind].files, most, effect->rewritten);
    }
    for (size_t i = 0; i < change->added_count; i++)
        FLOE_TRY(write_new_file(w, &change->added[i],
                                change->sequence_numbers ? &change->sequence_numbers[i] : NULL, err));
    for (size_t i = 0; i < change->vector_count; i++) FLOE_TRY(write_new_vector(w, &change->vectors[i], err));
    FLOE_TRY(floe_manifests_read(backend, w->base, old, effect->rewritten, true, rewrite_entry, w, err));
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++)
        FLOE_TRY(flush_manifest(w, kind, err));
    for (size_t i = 0; i < old->count; i++) {
        const floe_manifest *kept = &old->manifests[i];
        if (!effect->rewritten[i] && floe_manifest_live_files(kept))
            FLOE_TRY(list_manifest(w, *kept, kept->path, floe_manifest_live_rows(kept), err));
    }
    return FLOE_OK;
}

static floe_status find_parent(const floe_metadata *base, const char *branch, const floe_snapshot **out,
                               floe_error *err) {
    bool is_branch;
    *out = floe_metadata_ref(base, branch, &is_branch);
    if (is_branch || !strcmp(branch, FLOE_MAIN_BRANCH)) return FLOE_OK;
    if (*out) return floe_fail(err, FLOE_INVALID, "%s is a tag, which takes no commit", floe_quote(branch));
    return floe_fail(err, FLOE_NOT_FOUND, "there is no branch %s", floe_quote(branch));
}

static void release(writing *w) {
    for (size_t kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) floe_buf_release(&w->writers[kind].records);
    floe_effect_release(&w->effect);
    floe_manifest_list_release(&w->list);
    floe_new_entry_release(&w->entry);
    floe_buf_release(&w->path);
}

/* `previous` is the snapshot that the change applies to, or NULL. */
static floe_status write_snapshot(floe_backend *backend, floe_manifest_output output, const char *ref,
                                  const floe_snapshot *previous, const floe_change *change, floe_draft *draft,
                                  floe_error *err) {
    writing w = {output, draft->base, .snapshot = floe_draft_identity(draft, ref)};
    json_t *summary = NULL;
    char *list_path = NULL;
    if (change->follows_from && change->from) w.snapshot.parent_id = change->from->id;
    floe_status s = floe_effect_init(&w.effect, backend, w.base, previous, change, err);
    if (!s) s = floe_summary_new(previous, change, &w.effect, &summary, err);
    if (!s) s = write_manifests(&w, backend, change, err);
    if (!s) s = floe_manifest_list_put(w.output, &w.list, &w.snapshot, &list_path, err);
    if (!s)
        s = floe_identity_is_content(&w.snapshot)
                ? floe_draft_set_content(draft, &w.snapshot, output.schema_id, list_path, w.added_rows,
                                         summary, err)
                : floe_draft_add_snapshot(draft, &w.snapshot, list_path, w.added_rows, summary, err);
    free(list_path);
    json_decref(summary);
    release(&w);
    return s;
}

floe_status floe_change_write(floe_backend *backend, floe_write_queue *write_queue, const floe_schema *schema,
                              const floe_change *change, floe_draft *draft, floe_error *err) {
    const char *branch = change->branch ? change->branch : FLOE_MAIN_BRANCH;
    const floe_snapshot *parent = NULL;
    if (!change->from) FLOE_TRY(floe_metadata_check_schema(draft->base, schema, err));
    if (!change->follows_from) FLOE_TRY(find_parent(draft->base, branch, &parent, err));
    return write_snapshot(backend, floe_manifest_output_of(draft, write_queue), branch,
                          change->from ? change->from : parent, change, draft, err);
}

floe_status floe_content_change_write(floe_backend *backend, floe_write_queue *write_queue,
                                      const floe_schema *schema, const floe_change *change, floe_draft *draft,
                                      floe_error *err) {
    floe_manifest_output output = floe_manifest_output_of(draft, write_queue);
    floe_change whole = *change;
    whole.operation = !change->removed_count ? "append" : change->added_count ? "overwrite" : "delete";
    FLOE_TRY(floe_schema_add(draft->root, schema, &output.schema_id, err));
    floe_status s = write_snapshot(backend, output, FLOE_CONTENT_TAG,
                                   change->anew ? NULL : draft->base->content, &whole, draft, err);
    return floe_is_damage(s) ? floe_wrap(err, s, "cannot read the content snapshot") : s;
}
