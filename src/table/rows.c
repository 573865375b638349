/* Walks the rows of a version's listings, with their vectors. */
#include "table/rows.h"

#include "io/reread.h"
#include "pack/path.h"

#include <stdlib.h>

enum { VECTOR_BATCH = 256 };

typedef struct {
    floe_backend *backend;
    unsigned read_flags;
} vector_files;

static floe_status open_puffin(void *context, const char *name, uint64_t length, floe_source **out,
                               floe_error *err) {
    const vector_files *files = context;
    return floe_backend_open_source(files->backend, name, length, FLOE_READ_METADATA | files->read_flags, out,
                                    err);
}

floe_status floe_vectors_load(floe_backend *backend, const floe_data_file *const *listings, size_t count,
                              unsigned flags, floe_bitmap **out, floe_error *err) {
    floe_dv_entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries) return floe_no_memory(err);
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        const floe_vector_place *v = &listings[i]->vector;
        if (v->name)
            entries[wanted++] = (floe_dv_entry){
                v->name,           (int64_t)v->file_size,  (int64_t)v->offset, (int64_t)v->length,
                listings[i]->path, (int64_t)v->cardinality};
    }
    vector_files files = {backend, 0};
    floe_dv_read_options options = {
        .size = sizeof options, .open = open_puffin, .context = &files, .flags = flags};
    floe_status s;
    do s = floe_dv_read(entries, wanted, &options, out, err);
    while (floe_should_reread(s, &files.read_flags));
    free(entries);
    /* The entries come from manifests, and a missing vector is damage too. */
    if (s)
        return s == FLOE_NOT_FOUND || s == FLOE_INVALID
                   ? floe_wrap(err, FLOE_CORRUPT, "cannot read a deletion vector")
                   : s;
    for (size_t i = count; i--;) out[i] = listings[i]->vector.name ? out[--wanted] : NULL;
    return FLOE_OK;
}

floe_status floe_file_listing_id(const floe_data_file *file, uint64_t *id, floe_error *err) {
    if (floe_listing_id(file->name, id)) return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED, "another engine wrote the data file %s" FLOE_WAY_BACK,
                     floe_quote(file->path));
}

floe_status floe_files_check_listings(const floe_files *files, floe_error *err) {
    uint64_t id;
    for (size_t i = 0; i < files->count; i++) FLOE_TRY(floe_file_listing_id(&files->files[i], &id, err));
    return FLOE_OK;
}

/* ---- The walk ---- */

typedef struct {
    floe_store *store;
    const floe_files *files;
    floe_rows_walk walk;
    floe_backend *backend;
    floe_bitmap *vectors[VECTOR_BATCH]; /* of the batch of listings that is being visited */
    bool batch_is_damaged;
    floe_error vector_damage; /* of the listing that is being visited */
} walking;

static floe_status load_batch(const walking *w, size_t first, size_t count, floe_bitmap **out,
                              floe_error *err) {
    const floe_data_file *listings[VECTOR_BATCH];
    for (size_t i = 0; i < count; i++) listings[i] = &w->files->files[first + i];
    return floe_vectors_load(w->backend, listings, count, w->walk.verifying ? FLOE_DV_CHECK_FOOTER : 0, out,
                             err);
}

static void free_batch(walking *w) {
    for (size_t i = 0; i < VECTOR_BATCH; i++) {
        floe_bitmap_free(w->vectors[i]);
        w->vectors[i] = NULL;
    }
}

/* Leaves damage to the listing's vector in `vector_damage`. */
static floe_status enter_listing(walking *w, size_t index, floe_error *err) {
    const floe_data_file *file = &w->files->files[index];
    floe_bitmap **vector = &w->vectors[index % VECTOR_BATCH];
    floe_error *damage = &w->vector_damage;
    if (index % VECTOR_BATCH == 0) {
        free_batch(w);
        floe_status s =
            load_batch(w, index, (size_t)floe_min(w->files->count - index, VECTOR_BATCH), w->vectors, damage);
        w->batch_is_damaged = s == FLOE_CORRUPT && w->walk.verifying;
        if (s && !w->batch_is_damaged) return floe_error_copy(err, damage);
    }
    /* The vectors of a damaged batch come one by one, to tell whose the damage is. */
    damage->status = w->batch_is_damaged ? load_batch(w, index, 1, vector, damage) : FLOE_OK;
    if (!damage->status && floe_bitmap_maximum(*vector) >= (int64_t)file->rows)
        floe_error_set(damage, FLOE_CORRUPT, "the vector of %s deletes a row past its last", file->name);
    return damage->status == FLOE_CORRUPT && w->walk.verifying ? FLOE_OK : floe_error_copy(err, damage);
}

