/* Packs of made-up items. */
#include "support/items.h"

#include "io/backend.h"
#include "pack/page.h"
#include "support/check.h"

void fill_content(uint64_t *random, content_kind kind, uint8_t *data, size_t size) {
    static const char words[][17] = {"the quick brown ", "fox jumps over a", " lazy dog, twice",
                                     "; then it rests\n"};
    test_fill(random, data, size);
    for (size_t i = size; kind == TEXT && i--;) data[i] = (uint8_t)words[data[i / 16 * 16] % 4][i % 16];
    for (size_t i = 0; kind == BASE_16 && i < size; i++) data[i] = (uint8_t)('a' + data[i] % 17);
    if (kind == DECOY && size >= 4096) memcpy(data + size / 2 + 100, data + size / 2, 16);
}

void made_items_add(made_items *made, uint64_t *random, content_kind kind, size_t size) {
    require(floe_array_reserve(made->contents, made->contents_cap, made->count + 1) &&
            floe_array_reserve(made->items, made->items_cap, made->count + 1));
    floe_buf *content = &made->contents[made->count++];
    *content = (floe_buf){0};
    require(floe_buf_extend(content, size));
    fill_content(random, kind, content->data, size);
}

void made_items_release(made_items *made) {
    for (size_t i = 0; i < made->count; i++) floe_buf_release(&made->contents[i]);
    free(made->contents);
    free(made->items);
    floe_buf_release(&made->metrics);
    *made = (made_items){0};
}

static floe_status add(floe_pack_writer *writer, floe_view content, delivery how, floe_error *err) {
    if (!how.part) return floe_pack_writer_add(writer, content, floe_hash(content), err);
    FLOE_TRY(floe_pack_writer_begin(writer, how.unknown_size ? FLOE_UNKNOWN_LENGTH : content.len, err));
    for (size_t at = 0; at < content.len; at += how.part)
        FLOE_TRY(floe_pack_writer_write(
            writer, (floe_view){content.data + at, (size_t)floe_min(how.part, content.len - at)}, err));
    return floe_pack_writer_end(writer, err);
}

floe_status made_items_write(made_items *made, floe_backend *backend, uint64_t id,
                             const floe_pack_options *options, delivery how, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_upload *upload = NULL;
    floe_pack_writer *writer = NULL;
    size_t placed = 0;
    floe_status s = floe_backend_create(backend, floe_pack_name(id, false, name), 0, &upload, err);
    if (!s) s = floe_pack_writer_new(upload, id, options, &writer, err);
    for (size_t i = 0; !s && i <= made->count; i++) {
        s = i < made->count ? add(writer, floe_buf_view(&made->contents[i]), how, err)
                            : floe_pack_writer_finish(writer, &made->file, err);
        /* As early as the writer allows, since a place must not change afterwards. */
        for (; !s && placed < floe_pack_writer_placed(writer); placed++)
            made->items[placed] = floe_pack_writer_item(writer, placed);
    }
    if (!s) require(placed == made->count && !strcmp(made->file.name, name));
    if (!s) s = floe_buf_set(&made->metrics, made->file.metrics, err);
    made->file.name = NULL;
    made->file.metrics = floe_buf_view(&made->metrics);
    if (!s) s = floe_upload_finish(upload, err);
    floe_pack_writer_free(writer);
    floe_upload_free(upload);
    return s;
}

floe_buf made_items_pack(made_items *made, uint64_t id, const floe_pack_options *options) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_backend *memory;
    floe_buf bytes = {0};
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    assert_ok(made_items_write(made, memory, id, options, (delivery){0}, &test_error));
    assert_ok(
        floe_backend_get(memory, floe_pack_name(id, false, name), 0, SIZE_MAX / 2, &bytes, &test_error));
    floe_backend_close(memory);
    return bytes;
}

/* ---- Reading ---- */

static floe_view range_of(floe_view pack, uint64_t offset, uint64_t length) {
    require(floe_fits(offset, length, pack.len));
    return (floe_view){pack.data + offset, (size_t)length};
}

static floe_status read_extent(floe_view pack, uint64_t id, floe_pack_extent extent, floe_buf *out,
                               floe_error *err) {
    floe_view bytes = range_of(pack, extent.offset, extent.length);
    floe_view table = range_of(pack, extent.table, extent.table_length);
    for (size_t at = 0; extent.checksums && at < bytes.len; at += FLOE_BLOCK_BYTES) {
        floe_view stored = range_of(
            table, extent.checksums - extent.table + at / FLOE_BLOCK_BYTES * FLOE_BLOCK_CHECKSUM_BYTES, 8);
        if (floe_hash(range_of(bytes, at, floe_min(FLOE_BLOCK_BYTES, bytes.len - at))) !=
            floe_pack_block_checksum(id, stored.data))
            return floe_fail(err, FLOE_CORRUPT, "a block does not match");
    }
    floe_buf_view_append(out, bytes);
    return FLOE_OK;
}

static floe_status read_page(floe_view pack, floe_pack_item item, floe_buf *out, floe_error *err) {
    floe_cursor page =
        floe_cursor_at(range_of(pack, item.offset, floe_pack_item_stored(&item)), "pack", item.offset);
    floe_page_unpacker unpacker = {0};
    floe_buf plain = {0};
    floe_view found = floe_view_of("");
    size_t length;
    floe_status s;
    if (floe_pack_item_is_alone(&item)) {
        uint8_t *data = floe_buf_extend(&plain, (size_t)item.size);
        s = floe_pack_page_unpack_alone(&unpacker, page, &item, data, err);
        found = floe_buf_view(&plain);
    } else if (!(s = floe_pack_page_length(page, floe_pack_page_limit(&item), &length, err)) &&
               !(s = floe_pack_page_unpack(&unpacker, page, floe_buf_extend(&plain, length), length, err))) {
        floe_pack_page_find(floe_buf_view(&plain), &item, &found);
    }
    if (!s && floe_hash(found) != item.checksum) s = floe_fail(err, FLOE_CORRUPT, "a page does not match");
    if (!s) floe_buf_view_append(out, found);
    floe_buf_release(&plain);
    floe_page_unpacker_release(&unpacker);
    return s;
}

floe_status read_item(floe_view pack, const floe_pack_suffix *suffix, floe_pack_item item, floe_buf *out,
                      floe_error *err) {
    require(floe_pack_item_is_possible(&item));
    floe_buf_clear(out);
    while (out->len < item.size) {
        if (!(item.flags & FLOE_ENTRY_COMPRESSED))
            FLOE_TRY(read_extent(pack, item.pack, floe_pack_item_extent(&item, out->len), out, err));
        else if (item.flags & FLOE_ENTRY_DIVIDED)
            FLOE_TRY(read_page(pack,
                               floe_pack_suffix_piece(suffix, out->len / floe_pack_item_piece_bytes(&item)),
                               out, err));
        else
            FLOE_TRY(read_page(pack, item, out, err));
    }
    return floe_hash(floe_buf_view(out)) == item.checksum
               ? FLOE_OK
               : floe_fail(err, FLOE_CORRUPT, "an item does not match");
}
