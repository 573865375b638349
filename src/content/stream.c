/* Reads a file as a stream: tells a blob handle where its bytes lie, and what checks them. */
#include "content/content.h"
#include "content/long_page.h"

#include <stdlib.h>

typedef struct {
    floe_content *content;
    floe_entry entry;
    floe_pack_item item;
    unsigned generation; /* of the cache of pages, when it was opened */
    floe_cached *suffix; /* held while it gives the places of compressed pieces */
    char path[];
} open_file;

static void close_file(void *context) {
    open_file *file = context;
    floe_suffix_cache_drop(&file->content->suffix_cache, file->suffix);
    free(file);
}

/* ---- Chunk checksums: of a long file of format 1, or of compressed pieces ---- */

static floe_status copy_chunks(open_file *file, const floe_pack_suffix *suffix, uint64_t *checksums,
                               size_t count, floe_error *err) {
    floe_entry placed = file->entry;
    FLOE_TRY(floe_entry_place(&placed, suffix, err));
    size_t stored;
    const uint64_t *chunks = floe_pack_suffix_chunks(suffix, placed.item, &stored);
    if (stored != count || placed.flags != file->entry.flags || placed.place[1] != file->entry.place[1])
        return floe_fail(err, FLOE_CORRUPT, "the pack of %s lacks its chunk checksums",
                         floe_quote(file->path));
    memcpy(checksums, chunks, count * sizeof *checksums);
    return FLOE_OK;
}

static floe_status load_chunks(void *context, uint64_t *checksums, size_t count, floe_error *err) {
    open_file *file = context;
    floe_suffix_cache *cache = &file->content->suffix_cache;
    floe_pack_wanted pack = {file->item.pack, .format_1 = file->item.flags & FLOE_ENTRY_FORMAT_1};
    floe_cached *suffix;
    floe_status s = floe_suffix_cache_get(cache, pack, &suffix, err);
    if (s) return floe_content_failure(s, file->path, err);
    s = copy_chunks(file, suffix->value, checksums, count, err);
    if (s || pack.format_1)
        floe_suffix_cache_drop(cache, suffix);
    else
        file->suffix = suffix;
    return s;
}

/* ---- Raw files with block checksums ---- */

static floe_blob_piece piece_at(void *context, uint64_t position) {
    floe_pack_extent e = floe_pack_item_extent(&((open_file *)context)->item, position);
    return (floe_blob_piece){
        {e.start, e.start + e.length}, e.offset, e.checksums, {e.table, e.table + e.table_length}};
}

/* ---- Compressed files ---- */

static floe_pack_item page_at(const open_file *file, uint64_t position) {
    if (!file->suffix) return file->item;
    return floe_pack_suffix_piece(file->suffix->value, position / floe_pack_item_piece_bytes(&file->item));
}

static floe_extent locate(void *context, floe_extent units) {
    floe_pack_item first = page_at(context, units.start), last = page_at(context, units.end - 1);
    return (floe_extent){first.offset, last.offset + floe_pack_item_stored(&last)};
}

static floe_status unpack(void *context, floe_extent unit, floe_view stored, void *data, floe_error *err) {
    const open_file *file = context;
    floe_pack_item item = page_at(file, unit.start);
    floe_page_reader reader = floe_pages_take(&file->content->pages);
    if (reader.generation != file->generation) reader.cache = NULL; /* the page may be from before a purge */
    floe_status s = floe_page_reader_unpack(&reader, &item, stored, data, err);
    floe_pages_give(&file->content->pages, &reader);
    return s;
}

static bool recall(void *context, void *data) {
    const open_file *file = context;
    return floe_pages_recall(&file->content->pages, &file->item, data);
}

static floe_status copy(void *context, floe_extent wanted, floe_sink sink, floe_error *err) {
    const open_file *file = context;
    return floe_long_page_copy(file->content->options.backend, &file->entry, wanted, sink, err);
}

/* ---- Opening ---- */

static floe_blob_layout layout_of(const floe_pack_item *item, floe_blob_options *options) {
    if (floe_item_is_in_page(item))
        return (floe_blob_layout){.locate = locate, .unpack = unpack, .recall = recall, .copy = copy};
    if (item->flags & FLOE_ENTRY_COMPRESSED) {
        options->load_chunks = load_chunks;
        options->chunk_bytes = floe_pack_item_piece_bytes(item);
        return (floe_blob_layout){.locate = locate, .unpack = unpack};
    }
    if (floe_pack_item_extent(item, 0).checksums) {
        options->chunk_bytes = FLOE_BLOCK_BYTES;
        return (floe_blob_layout){piece_at, .checksum_mask = item->pack};
    }
    if (item->flags & FLOE_ENTRY_FORMAT_1 && item->size > FLOE_CHUNKED_ABOVE) {
        options->load_chunks = load_chunks;
        options->chunk_bytes = FLOE_CHUNK_BYTES;
    }
    return (floe_blob_layout){0};
}

floe_status floe_content_open(floe_content *content, const floe_entry *entry, floe_blob **out,
                              floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_content_check_place(entry, err));
    floe_view path = floe_view_of(entry->path);
    open_file *file = calloc(1, sizeof *file + path.len + 1);
    if (!file) return floe_no_memory(err);
    *file = (open_file){content, *entry, floe_pack_item_of(entry), .generation = content->pages.generation};
    file->entry.path = memcpy(file->path, path.data, path.len);
    floe_blob_options options = {.size = sizeof options,
                                 .offset = entry->offset,
                                 .length = entry->size,
                                 .name = entry->path,
                                 .budget = content->read_ahead,
                                 .checksum = &entry->checksum,
                                 .on_close = close_file,
                                 .context = file};
    floe_blob_layout layout = layout_of(&file->item, &options);
    char name[FLOE_PACK_NAME_SIZE];
    return floe_backend_open_blob_in(content->options.backend, floe_pack_item_object(&file->item, name),
                                     &options, &layout, out, err);
}

floe_status floe_content_copy(floe_content *content, const floe_entry *entry, uint64_t length, floe_sink sink,
                              floe_error *err) {
    floe_blob *blob;
    floe_status s = floe_content_open(content, entry, &blob, err);
    if (!s) s = floe_blob_copy(blob, 0, length, sink, err);
    floe_blob_close(blob);
    return floe_is_damage(s) ? floe_content_failure(s, entry->path, err) : s;
}
