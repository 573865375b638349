/* The inside of a transaction, for the files of this folder. commit.c explains how it commits. */
#ifndef FLOE_TXN_TXN_H
#define FLOE_TXN_TXN_H

#include "table/commit_loop.h"
#include "table/rows.h"
#include "txn/commit.h"
#include "txn/overlay.h"

/* The file that floe_txn_put_begin began. */
typedef struct {
    floe_row row; /* its views lie in the buffers below */
    floe_buf path, attributes;
    uint64_t promised, written;
    bool streaming;
    bool inherits;               /* it has yet to get the labels of the file that it replaces */
    floe_journal_cursor earlier; /* finds an earlier change of its path */
    floe_buf held;               /* the content so far, until it is streaming */
} floe_txn_open_file;

/* Puts that have yet to get the labels of the files that they replace. */
typedef struct {
    struct floe_pending_put *puts;
    size_t count, cap;
    floe_buf paths, labels;
} floe_pending_puts;

/* The row ids that the transaction's rows have taken over from the store's. See row_ids.c. */
typedef struct {
    floe_bitmap *ids;    /* NULL while there is none */
    floe_state *checked; /* there, each lives at a path that the transaction changes, or nowhere */
    bool in_doubt;       /* since then, another writer may have touched one of their rows */
    bool revived;        /* some were not live, so any commit may have brought them back */
} floe_kept_row_ids;

/* What the transaction does to the table's typed columns. See columns.c. */
typedef struct {
    floe_typed_columns *wanted;  /* where a key has none. Their ids do not count */
    floe_typed_columns *set;     /* in place of any that a key has */
    floe_typed_columns *dropped; /* only their keys count */
    bool changes;                /* in this try, the columns are not those of the version */
    floe_row_set converted;      /* the rows of that version for which the journal has conversions */
    floe_row_set examined;       /* those that were live in the last try, and need no more than that */
    char *branch;                /* of a transaction that only converts */
    floe_txn **branches;         /* each converts another head */
    size_t branch_count, branch_cap;
} floe_column_changes;

struct floe_txn {
    floe_store *store;
    floe_txn_options options; /* owns its message */
    floe_state *began;        /* the store's version before anything was written */
    floe_state *base;         /* what it reads: the same, unless that has expired */
    unsigned fork_generation;
    enum { FLOE_TXN_OPEN, FLOE_TXN_IN_FILE, FLOE_TXN_COMMITTING, FLOE_TXN_FAILED, FLOE_TXN_ENDED } phase;

    floe_journal *journal;
    floe_overlay overlay; /* set up on first use */
    floe_packer packer;
    floe_txn_open_file file;
    floe_dependencies dependencies;
    bool has_unchecked; /* some stated conditions are not known to hold in the base */
    bool has_labels;    /* some row of its own has */
    floe_pending_puts pending;
    floe_kept_row_ids row_ids;
    floe_column_changes columns;
    uint64_t skipped;
};

/* Whether the file's row is one of the transaction's. */
static inline bool floe_txn_owns(const floe_txn *txn, const floe_entry *file) {
    return floe_packer_owns_row(&txn->packer, file);
}

/* ---- txn.c ---- */

floe_status floe_txn_begin_on(floe_store *store, floe_state *version, const floe_txn_options *options,
                              floe_txn **out, floe_error *err);
/* Sets up `overlay`. Pending puts show no labels in it. */
floe_status floe_txn_open_overlay(floe_txn *txn, floe_error *err);
/* Called with the status of a read of the base. If that has expired, moves on to the head and returns true:
 * read again. */
bool floe_txn_refresh_expired(floe_txn *txn, floe_status s);
/* Replaces `*head`, which may be NULL, with the newest version. Only a failure touches `err`. */
floe_status floe_txn_load_head(floe_txn *txn, floe_state **head, bool *moved, floe_error *err);
/* Turns a missing object into a conflict if gc or purge has run, since either may have removed it. */
floe_status floe_txn_blame_maintenance(floe_txn *txn, floe_status s, floe_error *err);

/* ---- rows.c ---- */

/* floe_entries_visit_rows, also for the transaction's own files. Row ids are those that `state` gives, and
 * negative for a file that is new. The visitor may add rows, which ends its loan. */
floe_status floe_txn_visit_rows(floe_txn *txn, floe_state *state, const floe_entry *files, size_t count,
                                floe_columns columns, floe_entry_row_visitor visit, void *context,
                                floe_error *err);
/* Fetches the labels of these files together. Damage is left for whoever reads them, to name the file. */
floe_status floe_txn_read_labels_ahead(floe_txn *txn, const floe_entry *files, size_t count, floe_error *err);
/* Of a file of the base, or of the transaction. */
floe_status floe_txn_read_row_id(floe_txn *txn, const floe_entry *file, int64_t *out, floe_error *err);

/* ---- row_ids.c ---- */

/* Notes the id of a new row, unless it is negative. */
floe_status floe_txn_keep_row_id(floe_txn *txn, int64_t row_id, floe_error *err);
/* Visits those of `ids` that live in `head` at a path which the transaction leaves alone. It looks only at
 * rows that were not live in `since`, or at all if that is NULL. */
