/* A table's schema in its metadata, and the mark of a floeberg store. */
#ifndef FLOE_ICEBERG_SCHEMA_H
#define FLOE_ICEBERG_SCHEMA_H

#include "iceberg/metadata.h"

#define FLOE_FORMAT_PROPERTY "floeberg.format-version"
enum { FLOE_FORMAT_VERSION = 2 };
/* The id of the schema that floeberg last made current, which tells its typed columns from another engine's.
 */
#define FLOE_SCHEMA_PROPERTY "floeberg.schema-id"

/* As metadata holds it, with the id 0. NULL without memory. */
json_t *floe_schema_json(const floe_schema *schema, const floe_typed_columns *typed);

/* The typed columns that floeberg gave the metadata's `root`, and those of a version. The caller releases
 * them.
 */
floe_status floe_schema_own_typed(const json_t *root, floe_typed_columns **out, floe_error *err);
floe_status floe_snapshot_typed(const floe_metadata *metadata, const floe_snapshot *snapshot,
                                floe_typed_columns **out, floe_error *err);

/* The same of each schema that the table has had, in no particular order. */
size_t floe_schema_count(const floe_metadata *metadata);
floe_status floe_schema_typed_at(const floe_metadata *metadata, size_t index, floe_typed_columns **out,
                                 floe_error *err);

/* FLOE_UNSUPPORTED with the reason if another engine has changed the columns or partitioned the table. */
floe_status floe_metadata_check_schema(const floe_metadata *metadata, const floe_schema *schema,
                                       floe_error *err);

/* Makes `schema` and `typed` current in the metadata's `root`. */
floe_status floe_schema_set(json_t *root, const floe_schema *schema, const floe_typed_columns *typed,
                            floe_error *err);
/* The same, with no partitions and no sort order. */
floe_status floe_schema_reset(json_t *root, const floe_schema *schema, const floe_typed_columns *typed,
                              floe_error *err);

/* Adds `schema` to the metadata's `root`, unless it is there. It does not become current. */
floe_status floe_schema_add(json_t *root, const floe_schema *schema, int64_t *id, floe_error *err);

/* Both lend a schema of the metadata's `root`, or return NULL. */
json_t *floe_schema_find(const json_t *root, int64_t id);
json_t *floe_schema_current(const json_t *root);

#endif
