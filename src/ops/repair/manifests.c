/* Writes manifests, vectors and lists in place of damaged ones.
 *
 * Every entry is written as an existing one with its numbers spelled out, so that the versions which shared a
 * damaged manifest can share its replacement. */
#include "ops/repair/manifests.h"

#include "iceberg/entry.h"
#include "iceberg/location.h"
#include "ops/repair/lists.h"
#include "txn/deletions.h"
#include "util/json.h"

#include <stdlib.h>

static floe_manifest_output output_of(const floe_replacement *r) {
    return floe_manifest_output_of(r->draft, r->write_queue);
}

typedef struct {
    floe_replacement *r;
    const char *location;
    floe_snapshot_identity identity;
    floe_manifest_writer writers[FLOE_MANIFEST_KINDS];
    floe_new_entry entry;
    floe_deletions deletions; /* a vector's `data_name` is the listing's stored path here */
} writing;

static floe_status flush(writing *w, floe_manifest_kind kind, floe_error *err) {
    floe_manifest_writer *writer = &w->writers[kind];
    char *path = NULL;
    if (!writer->count) return FLOE_OK;
    if (kind == FLOE_DATA_MANIFEST) writer->manifest.first_row_id = w->identity.first_row_id;
    floe_status s = floe_manifest_put(output_of(w->r), writer, &path, err);
    if (!s) s = floe_manifest_list_add(&w->r->manifests, &writer->manifest, floe_view_of(path), err);
    free(path);
    floe_buf_release(&writer->records);
    *writer = floe_manifest_writer_start(kind, &w->identity);
    return s;
}

static floe_status write_entry(writing *w, floe_manifest_kind kind, int64_t sequence_number,
                               floe_error *err) {
    floe_avro_value *values = w->entry.values;
    values[FLOE_ENTRY_STATUS] = floe_avro_number(FLOE_EXISTING);
    values[FLOE_ENTRY_SEQUENCE_NUMBER] = values[FLOE_ENTRY_FILE_SEQUENCE_NUMBER] =
        floe_avro_number(sequence_number);
    floe_manifest_writer_add(&w->writers[kind], values);
    return w->writers[kind].count < FLOE_MANIFEST_ENTRIES ? FLOE_OK : flush(w, kind, err);
}

/* Rows whose ids no manifest tells get new ones, the same in every version. */
static floe_status first_row_id_of(writing *w, const floe_part *part, int64_t *out, floe_error *err) {
    json_t *root = w->r->draft->root;
    floe_known_listing *listing = part->listing;
    if ((*out = part->first_row_id) >= 0 || (*out = listing->first_row_id) >= 0) return FLOE_OK;
    if ((*out = listing->given_row_id - 1) >= 0) return FLOE_OK;
    *out = floe_json_integer(root, "next-row-id", 0);
    if (listing->rows >= (uint64_t)(INT64_MAX - *out))
        return floe_fail(err, FLOE_INVALID, "the table has run out of row ids");
    listing->given_row_id = *out + 1;
    return json_object_set_new(root, "next-row-id", json_integer(*out + (int64_t)listing->rows))
               ? floe_no_memory(err)
               : FLOE_OK;
}

/* A vector counts only for a listing that is no newer than itself. */
static int64_t sequence_number_of(const writing *w, const floe_part *part, const floe_contents *contents) {
    if (part->sequence_number) return part->sequence_number;
    int64_t most =
        contents->least_sequence_number ? contents->least_sequence_number : w->identity.sequence_number;
    return part->listing->sequence_number && part->listing->sequence_number < most
               ? part->listing->sequence_number
               : most;
}

static floe_status write_listing(writing *w, const floe_part *part, int64_t sequence_number,
                                 floe_error *err) {
    int64_t first_row_id;
    FLOE_TRY(first_row_id_of(w, part, &first_row_id, err));
    FLOE_TRY(floe_new_entry_of_file(&w->entry, w->identity.id, part->path, &part->listing->description->file,
                                    err));
    w->entry.values[FLOE_ENTRY_FIRST_ROW_ID] = floe_avro_number(first_row_id);
    return write_entry(w, FLOE_DATA_MANIFEST, sequence_number, err);
}

/* Makes the part one of the listing's copy. */
static floe_status move_to_copy(writing *w, floe_part *part, bool is_head, floe_error *err) {
    floe_known_listing *listing = part->listing;
    floe_bitmap *deleted = NULL;
    floe_status s =
        is_head ? floe_set_add_others(&listing->at_head, part->deleted, listing->rows, err) : FLOE_OK;
    w->r->moves_rows = true;
    for (uint64_t row = 0, position = 0; !s && row < listing->rows; row++) {
        bool kept = floe_set_has(listing->kept, row);
        if (!floe_set_has(part->deleted, row))
            w->r->files_lost += !kept;
        else if (kept)
            s = floe_set_add(&deleted, position, err);
        position += kept;
    }
    floe_bitmap_free(part->deleted);
    part->deleted = deleted;
    free(part->path);
    part->path = NULL;
    return s;
}

static floe_status add_vector(writing *w, const floe_part *part, floe_error *err) {
    floe_deletions *d = &w->deletions;
    if (!d->writer) FLOE_TRY(floe_dv_writer_new(&d->writer, err));
    if (!floe_array_reserve(d->vectors, d->vector_cap, d->vector_count + 1)) return floe_no_memory(err);
    d->vectors[d->vector_count++] = (floe_new_vector){.data_name = part->path};
    return floe_dv_writer_merge(d->writer, &(floe_dv_data_file){.path = floe_view_of(part->path)},
                                part->deleted, err);
}

