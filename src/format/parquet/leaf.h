/* Reads the levels and values of one leaf of any Parquet file, a page at a time. */
#ifndef FLOE_FORMAT_PARQUET_LEAF_H
#define FLOE_FORMAT_PARQUET_LEAF_H

#include "format/parquet/codec.h"
#include "format/parquet/encodings.h"
#include "format/parquet/tree.h"

/* What the leaves of a file share. */
typedef struct {
    floe_source *source;
    uint64_t data_end;     /* where the footer starts */
    uint64_t held, memory; /* what the blocks take, and the most that they may */
    size_t read_ahead;     /* for each leaf */
    floe_parquet_codecs codecs;
} floe_parquet_input;

/* Memory that counts against the file's limit. Starts as {0}. */
typedef struct {
    uint8_t *data;
    size_t size;
} floe_parquet_block;

/* Makes it hold at least `size` bytes, and keeps none. `offset` is where the file asks for that much. */
floe_status floe_parquet_block_fit(floe_parquet_input *input, floe_parquet_block *block, uint64_t size,
                                   uint64_t offset, floe_error *err);

/* Set the first three, and leave the rest zero. */
typedef struct {
    floe_parquet_input *input;
    const floe_parquet_node *node;
    floe_view column; /* for messages */

    floe_parquet_chunk chunk;
    floe_view window; /* bytes of the file that are at hand */
    uint64_t window_offset, page_offset, next_offset;
    uint64_t unread, unread_in_page; /* levels */
    bool has_levels;                 /* `repetitions` and `definitions` hold those of the next value */
    floe_parquet_runs repetitions, definitions;
    int32_t encoding;
    floe_view encoded; /* the page's values, until the first is needed */
    bool values_are_open;
    floe_parquet_values values;
    floe_parquet_block fetched, plain, dictionary, starts;
} floe_parquet_leaf;

/* Starts on `leaf->chunk`. `bytes`, which may be empty, lie at `offset` and are borrowed until the next
 * chunk.
 */
void floe_parquet_leaf_start(floe_parquet_leaf *leaf, floe_view bytes, uint64_t offset);
void floe_parquet_leaf_release(floe_parquet_leaf *leaf);

/* Reads the next levels, which sets `has_levels`. Damage if the chunk has no more. */
floe_status floe_parquet_leaf_read_levels(floe_parquet_leaf *leaf, floe_error *err);
/* The value that those levels announce. Its bytes last until the next levels are read. */
floe_status floe_parquet_leaf_read_value(floe_parquet_leaf *leaf, floe_datum *out, floe_error *err);

/* FLOE_CORRUPT: "the column NAME `flaw`", at its current page. */
floe_status floe_parquet_leaf_damaged(const floe_parquet_leaf *leaf, const char *flaw, floe_error *err);

#endif
