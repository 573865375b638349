/* The reader itself, and the reading of one whole file. */
#include "content/content.h"

#include "io/backend.h"
#include "io/blob/budget.h"
#include "io/reread.h"

#include <stdlib.h>

/* S3 sends about 2 MiB over one connection in the time that a request waits for its first byte. Longer
 * requests cost both ends less, so a transfer gets them once it has enough for many connections. */
enum { USUAL_REQUEST = 2 << 20, LEAST_REQUEST = 512 << 10, MOST_REQUEST = 8 << 20, CONNECTIONS = 16 };
enum { MOST_PAGE_BYTES = 32 << 20, PAGE_SHARE = 8 /* of the budget for read-ahead */ };

floe_status floe_content_new(const floe_content_options *options, floe_content **out, floe_error *err) {
    floe_content *content = *out = calloc(1, sizeof *content);
    if (!content) return floe_no_memory(err);
    uint64_t budget = options->read_ahead_bytes ? options->read_ahead_bytes : FLOE_DEFAULT_BUDGET;
    content->options = *options;
    floe_open_packs_init(&content->open_packs, options->folder);
    floe_pages_init(&content->pages, (size_t)floe_min(budget / PAGE_SHARE, MOST_PAGE_BYTES));
    floe_suffix_cache_init(&content->suffix_cache, options->backend, options->env, options->suffix_bytes,
                           options->load_threads);
    floe_status s = floe_budget_new(budget, &content->read_ahead, err);
    if (!s) return FLOE_OK;
    floe_content_free(content);
    *out = NULL;
    return s;
}

void floe_content_free(floe_content *content) {
    if (!content) return;
    floe_open_packs_release(&content->open_packs);
    floe_pages_release(&content->pages);
    floe_suffix_cache_release(&content->suffix_cache);
    floe_budget_free(content->read_ahead);
    free(content);
}

void floe_content_forget(floe_content *content, const floe_map *kept) {
    floe_open_packs_keep_only(&content->open_packs, kept);
    floe_suffix_cache_clear(&content->suffix_cache);
    floe_pages_clear(&content->pages);
}

floe_status floe_content_failure(floe_status s, const char *path, floe_error *err) {
    return floe_wrap(err, s == FLOE_NOT_FOUND ? FLOE_CORRUPT : s, "cannot read %s", floe_quote(path));
}

floe_status floe_content_check_place(const floe_entry *entry, floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    char name[FLOE_PACK_NAME_SIZE];
    if (floe_pack_item_is_possible(&item)) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s refers to item %" PRIu32 " of %s, at a place that no pack has",
                     floe_quote(entry->path), item.number, floe_pack_item_object(&item, name));
}

floe_status floe_content_source(floe_content *content, floe_map *sources, const floe_pack_item *item,
                                floe_source **out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t key = floe_item_pack_key(item);
    if ((*out = floe_map_get(sources, key))) return FLOE_OK; /* spares most files the making of a name */
    return floe_sources_get(sources, key, content->options.backend, floe_pack_item_object(item, name),
                            FLOE_UNKNOWN_LENGTH, 0, out, err);
}

uint64_t floe_content_request_bytes(const floe_content *content, uint64_t budget, uint64_t total) {
    uint64_t most = floe_min(floe_max(total / CONNECTIONS, USUAL_REQUEST), MOST_REQUEST);
    uint64_t usual = floe_min(floe_max(budget / 32, LEAST_REQUEST), most);
    return floe_max(
        floe_min(content->options.plan.merge_cap ? content->options.plan.merge_cap : usual, budget / 8), 1);
}

uint64_t floe_content_merge_gap(const floe_content *content) {
    uint64_t gap = content->options.plan.merge_gap;
    return gap == FLOE_NO_GAP ? 0 : gap ? gap : floe_backend_merge_gap(content->options.backend);
}

/* ---- One file ---- */

static floe_status fetch_range(floe_content *content, const floe_entry *entry, floe_range range,
                               unsigned flags, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_read read = {floe_pack_name(entry->pack, entry->flags & FLOE_ENTRY_FORMAT_1, name), .flags = flags,
                      .offset = range.offset, .length = range.length, .data = range.data};
    floe_status s = floe_backend_read(content->options.backend, &read, err);
    return s ? floe_content_failure(s, entry->path, err) : FLOE_OK;
}

