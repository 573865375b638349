/* Hashes a blob as a whole and by chunks, in one pass. */
#include "io/blob/long_blob.h"

#include "io/blob/policy.h"
#include "io/blob/stream.h"
#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

typedef struct {
    floe_origin *origin;
    floe_hasher *whole, *chunk;
    uint64_t position, *next_checksum;
} hashing;

static floe_status hash_piece(void *self, floe_view bytes, floe_error *err) {
    (void)err;
    hashing *h = self;
    floe_hasher_update(h->whole, bytes);
    while (bytes.len) {
        uint64_t end = floe_origin_round_up(h->origin, h->position + 1);
        size_t part = (size_t)floe_min(bytes.len, end - h->position);
        floe_hasher_update(h->chunk, (floe_view){bytes.data, part});
        bytes = floe_view_from(bytes, part);
        if ((h->position += part) < end) continue;
        *h->next_checksum++ = floe_hasher_digest(h->chunk);
        floe_hasher_reset(h->chunk);
    }
    return FLOE_OK;
}

static floe_status hash_through(hashing *h, floe_error *err) {
    floe_origin unchecked = *h->origin;
    unchecked.unit_bytes = 0;
    unchecked.options.load_chunks = NULL;
    floe_stream stream;
    floe_stream_init(&stream, &unchecked, 0);
    floe_status s = floe_stream_copy(&stream, 0, unchecked.options.length, FLOE_BUFFER_BYTES,
                                     (floe_sink){hash_piece, h}, err);
    floe_stream_release(&stream);
    return s;
}

floe_status floe_long_blob_chunks(void *origin, uint64_t *checksums, size_t count, floe_error *err) {
    (void)count;
    hashing h = {origin, floe_hasher_new(), floe_hasher_new(), 0, NULL};
    floe_status s = h.whole && h.chunk ? FLOE_OK : floe_no_memory(err);
    bool matches = false;
    for (int tries = 2; !s && !matches && tries; tries--) {
        floe_hasher_reset(h.whole);
        h.position = 0;
        h.next_checksum = checksums;
        s = hash_through(&h, err);
        matches = floe_hasher_digest(h.whole) == h.origin->checksum;
    }
    if (!s && !matches) s = floe_origin_damaged(h.origin, (floe_extent){0, h.origin->options.length}, err);
    floe_hasher_free(h.whole);
    floe_hasher_free(h.chunk);
    return s;
}
