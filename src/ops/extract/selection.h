/* The files that an extraction has selected, in the order in which they lie in packs. */
#ifndef FLOE_OPS_EXTRACT_SELECTION_H
#define FLOE_OPS_EXTRACT_SELECTION_H

#include "table/store.h"
#include "util/sorter.h"

struct floe_extraction {
    floe_store *store;
    floe_state *state; /* all selections are of one version */
    floe_sorter *sorter;
    struct floe_subset *limit; /* or NULL */
    unsigned flags;
    floe_error loss;  /* why `state` has only what remains of its version, if that is so */
    floe_entry entry; /* the last of this pass; its path is NULL before the first */
};

/* FLOE_CORRUPT if files may be missing from the selection. */
floe_status floe_selection_check_whole(const floe_extraction *extraction, floe_error *err);

/* Starts a pass over the selected files. */
floe_status floe_selection_rewind(floe_extraction *extraction, floe_error *err);
/* Lends each file once, however often it was selected, until the next call. NULL marks the end. */
floe_status floe_selection_next(floe_extraction *extraction, const floe_entry **out, floe_error *err);

#endif
