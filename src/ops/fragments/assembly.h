/* The fragments of one commit.
 *
 * Each is either carried, so that its shards join the index unread, or merged: read into the journal of an
 * ordinary transaction, which takes its packs for its own. */
#ifndef FLOE_OPS_FRAGMENTS_ASSEMBLY_H
#define FLOE_OPS_FRAGMENTS_ASSEMBLY_H

#include "ops/fragments/fragment.h"
#include "txn/txn.h"

typedef struct {
    floe_fragment fragment;
    size_t number;                                                         /* its place in the call, from 0 */
    enum { FLOE_PART_TO_MERGE, FLOE_PART_CARRIED, FLOE_PART_MERGED } role; /* a merged one has no run left */
} floe_part;

typedef struct {
    floe_carried carried; /* first, so that its callback finds the rest */
    floe_txn *txn;
    bool unique;
    floe_part *parts; /* those that hold files, in the caller's order */
    size_t count, pack_count;
    floe_map owners;     /* the part of each pack id */
    floe_part **by_path; /* those that were carried at first, in order of their paths */
    size_t by_path_count;
    floe_state *base;       /* borrowed: that of the try */
    floe_reader *staged_on; /* of the version that the last origin was looked up in, or NULL */
} floe_assembly;

/* ---- admission.c ---- */

/* FLOE_CONFLICT if a fragment was committed before, or if maintenance up to `head` may remove its objects. */
floe_status floe_assembly_admit(const floe_assembly *assembly, const floe_metadata *head, floe_error *err);

/* ---- merge.c ---- */

/* Merges those that wait for it. After a failure, another call goes on where this one stopped. */
floe_status floe_assembly_merge(floe_assembly *assembly, floe_error *err);

/* ---- origins.c ---- */

/* Says in `carried` whether any labels were staged beside another version than `base`. */
void floe_assembly_meet(floe_assembly *assembly, floe_state *base);
/* The `find_origin` of floe_carried. */
floe_status floe_assembly_find_origin(floe_carried *carried, const floe_entry *file, floe_reliance *out,
                                      floe_error *err);

/* ---- carry.c ---- */

/* Marks as carried those that are worth it, and that overlap no other. */
floe_status floe_assembly_choose(floe_assembly *assembly, floe_error *err);
/* Of those, gives up the ones that overlap files of `base`, and fills in `carried` with the rest. */
floe_status floe_assembly_carry(floe_assembly *assembly, floe_state *base, floe_error *err);
/* FLOE_EXISTS if a carried path and any other are a file and its folder. It follows the merge. */
floe_status floe_assembly_check_edges(floe_assembly *assembly, floe_state *base, floe_error *err);

#endif
