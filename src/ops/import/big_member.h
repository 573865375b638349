/* A member that comes in pieces, and only once. While they match a file that lies in a pack, nothing is
 * written; if they then differ, what matched is copied from there. */
#ifndef FLOE_OPS_IMPORT_BIG_MEMBER_H
#define FLOE_OPS_IMPORT_BIG_MEMBER_H

#include "ops/import/import.h"
#include "util/hash.h"

/* Starts as {0}. */
typedef struct {
    floe_found *file; /* owned. The caller sets it, with its stored and leftover rows, before the beginning */
    const floe_entry *old; /* stored or left over. NULL once the transaction has begun the file */
    uint64_t *chunks;      /* the old file's checksums */
    uint64_t matched;
    floe_hasher *hasher; /* of all its content */
    uint64_t length;
} floe_big_member;

floe_status floe_big_member_begin(floe_big_member *big, floe_error *err);
/* A piece is whole chunks, unless it is the last. */
floe_status floe_big_member_write(floe_big_member *big, floe_view piece, floe_error *err);
floe_status floe_big_member_end(floe_big_member *big, floe_error *err);
/* After the end, or after a failure. */
void floe_big_member_release(floe_big_member *big);

#endif
