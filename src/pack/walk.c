/* Finds the values of a pack that has no suffix. Page headers have one exact form, so wherever there is none,
 * as among block checksums or after damage, the walk searches for the next. */
#include "pack/layout.h"
#include "pack/verify.h"

enum { WINDOW_BYTES = 16 << 20, MOST_PLAIN = FLOE_LARGE_FILE_ABOVE + FLOE_PARQUET_LENGTH_BYTES };

typedef struct {
    floe_source *source;
    uint64_t id;
    floe_pack_value_visitor visit;
    void *context;
    floe_buf window, plain;
    uint64_t window_start;
    floe_page_unpacker unpacker;
    uint32_t values;
    unsigned key_pages; /* that are still to be skipped */
} walker;

/* Lends `length` bytes at `offset`, or as many as the pack has. Offsets never go back. */
static floe_status look(walker *w, uint64_t offset, uint64_t length, floe_cursor *out, floe_error *err) {
    uint64_t left = floe_source_length(w->source) - offset;
    length = floe_min(length, left);
    if (offset + length > w->window_start + w->window.len) {
        size_t wanted = (size_t)floe_min(floe_max(length, WINDOW_BYTES), left);
        floe_buf_clear(&w->window);
        if (!floe_buf_extend(&w->window, wanted)) return floe_no_memory(err);
        w->window_start = offset;
        FLOE_TRY(floe_source_read(w->source, offset, wanted, w->window.data, err));
    }
    *out = floe_cursor_at(floe_view_at(w->window.data + (offset - w->window_start), (size_t)length),
                          floe_source_name(w->source), offset);
    return FLOE_OK;
}

/* `place` has that of the page, or of its first raw byte. */
static floe_status visit_values(walker *w, floe_view values, floe_pack_item place, floe_error *err) {
    floe_cursor c = {.in = values, .object = ""};
    uint64_t length;
    floe_view value;
    while (!floe_cursor_le(&c, FLOE_PARQUET_LENGTH_BYTES, "", &length, NULL) &&
           !floe_cursor_take(&c, length, "", &value, NULL)) {
        floe_pack_item found = place;
        found.number = w->values;
        found.size = length;
        found.checksum = floe_hash(value);
        if (found.flags)
            found.place[1] = (uint32_t)(value.data - values.data);
        else
            found.offset += (uint64_t)(value.data - values.data);
        if (!floe_pack_item_is_possible(&found) || (found.flags && values.len > floe_pack_page_limit(&found)))
            continue;
        w->values++;
        FLOE_TRY(w->visit(w->context, &found, value, err));
    }
    return FLOE_OK;
}

/* `page` is past its header. */
static floe_status visit_page(walker *w, floe_pack_header header, floe_cursor page, floe_error *err) {
    floe_view values = floe_view_from(page.in, page.pos);
    floe_pack_item place = {.pack = w->id, .offset = page.base + page.pos};
    if (header.compressed) {
        floe_buf_clear(&w->plain);
        if (!floe_buf_extend(&w->plain, header.plain)) return floe_no_memory(err);
        page.pos = 0;
        floe_status s = floe_pack_page_unpack(&w->unpacker, page, w->plain.data, header.plain, err);
        if (s) return s == FLOE_CORRUPT ? FLOE_OK : s;
        values = floe_buf_view(&w->plain);
        place = (floe_pack_item){w->id, .flags = FLOE_ENTRY_COMPRESSED, .offset = page.base,
                                 .place = {(uint32_t)page.in.len}};
    }
    bool is_content_pack = header.plain == (uint64_t)header.rows * sizeof w->id &&
                           values.len >= sizeof w->id && floe_load_le(values.data, sizeof w->id) == w->id;
    if (!is_content_pack) return visit_values(w, values, place, err);
    w->key_pages = FLOE_KEY_COLUMNS - 1;
    return FLOE_OK;
}

static floe_status walk(walker *w, floe_error *err) {
    for (uint64_t at = FLOE_PARQUET_MAGIC_BYTES; at < floe_source_length(w->source);) {
        floe_pack_header header;
        floe_cursor c;
        FLOE_TRY(look(w, at, FLOE_PACK_HEADER_MAX, &c, err));
        if (!floe_pack_header_read(&c, &header) || header.plain > MOST_PLAIN || header.stored > MOST_PLAIN) {
            const uint8_t *next = memchr(c.in.data + 1, FLOE_PAGE_FIRST_BYTE, c.in.len - 1);
            at += next ? (size_t)(next - c.in.data) : c.in.len;
            w->key_pages = 0;
            continue;
        }
        size_t header_length = c.pos;
        FLOE_TRY(look(w, at, header_length + header.stored, &c, err));
        c.pos = header_length;
        at += c.in.len;
        if (w->key_pages)
            w->key_pages--;
        else
            FLOE_TRY(visit_page(w, header, c, err));
    }
    return FLOE_OK;
}

floe_status floe_pack_walk(floe_source *source, uint64_t id, floe_pack_value_visitor visit, void *context,
                           floe_error *err) {
    walker w = {source, id, visit, .context = context};
    floe_status s = walk(&w, err);
    floe_buf_release(&w.window);
    floe_buf_release(&w.plain);
    floe_page_unpacker_release(&w.unpacker);
    return s;
}
