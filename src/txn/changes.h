/* How operations read and change files in a transaction. After a failed change it can only be freed. */
#ifndef FLOE_TXN_CHANGES_H
#define FLOE_TXN_CHANGES_H

#include "pack/row.h"
#include "table/store.h"
#include "txn/dependencies.h"

/* Starts a public call: fails if the transaction has ended, has failed, is in the middle of a file, or
 * belongs to the parent of a fork. */
floe_status floe_txn_check_open(floe_txn *txn, floe_error *err);
/* Ends a public call that may have changed something, and returns `s`. Any failure spoils the transaction. */
floe_status floe_txn_fail_if(floe_txn *txn, floe_status s);

floe_store *floe_txn_store(const floe_txn *txn);
/* The version that it reads, lent until the next call: the one that it began on, unless that has expired. */
floe_state *floe_txn_base(const floe_txn *txn);
bool floe_txn_base_has_moved(const floe_txn *txn);
bool floe_txn_is_dry_run(const floe_txn *txn);
bool floe_txn_has_changes(const floe_txn *txn);
/* Whether the file's bytes lie in one of the transaction's packs. */
bool floe_txn_wrote_content(const floe_txn *txn, const floe_entry *file);

bool floe_txn_compresses(const floe_txn *txn);
/* For the bytes that come from here on. A change ends the open pack. */
floe_status floe_txn_set_compression(floe_txn *txn, bool compresses, floe_error *err);

/* ---- Typed columns (columns.c) ---- */

/* Has the commit give `key` a column, unless it has one of any type or cannot have one. Call it before rows
 * with that key are written. */
floe_status floe_txn_want_column(floe_txn *txn, const char *key, floe_parquet_type type, bool list,
                                 floe_error *err);
/* Those that new rows are encoded for, lent until the next such call. */
const floe_typed_columns *floe_txn_typed(const floe_txn *txn);
/* FLOE_INVALID, naming the path, the key and the type, unless labels or changes to them fit those. */
floe_status floe_txn_check_labels(const floe_txn *txn, floe_view path, floe_view labels, floe_error *err);

/* ---- The files as the transaction sees them: the store's, and its own changes on top ---- */

/* The first file at or after `path`, or NULL. It is lent, with its path, until the next call on `txn`, to
 * which that path must not be passed. Ascending calls are the cheapest. */
floe_status floe_txn_seek(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err);
/* The same for exactly `path`. */
floe_status floe_txn_find(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err);
/* The store's file at `path`, whatever the transaction has done to it. */
floe_status floe_txn_find_stored(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err);
/* Fetches what finding up to FLOE_PREFETCH_PATHS paths will need. */
floe_status floe_txn_look_ahead(floe_txn *txn, const char *const *paths, size_t count, floe_error *err);
/* Lets the store read the bytes of `entry`, which may lie in a pack that is still being written. If they did,
 * find the file again for their place. */
floe_status floe_txn_make_readable(floe_txn *txn, const floe_entry *entry, floe_error *err);
/* Sets `out` to the stored form of a file's labels, whoever wrote it. `file` may be NULL. */
floe_status floe_txn_read_labels(floe_txn *txn, const floe_entry *file, floe_buf *out, floe_error *err);
/* Fetches together what reading the labels of these files, or referring to them, will need. */
floe_status floe_txn_read_ahead(floe_txn *txn, const floe_entry *files, size_t count, floe_error *err);

/* ---- Changes. The caller has checked the path, the mode and the attributes ---- */

/* `row` has its size and checksum. In a dry run only the size of `content` counts, not its bytes. */
floe_status floe_txn_append(floe_txn *txn, const floe_row *row, floe_view content, floe_error *err);
/* The same in pieces, which add up to `row->size` unless that is over FLOE_LARGE_FILE_ABOVE. The checksum is
 * computed. A dry run needs no pieces. */
floe_status floe_txn_append_begin(floe_txn *txn, const floe_row *row, floe_error *err);
floe_status floe_txn_append_piece(floe_txn *txn, floe_view piece, floe_error *err);
floe_status floe_txn_append_end(floe_txn *txn, floe_error *err);
/* The same for a size that may be FLOE_UNKNOWN_LENGTH. Go on with floe_txn_put_write and floe_txn_put_end. */
floe_status floe_txn_append_open(floe_txn *txn, const floe_row *row, floe_error *err);

/* Writes a row for the bytes of `file`, and reads none of them. Of `row` it takes the path, the time, the
 * mode and the attributes. `file` is a file of the base, one that the transaction has shown, or an item
 * of an adopted pack, and has its path. With `same_file` the row keeps its row id, so the transaction must
 * remove or replace that path, and must not keep one id twice. */
floe_status floe_txn_append_reference(floe_txn *txn, const floe_row *row, const floe_entry *file,
                                      bool same_file, floe_error *err);

typedef struct {
    /* What floe_txn_find gave for each path, which has not been changed since. Their own paths are not used.
     */
    const floe_entry *files;
    const bool *kept; /* for each: floe_txn_keep has counted it, which a change of its labels takes back */
    bool are_spelled; /* no value is null, and each that has a typed column is as floe_typed_spell gives it */
} floe_found_files;
/* floe_txn_annotate_many, for changes that have passed floe_attributes_check, and distinct paths. A refusal
 * may come after some have been made. */
floe_status floe_txn_annotate_found(floe_txn *txn, const char *const *paths, const char *const *changes,
                                    size_t count, const floe_found_files *found, floe_error *err);

/* Sets `out` to the labels for a row that replaces a file: that file's, with `changes` laid over them. The
 * commit lays them over those that the file has by then. `replaced` has its path, or is NULL. */
floe_status floe_txn_inherit_labels(floe_txn *txn, const floe_entry *replaced, floe_view changes,
                                    floe_buf *out, floe_error *err);
/* Says instead that the row for `path` replaces the stored file, labels and all. The commit is FLOE_CONFLICT
 * if another writer has changed that file, or added one. */
floe_status floe_txn_replace_unchanged(floe_txn *txn, floe_view path, floe_error *err);

/* The commit is refused unless the store's file at `path` has the content and mode of `stored`, or is absent
 * if that is NULL. This holds in the version that the transaction began on. */
floe_status floe_txn_rely_on(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err);

/* The commit is FLOE_CONFLICT if another writer has changed the stored file. */
floe_status floe_txn_remove(floe_txn *txn, floe_view path, floe_error *err);
/* Counts a source file that was left out because the store has it, and takes back any change of the path
 * since `stored` was found there. The commit is FLOE_CONFLICT if another writer has changed its content. */
floe_status floe_txn_keep(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err);
/* Takes back the changes of `path`, for which `row` was found earlier. */
floe_status floe_txn_point(floe_txn *txn, floe_view path, const floe_entry *row, floe_error *err);

#endif
