/* A member that comes in pieces, and only once. While they match a file that lies in a pack, nothing is
 * written; if they then differ, what matched is copied from there. */
#ifndef FLOE_OPS_IMPORT_BIG_MEMBER_H
#define FLOE_OPS_IMPORT_BIG_MEMBER_H

#include "ops/import/import.h"
#include "util/hash.h"

/* Starts as {0}. */
typedef struct {
    floe_found *file; /* owned. The caller sets it, and looks it up, before the beginning */
    bool writing;     /* the transaction has begun the file. Until then, it is compared with `old` */
    floe_entry old;
    floe_blob *blob; /* of that. NULL if it has only its whole checksum: then the pieces wait in `held` */
    floe_buf held;
    floe_hasher *hasher; /* of all its content */
    uint64_t length;
} floe_big_member;

floe_status floe_big_member_begin(floe_big_member *big, floe_error *err);
/* A piece is whole MiBs, unless it is the last. */
floe_status floe_big_member_write(floe_big_member *big, floe_view piece, floe_error *err);
floe_status floe_big_member_end(floe_big_member *big, floe_error *err);
/* After the end, or after a failure. */
void floe_big_member_release(floe_big_member *big);

#endif
