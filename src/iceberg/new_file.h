/* What a manifest says of a new Parquet file. */
#ifndef FLOE_ICEBERG_NEW_FILE_H
#define FLOE_ICEBERG_NEW_FILE_H

#include "util/buf.h"
#include "util/cursor.h"

/* The columns that this folder knows of. The bounds of `mode` tell of symbolic links, those of `content_pack`
 * whether a listing refers to one pack only, and those of `content_item` how many items a pack has. A pack
 * has no column `size`: its weight stands in that one's place among the columns' sizes. The last id is that
 * of both schemas. */
enum {
    FLOE_SIZE_FIELD_ID = 2,
    FLOE_MODE_FIELD_ID = 5,
    FLOE_PACK_FIELD_ID = 8,
    FLOE_ITEM_FIELD_ID = 9,
    FLOE_LAST_FIELD_ID = 10
};

/* It borrows its name and its metrics. */
typedef struct {
    const char *name;
    uint64_t rows, file_size;
    floe_view metrics; /* as the calls below append them, in any order */
} floe_new_file;

typedef struct {
    uint64_t field_id, bytes, nulls;
    floe_view lower, upper; /* in Iceberg's single-value form. Empty where there is no bound */
} floe_column_metrics;

void floe_metrics_add_column(floe_buf *metrics, floe_column_metrics column);
/* Where a row group starts. In ascending order. */
void floe_metrics_add_split(floe_buf *metrics, uint64_t offset);
/* What a pack counts for when a scan sizes its blocks: see table/packs.h. */
void floe_metrics_add_weight(floe_buf *metrics, uint64_t bytes);

typedef enum { FLOE_METRIC_COLUMN, FLOE_METRIC_SPLIT, FLOE_METRIC_WEIGHT } floe_metric_kind;

/* Reads the next metric. The number of a split or a weight goes to `out->bytes`. */
floe_status floe_metrics_next(floe_cursor *c, floe_metric_kind *kind, floe_column_metrics *out,
                              floe_error *err);
/* FLOE_CORRUPT unless metrics that came from another process can be read, and fit the file. */
floe_status floe_new_file_check(const floe_new_file *file, const char *object, floe_error *err);

#endif
