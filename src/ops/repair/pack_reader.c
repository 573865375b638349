/* A window on one pack at a time. */
#include "ops/repair/pack_reader.h"

#include "util/hash.h"
#include "util/source.h"

enum { WINDOW_BYTES = 8 << 20, NEAR_BYTES = 256 << 10 };

void floe_pack_reader_release(floe_pack_reader *reader) { floe_buf_release(&reader->window); }

static bool is_stored(floe_file_place place) {
    return floe_fits(place.offset, place.size, place.pack->stored_size);
}

static floe_status look_at(floe_pack_reader *r, const floe_known_pack *pack, uint64_t offset, uint64_t size,
                           floe_view *out, floe_error *err) {
    bool onward = pack == r->pack && offset >= r->offset;
    if (!onward || !floe_fits(offset - r->offset, size, r->window.len)) {
        bool in_order = onward && offset - r->offset <= r->window.len + NEAR_BYTES;
        size_t length =
            (size_t)floe_max(size, in_order ? floe_min(WINDOW_BYTES, pack->stored_size - offset) : 0);
        r->pack = NULL;
        floe_buf_clear(&r->window);
        floe_read read = {pack->name, .offset = offset, .length = length};
        if (!(read.data = floe_buf_extend(&r->window, length))) return floe_no_memory(err);
        FLOE_TRY(floe_evidence_report(r->evidence, err));
        FLOE_TRY(floe_backend_read(r->evidence->backend, &read, err));
        r->pack = pack;
        r->offset = offset;
    }
    *out = floe_view_at(r->window.data + (offset - r->offset), (size_t)size);
    return FLOE_OK;
}

floe_status floe_pack_reader_read(floe_pack_reader *reader, floe_file_place place, floe_view *out,
                                  bool *intact, floe_error *err) {
    *out = floe_view_of("");
    *intact = !place.size && floe_hash(*out) == place.checksum;
    /* What seems damaged is read once more, since that may have happened on the way. */
    for (int tries = 0; place.size && is_stored(place) && !*intact && tries < 2; tries++) {
        if (tries) reader->pack = NULL;
        FLOE_TRY(look_at(reader, place.pack, place.offset, place.size, out, err));
        *intact = floe_hash(*out) == place.checksum;
    }
    return FLOE_OK;
}

floe_status floe_pack_reader_stream(floe_pack_reader *reader, floe_file_place place, floe_sink sink,
                                    bool *intact, floe_error *err) {
    *intact = false;
    if (!is_stored(place)) return FLOE_OK;
    floe_hasher *hasher = floe_hasher_new();
    floe_status s = hasher ? FLOE_OK : floe_no_memory(err);
    for (uint64_t done = 0; !s && done < place.size; done += WINDOW_BYTES) {
        floe_view piece;
        s = look_at(reader, place.pack, place.offset + done, floe_min(place.size - done, WINDOW_BYTES),
                    &piece, err);
        if (!s) floe_hasher_update(hasher, piece);
        if (!s) s = floe_sink_write(sink, piece, err);
    }
    *intact = !s && floe_hasher_digest(hasher) == place.checksum;
    floe_hasher_free(hasher);
    return s;
}
