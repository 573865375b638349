/* What becomes of a source's file: it is stored already, it gets a row for bytes that the store or an earlier
 * run has, or it is appended. Bytes count as the same if their size and checksum are. */
#ifndef FLOE_OPS_IMPORT_INGEST_H
#define FLOE_OPS_IMPORT_INGEST_H

#include "ops/import/import.h"

/* Notes what the store has at the file's path, which may be NULL. */
void floe_ingest_set_stored(floe_found *file, const floe_entry *stored);
/* After that: whether the calls below may read the stored file's row. */
bool floe_ingest_needs_row(const floe_import *import, const floe_found *file);
/* Notes whether its labels change, and what else may have its bytes. It comes before the calls below. */
floe_status floe_ingest_look_up(floe_import *import, floe_found *file, floe_error *err);
/* Whether the stored file is the same, as far as can be told without the content. */
bool floe_ingest_may_skip(const floe_import *import, const floe_found *file);

/* Whether no part of a stored file can be compared without fetching all of it. */
static inline bool floe_has_only_whole_checksum(const floe_entry *file) {
    return (file->flags & (FLOE_ENTRY_COMPRESSED | FLOE_ENTRY_DIVIDED)) == FLOE_ENTRY_COMPRESSED;
}

/* Deals with the file if the store or an earlier run has bytes for it with this checksum. */
floe_status floe_ingest_reuse(floe_import *import, const floe_found *file, uint64_t checksum, bool *reused,
                              floe_error *err);
/* The same if that can be told without reading the file. Otherwise it has to be loaded, and `file->compare`
 * says whether its checksum may still allow a reuse. */
floe_status floe_ingest_reuse_unread(floe_import *import, floe_found *file, bool *reused, floe_error *err);

/* Gives the file a row for the bytes of another, which the transaction has. */
floe_status floe_ingest_refer(floe_import *import, const floe_found *file, const floe_entry *other,
                              floe_error *err);
/* The floe_mirror_move_visitor that gives a file its row. */
floe_status floe_ingest_move(floe_import *import, const floe_found *file, const floe_entry *from, bool moved,
                             floe_error *err);

/* Appends the whole of `content`, or begins the file if that is NULL. A member, whose size may be unknown,
 * then goes on with floe_txn_put_write, and any other file with floe_txn_append_piece. */
floe_status floe_ingest_append(floe_import *import, const floe_found *file, const floe_view *content,
                               uint64_t checksum, floe_error *err);
/* For a file that was neither reused nor appended whole. `checksum` is NULL if a dry run has not read it. */
floe_status floe_ingest_note_written(floe_import *import, const floe_found *file, const uint64_t *checksum,
                                     floe_error *err);

#endif
