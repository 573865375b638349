/* Compares a big member with a stored or leftover file by that one's checksums, and puts it if it differs. */
#include "ops/import/big_member.h"

#include "content/content.h"
#include "io/blob/origin.h"
#include "ops/import/ingest.h"
#include "ops/import/moves.h"

#include <stdlib.h>

void floe_big_member_release(floe_big_member *b) {
    free(b->file);
    floe_blob_close(b->blob);
    floe_buf_release(&b->held);
    floe_hasher_free(b->hasher);
    *b = (floe_big_member){0};
}

static floe_import *import_of(const floe_big_member *b) { return b->file->source->import; }

static floe_status put_piece(void *txn, floe_view piece, floe_error *err) {
    return floe_txn_put_write(txn, piece, err);
}

/* Writes what has come so far. */
static floe_status start_writing(floe_big_member *b, floe_error *err) {
    floe_import *import = import_of(b);
    b->writing = true;
    FLOE_TRY(floe_ingest_append(import, b->file, NULL, 0, err));
    if (!b->length) return FLOE_OK;
    floe_status s = b->blob ? floe_content_copy(floe_store_content(import->store), &b->old, b->length,
                                                (floe_sink){put_piece, import->txn}, err)
                            : floe_txn_put_write(import->txn, floe_buf_view(&b->held), err);
    floe_buf_release(&b->held);
    return s;
}

/* An earlier run packed the file only if the store's was no match. */
static floe_status choose_old(floe_big_member *b, floe_error *err) {
    const floe_found *file = b->file;
    const floe_entry_record *candidate = NULL;
    if (file->may_have_moved)
        FLOE_TRY(floe_mirror_moves_find(import_of(b)->moves, file, NULL, &candidate, err));
    b->old = file->leftover.path ? file->leftover : candidate ? candidate->entry : file->stored;
    b->old.path = (const char *)file->path.data;
    return FLOE_OK;
}

floe_status floe_big_member_begin(floe_big_member *b, floe_error *err) {
    const floe_found *file = b->file;
    floe_import *import = import_of(b);
    if (!(b->hasher = floe_hasher_new())) return floe_no_memory(err);
    FLOE_TRY(choose_old(b, err));
    /* The transaction's own files cannot be read yet. */
    if (b->old.size <= FLOE_BIG_MEMBER_ABOVE ||
        (b->old.size != file->size && file->size != FLOE_UNKNOWN_LENGTH) ||
        (!file->leftover.path && floe_txn_wrote_content(import->txn, &b->old)))
        return start_writing(b, err);
    if (floe_has_only_whole_checksum(&b->old)) return FLOE_OK;
    return floe_content_open(floe_store_content(import->store), &b->old, &b->blob, err);
}

static floe_status compare(floe_big_member *b, floe_view piece, floe_error *err) {
    bool same = floe_fits(b->length, piece.len, b->old.size);
    floe_status s =
        same && b->blob && piece.len ? floe_blob_matches(b->blob, b->length, piece, &same, err) : FLOE_OK;
    if (s && !floe_is_damage(s)) return s;
    if (s || !same) return start_writing(b, err);
    if (!b->blob) floe_buf_view_append(&b->held, piece);
    return floe_buf_status(&b->held, err);
}

floe_status floe_big_member_write(floe_big_member *b, floe_view piece, floe_error *err) {
    if (!b->writing) FLOE_TRY(compare(b, piece, err));
    floe_hasher_update(b->hasher, piece);
    b->length += piece.len;
    return b->writing ? floe_txn_put_write(import_of(b)->txn, piece, err) : FLOE_OK;
}

floe_status floe_big_member_end(floe_big_member *b, floe_error *err) {
    floe_import *import = import_of(b);
    floe_found *file = b->file;
    uint64_t checksum = floe_hasher_digest(b->hasher);
    file->size = b->length;
    if (!b->writing) {
        bool reused;
        FLOE_TRY(floe_ingest_reuse(import, file, checksum, &reused, err));
        if (reused) return FLOE_OK;
        FLOE_TRY(start_writing(b, err));
    }
    FLOE_TRY(floe_txn_put_end(import->txn, err));
    /* It was compared with one candidate at most. It may still get the labels of another. */
    const floe_entry_record *candidate = NULL;
    if (file->may_have_moved)
        FLOE_TRY(floe_mirror_moves_find(import->moves, file, &checksum, &candidate, err));
    if (candidate) FLOE_TRY(floe_mirror_moves_note_new(import->moves, file, checksum, err));
    return floe_ingest_note_written(import, file, &checksum, err);
}
