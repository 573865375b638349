/* The one rule for bytes that seem damaged: read them once more, from cold storage.
 *
 * The damage may lie in the hot tier's copy, which such a read also drops, or have happened on the way. Only
 * if the second read fails its checks too is the object itself damaged.
 *
 *     unsigned flags = 0;
 *     do s = read_and_check(name, flags, err);
 *     while (floe_should_reread(s, &flags));
 */
#ifndef FLOE_IO_REREAD_H
#define FLOE_IO_REREAD_H

#include <floeberg/backend.h>

/* Takes the outcome of a checked read that had `*flags`. If another is due, sets the flags for that one. */
static inline bool floe_should_reread(floe_status outcome, unsigned *flags) {
    if (outcome != FLOE_CORRUPT || *flags & FLOE_READ_COLD) return false;
    *flags |= FLOE_READ_COLD;
    return true;
}

#endif
