/* Versions share most of their manifests and listings, so this works in three steps. It notes each listing
 * with the vectors that any version gives it. It joins those into the rows that are live somewhere. Then it
 * reads the pack of each such row. */
#include "ops/gc/references.h"

#include "iceberg/fetch.h"
#include "iceberg/location.h"
#include "iceberg/manifest.h"
#include "table/rows.h"
#include "util/hash.h"

#include <stdlib.h>

enum { LISTS_AT_ONCE = 256, VECTORS_AT_ONCE = 256 };

typedef struct {
    floe_data_file file;  /* without a vector. Its name is NULL while only a vector has told of it */
    bool whole;           /* some version has it without a vector */
    bool due;             /* more of its rows may be live than when it was last read */
    uint8_t *live;        /* a bit for each row, if it has vectors and is not whole */
    struct entry *vector; /* in the version in hand */
    char path[];
} listing;

/* Of a manifest: a listing, or a vector for it. */
typedef struct entry {
    listing *listing;
    floe_vector_place place; /* owns its name, which is NULL for a listing */
    int64_t sequence_number;
    bool used;
} entry;

typedef struct {
    entry *entries;
    size_t count, cap;
} manifest;

typedef struct {
    floe_references *r;
    const floe_metadata *metadata;
    const floe_snapshot *snapshots[LISTS_AT_ONCE];
    floe_avro_object objects[LISTS_AT_ONCE];
    floe_manifest_list lists[LISTS_AT_ONCE];
    size_t list_count;
    floe_manifest_list unread;
    floe_data_file with_vector[VECTORS_AT_ONCE]; /* whose vectors have yet to be loaded */
    size_t vector_count;
} walk;

static uint64_t key_of(const char *path) { return floe_hash(floe_view_of(path)); }

void floe_references_release(floe_references *r) {
    FLOE_EACH_VALUE (manifest, m, &r->manifests) {
        for (size_t i = 0; i < m->count; i++) free((char *)m->entries[i].place.name);
        free(m->entries);
    }
    FLOE_EACH_VALUE (listing, l, &r->listings) free(l->live);
    floe_map_release_all(&r->manifests);
    floe_map_release_all(&r->listings);
    floe_map_release(&r->lists);
    floe_map_release(&r->packs);
    *r = (floe_references){.store = r->store};
}

/* ---- Manifests ---- */

static floe_status find_listing(floe_references *r, floe_view path, listing **out, floe_error *err) {
    if ((*out = floe_map_get(&r->listings, floe_hash(path)))) return FLOE_OK;
    if (!(*out = floe_map_put_new(&r->listings, floe_hash(path), sizeof **out + path.len + 1)))
        return floe_no_memory(err);
    memcpy((*out)->path, path.data, path.len);
    return FLOE_OK;
}

static void note_listing(const walk *w, listing *l, const floe_avro_value *values) {
    uint64_t id;
    l->file = floe_entry_numbers(values);
    l->file.path = l->path;
    if (floe_location_name(w->metadata->location, l->path, &l->file.name, NULL) ||
        floe_file_listing_id(&l->file, &id, NULL))
        w->r->in_doubt = true;
}

static floe_status note_vector(const walk *w, entry *e, const floe_avro_value *values, floe_error *err) {
    const char *name;
    char *path = strndup((const char *)values[FLOE_ENTRY_PATH].bytes.data, values[FLOE_ENTRY_PATH].bytes.len);
    floe_status s = path ? floe_location_name(w->metadata->location, path, &name, err) : floe_no_memory(err);
    if (!s) e->place = floe_entry_vector(values, strdup(name));
    free(path);
    return s || e->place.name ? s : floe_no_memory(err);
}