static floe_status visit_found(void *context, const floe_found_rows *found, floe_error *err) {
    walking *w = context;
    const floe_data_file *file = &w->files->files[found->index];
    FLOE_TRY(floe_check_interrupt(floe_store_env(w->store), err));
    if (!found->first) FLOE_TRY(enter_listing(w, found->index, err));
    floe_loaded_rows rows = {.file = file,
                             .footer = found->footer,
                             .group = found->group,
                             .first = found->first,
                             .end = found->end,
                             .deleted = w->vectors[found->index % VECTOR_BATCH],
                             .damage = found->damage || !w->vector_damage.status ? found->damage
                                                                                 : &w->vector_damage};
    floe_listing_id(file->name, &rows.listing);
    return w->walk.visit(w->walk.context, &rows, err);
}

static floe_status want_all(const floe_data_file *file, floe_wanted_rows *out, floe_error *err) {
    *out = (floe_wanted_rows){.end = (uint32_t)file->rows, .rows = file->rows, .bytes = file->size};
    FLOE_TRY(floe_file_listing_id(file, &out->listing, err));
    if (file->rows && file->rows <= FLOE_LISTING_MAX_ROWS) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "the manifest gives %s an impossible number of rows", file->name);
}

floe_status floe_files_walk(floe_store *store, const floe_files *files, floe_rows_walk walk,
                            floe_error *err) {
    floe_listings uncached, *listings = floe_store_listings(store);
    walking w = {store, files, walk, .backend = walk.backend ? walk.backend : listings->backend};
    floe_wanted_rows *wanted = calloc(files->count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < files->count; i++) s = want_all(&files->files[i], &wanted[i], err);
    floe_listings_init(&uncached, w.backend, listings->env, 0, listings->threads);
    floe_listings_visitor visitor = {walk.columns, FLOE_ROWS_ONCE, walk.verifying,
                                     visit_found,  .context = &w,  .keys = walk.keys};
    if (!s) s = floe_listings_visit(walk.backend ? &uncached : listings, wanted, files->count, visitor, err);
    floe_listings_release(&uncached);
    free_batch(&w);
    free(wanted);
    return s;
}

void floe_row_inherit(floe_row *row, floe_columns columns, const floe_data_file *file, uint32_t index) {
    if (columns & FLOE_WITH_ROW_ID && row->row_id < 0 && file->first_row_id >= 0)
        row->row_id = (int64_t)((uint64_t)file->first_row_id + index);
    if (columns >> FLOE_COLUMN_UPDATED & 1 && row->updated_sequence_number < 0)
        row->updated_sequence_number = file->sequence_number;
}

floe_status floe_rows_get(const floe_loaded_rows *rows, uint32_t row, floe_row *out, floe_error *err) {
    floe_listing_group_row(rows->group, row, out);
    floe_row_inherit(out, rows->group->columns, rows->file, row);
    if (!(rows->group->columns & FLOE_WITH_PATH) || !floe_path_check(out->path, err)) return FLOE_OK;
    return floe_wrap(err, FLOE_CORRUPT, "row %" PRIu32 " of %s is damaged", row, rows->file->name);
}

/* ---- The packs that live rows refer to ---- */

static floe_status note_packs(void *packs, const floe_loaded_rows *rows, floe_error *err) {
    const uint64_t *noted = NULL;
    for (uint32_t i = rows->first; i < rows->end; i++) {
        const uint64_t *pack = &rows->group->packs[i - rows->first];
        if ((noted && *pack == *noted) || !floe_rows_is_live(rows, i)) continue;
        if (!floe_map_put(packs, *(noted = pack), packs)) return floe_no_memory(err);
    }
    return FLOE_OK;
}

floe_status floe_files_used_packs(floe_store *store, const floe_files *files, floe_map *packs,
                                  floe_error *err) {
    floe_files mixed = {.files = calloc(files->count + 1, sizeof(floe_data_file))};
    floe_status s = mixed.files ? FLOE_OK : floe_no_memory(err);
    for (const floe_data_file *file = files->files; !s && file && file < files->files + files->count;
         file++) {
        if (!file->has_one_pack)
            mixed.files[mixed.count++] = *file;
        else if (file->vector.cardinality < file->rows && !floe_map_put(packs, file->pack, packs))
            s = floe_no_memory(err);
    }
    if (!s)
        s = floe_files_walk(
            store, &mixed, (floe_rows_walk){FLOE_WITH_REFERENCE, .visit = note_packs, .context = packs}, err);
    free(mixed.files);
    return s;
}
