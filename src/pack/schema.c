/* The columns and properties of a store. docs/table.md explains them. */
#include "pack/schema.h"

#include "iceberg/schema.h"
#include "pack/pack.h"

const floe_parquet_field floe_listing_fields[FLOE_LISTING_COLUMNS] = {
    [FLOE_COLUMN_PATH] = {"path", 1, FLOE_PARQUET_STRING, .bounded = true},
    [FLOE_COLUMN_SIZE] = {"size", FLOE_SIZE_FIELD_ID, FLOE_PARQUET_INT64, .bounded = true},
    [FLOE_COLUMN_MODIFIED] = {"modified", 3, FLOE_PARQUET_TIMESTAMP, .bounded = true},
    [FLOE_COLUMN_CHECKSUM] = {"checksum", 4, FLOE_PARQUET_STRING, .bounded = false},
    [FLOE_COLUMN_MODE] = {"mode", FLOE_MODE_FIELD_ID, FLOE_PARQUET_INT32, .optional = true, .bounded = true},
    [FLOE_COLUMN_ATTRIBUTES] = {"attributes", 6, FLOE_PARQUET_STRING, .optional = true},
    [FLOE_COLUMN_PACK] = {"content_pack", 8, FLOE_PARQUET_INT64, .bounded = true},
    [FLOE_COLUMN_ITEM] = {"content_item", FLOE_ITEM_FIELD_ID, FLOE_PARQUET_INT32, .bounded = true,
                          .delta = true},
    [FLOE_COLUMN_ROW_ID] = {"_row_id", 2147483540, FLOE_PARQUET_INT64, .optional = true},
    [FLOE_COLUMN_UPDATED] = {"_last_updated_sequence_number", 2147483539, FLOE_PARQUET_INT64,
                             .optional = true},
};
const floe_schema floe_listing_schema = {floe_listing_fields, FLOE_COLUMN_ROW_ID};

const floe_parquet_field floe_content_fields[FLOE_CONTENT_COLUMNS] = {
    [FLOE_CONTENT_PACK] = {"content_pack", 8, FLOE_PARQUET_INT64, .bounded = true},
    [FLOE_CONTENT_ITEM] = {"content_item", FLOE_ITEM_FIELD_ID, FLOE_PARQUET_INT32, .bounded = true},
    [FLOE_CONTENT_OFFSET] = {"content_offset", 10, FLOE_PARQUET_INT64, .bounded = true},
    [FLOE_CONTENT_BYTES] = {"content", 7, FLOE_PARQUET_BINARY, .optional = true},
};
const floe_schema floe_content_schema = {floe_content_fields, FLOE_CONTENT_COLUMNS};

const floe_parquet_field floe_pack_fields[FLOE_PACK_COLUMNS] = {
    [FLOE_PACK_PATH] = {"path", 1, FLOE_PARQUET_STRING, .bounded = true},
    [FLOE_PACK_SIZE] = {"size", 2, FLOE_PARQUET_INT64, .bounded = true},
    [FLOE_PACK_MODIFIED] = {"modified", 3, FLOE_PARQUET_TIMESTAMP, .bounded = true},
    [FLOE_PACK_CHECKSUM] = {"checksum", 4, FLOE_PARQUET_STRING, .bounded = false},
    [FLOE_PACK_MODE] = {"mode", 5, FLOE_PARQUET_INT32, .optional = true, .bounded = true},
    [FLOE_PACK_ATTRIBUTES] = {"attributes", 6, FLOE_PARQUET_STRING, .optional = true},
    [FLOE_PACK_CONTENT] = {"content", 7, FLOE_PARQUET_BINARY, .optional = true},
    [FLOE_PACK_ROW_ID] = {"_row_id", 2147483540, FLOE_PARQUET_INT64, .optional = true},
    [FLOE_PACK_UPDATED] = {"_last_updated_sequence_number", 2147483539, FLOE_PARQUET_INT64, .optional = true},
};

_Static_assert(FLOE_PACK_MODE + 1 == FLOE_MODE_FIELD_ID, "the bounds of `mode` tell of symbolic links");
const floe_schema floe_format1_schema = {floe_pack_fields, FLOE_PACK_ROW_ID};

const floe_property floe_table_properties[] = {{FLOE_FORMAT_PROPERTY, "2"},
                                               {"gc.enabled", "false"},
                                               {"write.delete.mode", "merge-on-read"},
                                               {"write.update.mode", "merge-on-read"},
                                               {"write.merge.mode", "merge-on-read"},
                                               {"write.metadata.metrics.column.content", "none"},
                                               {"write.target-file-size-bytes", "134217728"},
                                               {"read.parquet.vectorization.batch-size", "256"},
                                               {NULL, NULL}};
