/* Takes items out of pages, and keeps pages and idle readers. */
#include "content/pages.h"

#include <stdlib.h>

enum {
    LENGTH_BYTES = sizeof(uint32_t), /* before each item in a page */
    MOST_IDLE_BYTES = 1 << 20        /* of an idle reader's buffer */
};

typedef struct {
    size_t length;
    uint8_t bytes[];
} kept_page;

static bool copy_out(floe_view plain, const floe_pack_item *item, void *data) {
    floe_view bytes;
    if (!floe_pack_page_find(plain, item, &bytes) || !floe_item_matches(item, bytes.data)) return false;
    if (bytes.len) memcpy(data, bytes.data, bytes.len);
    return true;
}

/* ---- Readers ---- */

static void keep(const floe_page_reader *reader) {
    floe_pages *pages = reader->cache;
    size_t bytes = sizeof(kept_page) + reader->plain.len;
    kept_page *page = pages->generation == reader->generation ? malloc(bytes) : NULL;
    if (!page) return;
    page->length = reader->plain.len;
    memcpy(page->bytes, reader->plain.data, page->length);
    floe_cache_drop(&pages->kept,
                    floe_cache_put(&pages->kept, floe_page_key(reader->pack, reader->offset), page, bytes));
    if (pages->generation != reader->generation)
        floe_cache_clear(&pages->kept); /* it was cleared meanwhile */
}

static void leave_page(floe_page_reader *reader) {
    if (reader->cache && reader->used && reader->used < reader->plain.len) keep(reader);
    floe_buf_clear(&reader->plain);
    reader->used = 0;
}

void floe_page_reader_release(floe_page_reader *reader) {
    floe_page_unpacker_release(&reader->unpacker);
    floe_buf_release(&reader->stored);
    floe_buf_release(&reader->plain);
}

static bool holds(const floe_page_reader *reader, const floe_pack_item *item) {
    return reader->plain.len && reader->pack == item->pack && reader->offset == item->offset;
}

bool floe_page_reader_reuse(floe_page_reader *reader, const floe_pack_item *item, void *data) {
    if (!holds(reader, item) || !copy_out(floe_buf_view(&reader->plain), item, data)) return false;
    reader->used += LENGTH_BYTES + item->size;
    return true;
}

bool floe_page_reader_lend(floe_page_reader *reader, const floe_pack_item *item, uint64_t start,
                           uint64_t size, floe_view *out) {
    if (!holds(reader, item) || !floe_fits(start, size, reader->plain.len)) return false;
    *out = (floe_view){reader->plain.data + start, (size_t)size};
    reader->used += LENGTH_BYTES + size;
    return true;
}

static floe_status hold(floe_page_reader *reader, const floe_pack_item *item, floe_cursor page,
                        floe_error *err) {
    size_t length;
    leave_page(reader);
    FLOE_TRY(floe_pack_page_length(page, floe_pack_page_limit(item), &length, err));
    if (!floe_buf_reserve(&reader->plain, length)) return floe_no_memory(err);
    FLOE_TRY(floe_pack_page_unpack(&reader->unpacker, page, reader->plain.data, length, err));
    reader->plain.len = length;
    reader->pack = item->pack;
    reader->offset = item->offset;
    return FLOE_OK;
}

floe_status floe_page_reader_unpack(floe_page_reader *reader, const floe_pack_item *item, floe_view stored,
                                    void *data, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_cursor page = floe_cursor_at(stored, floe_pack_item_object(item, name), item->offset);
    bool alone = floe_pack_item_is_alone(item);
    FLOE_TRY(alone ? floe_pack_page_unpack_alone(&reader->unpacker, page, item, data, err)
                   : hold(reader, item, page, err));
    if (alone ? floe_item_matches(item, data) : floe_page_reader_reuse(reader, item, data)) return FLOE_OK;
    return floe_damaged(err, name, item->offset, "its content does not match its checksum");
}

/* ---- The cache ---- */

void floe_pages_init(floe_pages *pages, size_t bytes) {
    *pages = (floe_pages){0};
    floe_cache_init(&pages->kept, bytes, free);
    floe_lock_init(&pages->lock);
}

void floe_pages_release(floe_pages *pages) {
    while (pages->idle_count) floe_page_reader_release(&pages->idle[--pages->idle_count]);
    floe_cache_release(&pages->kept);
    floe_lock_release(&pages->lock);
}

void floe_pages_clear(floe_pages *pages) {
    pages->generation++;
    floe_cache_clear(&pages->kept);
    for (size_t i = 0; i < FLOE_IDLE_PAGE_READERS; i++) {
        floe_page_reader reader = floe_pages_take(pages);
        floe_page_reader_release(&reader);
    }
}

/* The item's checksum also guards against two pages with one key. */
bool floe_pages_recall(floe_pages *pages, const floe_pack_item *item, void *data) {
    floe_cached *entry = floe_cache_get(&pages->kept, floe_page_key(item->pack, item->offset));
    const kept_page *page = entry ? entry->value : NULL;
    bool found = page && copy_out((floe_view){page->bytes, page->length}, item, data);
    floe_cache_drop(&pages->kept, entry);
    return found;
}

floe_page_reader floe_pages_take(floe_pages *pages) {
    floe_lock_enter(&pages->lock);
    floe_page_reader reader = pages->idle_count ? pages->idle[--pages->idle_count] : (floe_page_reader){0};
    floe_lock_leave(&pages->lock);
    reader.cache = pages;
    reader.generation = pages->generation;
    return reader;
}

void floe_pages_give(floe_pages *pages, floe_page_reader *reader) {
    leave_page(reader);
    if (reader->stored.cap > MOST_IDLE_BYTES) floe_buf_release(&reader->stored);
    floe_lock_enter(&pages->lock);
    bool kept = reader->unpacker.zstd && reader->generation == pages->generation &&
                pages->idle_count < FLOE_IDLE_PAGE_READERS;
    if (kept) pages->idle[pages->idle_count++] = *reader;
    floe_lock_leave(&pages->lock);
    if (!kept) floe_page_reader_release(reader);
    *reader = (floe_page_reader){0};
}
