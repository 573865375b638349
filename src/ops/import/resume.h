/* Lets an import that was interrupted go on where it stopped.
 *
 * A long import notes the id of each finished pack in a local file, its resume journal, and leaves those
 * packs in the store if it fails. The next run with the same sources adopts each such leftover pack that
 * still exists, that no version has had, and that gc and purge have spared (txn/fence.h). It indexes their
 * rows by path, and uses a row instead of uploading a file that has not changed since. Rows that it does not
 * use must not get into the store, so at the end it copies the used rows out of any pack that has both kinds.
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
/* The newest row of `path` in a leftover pack. Leaves `out->path` alone. */
floe_status floe_resume_find_row(floe_txn *txn, floe_view path, floe_entry *out, bool *found,
                                 floe_error *err);
floe_status floe_resume_use_row(floe_txn *txn, floe_view path, const floe_entry *row, floe_error *err);
/* Copies the used rows out of packs that also have others. */
floe_status floe_resume_finish(floe_txn *txn, floe_error *err);

#endif
