/* The column bounds in a manifest. */
#ifndef FLOE_ICEBERG_BOUNDS_H
#define FLOE_ICEBERG_BOUNDS_H

#include "format/avro/avro.h"

/* Gets the stored path of a file, and its lower or its upper bound. */
typedef floe_status (*floe_bound_visitor)(void *context, floe_view file, floe_view bound, floe_error *err);

/* Visits the bound of one column, if the entry has it. `field` picks the lower or the upper bounds. */
floe_status floe_bounds_visit(const floe_avro_value *entry, size_t field, const char *object, int field_id,
                              floe_bound_visitor visit, void *context, floe_error *err);

/* Visits the bounds of one column in all entries, deleted ones too. `object` names `manifest` in messages. */
floe_status floe_manifest_bounds(floe_view manifest, const char *object, int field_id,
                                 floe_bound_visitor visit, void *context, floe_error *err);

#endif