static floe_status write_part(writing *w, floe_part *part, const floe_contents *contents, bool is_head,
                              floe_error *err) {
    const floe_known_listing *listing = part->listing;
    if (listing->needs_copy) FLOE_TRY(move_to_copy(w, part, is_head, err));
    uint64_t deleted = floe_set_count(part->deleted);
    if (!part->entry_stays) {
        if (!listing->description || deleted >= listing->description->file.rows) return FLOE_OK;
        if (!part->path && !(part->path = floe_location_path(w->location, listing->description->file.name)))
            return floe_no_memory(err);
        FLOE_TRY(write_listing(w, part, sequence_number_of(w, part, contents), err));
    }
    return deleted && !part->vector_stays ? add_vector(w, part, err) : FLOE_OK;
}

static floe_status write_vectors(writing *w, floe_error *err) {
    floe_deletions *d = &w->deletions;
    FLOE_TRY(floe_deletions_write(d, w->r->draft->env, w->r->write_queue, err));
    char *path = floe_location_path(w->location, d->puffin_name);
    floe_status s = path ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < d->vector_count; i++) {
        s = floe_new_entry_of_vector(&w->entry, w->identity.id, path, d->vectors[i].data_name,
                                     &d->vectors[i].place, err);
        if (!s) s = write_entry(w, FLOE_DELETE_MANIFEST, w->identity.sequence_number, err);
    }
    free(path);
    return s;
}

floe_status floe_manifests_replace(floe_replacement *r, const floe_snapshot *snapshot,
                                   floe_contents *contents, bool is_head, floe_error *err) {
    writing w = {r, .location = r->draft->base->location};
    floe_manifest_list_release(&r->manifests);
    r->files_lost = r->moves_rows = false;
    floe_status s = floe_snapshot_identify(snapshot, &w.identity, err);
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++)
        w.writers[kind] = floe_manifest_writer_start(kind, &w.identity);
    FLOE_EACH_VALUE (floe_part, part, &contents->parts)
        if (!s && part->held) s = write_part(&w, part, contents, is_head, err);
    if (!s) s = write_vectors(&w, err);
    for (floe_manifest_kind kind = 0; kind < FLOE_MANIFEST_KINDS; kind++) {
        if (!s) s = flush(&w, kind, err);
        floe_buf_release(&w.writers[kind].records);
    }
    floe_deletions_release(&w.deletions);
    floe_new_entry_release(&w.entry);
    return s;
}

static floe_status edit_snapshot(floe_replacement *r, const floe_snapshot *snapshot,
                                 const floe_manifest_list *list, const char *path, floe_error *err) {
    enum { DATA = FLOE_DATA_MANIFEST, VECTORS = FLOE_DELETE_MANIFEST };
    floe_tally listings = floe_manifest_list_tally(list, FLOE_DATA_MANIFEST);
    floe_tally vectors = floe_manifest_list_tally(list, FLOE_DELETE_MANIFEST);
    uint64_t lost = 0;
    FLOE_TRY(floe_snapshot_figure(snapshot, FLOE_SUMMARY_LOST, &lost, err));
    floe_property summary[] = {{floe_total_files_key[DATA], floe_decimal((int64_t)listings.files)},
                               {floe_total_rows_key[DATA], floe_decimal((int64_t)listings.rows)},
                               {floe_total_files_key[VECTORS], floe_decimal((int64_t)vectors.files)},
                               {floe_total_rows_key[VECTORS], floe_decimal((int64_t)vectors.rows)},
                               {"total-files-size", NULL},
                               {FLOE_SUMMARY_LOST, floe_decimal((int64_t)(lost + r->files_lost))},
                               {FLOE_SUMMARY_INDEX, NULL}};
    return floe_draft_edit_snapshot(r->draft, snapshot, path, summary, FLOE_COUNT(summary) - !r->moves_rows,
                                    err);
}

floe_status floe_manifests_relist(floe_replacement *r, const floe_snapshot *snapshot,
                                  const floe_manifest_list *old, floe_error *err) {
    floe_manifest_list list = {0};
    floe_snapshot_identity identity;
    char *path = NULL;
    const char *old_path = "";
    floe_status s = floe_snapshot_identify(snapshot, &identity, err);
    if (!s) s = floe_snapshot_manifest_list(snapshot, &old_path, err);
    if (!s) identity.branch = floe_list_mark(old_path);
    for (size_t i = 0; !s && i < r->manifests.count + old->count; i++) {
        bool is_new = i < r->manifests.count;
        const floe_manifest *manifest =
            is_new ? &r->manifests.manifests[i] : &old->manifests[i - r->manifests.count];
        if (is_new || (floe_manifest_live_files(manifest) && floe_manifest_is_sound(r->evidence, manifest)))
            s = floe_manifest_list_add(&list, manifest, floe_view_of(manifest->path), err);
    }
    if (!s) s = floe_manifest_list_put(output_of(r), &list, &identity, &path, err);
    if (!s) s = edit_snapshot(r, snapshot, &list, path, err);
    free(path);
    floe_manifest_list_release(&list);
    return s;
}
