/* Reads small files straight from the packs of a local store, which stay open for that.
 *
 * Packs are not mapped into memory. A mapped file that is cut raises SIGBUS, and the handler of that signal
 * belongs to the program. */
#ifndef FLOE_CONTENT_OPEN_PACKS_H
#define FLOE_CONTENT_OPEN_PACKS_H

#include "content/ref.h"
#include "os/lock.h"
#include "util/buf.h"
#include "util/map.h"

#include <stdatomic.h>

/* For a longer file, opening its pack costs nothing that counts. */
enum { FLOE_SMALL_FILE_BYTES = 1 << 20 };

typedef struct {
    floe_backend *folder;                 /* or NULL, and then no pack opens */
    atomic_uint_fast64_t requests, bytes; /* which `folder` does not see */

    floe_lock lock;       /* guards the rest */
    floe_map descriptors; /* by floe_pack_key */
    bool off_disk;        /* the folder is not on a local disk */
} floe_open_packs;

void floe_open_packs_init(floe_open_packs *packs, floe_backend *folder);
void floe_open_packs_release(floe_open_packs *packs);
/* Lets go of the packs whose keys are not in `kept`, while other threads may be reading. */
void floe_open_packs_keep_only(floe_open_packs *packs, const floe_map *kept);

/* Lent until the release, or -1. */
int floe_open_packs_descriptor(floe_open_packs *packs, uint64_t pack, bool format_1);
/* Reads and checks raw files from the first on, passes over compressed ones, and returns how many of both. It
 * stops for any reason at all: the backend then reads that file, or says what is wrong. */
size_t floe_open_packs_read(floe_open_packs *packs, const floe_entry *entries, size_t count,
                            void *const *data);
/* Replaces `stored` with the page of a small compressed item, unchecked. False for any reason at all. */
bool floe_open_packs_read_page(floe_open_packs *packs, const floe_pack_item *item, floe_buf *stored);

#endif
