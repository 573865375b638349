/* Holds a stretch of one pack's raw files at a time, and one of its compressed pages. */
#include "content/pack_window.h"

#include "io/reread.h"
#include "pack/verify.h"
#include "util/source.h"

enum { WINDOW_BYTES = 8 << 20, NEAR_BYTES = 256 << 10 };

void floe_pack_window_release(floe_pack_window *window) {
    floe_buf_release(&window->raw.bytes);
    floe_buf_release(&window->compressed.bytes);
    floe_page_reader_release(&window->pages);
    floe_buf_release(&window->file);
}

static floe_status announce(const floe_pack_window *w, floe_error *err) {
    return w->before_request ? w->before_request(w->context, err) : FLOE_OK;
}

/* Whether `range` starts in the stretch, or at most `gap` bytes behind it. */
static bool is_near(const floe_pack_stretch *s, const floe_pack_item *item, floe_range range, uint64_t gap) {
    return s->bytes.len && s->pack_key == floe_item_pack_key(item) && range.offset >= s->offset &&
           range.offset - s->offset <= s->bytes.len + gap;
}

static bool lend(const floe_pack_stretch *s, const floe_pack_item *item, floe_range range, floe_view *out) {
    if (!is_near(s, item, range, 0) || !floe_fits(range.offset - s->offset, range.length, s->bytes.len))
        return false;
    *out = floe_view_at(s->bytes.data + (range.offset - s->offset), range.length);
    return true;
}

/* Lends a range of the item's pack. Reads ahead no further than `end`. */
static floe_status look_at(floe_pack_window *w, const floe_pack_item *item, floe_range range, uint64_t end,
                           unsigned flags, floe_view *out, floe_error *err) {
    floe_pack_stretch *s = item->flags & FLOE_ENTRY_COMPRESSED ? &w->compressed : &w->raw;
    if (!flags &&
        (lend(s, item, range, out) || lend(s == &w->raw ? &w->compressed : &w->raw, item, range, out)))
        return FLOE_OK;
    uint64_t ahead =
        !flags && is_near(s, item, range, NEAR_BYTES) ? floe_min(WINDOW_BYTES, end - range.offset) : 0;
    char name[FLOE_PACK_NAME_SIZE];
    floe_read read = {floe_pack_item_object(item, name), .flags = flags, .offset = range.offset,
                      .length = (size_t)floe_max(range.length, ahead)};
    floe_buf_clear(&s->bytes);
    if (!floe_buf_reserve(&s->bytes, read.length)) return floe_no_memory(err);
    read.data = s->bytes.data;
    FLOE_TRY(announce(w, err));
    FLOE_TRY(floe_backend_read(w->backend, &read, err));
    s->pack_key = floe_item_pack_key(item);
    s->offset = range.offset;
    s->bytes.len = read.length;
    *out = floe_view_at(s->bytes.data, range.length);
    return FLOE_OK;
}

/* ---- Files that lie in one range ---- */

static floe_status read_whole(floe_pack_window *w, const floe_pack_item *item, uint64_t pack_bytes,
                              floe_view *out, bool *intact, floe_error *err) {
    floe_range range = {item->offset, (size_t)floe_pack_item_stored(item), NULL};
    if (!floe_fits(range.offset, range.length, pack_bytes)) return FLOE_OK;
    uint8_t *plain = NULL;
    if (floe_item_is_in_page(item)) {
        if (!(plain = floe_buf_extend(&w->file, (size_t)item->size))) return floe_no_memory(err);
        *out = floe_buf_view(&w->file);
        if ((*intact = floe_page_reader_reuse(&w->pages, item, plain))) return FLOE_OK;
    }
    unsigned flags = 0;
    do {
        floe_view stored;
        FLOE_TRY(look_at(w, item, range, pack_bytes, flags, &stored, err));
        floe_status s = plain ? floe_page_reader_unpack(&w->pages, item, stored, plain, err) : FLOE_OK;
        if (s && s != FLOE_CORRUPT) return s;
        if (!plain) *out = stored;
        *intact = plain ? !s : floe_item_matches(item, stored.data);
    } while (!*intact && floe_should_reread(FLOE_CORRUPT, &flags));
    return FLOE_OK;
}

/* ---- Files that come in pieces ---- */

typedef struct {
    floe_pack_window *window;
    const floe_pack_item *item;
    floe_sink sink;
    floe_hasher *hasher;
    uint64_t length; /* so far */
} stream;

