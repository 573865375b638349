/* Reads small files straight from the packs of a local store, which stay open for that.
 *
 * Packs are not mapped into memory. A mapped file that is cut raises SIGBUS, and the handler of that signal
 * belongs to the program. */
#ifndef FLOE_CONTENT_OPEN_PACKS_H
#define FLOE_CONTENT_OPEN_PACKS_H

#include "table/store.h"

/* For a longer file, opening its pack costs nothing that counts. */
enum { FLOE_SMALL_FILE_BYTES = 1 << 20 };

/* Reads and checks files from the first on, and returns how many. It stops for any reason at all: the backend
 * then reads that file, or says what is wrong. */
size_t floe_open_packs_read(floe_store *store, const floe_entry *entries, size_t count, void *const *data);

#endif
