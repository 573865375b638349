/* What a manifest says of a new Parquet file. */
#ifndef FLOE_ICEBERG_NEW_FILE_H
#define FLOE_ICEBERG_NEW_FILE_H

#include <floeberg/base.h>

/* All that this folder knows of the columns, and pack/schema.c checks both: how many have metrics, and whose
 * bounds tell of symbolic links. Arrays are indexed by field id minus one. */
enum { FLOE_TABLE_FIELDS = 7, FLOE_MODE_FIELD_ID = 5 };

typedef struct {
    const char *name;
    uint64_t rows, file_size, split_offset;
    uint64_t column_sizes[FLOE_TABLE_FIELDS], null_counts[FLOE_TABLE_FIELDS];
    /* In Iceberg's single-value form. Empty where there is no bound. */
    floe_view lower_bounds[FLOE_TABLE_FIELDS], upper_bounds[FLOE_TABLE_FIELDS];
} floe_new_file;

#endif
