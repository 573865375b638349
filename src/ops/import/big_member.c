/* Compares a big member with the old file at its path by chunk checksums, and puts it if it differs. */
#include "ops/import/big_member.h"

#include "content/content.h"
#include "ops/import/ingest.h"

#include <stdlib.h>

void floe_big_member_release(floe_big_member *b) {
    free(b->file);
    free(b->chunks);
    floe_hasher_free(b->hasher);
    *b = (floe_big_member){0};
}

static floe_import *import_of(const floe_big_member *b) { return b->file->source->import; }

static floe_status put_piece(void *txn, floe_view piece, floe_error *err) {
    return floe_txn_put_write(txn, piece, err);
}

static floe_status start_writing(floe_big_member *b, floe_error *err) {
    floe_import *import = import_of(b);
    const floe_entry *old = b->old;
    b->old = NULL;
    FLOE_TRY(floe_ingest_append(import, b->file, NULL, 0, err));
    if (!old || !b->matched) return FLOE_OK;
    return floe_content_copy(floe_store_content(import->store), old, b->matched,
                             (floe_sink){put_piece, import->txn}, err);
}

floe_status floe_big_member_begin(floe_big_member *b, floe_error *err) {
    const floe_found *file = b->file;
    if (!(b->hasher = floe_hasher_new())) return floe_no_memory(err);
    floe_import *import = import_of(b);
    /* An earlier run packed the file only if the store's was no match. */
    const floe_entry *old = file->leftover.path ? &file->leftover : &file->stored;
    if (old == &file->stored && !floe_ingest_may_skip(import, file)) return start_writing(b, err);
    if (old->size <= FLOE_CHUNKED_ABOVE || (import->follows_changes && floe_txn_is_dry_run(import->txn)))
        return start_writing(b, err);
    size_t count = (size_t)((old->size - 1) / FLOE_CHUNK_BYTES + 1);
    if (!(b->chunks = calloc(count, sizeof *b->chunks))) return floe_no_memory(err);
    b->old = old;
    if (old == &file->stored) FLOE_TRY(floe_txn_make_readable(import->txn, old, err));
    return floe_content_chunks(floe_store_content(import->store), old, b->chunks, count, err);
}

floe_status floe_big_member_write(floe_big_member *b, floe_view piece, floe_error *err) {
    floe_hasher_update(b->hasher, piece);
    b->length += piece.len;
    while (b->old && piece.len) {
        floe_view chunk = {piece.data, (size_t)floe_min(piece.len, FLOE_CHUNK_BYTES)};
        if (chunk.len == floe_min(b->old->size - b->matched, FLOE_CHUNK_BYTES) &&
            floe_hash(chunk) == b->chunks[b->matched / FLOE_CHUNK_BYTES]) {
            b->matched += chunk.len;
            piece = floe_view_from(piece, chunk.len);
        } else {
            FLOE_TRY(start_writing(b, err));
        }
    }
    return b->old ? FLOE_OK : floe_txn_put_write(import_of(b)->txn, piece, err);
}

floe_status floe_big_member_end(floe_big_member *b, floe_error *err) {
    if (b->old && b->matched == b->old->size) {
        bool reused;
        b->file->size = b->matched;
        return floe_ingest_reuse(import_of(b), b->file, b->old->checksum, &reused, err);
    }
    if (b->old) FLOE_TRY(start_writing(b, err));
    FLOE_TRY(floe_txn_put_end(import_of(b)->txn, err));
    uint64_t checksum = floe_hasher_digest(b->hasher);
    b->file->size = b->length;
    return floe_ingest_note_written(import_of(b), b->file, &checksum, err);
}
