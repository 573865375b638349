/* Reads a version's suffixes and vectors, and rebuilds its index from them. */
#include "table/rows.h"

#include "index/value.h"
#include "pack/path.h"

#include <stdlib.h>

enum {
    VECTOR_BATCH = 256,
    MOST_LOADING = 16,
    LOADING_ROWS = 1 << 20 /* in the suffixes that are in memory at once, beyond the first */
};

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

floe_status floe_vectors_load(floe_backend *backend, const floe_data_file *const *packs, size_t count,
                              unsigned flags, floe_bitmap **out, floe_error *err) {
    floe_dv_entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries) return floe_no_memory(err);
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        const floe_vector_place *v = &packs[i]->vector;
        if (v->name)
            entries[wanted++] = (floe_dv_entry){
                v->name,        (int64_t)v->file_size,  (int64_t)v->offset, (int64_t)v->length,
                packs[i]->path, (int64_t)v->cardinality};
    }
    vector_files files = {backend, 0};
    floe_dv_read_options options = {
        .size = sizeof options, .open = open_puffin, .context = &files, .flags = flags};
    floe_status s = floe_dv_read(entries, wanted, &options, out, err);
    files.read_flags = FLOE_READ_COLD;
    if (s == FLOE_CORRUPT) s = floe_dv_read(entries, wanted, &options, out, err);
    free(entries);
    /* The entries come from manifests, and a missing vector is damage too. */
    if (s)
        return s == FLOE_NOT_FOUND || s == FLOE_INVALID
                   ? floe_wrap(err, FLOE_CORRUPT, "cannot read a deletion vector")
                   : s;
    for (size_t i = count; i--;) out[i] = packs[i]->vector.name ? out[--wanted] : NULL;
    return FLOE_OK;
}

static floe_status id_of(const floe_data_file *file, uint64_t *id, floe_error *err) {
    if (floe_pack_id(file->name, id)) return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED, "another engine wrote the data file %s" FLOE_WAY_BACK,
                     floe_quote(file->path));
}

floe_status floe_files_check_packs(const floe_files *files, floe_error *err) {
    uint64_t id;
    for (size_t i = 0; i < files->count; i++) FLOE_TRY(id_of(&files->files[i], &id, err));
    return FLOE_OK;
}

typedef struct {
    floe_task task;
    floe_backend *backend;
    uint64_t id;
    floe_pack_suffix *suffix;
} loading;

typedef struct {
    floe_backend *backend;
    const floe_files *files;
    unsigned vector_flags;
    floe_pool *pool;
    loading ring[MOST_LOADING];
    size_t done, started;
    uint64_t rows_loading;
    floe_bitmap *vectors[VECTOR_BATCH];
    bool batch_is_damaged;
} tour;

static floe_status load_suffix(floe_task *task, floe_error *err) {
    loading *l = (loading *)task;
    return floe_pack_suffix_load(l->backend, l->id, 0, &l->suffix, err);
}

static floe_status start_loading(tour *t, floe_error *err) {
    while (t->started < t->files->count && t->started - t->done < MOST_LOADING &&
           t->rows_loading < LOADING_ROWS) {
        const floe_data_file *file = &t->files->files[t->started];
        loading *l = &t->ring[t->started % MOST_LOADING];
        *l = (loading){{.run = load_suffix}, .backend = t->backend};
        FLOE_TRY(id_of(file, &l->id, err));
        floe_pool_submit(t->pool, &l->task);
        t->rows_loading += floe_min(file->rows, LOADING_ROWS);
        t->started++;
    }
    return FLOE_OK;
}

static void free_vectors(tour *t) {
    for (size_t i = 0; i < VECTOR_BATCH; i++) floe_bitmap_free(t->vectors[i]);
    memset(t->vectors, 0, sizeof t->vectors);
}