/* The sink never gets more than the file's size. */
static floe_status pass_on(stream *s, floe_view bytes, floe_error *err) {
    s->length += bytes.len;
    floe_hasher_update(s->hasher, bytes);
    return s->length <= s->item->size ? floe_sink_write(s->sink, bytes, err) : FLOE_OK;
}

static floe_status stream_raw(stream *s, uint64_t pack_bytes, floe_error *err) {
    floe_pack_extent last = floe_pack_item_extent(s->item, s->item->size - 1);
    while (s->length < s->item->size && floe_fits(last.offset, last.length, pack_bytes)) {
        floe_pack_extent piece = floe_pack_item_extent(s->item, s->length);
        uint64_t done = s->length - piece.start;
        floe_range range = {piece.offset + done, (size_t)floe_min(piece.length - done, WINDOW_BYTES), NULL};
        floe_view bytes;
        FLOE_TRY(look_at(s->window, s->item, range, last.offset + last.length, 0, &bytes, err));
        FLOE_TRY(pass_on(s, bytes, err));
    }
    return FLOE_OK;
}

static floe_status on_piece(void *context, const floe_pack_item *found, floe_view bytes, floe_error *err) {
    stream *s = context;
    (void)found;
    FLOE_TRY(announce(s->window, err));
    return pass_on(s, bytes, err);
}

/* Without the suffix, only the headers of pages tell where compressed pieces lie. */
static floe_status stream_compressed_pieces(stream *s, uint64_t pack_bytes, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_object object = {floe_pack_item_object(s->item, name), .size = pack_bytes};
    floe_source *source;
    FLOE_TRY(announce(s->window, err));
    if (pack_bytes == FLOE_UNKNOWN_LENGTH)
        FLOE_TRY(floe_backend_stat(s->window->backend, name, &object, err));
    FLOE_TRY(floe_backend_open_source(s->window->backend, name, object.size, 0, &source, err));
    floe_status status = floe_pack_walk(source, s->item->pack, on_piece, s, err);
    floe_source_close(source);
    return status;
}

static floe_status stream_pieces(floe_pack_window *w, const floe_pack_item *item, uint64_t pack_bytes,
                                 floe_sink sink, bool *intact, floe_error *err) {
    stream s = {w, item, sink, .hasher = floe_hasher_new()};
    if (!s.hasher) return floe_no_memory(err);
    floe_status status = item->flags & FLOE_ENTRY_COMPRESSED ? stream_compressed_pieces(&s, pack_bytes, err)
                                                             : stream_raw(&s, pack_bytes, err);
    *intact = !status && s.length == item->size && floe_hasher_digest(s.hasher) == item->checksum;
    floe_hasher_free(s.hasher);
    return status;
}

/* ---- Either ---- */

/* False if the entry alone tells whether the file is intact. */
static bool needs_reading(const floe_pack_item *item, bool *intact) {
    *intact = !item->size && floe_item_matches(item, "");
    return item->size && floe_pack_item_is_possible(item);
}

floe_status floe_pack_window_read(floe_pack_window *window, const floe_entry *entry, uint64_t pack_bytes,
                                  floe_view *out, bool *intact, floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    *out = floe_view_of("");
    floe_buf_clear(&window->file);
    if (!needs_reading(&item, intact)) return FLOE_OK;
    if (!(item.flags & FLOE_ENTRY_DIVIDED)) return read_whole(window, &item, pack_bytes, out, intact, err);
    FLOE_TRY(stream_pieces(window, &item, pack_bytes, floe_buf_sink(&window->file), intact, err));
    *out = floe_buf_view(&window->file);
    return FLOE_OK;
}

floe_status floe_pack_window_stream(floe_pack_window *window, const floe_entry *entry, uint64_t pack_bytes,
                                    floe_sink sink, bool *intact, floe_error *err) {
    floe_pack_item item = floe_pack_item_of(entry);
    floe_view bytes;
    if (!needs_reading(&item, intact)) return FLOE_OK;
    if (!floe_item_is_in_page(&item)) return stream_pieces(window, &item, pack_bytes, sink, intact, err);
    FLOE_TRY(floe_pack_window_read(window, entry, pack_bytes, &bytes, intact, err));
    return *intact ? floe_sink_write(sink, bytes, err) : FLOE_OK;
}