/* Other kinds of deletes are left out, so their rows count as live. */
static floe_status note_entry(void *context, size_t position, floe_avro_value *values, floe_error *err) {
    walk *w = context;
    bool is_data = values[FLOE_ENTRY_CONTENT].number == FLOE_CONTENT_DATA;
    if (values[FLOE_ENTRY_STATUS].number == FLOE_DELETED || (!is_data && floe_entry_check(values, NULL)))
        return FLOE_OK;
    manifest *m = floe_map_get(&w->r->manifests, key_of(w->unread.manifests[position].path));
    if (!floe_array_reserve(m->entries, m->cap, m->count + 1)) return floe_no_memory(err);
    entry *e = &m->entries[m->count++];
    *e = (entry){.sequence_number = values[FLOE_ENTRY_SEQUENCE_NUMBER].number};
    FLOE_TRY(find_listing(w->r, values[is_data ? FLOE_ENTRY_PATH : FLOE_ENTRY_REFERENCED_FILE].bytes,
                          &e->listing, err));
    if (!is_data) return note_vector(w, e, values, err);
    note_listing(w, e->listing, values);
    return FLOE_OK;
}

static floe_status note_list(void *context, size_t index, const char *url, floe_avro_reader *reader,
                             floe_error *err) {
    walk *w = context;
    floe_manifest_list *list = &w->lists[index];
    FLOE_TRY(floe_manifest_list_read(reader, url, w->snapshots[index], list, err));
    for (size_t i = 0; i < list->count; i++) {
        const floe_manifest *listed = &list->manifests[i];
        if (floe_map_get(&w->r->manifests, key_of(listed->path))) continue;
        if (!floe_map_put_new(&w->r->manifests, key_of(listed->path), sizeof(manifest)))
            return floe_no_memory(err);
        FLOE_TRY(floe_manifest_list_add(&w->unread, listed, floe_view_of(listed->path), err));
    }
    return FLOE_OK;
}

/* ---- Rows that are live somewhere ---- */

static floe_status join_vector(listing *l, const floe_bitmap *deleted, floe_error *err) {
    uint8_t mask[4096];
    if (l->file.rows > UINT32_MAX)
        return floe_fail(err, FLOE_CORRUPT, "the manifest gives %s more rows than a listing can have",
                         floe_quote(l->path));
    if (!l->live && !(l->live = calloc((size_t)l->file.rows / 8 + 1, 1))) return floe_no_memory(err);
    for (uint64_t row = 0; row < l->file.rows; row += 8 * sizeof mask) {
        size_t rows = (size_t)floe_min(l->file.rows - row, 8 * sizeof mask);
        floe_bitmap_keep_mask(deleted, row, rows, mask);
        for (size_t i = 0; i < (rows + 7) / 8; i++) {
            l->due |= (mask[i] & ~l->live[row / 8 + i]) != 0;
            l->live[row / 8 + i] |= mask[i];
        }
    }
    return FLOE_OK;
}

