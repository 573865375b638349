/* What the rows of a version refer to, as runs that are sorted by pack and item. */
#ifndef FLOE_OPS_SCAN_REFERENCE_RUNS_H
#define FLOE_OPS_SCAN_REFERENCE_RUNS_H

#include "ops/scan/lineup.h"
#include "util/sorter.h"

/* Neighbouring rows that refer to neighbouring items. The first is live, and the others may be deleted. */
typedef struct {
    uint32_t pack; /* its place in the order */
    uint32_t item, end;
    uint64_t row; /* the number of the first */
} floe_reference_run;

typedef struct {
    floe_sorter *runs;
    floe_bitmap **deleted; /* for each listing. NULL for none */
    size_t listings;
    uint64_t row_groups;
} floe_reference_runs;

/* A live row that refers to no item of `packs` is FLOE_CORRUPT. Release `out` on failure too. */
floe_status floe_reference_runs_load(floe_store *store, const floe_files *files, const floe_packs *packs,
                                     floe_reference_runs *out, floe_error *err);
void floe_reference_runs_release(floe_reference_runs *references);

/* After the last run, `out->pack` is UINT32_MAX. */
floe_status floe_reference_runs_next(floe_reference_runs *references, floe_reference_run *out,
                                     floe_error *err);

#endif