static floe_status fetch_raw(floe_content *content, const floe_entry *entry, unsigned flags, uint8_t *data,
                             floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    do {
        for (uint64_t at = 0; at < item.size;) {
            floe_pack_extent piece = floe_pack_item_extent(&item, at);
            FLOE_TRY(fetch_range(content, entry, (floe_range){piece.offset, (size_t)piece.length, data + at},
                                 flags, err));
            at += piece.length;
        }
        if (floe_item_matches(&item, data)) return FLOE_OK;
    } while (floe_should_reread(FLOE_CORRUPT, &flags));
    char name[FLOE_PACK_NAME_SIZE];
    return floe_damaged(err, floe_pack_item_object(&item, name), item.offset,
                        "%s is damaged: its content does not match its checksum", floe_quote(entry->path));
}

static floe_status fetch_page(floe_content *content, floe_page_reader *reader, const floe_entry *entry,
                              unsigned flags, void *data, floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    size_t length = (size_t)floe_pack_item_stored(&item);
    floe_buf_clear(&reader->stored);
    uint8_t *stored = floe_buf_extend(&reader->stored, length);
    if (!stored) return floe_no_memory(err);
    floe_status s;
    do {
        FLOE_TRY(fetch_range(content, entry, (floe_range){item.offset, length, stored}, flags, err));
        s = floe_page_reader_unpack(reader, &item, (floe_view){stored, length}, data, err);
    } while (floe_should_reread(s, &flags));
    return s == FLOE_CORRUPT ? floe_wrap(err, s, "%s is damaged", floe_quote(entry->path)) : s;
}

static floe_status fetch_compressed_pieces(floe_content *content, const floe_entry *entry, void *data,
                                           floe_error *err) {
    floe_blob *blob;
    floe_status s = floe_content_open(content, entry, &blob, err);
    if (!s) s = floe_blob_read_range(blob, 0, (size_t)entry->size, data, err);
    floe_blob_close(blob);
    return floe_is_damage(s) ? floe_content_failure(s, entry->path, err) : s;
}

floe_status floe_content_fetch(floe_content *content, const floe_entry *entry, unsigned flags, void *data,
                               floe_error *err) {
    FLOE_TRY(floe_content_check_place(entry, err));
    if (!(entry->flags & FLOE_ENTRY_COMPRESSED)) return fetch_raw(content, entry, flags, data, err);
    if (entry->flags & FLOE_ENTRY_DIVIDED) return fetch_compressed_pieces(content, entry, data, err);
    floe_page_reader reader = floe_pages_take(&content->pages);
    floe_status s = fetch_page(content, &reader, entry, flags, data, err);
    floe_pages_give(&content->pages, &reader);
    return s;
}

bool floe_content_unpack_nearby(floe_content *content, floe_page_reader *reader, const floe_pack_item *item,
                                void *data) {
    if (floe_page_reader_reuse(reader, item, data) || floe_pages_recall(&content->pages, item, data))
        return true;
    return floe_open_packs_read_page(&content->open_packs, item, &reader->stored) &&
           !floe_page_reader_unpack(reader, item, floe_buf_view(&reader->stored), data, NULL);
}

floe_status floe_content_read_one(floe_content *content, const floe_entry *entry, void *data,
                                  floe_error *err) {
    if (entry->flags & FLOE_ENTRY_DIVIDED) return floe_content_fill(content, entry, 1, &data, 0, err);
    bool done;
    if (entry->flags & FLOE_ENTRY_COMPRESSED) {
        floe_pack_item item = floe_pack_item_of(entry);
        floe_page_reader reader = floe_pages_take(&content->pages);
        done = floe_content_unpack_nearby(content, &reader, &item, data);
        floe_pages_give(&content->pages, &reader);
    } else {
        done = floe_open_packs_read(&content->open_packs, entry, 1, &data);
    }
    return done ? FLOE_OK : floe_content_fetch(content, entry, 0, data, err);
}
