/* Finds what a writer changed in a file's labels, and applies that on top of another writer's change. Changes
 * are as floe_attributes_merge takes them. Values are the same if spelled the same, and a missing one is
 * null. */
#ifndef FLOE_TXN_LABEL_CHANGES_H
#define FLOE_TXN_LABEL_CHANGES_H

#include "util/buf.h"

/* Sets `out` to the changes that turn `before` into `after`. */
floe_status floe_label_changes_find(floe_view before, floe_view after, floe_buf *out, floe_error *err);
/* Sets `out` to `theirs` with `changes`, which were meant for `before`. FLOE_CONFLICT if one of their keys
 * has a value in `theirs` that is neither the old one nor the new. */
floe_status floe_label_changes_apply(floe_view before, floe_view changes, floe_view theirs, floe_buf *out,
                                     floe_error *err);

#endif
