/* Turns deleted rows into one Puffin file of vectors. */
#include "txn/deletions.h"

#include "iceberg/location.h"
#include "table/rows.h"

#include <stdio.h>
#include <stdlib.h>

void floe_deletions_release(floe_deletions *d) {
    floe_row_set_release(&d->rows);
    floe_dv_writer_free(d->writer);
    free(d->vectors);
    free(d->removed);
}

/* The writer lists its vectors in the order of these calls. */
static floe_status begin_vector(floe_deletions *d, const char *data_name, floe_error *err) {
    if (!floe_array_reserve(d->vectors, d->vector_cap, d->vector_count + 1)) return floe_no_memory(err);
    d->vectors[d->vector_count++] = (floe_new_vector){.data_name = data_name};
    return d->writer ? FLOE_OK : floe_dv_writer_new(&d->writer, err);
}

static floe_bitmap *noted_rows(const floe_deletions *d, const floe_data_file *listing) {
    uint64_t id;
    return floe_listing_id(listing->name, &id) ? floe_row_set_of(&d->rows, id) : NULL;
}

static floe_status remove_listing(floe_deletions *d, const floe_data_file *listing, floe_error *err) {
    if (!floe_array_reserve(d->removed, d->removed_cap, d->removed_count + 1)) return floe_no_memory(err);
    d->removed[d->removed_count++] = listing->name;
    return FLOE_OK;
}

static floe_status join(floe_deletions *d, const floe_data_file *listing, const floe_bitmap *previous,
                        floe_error *err) {
    floe_bitmap *rows = noted_rows(d, listing);
    int64_t expected = floe_bitmap_cardinality(rows) + floe_bitmap_cardinality(previous);
    if (previous) FLOE_TRY(floe_bitmap_union(rows, previous, err));
    if (floe_bitmap_cardinality(rows) != expected || (uint64_t)floe_bitmap_maximum(rows) >= listing->rows)
        return floe_fail(err, FLOE_CONFLICT, "the index names a row of %s that is not live", listing->name);
    if ((uint64_t)expected < listing->rows) {
        FLOE_TRY(begin_vector(d, listing->name, err));
        return floe_dv_writer_merge(d->writer, &(floe_dv_data_file){.path = floe_view_of(listing->path)},
                                    rows, err);
    }
    return remove_listing(d, listing, err);
}

floe_status floe_deletions_join(floe_deletions *d, floe_store *store, const floe_files *files,
                                floe_error *err) {
    size_t wanted = d->rows.by_listing.count, count = 0;
    const floe_data_file **listings = calloc(wanted + 1, sizeof(floe_data_file *));
    floe_bitmap **previous = calloc(wanted + 1, sizeof(floe_bitmap *));
    floe_status s = listings && previous ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < files->count && count < wanted; i++)
        if (noted_rows(d, &files->files[i])) listings[count++] = &files->files[i];
    if (!s && count < wanted) s = floe_fail(err, FLOE_CONFLICT, "the index names a listing that is not live");
    if (!s) s = floe_vectors_load(floe_store_backend(store), listings, count, 0, previous, err);
    for (size_t i = 0; !s && i < count; i++) s = join(d, listings[i], previous[i], err);
    for (size_t i = 0; !s && i < files->count; i++)
        if (files->files[i].vector.cardinality == files->files[i].rows)
            s = remove_listing(d, &files->files[i], err);
    for (size_t i = 0; i < count; i++) floe_bitmap_free(previous[i]);
    free(listings);
    free(previous);
    return s;
}

floe_status floe_deletions_add_new(floe_deletions *d, const char *location, const floe_new_object *listing,
                                   floe_error *err) {
    if (listing->live_rows == listing->file.rows) return FLOE_OK;
    char *path = floe_location_path(location, listing->file.name);
    floe_dv_data_file file = {.path = floe_view_of(path)};
    floe_status s = path ? begin_vector(d, listing->file.name, err) : floe_no_memory(err);
    for (uint64_t row = 0; !s && row < listing->file.rows; row++)
        if (!(listing->live[row / 8] >> row % 8 & 1))
            s = floe_dv_writer_add(d->writer, &file, (int64_t)row, err);
    free(path);
    return s;
}

floe_status floe_deletions_write(floe_deletions *d, const floe_env *env, floe_write_queue *write_queue,
                                 floe_error *err) {
    if (!d->vector_count) return FLOE_OK;
    floe_upload *upload;
    floe_dv_flushed flushed;
    snprintf(d->puffin_name, sizeof d->puffin_name, "data/%016" PRIx64 ".puffin", floe_random(env));
    FLOE_TRY(floe_write_queue_create(write_queue, d->puffin_name, &upload, err));
    floe_upload_mark_suffix(upload);
    floe_status s = floe_dv_writer_flush(d->writer, floe_upload_sink(upload), &flushed, err);
    if (s) {
        floe_upload_free(upload);
        return s;
    }
    for (size_t i = 0; i < d->vector_count; i++) {
        const floe_dv_written *v = &flushed.vectors[i];
        d->vectors[i].place =
            (floe_vector_place){d->puffin_name, (uint64_t)flushed.puffin_length, (uint64_t)v->offset,
                                (uint64_t)v->length, (uint64_t)v->cardinality};
    }
    return floe_write_queue_finish(write_queue, upload, err);
}
