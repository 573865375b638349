/* The files that a transaction has copied, as they were then. Its commit must not put a copy over a change
 * that another writer has made since. */
#ifndef FLOE_STORE_TXN_ORIGINALS_H
#define FLOE_STORE_TXN_ORIGINALS_H

#include "store/store.h"
#include "util/sorter.h"

/* Starts as {0}. */
typedef struct {
    floe_sorter *sorter;
    const floe_sorted *next;
} floe_originals;

/* Stands for all that a reader can tell of a file. `attributes` is what floe_store_attributes gives. */
uint64_t floe_original_digest(const floe_entry *file, const char *attributes);

floe_status floe_originals_add(floe_originals *originals, const floe_store *store, const floe_entry *file,
                               uint64_t digest, floe_error *err);
void floe_originals_release(floe_originals *originals);

/* Starts a round of checks. */
floe_status floe_originals_rewind(floe_originals *originals, floe_error *err);
/* Called for every changed path, in ascending order, with the file that is there now or NULL. FLOE_CONFLICT
 * if the path was copied and that is another file. One that has only moved is the same. */
floe_status floe_originals_check(floe_originals *originals, floe_store *store, floe_view path,
                                 const floe_entry *now, floe_error *err);

#endif
