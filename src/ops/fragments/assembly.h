/* The fragments of one commit. fragment.h explains the steps. */
#ifndef FLOE_OPS_FRAGMENTS_ASSEMBLY_H
#define FLOE_OPS_FRAGMENTS_ASSEMBLY_H

#include "ops/fragments/fragment.h"
#include "table/finder.h"
#include "txn/commit.h"

typedef struct {
    floe_fragment fragment;
    size_t number; /* its place in the call, from 0 */
    enum { FLOE_PART_TO_MERGE, FLOE_PART_ATTACHED, FLOE_PART_MERGED } role; /* a merged one has no run left */
} floe_part;

typedef struct {
    floe_store *store;
    floe_packer *packer; /* of the transaction that commits */
    floe_txn *txn;
    floe_commit_plan plan;
    floe_bitmap *row_ids; /* the plan's */
    bool unique;
    floe_part *parts; /* those that hold files, in the caller's order */
    size_t count;
    floe_map owners;     /* the part of each listing and pack, by id */
    floe_part **by_path; /* those that were attached at first, in order of their paths */
    size_t by_path_count;
    floe_state *base;       /* borrowed: that of the try */
    floe_finder *staged_on; /* of the version that the last origin was looked up in, or NULL */
} floe_assembly;

/* ---- validate.c ---- */

/* FLOE_CONFLICT if a fragment was committed before, or if maintenance up to `head` may remove its objects. */
floe_status floe_assembly_validate(const floe_assembly *assembly, const floe_metadata *head, floe_error *err);

/* ---- merge.c ---- */

/* Makes the part's listings and packs the transaction's. They are indexed ones while it is attached. */
floe_status floe_assembly_adopt(floe_assembly *assembly, const floe_part *part, floe_error *err);
/* Merges those that wait for it. After a failure, another call goes on where this one stopped. */
floe_status floe_assembly_merge(floe_assembly *assembly, floe_error *err);

/* ---- attach.c ---- */

/* Marks as attached those that are worth it, and that overlap no other. */
floe_status floe_assembly_choose(floe_assembly *assembly, floe_error *err);
/* Of those, gives up the ones that overlap files of `base`, and puts the rest in the plan. */
floe_status floe_assembly_attach(floe_assembly *assembly, floe_state *base, floe_error *err);
/* FLOE_EXISTS if an attached path and any other are a file and its folder. It follows the merge. */
floe_status floe_assembly_check_edges(floe_assembly *assembly, floe_state *base, floe_error *err);

#endif
