/* The inside of a transaction. */
#ifndef FLOE_TXN_TXN_H
#define FLOE_TXN_TXN_H

#include "txn/carried.h"
#include "txn/changes.h"
#include "txn/inherit.h"
#include "txn/moves.h"
#include "txn/overlay.h"
#include "txn/packer.h"
#include "txn/reliances.h"
#include "txn/resume.h"

/* The file that floe_txn_put_begin began. */
typedef struct {
    floe_pack_row row; /* its views lie in the buffers below */
    floe_buf path, attributes;
    uint64_t promised, written;
    bool streaming;
    bool inherits;               /* it has yet to get the labels of the file that it replaces */
    floe_journal_cursor earlier; /* finds an earlier change of its path */
    floe_buf held;               /* the content so far, until it is streaming */
} floe_txn_piecemeal;

/* Finds out, beside the other work, whether the storage can keep two writers apart. */
typedef struct {
    floe_task task;
    floe_txn *txn;
    enum { FLOE_CHECK_NOT_STARTED, FLOE_CHECK_STARTED, FLOE_CHECK_PASSED } state;
} floe_txn_check;

struct floe_txn {
    floe_store *store;
    floe_txn_options options; /* owns its message */
    floe_state *began;        /* the store's version before anything was written */
    floe_state *base;         /* what it reads: the same, unless that has expired */
    unsigned fork_generation;
    enum { FLOE_TXN_OPEN, FLOE_TXN_IN_FILE, FLOE_TXN_FAILED, FLOE_TXN_ENDED } phase;
    bool keep_packs; /* a commit names them, or may */

    floe_pool *pool;
    floe_outbox *packs;
    floe_journal *journal;
    floe_overlay overlay; /* set up on first use */
    floe_packer packer;
    floe_txn_piecemeal file;
    floe_txn_check check;
    floe_reliances reliances;
    bool has_conditions; /* that the caller has stated */
    bool has_unchecked;  /* some of them are not known to hold in the base */
    bool has_labels;     /* some row of its own has */
    floe_waiting_puts waiting;
    uint64_t skipped;
    const floe_moves *moves; /* only in a compaction */
    floe_resume *resume;     /* only after FLOE_ADD_RESUME */
    floe_carried *carried;   /* only in a commit of fragments */
};

floe_status floe_txn_overlay(floe_txn *txn, floe_overlay **out, floe_error *err);
/* Whether the file lies in one of the transaction's packs. */
static inline bool floe_txn_owns(const floe_txn *txn, const floe_entry *file) {
    return floe_packer_is_open(&txn->packer, file) || floe_map_get(&txn->packer.by_id, file->pack);
}
/* floe_txn_find, which also says whether the content, or the lack of a file, is the store's. It is if the
 * transaction has done no more than annotate the path. */
floe_status floe_txn_find_source(floe_txn *txn, floe_view path, const floe_entry **out, bool *stored,
                                 floe_error *err);
/* Sets `out` to the stored form of a file's labels, whoever wrote it. `file` may be NULL. */
floe_status floe_txn_read_labels(floe_txn *txn, const floe_entry *file, floe_buf *out, floe_error *err);
/* Waits for the check of the storage. */
floe_status floe_txn_await_check(floe_txn *txn, floe_error *err);
/* Called with the status of a read of the base. If that has expired, moves on to the head and returns true:
 * read again. */
bool floe_txn_outlive(floe_txn *txn, floe_status s);
/* FLOE_CONFLICT if maintenance up to `head` may remove one of the transaction's packs. */
floe_status floe_txn_check_packs(floe_txn *txn, const floe_state *head, floe_error *err);
/* FLOE_CONFLICT if one of the first `count` packs is missing. A restored backup may have the very head that
 * the transaction began on, so the metadata cannot tell. */
floe_status floe_txn_check_present(floe_txn *txn, size_t count, floe_error *err);

#endif
