/* Turns the absolute and Windows paths of a table into the store's. */
#ifndef FLOE_OPS_LABELS_RESPELL_H
#define FLOE_OPS_LABELS_RESPELL_H

#include "ops/labels/missing.h"

/* Whether the path of any row starts with `folder`, with slashes or with backslashes. */
floe_status floe_labels_any_starts(const floe_labels *labels, floe_view folder, bool *out, floe_error *err);

/* Makes a copy of the table with full paths of the store. A row that can have none goes to `missing`. */
floe_status floe_labels_respell(const floe_labels *labels, floe_missing_rows *missing, floe_labels **out,
                                floe_error *err);

/* Turns the backslashes of `path` into slashes, from `start` on. */
void floe_turn_backslashes(floe_buf *path, size_t start);

#endif
