/* Which versions descend from which: through parents, through merges, and across what gc has expired. */
#ifndef FLOE_TABLE_ANCESTRY_H
#define FLOE_TABLE_ANCESTRY_H

#include "iceberg/metadata.h"

/* Keys of a snapshot's summary. The first has the number of the version that it merged. The second, which gc
 * writes, takes the place of that and of the parent. */
#define FLOE_SUMMARY_MERGED "floeberg.merged"
#define FLOE_SUMMARY_ANCESTORS "floeberg.ancestors"

/* A merge reads its bases, and where there are several, theirs in turn. gc keeps as many levels. */
enum { FLOE_BASE_LEVELS = 3 };

/* Each is also what comes before the number in FLOE_SUMMARY_ANCESTORS. */
typedef enum {
    FLOE_ANCESTOR_KEPT = 0,
    FLOE_ANCESTOR_EXPIRED = 'x', /* gc took it, and lines of descent part there */
    FLOE_ANCESTOR_GAP = '?'      /* any of the versions before this one: nothing says which */
} floe_ancestor_kind;

typedef struct {
    floe_ancestor_kind kind;
    uint64_t version;
    size_t first, end; /* its parents, in `parents` */
} floe_ancestor;

/* The first nodes are the snapshots, in their order, so a parent comes before its child. The others have no
 * parents. */
typedef struct {
    const floe_metadata *metadata; /* borrowed */
    floe_ancestor *nodes;
    size_t *parents;
    size_t count, cap, parent_count, parent_cap;
} floe_ancestry;

/* Release it after a failure too. */
floe_status floe_ancestry_load(floe_ancestry *ancestry, const floe_metadata *metadata, floe_error *err);
void floe_ancestry_release(floe_ancestry *ancestry);

static inline size_t floe_ancestry_node(const floe_ancestry *ancestry, const floe_snapshot *snapshot) {
    return (size_t)(snapshot - ancestry->metadata->snapshots);
}

typedef struct {
    size_t count; /* there may be more than there is room for */
    /* The true ones have expired, or nothing tells which they are. The others are then no use. */
    bool are_lost;
    const floe_snapshot *versions[8]; /* the newest first. With none, the base is version 0 */
} floe_bases;

/* The common ancestors of `one` and of any of `others` that are no ancestor of another such. A version counts
 * as its own ancestor. */
floe_status floe_ancestry_bases(const floe_ancestry *ancestry, const floe_snapshot *one,
                                const floe_snapshot *const *others, size_t count, floe_bases *out,
                                floe_error *err);

/* Whether `later` is `earlier` or is known to descend from it. `in_doubt` tells of expired history. */
floe_status floe_snapshot_descends(const floe_metadata *metadata, const floe_snapshot *later,
                                   const floe_snapshot *earlier, bool *out, bool *in_doubt, floe_error *err);

/* `chosen` has a flag for each node. Also sets it where the lines to the chosen ones part: for the nodes that
 * lead to more of them than any one child does. Only those can be the base of two of them. Of expired nodes
 * that lead to the same ones, one will do. */
floe_status floe_ancestry_add_forks(const floe_ancestry *ancestry, bool *chosen, floe_error *err);

#endif
