/* Manifest lists as evidence: each says which snapshot it belongs to, whether or not metadata names it. */
#ifndef FLOE_OPS_REPAIR_LISTS_H
#define FLOE_OPS_REPAIR_LISTS_H

#include "iceberg/manifest_list.h"
#include "ops/repair/evidence.h"

/* What a repair's own lists have in place of a branch, which no branch can be named. Those of a repair that
 * was killed must not be taken for history, or its findings would never be told. */
#define FLOE_LIST_MENDED "-mended"
#define FLOE_LIST_GUESSED "-guessed" /* and the repair made the snapshot too */
/* For a snapshot whose list had this path, which is empty if the repair made the snapshot. */
static inline const char *floe_list_mark(const char *old_path) {
    return *old_path ? FLOE_LIST_MENDED : FLOE_LIST_GUESSED;
}

typedef struct {
    char *name;
    char *location; /* of the table, by its manifests' paths. NULL if it has none */
    char *branch;   /* NULL if it does not say */
    int64_t id, parent_id, sequence_number, first_row_id, next_row_id, stored_us;
    floe_tally totals[FLOE_MANIFEST_KINDS];
    uint64_t rows_added[FLOE_MANIFEST_KINDS], rows_removed[FLOE_MANIFEST_KINDS];
} floe_found_list;

/* Starts as {0}. */
typedef struct {
    floe_found_list *lists; /* by sequence number, then oldest first */
    size_t count, cap;
} floe_found_lists;

/* Reads the listed manifest lists, but for those that `known` names, if that is not NULL. Damaged ones are
 * left out. Release `out` on failure too. */
floe_status floe_lists_find(floe_evidence *evidence, const floe_metadata *known, floe_found_lists *out,
                            floe_error *err);
void floe_lists_release(floe_found_lists *lists);

#endif
