/* Finds out what a version holds. It reads manifests one by one, so that a damaged one costs only its own
 * entries. */
#include "ops/repair/contents.h"

#include "iceberg/location.h"
#include "iceberg/manifest.h"
#include "table/rows.h"
#include "util/hash.h"

#include <stdlib.h>

typedef struct {
    bool unreadable, foreign, has_bad_vector;
    floe_known_listing **listings; /* that it names */
    size_t count, cap;
} known_manifest;

static known_manifest *known(const floe_evidence *e, const floe_manifest *manifest) {
    return floe_map_get(&e->manifests, floe_hash(floe_view_of(manifest->path)));
}

bool floe_manifest_is_known(const floe_evidence *e, const char *path) {
    return known(e, &(floe_manifest){.path = (char *)path}) ||
           floe_map_get(&e->content_manifests, floe_hash(floe_view_of(path)));
}

void floe_evidence_forget(floe_evidence *e) {
    FLOE_EACH_VALUE (known_manifest, manifest, &e->manifests) free(manifest->listings);
    floe_map_release_all(&e->manifests);
    floe_map_release(&e->content_manifests);
    floe_map_release(&e->sound_vectors);
    floe_map_release(&e->sound_shards);
    floe_known_listings_forget(e);
    floe_known_packs_forget(e);
    floe_sorter_free(e->broken_rows);
    e->broken_rows = NULL;
    e->took_all_packs = e->lost_and_found_is_taken = false;
    floe_findings_release(&e->damage);
}

bool floe_manifest_is_sound(const floe_evidence *e, const floe_manifest *manifest) {
    const known_manifest *m = known(e, manifest);
    for (size_t i = 0; i < m->count; i++)
        if (m->listings[i]->needs_copy) return false;
    return !m->unreadable && !m->has_bad_vector;
}

uint64_t floe_contents_hash_unsound(const floe_evidence *e, const floe_contents *contents) {
    uint64_t sum = 0;
    for (size_t i = 0; i < contents->list.count; i++)
        if (!floe_manifest_is_sound(e, &contents->list.manifests[i]))
            sum += floe_hash(floe_view_of(contents->list.manifests[i].path)) | 1;
    return sum;
}

void floe_contents_release(floe_contents *contents) {
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) {
        free(part->path);
        free((char *)part->vector.name);
        floe_bitmap_free(part->deleted);
        floe_bitmap_free(part->revived);
    }
    floe_map_release_all(&contents->parts);
    floe_manifest_list_release(&contents->list);
    *contents = (floe_contents){0};
}

floe_status floe_contents_part(floe_evidence *e, floe_contents *contents, uint64_t id, floe_part **out,
                               floe_error *err) {
    floe_known_listing *listing;
    if ((*out = floe_map_get(&contents->parts, id))) return FLOE_OK;
    FLOE_TRY(floe_listing_get(e, id, &listing, err));
    floe_part *part = floe_map_put_new(&contents->parts, id, sizeof *part);
    if (!part) return floe_no_memory(err);
    *part = (floe_part){.listing = listing, .first_row_id = FLOE_NO_ROW_ID};
    *out = part;
    return FLOE_OK;
}

/* ---- Entries ---- */

typedef struct {
    floe_evidence *evidence;
    const floe_metadata *metadata;
    const bool *sound; /* for each manifest, or NULL */
    floe_contents *out;
    floe_buf path;
} reading;

/* The object that a stored path names, until the next call, or NULL if it lies outside the table. */
static const char *name_of(reading *r, floe_view path) {
    const char *name;
    floe_buf_set(&r->path, path, NULL);
    return floe_location_name(r->metadata->location, floe_buf_string(&r->path), &name, NULL) ? NULL : name;
}

