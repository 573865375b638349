/* Rewrites the manifest lists, manifests and vectors of existing snapshots: for another location, or for data
 * files that are replaced or dropped throughout history. Snapshots keep their ids, sequence numbers and
 * times, and entries their status, sequence numbers and first row ids. */
#ifndef FLOE_ICEBERG_REWRITE_H
#define FLOE_ICEBERG_REWRITE_H

#include "iceberg/change.h"
#include "iceberg/draft.h"

#include <floeberg/dv.h>

/* What becomes of a data file's entries and vectors. All zero: they stay. */
typedef struct {
    bool dropped;
    const floe_new_file *replacement; /* borrowed until the rewriter is freed */
} floe_file_fate;

/* All pointers are borrowed. Names are object names. */
typedef struct {
    floe_backend *backend;
    floe_write_queue *write_queue;
    const floe_env *env;
    const floe_metadata *base;
    const char *location; /* if not NULL, every path moves here from the base's */

    /* May be NULL. It is asked many times, also of files that no snapshot holds, and must not waver. */
    floe_file_fate (*fate)(void *context, const char *name);
    /* Adds to the empty `out` the deleted rows of the file that replaces `name`, whose own are `deleted`. If
     * there are none, the vector is dropped. Needed only with replacements. */
    floe_status (*remap)(void *context, const char *name, const floe_bitmap *deleted, floe_bitmap *out,
                         floe_error *err);
    void *context;
    /* May be NULL. What the new list of a version is to have as its FLOE_LIST_BRANCH_KEY, or NULL. */
    const char *(*list_branch)(void *context, const floe_snapshot *snapshot);
} floe_rewrite_rules;

/* Reads and writes each manifest and Puffin file once, however many snapshots share it. It serves one try of
 * one commit, since what it remembers lies in the write queue. */
typedef struct floe_rewriter floe_rewriter;

floe_status floe_rewriter_new(const floe_rewrite_rules *rules, floe_rewriter **out, floe_error *err);
void floe_rewriter_free(floe_rewriter *rewriter);

/* Gives a version of the base, or its content snapshot, a new manifest list and totals in `draft`, unless
 * nothing in it changes, as
 * `*changed` tells. Take the snapshots oldest first.
 *
 * Lists and manifests of other engines are always replaced, and entries marked deleted lose their bounds. A
 * new Puffin file holds only the vectors that changed: the others stay where they are. Partitioned files and
 * position delete files are FLOE_UNSUPPORTED. Removes nothing. */
floe_status floe_rewrite_snapshot(floe_rewriter *rewriter, floe_draft *draft, const floe_snapshot *snapshot,
                                  bool *changed, floe_error *err);

#endif
