/* Reads a file as a stream. A long one is checked chunk by chunk, against its pack's suffix. */
#include "content/content.h"

#include <stdlib.h>

floe_status floe_content_row(floe_content *content, const floe_entry *entry, floe_cached **suffix,
                             floe_pack1_row *row, floe_error *err) {
    floe_status s = floe_suffix_get(&content->suffixes, entry->pack, suffix, err);
    if (s) return floe_content_failure(s, entry->path, err);
    if (entry->row < floe_pack1_suffix_rows((*suffix)->value)) {
        floe_pack1_suffix_row((*suffix)->value, entry->row, row);
        if (row->size == entry->size && row->checksum == entry->checksum) return FLOE_OK;
    }
    floe_suffix_drop(&content->suffixes, *suffix);
    char name[FLOE_PACK_NAME_SIZE];
    return floe_fail(err, FLOE_CORRUPT, "row %" PRIu32 " of %s is not %s, as the index says", entry->row,
                     floe_pack1_name(entry->pack, name), floe_quote(entry->path));
}

floe_status floe_content_chunks(floe_content *content, const floe_entry *entry, uint64_t *checksums,
                                size_t count, floe_error *err) {
    floe_cached *suffix;
    floe_pack1_row row;
    FLOE_TRY(floe_content_row(content, entry, &suffix, &row, err));
    size_t stored;
    const uint64_t *chunks = floe_pack1_suffix_chunks(suffix->value, entry->row, &stored);
    if (stored == count) memcpy(checksums, chunks, count * sizeof *checksums);
    floe_suffix_drop(&content->suffixes, suffix);
    if (stored == count) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "the pack of %s lacks its chunk checksums", floe_quote(entry->path));
}

typedef struct {
    floe_content *content;
    floe_entry entry;
    char path[];
} chunked_file;

static floe_status load_chunks(void *context, uint64_t *checksums, size_t count, floe_error *err) {
    const chunked_file *file = context;
    return floe_content_chunks(file->content, &file->entry, checksums, count, err);
}

floe_status floe_content_open(floe_content *content, const floe_entry *entry, floe_blob **out,
                              floe_error *err) {
    floe_content_ref ref = floe_content_ref_of(entry);
    floe_blob_options options = {.size = sizeof options,
                                 .offset = ref.offset,
                                 .length = ref.stored,
                                 .name = entry->path,
                                 .budget = content->read_ahead,
                                 .checksum = &ref.checksum};
    *out = NULL;
    if (entry->size > FLOE_CHUNKED_ABOVE) {
        floe_view path = floe_view_of(entry->path);
        chunked_file *file = options.context = calloc(1, sizeof *file + path.len + 1);
        if (!file) return floe_no_memory(err);
        file->content = content;
        file->entry = *entry;
        file->entry.path = memcpy(file->path, path.data, path.len);
        options.load_chunks = load_chunks;
        options.on_close = free;
    }
    char name[FLOE_PACK_NAME_SIZE];
    return floe_backend_open_blob(content->options.backend, floe_pack1_name(ref.pack, name), &options, out,
                                  err);
}

floe_status floe_content_copy(floe_content *content, const floe_entry *entry, uint64_t length, floe_sink sink,
                              floe_error *err) {
    floe_blob *blob;
    floe_status s = floe_content_open(content, entry, &blob, err);
    if (!s) s = floe_blob_copy(blob, 0, length, sink, err);
    floe_blob_close(blob);
    return floe_is_damage(s) ? floe_content_failure(s, entry->path, err) : s;
}
