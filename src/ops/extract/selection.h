/* The files that an extraction has selected, in the order in which they lie in packs. */
#ifndef FLOE_OPS_EXTRACT_SELECTION_H
#define FLOE_OPS_EXTRACT_SELECTION_H

#include "ops/extract/output.h"
#include "table/store.h"
#include "util/sorter.h"

struct floe_extraction {
    floe_store *store;
    floe_state *state; /* all selections are of one version */
    floe_sorter *sorter;
    struct floe_subset *limit; /* or NULL */
    unsigned flags;
    floe_placer place; /* or NULL */
    floe_error loss;   /* why `state` has only what remains of its version, if that is so */
};

/* Selects one file. This is a floe_entry_visitor. */
floe_status floe_selection_add(void *context, const floe_entry *entry, floe_error *err);

/* FLOE_CORRUPT if files may be missing from the selection. */
floe_status floe_selection_check_whole(const floe_extraction *extraction, floe_error *err);

/* Visits each file once, however often it was selected. */
floe_status floe_selection_visit(floe_extraction *extraction,
                                 floe_status (*visit)(void *context, const floe_entry *entry,
                                                      floe_error *err),
                                 void *context, floe_error *err);

#endif
