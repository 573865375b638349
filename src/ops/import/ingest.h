/* What becomes of a source's file: it is stored already, an earlier run has packed it, or it is appended. */
#ifndef FLOE_OPS_IMPORT_INGEST_H
#define FLOE_OPS_IMPORT_INGEST_H

#include "ops/import/import.h"

/* Notes what the store has at the file's path, which may be NULL. */
floe_status floe_ingest_note_stored(floe_import *import, floe_found *file, const floe_entry *stored,
                                    floe_error *err);
/* Whether the stored file is the same, as far as can be told without the content. */
bool floe_ingest_may_skip(const floe_import *import, const floe_found *file);
/* Notes a row of an earlier run that is what this file's would be, content aside. */
floe_status floe_ingest_find_leftover(floe_import *import, floe_found *file, floe_error *err);
/* Skips the file or takes up its leftover row, if either has this checksum. */
floe_status floe_ingest_reuse(floe_import *import, const floe_found *file, uint64_t checksum, bool *reused,
                              floe_error *err);
/* The same if that can be told without reading the file. Otherwise it has to be loaded, and `file->compare`
 * says whether its checksum may still allow a reuse. */
floe_status floe_ingest_reuse_unread(floe_import *import, floe_found *file, bool *reused, floe_error *err);

/* Sets `import->labels` to those that the file gets if it is written. */
floe_status floe_ingest_labels(floe_import *import, const floe_found *file, floe_error *err);
/* Appends the whole of `content`, or begins the file if that is NULL. A member, whose size may be unknown,
 * then goes on with floe_txn_put_write, and any other file with floe_txn_append_piece. */
floe_status floe_ingest_append(floe_import *import, const floe_found *file, const floe_view *content,
                               uint64_t checksum, floe_error *err);
/* For a file that was neither reused nor appended whole. `checksum` is NULL if a dry run has not read it. */
floe_status floe_ingest_note_written(floe_import *import, const floe_found *file, const uint64_t *checksum,
                                     floe_error *err);

#endif
