/* The paths that have different rows in two versions, as their indexes tell. */
#ifndef FLOE_OPS_HISTORY_CHANGED_ROWS_H
#define FLOE_OPS_HISTORY_CHANGED_ROWS_H

#include "ops/history/scope.h"
#include "table/store.h"

enum { FLOE_BEFORE, FLOE_AFTER, FLOE_SIDES };

/* One of the two files may be NULL. Neither has its path. */
typedef floe_status (*floe_changed_rows_visitor)(void *context, floe_view path,
                                                 const floe_entry *const files[FLOE_SIDES], floe_error *err);

/* Visits each such path of `scope` once, in byte order. A NULL scope is everything. It reads only the parts
 * of the indexes that they do not share. */
floe_status floe_changed_rows_visit(floe_store *store, floe_state *const states[FLOE_SIDES],
                                    floe_scope *scope, floe_changed_rows_visitor visit, void *context,
                                    floe_error *err);

#endif
