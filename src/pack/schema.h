/* The schemas of a store's table. Listings, packs, the table's metadata and Arrow streams all take their
 * columns from here. */
#ifndef FLOE_PACK_SCHEMA_H
#define FLOE_PACK_SCHEMA_H

#include "iceberg/metadata.h"

/* The columns of a listing: those of the table, then Iceberg's two of row lineage, which some listings have.
 */
typedef enum {
    FLOE_COLUMN_PATH,
    FLOE_COLUMN_SIZE,
    FLOE_COLUMN_MODIFIED,
    FLOE_COLUMN_CHECKSUM,
    FLOE_COLUMN_MODE,
    FLOE_COLUMN_ATTRIBUTES,
    FLOE_COLUMN_PACK,
    FLOE_COLUMN_ITEM,
    FLOE_COLUMN_ROW_ID,
    FLOE_COLUMN_UPDATED,
    FLOE_LISTING_COLUMNS
} floe_listing_column;
extern const floe_parquet_field floe_listing_fields[FLOE_LISTING_COLUMNS];

/* The columns of a pack. */
typedef enum {
    FLOE_CONTENT_PACK,
    FLOE_CONTENT_ITEM,
    FLOE_CONTENT_OFFSET,
    FLOE_CONTENT_BYTES,
    FLOE_CONTENT_COLUMNS
} floe_content_column;
extern const floe_parquet_field floe_content_fields[FLOE_CONTENT_COLUMNS];

/* Of the versions, of the content snapshot, and of the versions of format 1. */
extern const floe_schema floe_listing_schema, floe_content_schema, floe_format1_schema;

/* Format 1's columns, each at its field id minus one. Then Iceberg's two of row lineage, which some packs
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
extern const floe_property floe_table_properties[];

#endif
