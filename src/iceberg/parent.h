/* A commit's proof that its parent is the very file that it read, and that no later file exists.
 *
 * That the next number is free proves neither. The store may have been removed, made anew or restored from a
 * backup, and later files may lie behind a gap or under a compressed name. */
#ifndef FLOE_ICEBERG_PARENT_H
#define FLOE_ICEBERG_PARENT_H

#include "iceberg/lookup.h"

enum { FLOE_PARENT_LOOKUPS = 4 };

/* One round trip, which runs beside the commit's other work. Set the first two fields. */
typedef struct {
    floe_backend *backend;
    const floe_world *world;
    floe_metadata *parent;
    int64_t started_us;
    floe_lookup lookups[FLOE_PARENT_LOOKUPS];
} floe_parent_proof;

/* Does nothing on a disk, or if a recent proof for `parent` is under way. */
void floe_parent_proof_start(floe_parent_proof *proof, floe_metadata *parent);
/* Starts it if need be, and ends it. FLOE_CONFLICT means that `parent` is not the head: loading the head
 * tells whether that is a lost race or something worse. */
floe_status floe_parent_proof_finish(floe_parent_proof *proof, floe_metadata *parent, floe_error *err);
void floe_parent_proof_cancel(floe_parent_proof *proof);

#endif
