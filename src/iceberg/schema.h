/* What makes an Iceberg table a floeberg store: its schema and its properties. */
#ifndef FLOE_ICEBERG_SCHEMA_H
#define FLOE_ICEBERG_SCHEMA_H

#include "iceberg/metadata.h"

#define FLOE_FORMAT_PROPERTY "floeberg.format-version"
enum { FLOE_FORMAT_VERSION = 1, FLOE_TABLE_FIELDS = 7 };

/* For floe_metadata_create. */
extern const char floe_table_schema[];
extern const floe_property floe_table_properties[];

/* FLOE_UNSUPPORTED with the reason if another engine has changed the columns or partitioned the table. */
floe_status floe_metadata_check_schema(const floe_metadata *metadata, floe_error *err);

/* Makes the first columns current again in the metadata's `root`, with no partitions and no sort order. */
floe_status floe_schema_reset(json_t *root, floe_error *err);

/* The table's current schema, lent, or NULL. */
json_t *floe_metadata_schema(const floe_metadata *metadata);

#endif
