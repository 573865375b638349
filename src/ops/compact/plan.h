/* Which packs a compaction rewrites. */
#ifndef FLOE_OPS_COMPACT_PLAN_H
#define FLOE_OPS_COMPACT_PLAN_H

#include "table/store.h"

typedef struct {
    floe_files packs; /* in the order they were written. Their strings are borrowed; free `packs.files` */
    uint64_t live_files, live_bytes;
    uint64_t stored_bytes; /* of those packs and their vectors */
    uint64_t dead_bytes;   /* about how much of that belongs to deleted rows */
} floe_compaction_plan;

/* Reads suffixes and vectors, and no content. The caller frees `out->packs.files`, on failure too. */
floe_status floe_compaction_choose(floe_store *store, const floe_files *files, floe_compaction_plan *out,
                                   floe_error *err);

#endif
