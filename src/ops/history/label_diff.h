/* Compares the labels of any number of pairs of files, key by key and in bounded memory. */
#ifndef FLOE_OPS_HISTORY_LABEL_DIFF_H
#define FLOE_OPS_HISTORY_LABEL_DIFF_H

#include "ops/history/questions.h"

#include <floeberg/history.h>

/* `changes` holds what floe_label_change_next takes. It is empty without FLOE_DIFF_ATTRIBUTES. */
typedef floe_status (*floe_label_diff_visitor)(void *context, floe_view path,
                                               const floe_file_mark files[FLOE_SIDES], floe_view changes,
                                               floe_error *err);

/* Set the first group of fields, and leave the others zero. */
typedef struct {
    floe_store *store;
    floe_state *const *states;
    uint64_t flags;   /* of floe_diff_options */
    bool must_decide; /* whether labels differ at all, even if that takes a heavy column */
    floe_label_diff_visitor visit;
    void *context;

    floe_row_queue questions;
    floe_sorter *sides; /* by path, the labels of each file of a pair */
} floe_label_diff;

/* `path` names the pair, and no other. */
floe_status floe_label_diff_add(floe_label_diff *diff, floe_view path, const floe_file_mark files[FLOE_SIDES],
                                floe_error *err);
/* Visits, in any order, each pair whose labels differ, or may. */
floe_status floe_label_diff_run(floe_label_diff *diff, floe_error *err);
void floe_label_diff_release(floe_label_diff *diff);

/* Takes the first change off `*changes`, which lends it its text. False at the end. */
bool floe_label_change_next(floe_view *changes, floe_attribute_change *out);

#endif