static floe_status take_vector(reading *r, floe_part *part, const floe_avro_value *entry, floe_error *err) {
    const char *name = name_of(r, entry[FLOE_ENTRY_PATH].bytes);
    r->out->foreign |= !name || part->vector.name;
    if (r->out->foreign) return FLOE_OK;
    part->vector_sequence_number = entry[FLOE_ENTRY_SEQUENCE_NUMBER].number;
    part->vector = floe_entry_vector(entry, strdup(name));
    return part->vector.name ? FLOE_OK : floe_no_memory(err);
}

static void take_listing(floe_part *part, const floe_avro_value *entry) {
    floe_data_file file = floe_entry_numbers(entry);
    floe_known_listing *listing = part->listing;
    part->held = true;
    part->sequence_number = file.sequence_number;
    part->first_row_id = file.first_row_id;
    if (listing->object.size) return;
    listing->rows = file.rows;
    listing->object.size = file.size;
    listing->sequence_number = file.sequence_number;
    listing->first_row_id = file.first_row_id;
}

static floe_status take_entry(void *context, size_t position, floe_avro_value *entry, floe_error *err) {
    reading *r = context;
    floe_part *part;
    uint64_t id;
    if (entry[FLOE_ENTRY_STATUS].number == FLOE_DELETED) return FLOE_OK;
    bool is_listing = entry[FLOE_ENTRY_CONTENT].number == FLOE_CONTENT_DATA;
    const char *name = name_of(r, entry[is_listing ? FLOE_ENTRY_PATH : FLOE_ENTRY_REFERENCED_FILE].bytes);
    FLOE_TRY(floe_buf_status(&r->path, err));
    if (floe_entry_check(entry, NULL) || !name || !floe_listing_id(name, &id)) {
        r->out->foreign = true;
        return FLOE_OK;
    }
    FLOE_TRY(floe_contents_part(r->evidence, r->out, id, &part, err));
    if (!part->path && !(part->path = strdup(floe_buf_string(&r->path)))) return floe_no_memory(err);
    *(is_listing ? &part->entry_stays : &part->vector_stays) = r->sound && r->sound[position];
    if (is_listing) take_listing(part, entry);
    return is_listing ? FLOE_OK : take_vector(r, part, entry, err);
}

static floe_status read_entries(floe_evidence *e, const floe_metadata *metadata,
                                const floe_manifest_list *list, const bool *wanted, const bool *sound,
                                floe_contents *out, floe_error *err) {
    reading r = {e, metadata, sound, .out = out};
    floe_status s = floe_manifests_read(e->backend, metadata, list, wanted, false, take_entry, &r, err);
    floe_buf_release(&r.path);
    return s;
}

/* ---- Vectors ---- */

static uint64_t key_of(const floe_vector_place *vector) {
    return floe_hash(floe_view_of(vector->name)) + floe_hash(floe_view_at(&vector->offset, sizeof(uint64_t)));
}

bool floe_vector_is_known(const floe_evidence *e, const floe_vector_place *vector) {
    return floe_map_get(&e->sound_vectors, key_of(vector));
}

enum { VECTOR_BATCH = 64 };

static floe_status load_vectors(floe_evidence *e, floe_part *const *parts, size_t count, unsigned flags,
                                floe_error *err) {
    floe_data_file files[VECTOR_BATCH];
    const floe_data_file *pointers[VECTOR_BATCH] = {0};
    floe_bitmap *loaded[VECTOR_BATCH];
    for (size_t i = 0; i < count; i++) {
        files[i] = (floe_data_file){.path = parts[i]->path, .vector = parts[i]->vector};
        pointers[i] = &files[i];
    }
    floe_error failure;
    floe_status s = floe_vectors_load(e->backend, pointers, count, flags, loaded, &failure);
    if (s == FLOE_UNSUPPORTED) s = failure.status = FLOE_CORRUPT;
    if (s == FLOE_CORRUPT && count > 1) { /* to tell whose the damage is */
        for (size_t i = 0; i < count; i++) FLOE_TRY(load_vectors(e, parts + i, 1, flags, err));
        return FLOE_OK;
    }
    if (s) return floe_evidence_note(e, parts[0]->vector.name, &failure, err);
    for (size_t i = 0; i < count; i++) {
        parts[i]->deleted = loaded[i];
        parts[i]->deletions_known = true;
    }
    return FLOE_OK;
}

