/* What only a pack's suffix tells about a file: its attributes and chunk checksums. Blobs need the latter. */
#include "content/content.h"
#include "content/suffixes.h"
#include "index/value.h"
#include "io/backend.h"

#include <stdlib.h>

/* The suffix of the entry's pack, which the caller drops, and the entry's row in it. */
static floe_status load_row(floe_store *store, const floe_entry *entry, floe_cached **suffix,
                            floe_pack_row *row, floe_error *err) {
    floe_status s = floe_suffix_get(store, entry->pack, suffix, err);
    if (s) return floe_content_failure(s, entry->path, err);
    if (entry->row < floe_pack_suffix_rows((*suffix)->value)) {
        floe_pack_suffix_row((*suffix)->value, entry->row, row);
        if (row->size == entry->size && row->checksum == entry->checksum) return FLOE_OK;
    }
    floe_cache_drop(&store->suffixes, *suffix);
    char name[FLOE_PACK_NAME_SIZE];
    return floe_fail(err, FLOE_CORRUPT, "row %" PRIu64 " of %s is not %s, as the index says", entry->row,
                     floe_pack_name(entry->pack, name), floe_quote(entry->path));
}

static char *attributes_of(const floe_pack_row *row) {
    return row->attributes.len ? strndup((const char *)row->attributes.data, row->attributes.len)
                               : strdup("{}");
}

floe_status floe_store_attributes(floe_store *store, const floe_entry *entry, char **json, floe_error *err) {
    floe_cached *suffix = NULL;
    floe_pack_row row = {0};
    *json = NULL;
    if (entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES) FLOE_TRY(load_row(store, entry, &suffix, &row, err));
    *json = attributes_of(&row);
    floe_cache_drop(&store->suffixes, suffix);
    return *json ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_store_object_location(floe_store *store, const floe_entry *entry, char **url,
                                       floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    *url = floe_backend_url(store->cold, floe_pack_name(entry->pack, name));
    return *url ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_content_chunks(floe_store *store, const floe_entry *entry, uint64_t *checksums, size_t count,
                                floe_error *err) {
    floe_cached *suffix;
    floe_pack_row row;
    FLOE_TRY(load_row(store, entry, &suffix, &row, err));
    size_t stored;
    const uint64_t *chunks = floe_pack_suffix_chunks(suffix->value, entry->row, &stored);
    if (stored == count) memcpy(checksums, chunks, count * sizeof *checksums);
    floe_cache_drop(&store->suffixes, suffix);
    if (stored == count) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "the pack of %s lacks its chunk checksums", floe_quote(entry->path));
}

typedef struct {
    floe_store *store;
    floe_entry entry;
    char path[];
} chunked_file;

static floe_status load_chunks(void *context, uint64_t *checksums, size_t count, floe_error *err) {
    const chunked_file *file = context;
    return floe_content_chunks(file->store, &file->entry, checksums, count, err);
}

floe_status floe_content_open(floe_store *store, const floe_entry *entry, floe_blob **out, floe_error *err) {
    floe_blob_options options = {.size = sizeof options,
                                 .offset = entry->offset,
                                 .length = entry->size,
                                 .name = entry->path,
                                 .budget = store->budget,
                                 .checksum = &entry->checksum};
    *out = NULL;
    if (entry->size > FLOE_CHUNKED_ABOVE) {
        floe_view path = floe_view_of(entry->path);
        chunked_file *file = options.context = calloc(1, sizeof *file + path.len + 1);
        if (!file) return floe_no_memory(err);
        file->store = store;
        file->entry = *entry;
        file->entry.path = memcpy(file->path, path.data, path.len);
        options.load_chunks = load_chunks;
        options.on_close = free;
    }
    char name[FLOE_PACK_NAME_SIZE];
    return floe_backend_open_blob(store->backend, floe_pack_name(entry->pack, name), &options, out, err);
}

floe_status floe_blob_open_entry(floe_store *store, const floe_entry *entry, floe_blob **out,
                                 floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_content_refuse_link(entry, err));
    return floe_content_open(store, entry, out, err);
}

floe_status floe_blob_open(floe_store *store, const char *path, floe_blob **out, floe_error *err) {
    floe_entry entry;
    *out = NULL;
    FLOE_TRY(floe_store_follow(store, path, &entry, err));
    return floe_blob_open_entry(store, &entry, out, err);
}

floe_status floe_pack_rows(floe_source *pack,
                           floe_status (*visit)(void *context, const floe_entry *entry,
                                                const char *attributes, floe_error *err),
                           void *context, floe_error *err) {
    floe_pack_suffix *suffix;
    FLOE_TRY(floe_pack_suffix_read(pack, &suffix, err));
    floe_status s = FLOE_OK;
    for (uint64_t i = 0; !s && i < floe_pack_suffix_rows(suffix); i++) {
        floe_pack_row row;
        floe_pack_suffix_row(suffix, i, &row);
        floe_entry entry = floe_entry_of_row(&row, 0, i);
        char *path = strndup((const char *)row.path.data, row.path.len), *attributes = attributes_of(&row);
        entry.path = path;
        s = path && attributes ? visit(context, &entry, attributes, err) : floe_no_memory(err);
        free(path);
        free(attributes);
    }
    floe_pack_suffix_free(suffix);
    return s;
}