typedef floe_status (*floe_row_id_visitor)(void *context, int64_t row_id, floe_view path, floe_error *err);
floe_status floe_txn_find_row_ids(floe_txn *txn, const floe_bitmap *ids, floe_state *since, floe_state *head,
                                  floe_row_id_visitor visit, void *context, floe_error *err);
/* FLOE_CONFLICT if a commit on `head` would give two live rows one id. Call it after the rebase. */
floe_status floe_txn_check_row_ids(floe_txn *txn, floe_state *head, floe_error *err);
/* Notes the ids that adopted rows keep, as of a version that is not known. */
floe_status floe_txn_adopt_row_ids(floe_txn *txn, const floe_bitmap *ids, floe_error *err);

/* ---- inherit.c ---- */

/* The row that was just appended, for `path`, is to get the stored file's labels. */
floe_status floe_txn_inherit_later(floe_txn *txn, floe_view path, floe_error *err);
/* Gives all such rows their labels. A failure spoils the transaction. */
floe_status floe_txn_inherit_pending(floe_txn *txn, floe_error *err);

/* ---- changes.c ---- */

/* Makes `overlay` show the files as the transaction sees them, with no put pending. */
floe_status floe_txn_prepare_overlay(floe_txn *txn, floe_error *err);
/* floe_txn_find, which also says whether the content, or the lack of a file, is the store's. It is if the
 * transaction has done no more than annotate the path. */
floe_status floe_txn_find_source(floe_txn *txn, floe_view path, const floe_entry **out, bool *stored,
                                 floe_error *err);

/* Notes the path of a stored file whose bytes a new row refers to, in case compact moves them. */
floe_status floe_txn_note_source(floe_txn *txn, const floe_entry *file, floe_error *err);

/* ---- conditions.c ---- */

/* Checks a put's FLOE_DEP_ABSENT or FLOE_DEP_CHECKSUM against the files as the transaction sees them, and
 * notes it for the commit. A refusal changes nothing. `*replaced` gets the file that met a checksum. */
floe_status floe_txn_add_condition(floe_txn *txn, const char *path, const floe_dependency *condition,
                                   floe_entry *replaced, floe_error *err);

/* ---- rebase.c ---- */

/* FLOE_CONFLICT or FLOE_EXISTS if a dependency does not hold in `head`. Where labels can be merged instead,
 * it writes new rows. It may be called again, with a later version, unless the transaction has
 * failed. */
floe_status floe_txn_rebase(floe_txn *txn, floe_state *head, bool stale_labels, floe_error *err);

/* ---- moved_bytes.c ---- */

/* Writes new rows for those that refer to packs which `head` no longer has, where it has the bytes elsewhere.
 * The fence refuses the others. */
floe_status floe_txn_follow_moved_bytes(floe_txn *txn, floe_state *head, floe_error *err);

/* Notes where the labels of an adopted row came from, before a row of the transaction's own takes its place.
 * `*known` is false if that version has expired. */
floe_status floe_txn_note_origin(floe_txn *txn, floe_view path, floe_entry file, bool *known,
                                 floe_error *err);

/* ---- columns.c ---- */

static inline bool floe_txn_asks_for_columns(const floe_txn *txn) {
    return txn->columns.wanted || txn->columns.set || txn->columns.dropped;
}
/* Has new rows encoded for the columns that a commit on `table` would give it. */
floe_status floe_txn_choose_columns(floe_txn *txn, const floe_metadata *table, floe_error *err);
/* Writes those of its rows again that were encoded for other columns. */
floe_status floe_txn_encode_again(floe_txn *txn, floe_state *head, floe_error *err);

/* ---- conversion.c ---- */

/* Has new rows encoded for `typed`, and forgets the conversions that were made for others. No listing is
 * open. */
void floe_txn_use_columns(floe_txn *txn, const floe_typed_columns *typed);
/* Gives the journal a conversion for each row of `version` that needs one, at a path that it leaves alone. */
floe_status floe_txn_convert(floe_txn *txn, floe_state *version, floe_error *err);

/* ---- branches.c ---- */

/* Adds a version to `out` for each other branch that has rows to convert. Those that share the head of the
 * transaction's own branch are left out if they are to `follow` it. */
floe_status floe_txn_convert_branches(floe_txn *txn, floe_state *base, bool follow,
                                      floe_write_queue *write_queue, floe_proposal *out, floe_error *err);
/* Moves every branch whose head was `head` to where `leader` is in `draft`. */
floe_status floe_branches_follow(floe_draft *draft, const floe_snapshot *head, const char *leader,
                                 const char *except, floe_error *err);
/* Fails unless their listings are durable, and safe from gc and purge. */
floe_status floe_txn_check_branches(floe_txn *txn, const floe_state *base, floe_error *err);

/* ---- apply.c ---- */

/* Puts into `write_queue` all that the version after `base` needs, except packs and listings. `out` stays
 * as it is if nothing would change, may have the versions of other branches already, and is the caller's to
 * release after a failure too. */
floe_status floe_txn_apply(floe_txn *txn, const floe_commit_plan *plan, floe_state *base,
                           floe_write_queue *write_queue, floe_proposal *out, floe_commit_result *counts,
                           floe_error *err);

#endif