static floe_status join_vectors(walk *w, floe_error *err) {
    const floe_data_file *files[VECTORS_AT_ONCE];
    floe_bitmap *deleted[VECTORS_AT_ONCE];
    size_t count = w->vector_count;
    w->vector_count = 0;
    for (size_t i = 0; i < count; i++) files[i] = &w->with_vector[i];
    if (count) FLOE_TRY(floe_vectors_load(floe_store_tiered(w->r->store), files, count, 0, deleted, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count; i++) {
        if (!s) s = join_vector(floe_map_get(&w->r->listings, key_of(files[i]->path)), deleted[i], err);
        floe_bitmap_free(deleted[i]);
    }
    return s;
}

static floe_status pair(walk *w, const entry *data, floe_error *err) {
    listing *l = data->listing;
    if (l->whole) return FLOE_OK;
    l->whole = !l->vector || l->vector->sequence_number < data->sequence_number;
    l->due |= l->whole;
    if (l->whole || l->vector->used) return FLOE_OK;
    l->vector->used = true;
    w->with_vector[w->vector_count] = l->file;
    w->with_vector[w->vector_count++].vector = l->vector->place;
    return w->vector_count == VECTORS_AT_ONCE ? join_vectors(w, err) : FLOE_OK;
}

static floe_status note_version(walk *w, const floe_manifest_list *list, floe_error *err) {
    enum { SET_VECTORS, PAIR, CLEAR_VECTORS, PASSES };
    for (int pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < list->count; i++) {
            if ((list->manifests[i].kind == FLOE_DATA_MANIFEST) != (pass == PAIR)) continue;
            const manifest *m = floe_map_get(&w->r->manifests, key_of(list->manifests[i].path));
            for (size_t k = 0; k < m->count; k++) {
                if (pass == PAIR)
                    FLOE_TRY(pair(w, &m->entries[k], err));
                else
                    m->entries[k].listing->vector = pass == SET_VECTORS ? &m->entries[k] : NULL;
            }
        }
    return FLOE_OK;
}

static floe_status read_versions(walk *w, floe_error *err) {
    floe_backend *backend = floe_store_tiered(w->r->store);
    floe_status s = floe_check_interrupt(floe_store_env(w->r->store), err);
    if (!s)
        s = floe_fetch_avro(backend, w->objects, w->list_count, &floe_manifest_list_layout, false, note_list,
                            w, err);
    if (!s) s = floe_manifests_read(backend, w->metadata, &w->unread, NULL, true, note_entry, w, err);
    for (size_t i = 0; i < w->list_count; i++) {
        if (!s && !w->r->in_doubt) s = note_version(w, &w->lists[i], err);
        floe_manifest_list_release(&w->lists[i]);
    }
    floe_manifest_list_release(&w->unread);
    w->list_count = 0;
    return s;
}

static floe_status queue_version(walk *w, const floe_snapshot *snapshot, floe_error *err) {
    const char *path;
    FLOE_TRY(floe_snapshot_manifest_list(snapshot, &path, err));
    if (floe_map_get(&w->r->lists, key_of(path))) return FLOE_OK;
    if (!floe_map_put(&w->r->lists, key_of(path), w->r)) return floe_no_memory(err);
    FLOE_TRY(floe_location_name(w->metadata->location, path, &w->objects[w->list_count].name, err));
    w->snapshots[w->list_count++] = snapshot;
    return w->list_count == LISTS_AT_ONCE ? read_versions(w, err) : FLOE_OK;
}

/* ---- Their packs ---- */

static floe_status note_pack(floe_references *r, uint64_t pack, floe_error *err) {
    return floe_map_put(&r->packs, pack, r) ? FLOE_OK : floe_no_memory(err);
}

static floe_status note_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    floe_references *r = context;
    const listing *l = floe_map_get(&r->listings, key_of(rows->file->path));
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        if (!l->whole && !(l->live[i / 8] >> i % 8 & 1)) continue;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        FLOE_TRY(note_pack(r, row.pack, err));
    }
    return FLOE_OK;
}

static floe_status read_listings(floe_references *r, floe_error *err) {
    floe_files due = {.files = calloc(r->listings.count + 1, sizeof(floe_data_file))};
    floe_status s = due.files ? FLOE_OK : floe_no_memory(err);
    FLOE_EACH_VALUE (listing, l, &r->listings) {
        if (!s && l->due && l->file.has_one_pack)
            s = note_pack(r, l->file.pack, err);
        else if (!s && l->due)
            due.files[due.count++] = l->file;
        l->due = false;
    }
    floe_rows_walk rows = {FLOE_WITH_REFERENCE, floe_store_tiered(r->store), .visit = note_rows,
                           .context = r};
    if (!s) s = floe_files_walk(r->store, &due, rows, err);
    free(due.files);
    return s;
}

floe_status floe_references_add(floe_references *r, const floe_metadata *metadata, const floe_map *except,
                                floe_error *err) {
    walk *w = calloc(1, sizeof *w);
    if (!w) return floe_no_memory(err);
    w->r = r;
    w->metadata = metadata;
    floe_status s = FLOE_OK;
    /* Oldest first: the version that added a listing mostly has it whole, and then no vector matters. */
    for (size_t i = 0; !s && i < metadata->snapshot_count; i++)
        if (!floe_map_get(except, (uint64_t)metadata->snapshots[i].id))
            s = queue_version(w, &metadata->snapshots[i], err);
    if (!s) s = read_versions(w, err);
    if (!s) s = join_vectors(w, err);
    free(w);
    return s || r->in_doubt ? s : read_listings(r, err);
}