/* Vectors come in batches. Those of a batch that holds damage come one by one, to tell whose it is. */
static floe_status load_vector(tour *t, floe_error *err) {
    const floe_data_file *packs[VECTOR_BATCH] = {&t->files->files[t->done]};
    size_t slot = t->done % VECTOR_BATCH, count = (size_t)floe_min(t->files->count - t->done, VECTOR_BATCH);
    if (!slot) {
        free_vectors(t);
        for (size_t i = 0; i < count; i++) packs[i] = &t->files->files[t->done + i];
        floe_status s = floe_vectors_load(t->backend, packs, count, t->vector_flags, t->vectors, err);
        if (!(t->batch_is_damaged = s == FLOE_CORRUPT)) return s;
    }
    if (!t->batch_is_damaged) return FLOE_OK;
    return floe_vectors_load(t->backend, packs, 1, t->vector_flags, &t->vectors[slot], err);
}

static floe_status check_against_manifest(const floe_loaded_pack *pack, floe_error *err) {
    const floe_data_file *file = pack->file;
    if (floe_pack_suffix_rows(pack->suffix) != file->rows ||
        floe_pack_suffix_file_size(pack->suffix) != file->size)
        return floe_fail(err, FLOE_CORRUPT, "%s is not the pack that its manifest describes", file->name);
    if (floe_bitmap_maximum(pack->deleted) >= (int64_t)file->rows)
        return floe_fail(err, FLOE_CORRUPT, "the vector of %s deletes a row past its last", file->name);
    return FLOE_OK;
}

static floe_status visit_next(tour *t, floe_pack_visitor visit, void *context, floe_error *err) {
    loading *l = &t->ring[t->done % MOST_LOADING];
    floe_error vector_failure, failure;
    floe_status vector = load_vector(t, &vector_failure), s = floe_pool_wait(t->pool, &l->task, &failure);
    floe_loaded_pack pack = {l->id, &t->files->files[t->done], l->suffix, t->vectors[t->done % VECTOR_BATCH],
                             NULL};
    if (s == FLOE_NOT_FOUND) s = floe_wrap(&failure, FLOE_CORRUPT, "a pack is missing");
    if (vector && (!s || vector != FLOE_CORRUPT)) s = floe_error_copy(&failure, &vector_failure);
    if (!s) s = check_against_manifest(&pack, &failure);
    if (s && s != FLOE_CORRUPT) return floe_error_copy(err, &failure);
    if (s) pack.damage = &failure;
    FLOE_TRY(visit(context, &pack, err));
    floe_pack_suffix_free(l->suffix);
    t->rows_loading -= floe_min(pack.file->rows, LOADING_ROWS);
    t->done++;
    return FLOE_OK;
}

floe_status floe_packs_visit(floe_store *store, floe_backend *backend, const floe_files *files,
                             unsigned vector_flags, floe_pack_visitor visit, void *context, floe_error *err) {
    tour *t = calloc(1, sizeof *t);
    if (!t) return floe_no_memory(err);
    t->backend = backend;
    t->files = files;
    t->vector_flags = vector_flags;
    unsigned threads;
    floe_status s = floe_store_pool(store, store->remote, &t->pool, &threads, err);
    while (!s && t->done < files->count) {
        s = floe_check_interrupt(&store->tuning.world, err);
        if (!s) s = start_loading(t, err);
        if (!s) s = visit_next(t, visit, context, err);
    }
    for (; t->done < t->started; t->done++) {
        floe_pool_cancel(t->pool, &t->ring[t->done % MOST_LOADING].task);
        floe_pack_suffix_free(t->ring[t->done % MOST_LOADING].suffix);
    }
    free_vectors(t);
    floe_pool_free(t->pool);
    free(t);
    return s;
}

floe_status floe_row_with_lineage(const floe_loaded_pack *pack, uint64_t index, floe_pack_row *out,
                                  floe_error *err) {
    const floe_data_file *file = pack->file;
    floe_pack_suffix_row(pack->suffix, index, out);
    if (floe_path_check(out->path, err))
        return floe_wrap(err, FLOE_CORRUPT, "row %" PRIu64 " of %s is damaged", index, file->name);
    if (out->row_id < 0 && file->first_row_id >= 0)
        out->row_id = (int64_t)((uint64_t)file->first_row_id + index);
    if (out->updated_sequence_number < 0) out->updated_sequence_number = file->sequence_number;
    return FLOE_OK;
}

