/* Checks the bytes of a window on their way to the reader. */
#ifndef FLOE_IO_BLOB_VERIFIER_H
#define FLOE_IO_BLOB_VERIFIER_H

#include "io/blob/window.h"
#include "util/hash.h"

/* Starts as zero. An empty unit means none. */
typedef struct {
    floe_hasher *hasher;
    floe_unit partial; /* from the start of a unit to as far as `hasher` has come */
    floe_unit good;    /* whole units, as the window has them, that matched */
    floe_unit owed;    /* the start of a unit that matched, whose rest was lost before it was handed on */
    floe_unit damaged;
} floe_verifier;

void floe_verifier_release(floe_verifier *verifier);

/* The window starts afresh at `position`, because the reader went there, or because it was lost. */
void floe_verifier_moved(floe_verifier *verifier, uint64_t position);
void floe_verifier_lost(floe_verifier *verifier, const floe_origin *origin, uint64_t position);

/* Waits for the window's bytes from `position` to `stop`, which lie in one unit, and checks what can be
 * checked before they are handed on. */
floe_status floe_verifier_admit(floe_verifier *verifier, floe_window *window, uint64_t position,
                                uint64_t stop, floe_error *err);

#endif
