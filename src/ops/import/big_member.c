/* Compares a big member with its twin by chunk checksums, and puts it if it differs. */
#include "ops/import/big_member.h"

#include "content/content.h"
#include "ops/import/intake.h"

#include <stdlib.h>

void floe_big_member_release(floe_big_member *b) {
    free(b->file);
    free(b->chunks);
    floe_hasher_free(b->hasher);
    *b = (floe_big_member){0};
}

static floe_import *import_of(const floe_big_member *b) { return b->file->feed->import; }

static floe_status put_piece(void *txn, floe_view piece, floe_error *err) {
    return floe_txn_put_write(txn, piece, err);
}

static floe_status start_writing(floe_big_member *b, floe_error *err) {
    floe_import *import = import_of(b);
    const floe_found *file = b->file;
    const floe_entry *twin = b->twin;
    char *attributes;
    b->twin = NULL;
    FLOE_TRY(floe_intake_attributes(import, file, &attributes, err));
    floe_pack_row row = floe_intake_row(file, attributes);
    floe_status s = floe_txn_append_open(import->txn, &row, err);
    floe_free(attributes);
    if (s || !twin || !b->matched) return s;
    return floe_content_copy(floe_store_content(import->store), twin, b->matched,
                             (floe_sink){put_piece, import->txn}, err);
}

floe_status floe_big_member_begin(floe_big_member *b, floe_found *file, floe_error *err) {
    *b = (floe_big_member){.file = file, .hasher = floe_hasher_new()};
    if (!b->hasher) return floe_no_memory(err);
    floe_hasher_reset(b->hasher);
    floe_import *import = import_of(b);
    /* An earlier run packed the file only if the store's was no match. */
    const floe_entry *twin = file->leftover.path ? &file->leftover : &file->stored;
    if (twin == &file->stored && !floe_intake_may_skip(import, file)) return start_writing(b, err);
    if (twin->size <= FLOE_CHUNKED_ABOVE || (import->follows_changes && floe_txn_is_dry_run(import->txn)))
        return start_writing(b, err);
    size_t count = (size_t)((twin->size - 1) / FLOE_CHUNK_BYTES + 1);
    if (!(b->chunks = calloc(count, sizeof *b->chunks))) return floe_no_memory(err);
    b->twin = twin;
    if (twin == &file->stored) FLOE_TRY(floe_txn_make_readable(import->txn, twin, err));
    return floe_content_chunks(floe_store_content(import->store), twin, b->chunks, count, err);
}

floe_status floe_big_member_write(floe_big_member *b, floe_view piece, floe_error *err) {
    floe_hasher_update(b->hasher, piece);
    b->length += piece.len;
    while (b->twin && piece.len) {
        floe_view chunk = {piece.data, (size_t)floe_min(piece.len, FLOE_CHUNK_BYTES)};
        if (chunk.len == floe_min(b->twin->size - b->matched, FLOE_CHUNK_BYTES) &&
            floe_hash(chunk) == b->chunks[b->matched / FLOE_CHUNK_BYTES]) {
            b->matched += chunk.len;
            piece = floe_view_from(piece, chunk.len);
        } else {
            FLOE_TRY(start_writing(b, err));
        }
    }
    return b->twin ? FLOE_OK : floe_txn_put_write(import_of(b)->txn, piece, err);
}

static floe_status end_file(floe_big_member *b, floe_error *err) {
    if (b->twin && b->matched == b->twin->size) {
        bool spared;
        b->file->size = b->matched;
        return floe_intake_spare(import_of(b), b->file, b->twin->checksum, &spared, err);
    }
    if (b->twin) FLOE_TRY(start_writing(b, err));
    FLOE_TRY(floe_txn_put_end(import_of(b)->txn, err));
    uint64_t checksum = floe_hasher_digest(b->hasher);
    b->file->size = b->length;
    return floe_intake_note_written(import_of(b), b->file, &checksum, err);
}

floe_status floe_big_member_end(floe_big_member *b, floe_error *err) {
    floe_status s = end_file(b, err);
    floe_big_member_release(b);
    return s;
}
