/* Writes manifests, vectors and a manifest list in place of a version's damaged ones. */
#ifndef FLOE_OPS_REPAIR_MANIFESTS_H
#define FLOE_OPS_REPAIR_MANIFESTS_H

#include "ops/repair/contents.h"

/* Set the first three fields, and leave the others zero. The caller releases `manifests`. */
typedef struct {
    floe_evidence *evidence;
    floe_draft *draft;
    floe_write_queue *write_queue;

    /* What the last call of floe_manifests_replace made. */
    floe_manifest_list manifests;
    uint64_t files_lost;
    bool moves_rows; /* so the version's index does not fit any more */
} floe_replacement;

/* Writes the entries and vectors that do not stay, with the copies in place of their listings. */
floe_status floe_manifests_replace(floe_replacement *replacement, const floe_snapshot *snapshot,
                                   floe_contents *contents, bool is_head, floe_error *err);

/* Gives the snapshot a list of the new manifests and of the sound ones in `old`. */
floe_status floe_manifests_relist(floe_replacement *replacement, const floe_snapshot *snapshot,
                                  const floe_manifest_list *old, floe_error *err);

#endif
