/* Appends files whose content already lies in packs, reading neighbours together. */
#ifndef FLOE_STORE_IMPORT_TWINS_H
#define FLOE_STORE_IMPORT_TWINS_H

#include "store/txn/changes.h"

/* Starts as {.txn = txn}. */
typedef struct {
    floe_txn *txn;
    floe_entry *entries;
    size_t count, cap;
    uint64_t bytes;
    floe_buf text, content; /* the former has each path and its attributes, with a NUL after both */
} floe_twins;

/* Gives `path` a row of its own, if the transaction has that row of that pack there. */
floe_status floe_twins_add(floe_twins *twins, floe_view path, uint64_t pack, uint64_t row,
                           floe_view attributes, floe_error *err);
floe_status floe_twins_flush(floe_twins *twins, floe_error *err);
void floe_twins_release(floe_twins *twins);

#endif