/* Loads the vectors of the parts whose deletions are not known yet. */
static floe_status load_missing_vectors(floe_evidence *e, const floe_contents *contents, unsigned flags,
                                        floe_error *err) {
    floe_part *batch[VECTOR_BATCH];
    size_t count = 0;
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) {
        if (!part->vector.name || part->deletions_known) continue;
        batch[count++] = part;
        if (count < VECTOR_BATCH) continue;
        FLOE_TRY(load_vectors(e, batch, count, flags, err));
        count = 0;
    }
    return count ? load_vectors(e, batch, count, flags, err) : FLOE_OK;
}

/* ---- Inspecting ---- */

static floe_status check_entries(floe_evidence *e, floe_contents *entries, int64_t version, known_manifest *m,
                                 floe_error *err) {
    FLOE_EACH_VALUE (floe_part, part, &entries->parts) {
        if (part->held && !part->listing->first_version) part->listing->first_version = version;
        part->deletions_known = !part->vector.name || floe_vector_is_known(e, &part->vector);
        if (!floe_array_reserve(m->listings, m->cap, m->count + 1)) return floe_no_memory(err);
        m->listings[m->count++] = part->listing;
    }
    FLOE_TRY(load_missing_vectors(e, entries, FLOE_DV_CHECK_FOOTER, err));
    FLOE_EACH_VALUE (const floe_part, part, &entries->parts) {
        if (!part->vector.name) continue;
        if (part->deleted) FLOE_TRY(floe_listing_hold(part->listing, part->deleted, err));
        m->has_bad_vector |= !part->deletions_known;
        if (part->deletions_known && !floe_map_put(&e->sound_vectors, key_of(&part->vector), e))
            return floe_no_memory(err);
    }
    return FLOE_OK;
}

static floe_status inspect_manifest(floe_evidence *e, const floe_metadata *metadata, floe_manifest *manifest,
                                    int64_t version, floe_error *err) {
    known_manifest *m = floe_map_put_new(&e->manifests, floe_hash(floe_view_of(manifest->path)), sizeof *m);
    if (!m) return floe_no_memory(err);
    floe_contents entries = {0};
    floe_error failure;
    floe_status s = read_entries(e, metadata, &(floe_manifest_list){manifest, 1, 1}, &(bool){true}, NULL,
                                 &entries, &failure);
    m->foreign = entries.foreign || manifest->partitioned || s == FLOE_UNSUPPORTED;
    m->unreadable = s;
    if (s != FLOE_UNSUPPORTED)
        s = s ? floe_evidence_note_path(e, metadata, manifest->path, &failure, err)
              : check_entries(e, &entries, version, m, err);
    floe_contents_release(&entries);
    return s == FLOE_UNSUPPORTED ? FLOE_OK : s;
}

static floe_status load_list(floe_evidence *e, const floe_metadata *metadata, const floe_snapshot *snapshot,
                             floe_contents *out, floe_error *err) {
    const char *path;
    floe_error failure;
    FLOE_TRY(floe_snapshot_manifest_list(snapshot, &path, err));
    if (*path && !floe_manifest_list_load(e->backend, metadata, snapshot, &out->list, &failure))
        return FLOE_OK;
    floe_manifest_list_release(&out->list);
    out->lacks[FLOE_DATA_MANIFEST] = out->lacks[FLOE_DELETE_MANIFEST] = true;
    out->foreign = *path && failure.status == FLOE_UNSUPPORTED;
    return !*path || out->foreign ? FLOE_OK : floe_evidence_note_path(e, metadata, path, &failure, err);
}

