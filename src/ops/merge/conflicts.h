/* The conflicts of a merge, by path and in bounded memory. */
#ifndef FLOE_OPS_MERGE_CONFLICTS_H
#define FLOE_OPS_MERGE_CONFLICTS_H

#include "ops/merge/file.h"

#include <floeberg/merge.h>

/* As floe_merge_conflict. A text that is absent has no data. */
typedef struct {
    floe_merge_conflict_kind kind;
    floe_view paths[FLOE_ROLES]; /* the first is always there */
    floe_view key, values[FLOE_ROLES];
} floe_conflict;

/* Set `memory`, and leave the rest zero. */
typedef struct {
    size_t memory;
    floe_sorter *sorter; /* NULL while there is none */
    floe_buf encoded;
} floe_conflicts;

void floe_conflicts_release(floe_conflicts *conflicts);
floe_status floe_conflicts_add(floe_conflicts *conflicts, const floe_conflict *conflict, floe_error *err);

/* Tells `options->conflict` of each. */
floe_status floe_conflicts_report(floe_conflicts *conflicts, const floe_merge_options *options,
                                  floe_error *err);
/* FLOE_CONFLICT, with their number and the first path, unless there is none. */
floe_status floe_conflicts_refuse(floe_conflicts *conflicts, floe_error *err);

#endif
