/* A transaction's changes so far, sorted by path: in memory, and in temporary files once they outgrow it. */
#ifndef FLOE_TXN_JOURNAL_H
#define FLOE_TXN_JOURNAL_H

#include "index/index.h"

typedef struct floe_journal floe_journal;

/* Borrows `io`. */
floe_status floe_journal_new(floe_index_io *io, size_t memory, floe_journal **out, floe_error *err);
void floe_journal_free(floe_journal *journal);

/* Notes that `path` is now `file`, or is removed if that is NULL. `*kept` is the journal's copy of the file,
 * which the caller may complete until the next spill. */
floe_status floe_journal_set(floe_journal *journal, floe_view path, const floe_entry *file, floe_entry **kept,
                             floe_error *err);
/* No fewer than the paths that it holds. */
uint64_t floe_journal_count(const floe_journal *journal);

bool floe_journal_is_full(const floe_journal *journal);
floe_status floe_journal_spill(floe_journal *journal, floe_error *err);

/* A NUL follows the path. */
typedef struct {
    floe_view path;
    const floe_entry *file; /* NULL if the path is removed */
} floe_journal_record;

/* Starts as {journal}. After the journal changes, seek before the next step. */
typedef struct {
    floe_journal *journal;
    const floe_journal_record *at; /* lent until the next call or change. NULL at the end */

    floe_journal_record current;
    const struct floe_journal_node *node;
    struct floe_reftable_iter *spilled;
    const void *spilled_record;
    size_t spills, steps;
} floe_journal_cursor;

/* Moves to the first path at or after `path`, which must not be the cursor's own. */
floe_status floe_journal_seek(floe_journal_cursor *cursor, floe_view path, floe_error *err);
floe_status floe_journal_step(floe_journal_cursor *cursor, floe_error *err);
/* Moves to `path` or to the end. Seek before the next step. */
floe_status floe_journal_find(floe_journal_cursor *cursor, floe_view path, floe_error *err);
void floe_journal_cursor_release(floe_journal_cursor *cursor);

#endif
