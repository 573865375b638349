/* Copies the bytes of files into a transaction's packs, and checks them on the way. */
#ifndef FLOE_TXN_COPIER_H
#define FLOE_TXN_COPIER_H

#include "pack/row.h"
#include "table/store.h"

/* Set `txn`, and leave the rest zero. Progress is reported if the totals of `done` are set. Nothing else may
 * add bytes to the transaction until the last flush. */
typedef struct {
    floe_txn *txn;
    floe_progress done; /* counts shared bytes once */
    /* One batch spans many packs, so that small ones are read side by side. */
    floe_entry *items;
    size_t *first_rows; /* of each item */
    struct floe_queued_row *rows;
    size_t item_count, row_count, item_cap, first_cap, row_cap;
    uint64_t bytes;
    floe_buf text, labels;
    bool has_last;
    floe_entry last, copy; /* the latest file that was added, and the latest bytes that were written */
} floe_copier;

void floe_copier_release(floe_copier *copier);

/* Writes `row` with a copy of the bytes of `file`, at the latest in the next flush. Borrows neither. Files
 * that share their bytes, and come one after the other, share the copy. */
floe_status floe_copier_add(floe_copier *copier, const floe_entry *file, const floe_row *row,
                            floe_error *err);
/* The same for the transaction's file at `path`, if that is this item of an adopted pack. */
floe_status floe_copier_add_own(floe_copier *copier, floe_view path, uint64_t pack, uint32_t item,
                                floe_error *err);
floe_status floe_copier_flush(floe_copier *copier, floe_error *err);

#endif
