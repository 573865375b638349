/* Fetches one whole file, without a plan. */
#include "content/content.h"
#include "io/reread.h"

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
