/* The column bounds in a manifest that no list describes. */
#ifndef FLOE_ICEBERG_BOUNDS_H
#define FLOE_ICEBERG_BOUNDS_H

#include <floeberg/base.h>

/* Gets the stored path of a file, and its lower or its upper bound. */
typedef floe_status (*floe_bound_visitor)(void *context, floe_view file, floe_view bound, floe_error *err);

/* Visits the bounds of one column in all entries, deleted ones too. `object` names `manifest` in messages. */
floe_status floe_manifest_bounds(floe_view manifest, const char *object, int field_id,
                                 floe_bound_visitor visit, void *context, floe_error *err);

#endif
