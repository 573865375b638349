/* Lists the files of another store, and reads them with their checksums checked. */
#include "ops/import/other_store.h"

#include "content/content.h"
#include "pack/listing.h"
#include "table/finder.h"
#include "txn/changes.h"

#include <stdlib.h>

typedef struct {
    floe_import_source source;
    floe_finder *finder;
    bool started;
} store_source;

static floe_status unreadable(const char *root, floe_status s, floe_error *err) {
    if (!s || s == FLOE_INTERRUPTED) return s;
    return floe_wrap(err, s, "cannot read the source %s, which is a store", floe_quote(root));
}

static floe_status advance(store_source *f, floe_error *err) {
    if (f->started) return floe_finder_step(f->finder, err);
    f->started = true;
    return floe_finder_seek(f->finder, floe_view_of(f->source.import->filter.options.after), 0, err);
}

static floe_status next_file(floe_import_source *source, floe_found **out, floe_error *err) {
    store_source *f = (store_source *)source;
    const floe_filter *filter = &source->import->filter;
    *out = NULL;
    do {
        FLOE_TRY(unreadable(source->root, advance(f, err), err));
        if (!f->finder->entry || floe_filter_is_past(filter, f->finder->path)) return FLOE_OK;
    } while (!floe_filter_lets_find(filter, f->finder->path, false));
    floe_found *file = *out = floe_found_new(source, floe_view_of(""), f->finder->path, NULL);
    if (!file) return floe_no_memory(err);
    file->origin = *f->finder->entry;
    file->origin.path = (const char *)file->relative.data;
    file->size = file->origin.size;
    file->modified_us = file->origin.modified_us;
    file->mode = file->origin.mode;
    return FLOE_OK;
}

static floe_status open_blob(const floe_found *file, floe_blob **out, floe_error *err) {
    return floe_content_open(floe_store_content(file->source->store), &file->origin, out, err);
}

static floe_status load_piece(const floe_file_range *range, floe_error *err) {
    floe_blob *blob;
    FLOE_TRY(open_blob(range->file, &blob, err));
    floe_status s = floe_blob_read_range(blob, range->offset, range->length, range->data, err);
    floe_blob_close(blob);
    return s == FLOE_NOT_FOUND ? floe_content_failure(s, range->file->origin.path, err) : s;
}

/* Whole files are read together, so that neighbours share requests. */
static floe_status load(const floe_file_range *ranges, size_t count, floe_error *err) {
    const floe_import_source *source = ranges->file->source;
    floe_entry entries[FLOE_MOST_RANGES];
    void *data[FLOE_MOST_RANGES];
    size_t whole = 0;
    for (const floe_file_range *s = ranges; s < ranges + count; s++) {
        if (s->length == s->file->size) {
            entries[whole] = s->file->origin;
            data[whole++] = s->data;
        } else {
            FLOE_TRY(unreadable(source->root, load_piece(s, err), err));
        }
    }
    floe_content *content = floe_store_content(source->store);
    return whole ? unreadable(source->root, floe_content_fill(content, entries, whole, data, 0, err), err)
                 : FLOE_OK;
}

static void close_source(floe_import_source *source) {
    store_source *f = (store_source *)source;
    if (f->finder) floe_finder_give(f->finder);
    if (source->store) floe_store_count_traffic(source->import->store, floe_store_io_stats(source->store));
    floe_store_close(source->store);
    free(source->root);
    free(f);
}

bool floe_is_store_object(const char *name) {
    uint64_t id;
    return floe_listing_id(name, &id) || floe_pack_id(name, false, &id) ||
           floe_view_starts(floe_view_of(name), floe_view_of(FLOE_METADATA_FOLDER));
}

/* The source is read once, so it gets no hot tier. */
static floe_status open_store(const floe_store *own, const char *root, floe_store **out, floe_error *err) {
    floe_store_options options = {.size = sizeof options,
                                  .s3 = &floe_store_storage(own)->s3,
                                  .cache_dir = "off",
                                  .read_ahead_budget = floe_store_settings(own)->read_ahead_budget,
                                  .threads = floe_store_settings(own)->threads,
                                  .interrupted = floe_store_settings(own)->interrupted,
                                  .context = floe_store_settings(own)->context};
    return floe_store_open(root, &options, out, err);
}

static floe_status want_columns(floe_txn *txn, const floe_typed_columns *typed, floe_error *err) {
    for (size_t i = 0; txn && i < floe_typed_count(typed); i++)
        FLOE_TRY(floe_txn_want_column(txn, typed->fields[i].name, typed->fields[i].type,
                                      typed->fields[i].list, err));
    return FLOE_OK;
}

floe_status floe_other_store_open(floe_import *import, const char *root, floe_import_source **out,
                                  floe_error *err) {
    *out = NULL;
    store_source *f = calloc(1, sizeof *f);
    if (!f) return floe_no_memory(err);
    floe_import_source *source = &f->source;
    *source = (floe_import_source){import,       .root = strdup(root),   .next = next_file,
                                   .load = load, .open_blob = open_blob, .close = close_source};
    floe_error cause = {0};
    floe_status s =
        source->root ? open_store(import->store, root, &source->store, &cause) : floe_no_memory(&cause);
    /* Any other Iceberg table is a folder of files. */
    bool is_other =
        s == FLOE_NOT_FOUND || (s == FLOE_UNSUPPORTED && strstr(cause.message, "not a floeberg store"));
    if (!s) s = floe_finder_take(source->store, NULL, &f->finder, &cause);
    if (!s) s = want_columns(import->txn, f->finder->state->metadata->typed, &cause);
    if (!s) {
        *out = source;
        return FLOE_OK;
    }
    close_source(source);
    if (is_other) return FLOE_OK;
    floe_error_copy(err, &cause);
    return unreadable(root, s, err);
}
