/* The schema of a store's table. Packs, the table's metadata and Arrow streams all take their columns from
 * here. */
#ifndef FLOE_PACK_SCHEMA_H
#define FLOE_PACK_SCHEMA_H

#include "iceberg/metadata.h"

/* The table's columns, each at its field id minus one. Then Iceberg's two of row lineage, which some packs
 * have. */
typedef enum {
    FLOE_PACK_PATH,
    FLOE_PACK_SIZE,
    FLOE_PACK_MODIFIED,
    FLOE_PACK_CHECKSUM,
    FLOE_PACK_MODE,
    FLOE_PACK_ATTRIBUTES,
    FLOE_PACK_CONTENT,
    FLOE_PACK_ROW_ID,
    FLOE_PACK_UPDATED,
    FLOE_PACK_COLUMNS
} floe_pack_column;
extern const floe_parquet_field floe_pack_fields[FLOE_PACK_COLUMNS];

/* What a new table gets. */
extern const floe_schema floe_table_schema;
extern const floe_property floe_table_properties[];

#endif
