/* The files on which a transaction's changes were worked out, as they were then. It must not commit if
 * another writer has changed one since. */
#ifndef FLOE_STORE_TXN_ORIGINALS_H
#define FLOE_STORE_TXN_ORIGINALS_H

#include "store/reader.h"
#include "util/sorter.h"

/* Starts as {0}. */
typedef struct {
    floe_sorter *sorter;
} floe_originals;

/* Stands for all that a reader can tell of a file. `attributes` is what floe_store_attributes gives. */
uint64_t floe_original_digest(const floe_entry *file, const char *attributes);

floe_status floe_originals_add(floe_originals *originals, const floe_store *store, const floe_entry *file,
                               uint64_t digest, floe_error *err);
void floe_originals_release(floe_originals *originals);

/* FLOE_CONFLICT unless the reader's version has each of them. One that has only moved is the same. */
floe_status floe_originals_check(floe_originals *originals, floe_reader *reader, floe_error *err);

#endif
