/* A table's schema in its metadata, and the mark of a floeberg store. */
#ifndef FLOE_ICEBERG_SCHEMA_H
#define FLOE_ICEBERG_SCHEMA_H

#include "iceberg/metadata.h"

#define FLOE_FORMAT_PROPERTY "floeberg.format-version"
enum { FLOE_FORMAT_VERSION = 1 };

/* As metadata holds it, with the id 0. NULL without memory. */
json_t *floe_schema_json(const floe_schema *schema);

/* FLOE_UNSUPPORTED with the reason if another engine has changed the columns or partitioned the table. */
floe_status floe_metadata_check_schema(const floe_metadata *metadata, const floe_schema *schema,
                                       floe_error *err);

/* Makes `schema` current again in the metadata's `root`, with no partitions and no sort order. */
floe_status floe_schema_reset(json_t *root, const floe_schema *schema, floe_error *err);

/* The table's current schema, lent, or NULL. */
json_t *floe_metadata_schema(const floe_metadata *metadata);

#endif
