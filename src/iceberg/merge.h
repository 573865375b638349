/* The policy for merging manifests. No I/O.
 *
 * Manifests that are at least half full are left alone. The others fall into tiers by their live entries:
 * under 8, under 64, and so on. A tier that reaches eight manifests merges. So a tier keeps at most seven,
 * and an entry is rewritten about once for each tier. */
#ifndef FLOE_ICEBERG_MERGE_H
#define FLOE_ICEBERG_MERGE_H

#include "iceberg/manifest_list.h"

/* A commit writes `added` new entries of one kind, and those of the manifests marked in `rewritten`, of which
 * `removed` are no longer live. Marks the manifests that should join them. Returns how many entries to put
 * in each new manifest, which is at most `most`. */
uint64_t floe_merge_plan(const floe_manifest_list *list, floe_manifest_kind kind, uint64_t added,
                         uint64_t removed, uint64_t most, bool *rewritten);

#endif
