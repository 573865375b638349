/* Holds a stretch of one pack at a time. */
#include "content/pack_window.h"

#include "io/reread.h"
#include "util/source.h"

enum { WINDOW_BYTES = 8 << 20, NEAR_BYTES = 256 << 10 };

/* Lends `size` bytes from `offset` on. Reads ahead no further than `end`. */
static floe_status look_at(floe_pack_window *w, uint64_t pack, uint64_t offset, uint64_t size, uint64_t end,
                           unsigned flags, floe_view *out, floe_error *err) {
    bool onward = w->bytes.len && pack == w->pack && offset >= w->offset && !(flags & FLOE_READ_COLD);
    if (!onward || !floe_fits(offset - w->offset, size, w->bytes.len)) {
        bool in_order = onward && offset - w->offset <= w->bytes.len + NEAR_BYTES;
        char name[FLOE_PACK_NAME_SIZE];
        floe_read read = {floe_pack1_name(pack, name), .flags = flags, .offset = offset,
                          .length =
                              (size_t)floe_max(size, in_order ? floe_min(WINDOW_BYTES, end - offset) : 0)};
        floe_buf_clear(&w->bytes);
        if (!floe_buf_reserve(&w->bytes, read.length)) return floe_no_memory(err);
        read.data = w->bytes.data;
        if (w->before_request) FLOE_TRY(w->before_request(w->context, err));
        FLOE_TRY(floe_backend_read(w->backend, &read, err));
        w->pack = pack;
        w->offset = offset;
        w->bytes.len = read.length;
    }
    *out = floe_view_at(w->bytes.data + (offset - w->offset), (size_t)size);
    return FLOE_OK;
}

floe_status floe_pack_window_read(floe_pack_window *window, floe_content_ref ref, uint64_t pack_bytes,
                                  floe_view *out, bool *intact, floe_error *err) {
    *out = floe_view_of("");
    *intact = !ref.size && floe_content_ref_matches(ref, out->data);
    if (!ref.size || !floe_fits(ref.offset, ref.stored, pack_bytes)) return FLOE_OK;
    unsigned flags = 0;
    do {
        FLOE_TRY(look_at(window, ref.pack, ref.offset, ref.stored, pack_bytes, flags, out, err));
        *intact = floe_content_ref_matches(ref, out->data);
    } while (!*intact && floe_should_reread(FLOE_CORRUPT, &flags));
    return FLOE_OK;
}

floe_status floe_pack_window_stream(floe_pack_window *window, floe_content_ref ref, uint64_t pack_bytes,
                                    floe_sink sink, bool *intact, floe_error *err) {
    *intact = false;
    if (!floe_fits(ref.offset, ref.stored, pack_bytes)) return FLOE_OK;
    floe_hasher *hasher = floe_hasher_new();
    floe_status s = hasher ? FLOE_OK : floe_no_memory(err);
    for (uint64_t at = ref.offset, end = at + ref.stored; !s && at < end; at += WINDOW_BYTES) {
        floe_view piece;
        s = look_at(window, ref.pack, at, floe_min(end - at, WINDOW_BYTES), end, 0, &piece, err);
        if (!s) floe_hasher_update(hasher, piece);
        if (!s) s = floe_sink_write(sink, piece, err);
    }
    *intact = !s && floe_hasher_digest(hasher) == ref.checksum;
    floe_hasher_free(hasher);
    return s;
}