floe_status floe_rows_sort(const floe_loaded_pack *pack, floe_sorter *sorter, floe_error *err) {
    for (uint64_t i = 0; i < floe_pack_suffix_rows(pack->suffix); i++) {
        if (floe_bitmap_contains(pack->deleted, (int64_t)i)) continue;
        floe_pack_row row;
        uint8_t value[FLOE_VALUE_MAX];
        FLOE_TRY(floe_row_with_lineage(pack, i, &row, err));
        floe_entry entry = floe_entry_of_row(&row, pack->id, i);
        FLOE_TRY(floe_sorter_add(sorter, row.path, floe_value_encode(&entry, value), err));
    }
    return FLOE_OK;
}

floe_status floe_rows_decode(const floe_sorted *record, floe_entry *out, floe_error *err) {
    out->path = (const char *)record->key.data;
    return floe_value_decode(floe_cursor_at(record->value, "a temporary file", 0), out, err);
}

typedef struct {
    floe_store *store;
    floe_sorter *rows;
    floe_progress *done;
} sorting;

static floe_status sort_sound_pack(void *context, const floe_loaded_pack *pack, floe_error *err) {
    const sorting *s = context;
    if (pack->damage) return floe_error_copy(err, pack->damage);
    FLOE_TRY(floe_rows_sort(pack, s->rows, err));
    if (!s->done) return FLOE_OK;
    s->done->files += pack->file->rows - pack->file->vector.cardinality;
    s->done->bytes += pack->file->size - floe_pack_suffix_start(pack->suffix);
    return floe_store_report(s->store, s->done, err);
}

floe_status floe_files_sort_rows(floe_store *store, const floe_files *files, floe_progress *done,
                                 floe_sorter **out, floe_error *err) {
    FLOE_TRY(floe_sorter_new(store->tuning.sort_bytes, out, err));
    return floe_packs_visit(store, store->backend, files, 0, sort_sound_pack, &(sorting){store, *out, done},
                            err);
}

static floe_status index_sorted(floe_sorter *rows, floe_index_update *update, floe_error *err) {
    floe_buf previous = {0};
    const floe_sorted *record;
    floe_status s = floe_sorter_rewind(rows, err);
    while (!s && !(s = floe_sorter_next(rows, &record, err)) && record) {
        floe_entry entry;
        if (floe_view_equal(record->key, floe_buf_view(&previous)))
            s = floe_fail(err, FLOE_CORRUPT, "%s has two live rows", floe_quote_view(record->key));
        if (!s) s = floe_buf_set(&previous, record->key, err);
        if (!s) s = floe_rows_decode(record, &entry, err);
        if (!s) s = floe_index_update_set(update, record->key, NULL, &entry, err);
    }
    floe_buf_release(&previous);
    return s;
}

floe_status floe_rows_build_index(floe_store *store, const floe_state *state, floe_progress *done,
                                  floe_index **out, floe_error *err) {
    floe_index empty = {.home = &store->index_home};
    floe_files *files = NULL;
    floe_sorter *rows = NULL;
    floe_index_update *update = NULL;
    *out = NULL;
    floe_status s = floe_files_load(store->backend, state->metadata, state->snapshot, &files, err);
    if (!s) s = floe_files_sort_rows(store, files, done, &rows, err);
    if (!s) s = floe_index_update_new(&empty, (floe_index_extent){0}, NULL, &update, err);
    if (!s) s = index_sorted(rows, update, err);
    if (!s) s = floe_index_update_finish(update, out, err);
    floe_index_update_free(update);
    floe_sorter_free(rows);
    floe_files_free(files);
    return s;
}
