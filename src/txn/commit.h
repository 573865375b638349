/* For operations that commit more than plain changes, or that hand their packs to another process. */
#ifndef FLOE_TXN_COMMIT_H
#define FLOE_TXN_COMMIT_H

#include "iceberg/change.h"
#include "table/commit_loop.h"
#include "txn/changes.h"
#include "txn/packer.h"
#include "txn/row_set.h"

/* What a commit does besides applying the journal. All zeros is an ordinary commit. */
typedef struct {
    /* If not NULL, a change is dropped unless the row that it replaces is one of these. */
    const floe_row_set *only_rows;
    /* Files keep their content and labels, and are only stored anew: Iceberg's "replace". The commit also
     * merges all index runs and manifests, even if the journal is empty. */
    bool reorganises;
    bool even_if_empty; /* it makes a version though no file changes */
    /* Some rows took their labels from another version than the one that the transaction began on. */
    bool stale_labels;
    const floe_bitmap *row_ids; /* that adopted rows keep: see floe_txn_kept_row_ids. May be NULL */
    /* Index shards that were written elsewhere, for the rows of the indexed listings. Their paths are in
     * neither the journal nor the version that is committed on, and clash with none there. */
    floe_run run;
    uint64_t run_bytes; /* the size of those files */
    /* The commit only converts a version that is not the head of the store's branch, and adds it to the draft
     * as this says: its operation, summary and `follows_from`. */
    const floe_change *converts;
    floe_property note; /* for the new version's summary, unless its key is NULL */
} floe_commit_plan;

/* floe_txn_commit with a plan. The store was refreshed just before the transaction began, so a refusal is
 * final. */
floe_status floe_txn_commit_plan(floe_txn *txn, const floe_commit_plan *plan, floe_commit_result *out,
                                 floe_error *err);
/* For an operation that makes `version` the head of `change->branch`. If some of its rows are encoded for
 * other columns than the table has, this adds a version to `out` in which they are converted, and gives the
 * transaction that holds its listings. End that with floe_txn_end_conversion. Otherwise `*txn` is NULL. */
floe_status floe_txn_propose_converted(floe_store *store, floe_state *version, const floe_change *change,
                                       bool dry_run, floe_write_queue *write_queue, floe_proposal *out,
                                       floe_txn **txn, floe_error *err);
/* Accepts NULL. Its listings are removed unless they `may_have_committed`. */
void floe_txn_end_conversion(floe_txn *txn, bool may_have_committed);

/* Writes `row`, with its lineage, for the bytes of `file`. */
floe_status floe_txn_append_row(floe_txn *txn, const floe_row *row, const floe_entry *file, floe_error *err);
/* floe_txn_replace_unchanged, for a caller that has the base's file at `path`, or NULL. */
floe_status floe_txn_replace_found(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err);
/* Says that new rows will take `ids` over from the files of `source`, another version than the base. Sets
 * `*taken` to those that they cannot have: in the base, each lives in a row that `source` lacks, at a path
 * that the transaction has left alone. The caller frees it, on failure too. */
floe_status floe_txn_revive_row_ids(floe_txn *txn, const floe_bitmap *ids, floe_state *source,
                                    floe_bitmap **taken, floe_error *err);

bool floe_txn_is_committing(const floe_txn *txn);

floe_packer *floe_txn_packer(floe_txn *txn);
const floe_dependencies *floe_txn_dependencies(const floe_txn *txn);
/* The columns that floe_txn_want_column has asked for. */
const floe_typed_columns *floe_txn_wanted_columns(const floe_txn *txn);
/* Sets `*out` to the typed columns that a commit on `table` would give it. The caller releases them. */
floe_status floe_txn_columns_on(const floe_txn *txn, const floe_metadata *table, floe_typed_columns **out,
                                floe_error *err);
/* Whether it drops a column or replaces one. */
bool floe_txn_sets_columns(const floe_txn *txn);
/* The row ids that its rows have taken over from the store's, or NULL. */
const floe_bitmap *floe_txn_kept_row_ids(const floe_txn *txn);
/* How many files floe_txn_keep has counted. */
uint64_t floe_txn_skipped(const floe_txn *txn);

/* In place of a commit: finishes the packs and listings, and rebases the changes on the newest version. The
 * caller releases `*head`, which starts as NULL, and stays so if the transaction has no row and no
 * dependency. */
floe_status floe_txn_rebase_on_head(floe_txn *txn, floe_state **head, floe_error *err);
/* Ends the transaction with the status `s`, and returns that. */
floe_status floe_txn_end(floe_txn *txn, floe_status s);

#endif