/* Those without a vector. A vector cannot be older than its listing. */
static floe_status hold_whole_listings(floe_evidence *e, const floe_contents *contents, floe_error *err) {
    if (!contents->list.count) return FLOE_OK;
    const floe_manifest *first = contents->list.manifests, *end = first + contents->list.count;
    int64_t unknown_until = -1;
    e->inspections++;
    for (const floe_manifest *manifest = first; manifest < end; manifest++) {
        const known_manifest *m = known(e, manifest);
        if (manifest->kind != FLOE_DELETE_MANIFEST || !floe_manifest_live_files(manifest)) continue;
        if (m->unreadable && manifest->sequence_number > unknown_until)
            unknown_until = manifest->sequence_number;
        for (size_t i = 0; i < m->count; i++) m->listings[i]->vector_in = e->inspections;
    }
    for (const floe_manifest *manifest = first; manifest < end; manifest++) {
        const known_manifest *m = known(e, manifest);
        for (size_t i = 0; manifest->kind == FLOE_DATA_MANIFEST && i < m->count; i++)
            if (m->listings[i]->vector_in != e->inspections &&
                m->listings[i]->sequence_number > unknown_until)
                FLOE_TRY(floe_listing_hold(m->listings[i], NULL, err));
    }
    return FLOE_OK;
}

floe_status floe_contents_inspect(floe_evidence *e, const floe_metadata *metadata,
                                  const floe_snapshot *snapshot, floe_contents *out, floe_error *err) {
    FLOE_TRY(floe_check_interrupt(e->env, err));
    FLOE_TRY(load_list(e, metadata, snapshot, out, err));
    for (size_t i = 0; i < out->list.count; i++) {
        floe_manifest *manifest = &out->list.manifests[i];
        if (!known(e, manifest))
            FLOE_TRY(inspect_manifest(e, metadata, manifest, snapshot->sequence_number, err));
        const known_manifest *m = known(e, manifest);
        if (!floe_manifest_live_files(manifest)) continue; /* engines read it, but nothing is lost with it */
        out->foreign |= m->foreign;
        out->has_bad_vector |= m->has_bad_vector;
        out->lacks[manifest->kind] |= m->unreadable;
        if (m->unreadable && manifest->kind == FLOE_DATA_MANIFEST &&
            (!out->least_sequence_number || manifest->min_sequence_number < out->least_sequence_number))
            out->least_sequence_number = manifest->min_sequence_number;
    }
    return hold_whole_listings(e, out, err);
}

/* ---- Loading ---- */

floe_status floe_contents_load(floe_evidence *e, const floe_metadata *metadata, floe_contents *contents,
                               bool all_vectors, floe_error *err) {
    const floe_manifest_list *list = &contents->list;
    bool *wanted = calloc(2 * list->count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    bool *sound = wanted + list->count;
    for (size_t i = 0; i < list->count; i++) {
        wanted[i] =
            floe_manifest_live_files(&list->manifests[i]) && !known(e, &list->manifests[i])->unreadable;
        sound[i] = floe_manifest_is_sound(e, &list->manifests[i]);
    }
    floe_status s = read_entries(e, metadata, list, wanted, sound, contents, err);
    free(wanted);
    FLOE_TRY(s);
    FLOE_EACH_VALUE (floe_part, part, &contents->parts)
        part->deletions_known =
            part->vector.name ? part->vector_stays && !all_vectors : !contents->lacks[FLOE_DELETE_MANIFEST];
    /* A vector has a checksum of its own, so a damaged footer does not matter here. */
    return load_missing_vectors(e, contents, 0, err);
}

floe_status floe_contents_hold(const floe_contents *contents, floe_error *err) {
    FLOE_EACH_VALUE (const floe_part, part, &contents->parts)
        if (part->held) FLOE_TRY(floe_listing_hold(part->listing, part->deleted, err));
    return FLOE_OK;
}

bool floe_contents_are_known(const floe_contents *contents) {
    FLOE_EACH_VALUE (const floe_part, part, &contents->parts)
        if (part->held && !part->deletions_known) return false;
    return !contents->lacks[FLOE_DATA_MANIFEST];
}
