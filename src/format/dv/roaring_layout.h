/* Roaring's stored form of a 32-bit bitmap: a container for each value of the upper 16 bits. */
#ifndef FLOE_FORMAT_DV_ROARING_LAYOUT_H
#define FLOE_FORMAT_DV_ROARING_LAYOUT_H

#include "util/cursor.h"

enum {
    FLOE_ROARING_PLAIN_COOKIE = 12346, /* no container holds runs */
    FLOE_ROARING_RUNS_COOKIE = 12347,
    FLOE_ROARING_SPAN = 65536,      /* the values of one container */
    FLOE_ROARING_MOST_ARRAY = 4096, /* a fuller container is a bitset, unless it holds runs */
    FLOE_ROARING_BITSET_LENGTH = FLOE_ROARING_SPAN / 8
};

/* Steps over one bitmap and checks all of it. CRoaring trusts the order and the counts that it reads, and
 * some releases print about what they refuse, so it is given no bytes that have not passed here. */
floe_status floe_roaring_check(floe_cursor *c, floe_error *err);

#endif
