/* Appends files whose content already lies in packs, reading neighbours together. */
#ifndef FLOE_STORE_IMPORT_COPIER_H
#define FLOE_STORE_IMPORT_COPIER_H

#include "store/txn/changes.h"

/* Starts as {.txn = txn}. */
typedef struct {
    floe_txn *txn;
    floe_entry *entries;
    size_t count, cap;
    uint64_t bytes;
    floe_buf text, content; /* the former has each path and its attributes, with a NUL after both */
} floe_copier;

/* Gives `path` a row of its own, if the transaction has that row of that pack there. */
floe_status floe_copier_add(floe_copier *copier, floe_view path, uint64_t pack, uint64_t row,
                            floe_view attributes, floe_error *err);
floe_status floe_copier_flush(floe_copier *copier, floe_error *err);
void floe_copier_release(floe_copier *copier);

#endif
