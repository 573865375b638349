/* Copies files of the store into a transaction's packs, and checks them on the way. */
#ifndef FLOE_TXN_COPIER_H
#define FLOE_TXN_COPIER_H

#include "table/store.h"

/* Set `txn`, and leave the rest zero. Progress is reported if the totals of `done` are set. */
typedef struct {
    floe_txn *txn;
    floe_progress done;
    /* One batch spans many packs, so that small ones are read side by side. */
    floe_entry *entries;
    struct floe_queued_row *rows;
    size_t count, entry_cap, row_cap;
    uint64_t bytes;
    floe_buf text;
} floe_copier;

void floe_copier_release(floe_copier *copier);

/* Writes `row` with the content of `file`, at the latest in the next flush. Borrows neither. */
floe_status floe_copier_add(floe_copier *copier, const floe_entry *file, const floe_pack1_row *row,
                            floe_error *err);
/* Gives `path` a row of its own, if the transaction has that row of that pack there. */
floe_status floe_copier_add_own(floe_copier *copier, floe_view path, uint64_t pack, uint64_t row,
                                floe_view attributes, floe_error *err);
floe_status floe_copier_flush(floe_copier *copier, floe_error *err);

#endif
