/* Lets an import that was interrupted go on where it stopped.
 *
 * A long import notes each finished pack in a local file, its resume journal, and leaves those packs in the
 * store if it fails. A pack has no names, so the note has a hash of each item's path, time and mode. The next
 * run with the same sources adopts each such leftover pack that still exists, that no version has had, and
 * that gc and purge have spared (txn/fence.h). A file that has not changed since then gets a row for its
 * item, with the labels of this run. Items that it does not use must not get into the store, so at the end it
 * copies the used items out of any pack that has both kinds.
 *
 * A purge cannot reach the journal, and a hash would confirm a guessed name. So each is masked with its
 * item's checksum. Once the pack is gone, the note tells nothing to somebody who lacks the file.
 *
 * A pack must never be committed twice, and the commit of a killed run can arrive late. So each try at the
 * commit first checks that no newer version has had one of the packs. A success removes the journal. */
#ifndef FLOE_OPS_IMPORT_RESUME_H
#define FLOE_OPS_IMPORT_RESUME_H

#include "txn/changes.h"

/* Notes packs from here on, and adopts those of an earlier run with this prefix and these sources, however
 * they are spelled or ordered. Only the first call on a transaction counts. */
floe_status floe_resume_begin(floe_txn *txn, floe_view prefix, const char *const *sources, size_t count,
                              floe_error *err);
/* Sets `*out` to the newest leftover item that had the path, time and mode of `file`, if there is one. */
floe_status floe_resume_find(floe_txn *txn, floe_entry file, floe_entry *out, floe_error *err);
void floe_resume_note_used(floe_txn *txn, const floe_entry *leftover);
/* Copies the used items out of packs that also have others. */
floe_status floe_resume_finish(floe_txn *txn, floe_error *err);

#endif
