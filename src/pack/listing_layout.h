/* What the writer, the readers and the cache of listings share. docs/listings.md gives the bytes. */
#ifndef FLOE_PACK_LISTING_LAYOUT_H
#define FLOE_PACK_LISTING_LAYOUT_H

#include "pack/listing.h"
#include "pack/seal.h"

#define FLOE_LISTING_VERSION_KEY "floeberg.listing-version"
#define FLOE_LISTING_VERSION "2"
#define FLOE_LISTING_ORIGIN_KEY "floeberg.origin"
#define FLOE_LISTING_CHECKSUMS_KEY "floeberg.checksums"
#define FLOE_LISTING_TEXT_KEY "floeberg.text-bytes"
#define FLOE_CHECKSUM_PREFIX "XXH3:"

/* An origin is this many numbers, each in hex and with a space after it, and then the branch. */
enum { FLOE_ORIGIN_NUMBERS = 3, FLOE_ORIGIN_NUMBER_BYTES = FLOE_PACK_HEX_DIGITS + 1 };

/* Appends what a manifest says of a listing whose chunks add up to `totals`, by column. */
void floe_listing_metrics(floe_buf *metrics, const floe_parquet_column *totals,
                          const floe_typed_columns *typed);

static inline bool floe_chunk_is_heavy(const floe_parquet_field *field, uint64_t plain_length,
                                       uint64_t rows) {
    enum { HEAVY_ROW_BYTES = 128 };
    return field->list && plain_length >= HEAVY_ROW_BYTES * rows;
}

/* What to load of a listing. */
typedef struct {
    floe_columns columns;
    const floe_keys *keys;
} floe_projection;

/* Whether it needs that chunk, and the listing has it. */
bool floe_projection_needs(floe_projection wanted, const floe_listing_footer *footer, size_t group,
                           size_t column);
/* Whether that column, if it is needed, becomes cells. */
static inline bool floe_projection_sets_apart(floe_projection wanted, const floe_listing_footer *footer,
                                              size_t column) {
    return wanted.keys && wanted.keys->apart && column >= FLOE_LISTING_COLUMNS &&
           !floe_listing_field(footer, column)->list;
}
/* The `keys_hash` of the groups that it gives. */
static inline uint64_t floe_projection_hash(floe_projection wanted, const floe_listing_footer *footer) {
    return wanted.keys && footer->typed && wanted.columns & FLOE_WITH_ATTRIBUTES ? wanted.keys->hash : 0;
}

/* FLOE_CORRUPT unless it has those rows and bytes. Either may be 0, for unknown. */
floe_status floe_listing_footer_check(const floe_listing_footer *footer, uint64_t rows, uint64_t bytes,
                                      floe_error *err);
/* A copy of one of format 1, without the bytes that came with it. NULL without memory. */
floe_listing_footer *floe_listing_footer_bare(const floe_listing_footer *footer);
/* The memory that it takes. */
size_t floe_listing_footer_footprint(const floe_listing_footer *footer);

/* The columns that a row group has once `columns` are loaded. */
floe_columns floe_listing_columns_loaded(const floe_listing_footer *footer, floe_columns columns);
/* About how much memory it takes to load them. */
uint64_t floe_listing_group_weight(const floe_listing_footer *footer, size_t index, floe_projection wanted);

/* Decodes a row group from its chunks, by column, whose checksums have been seen to match. */
floe_status floe_listing_group_decode(const floe_listing_footer *footer, size_t index, floe_projection wanted,
                                      const floe_view *chunks, floe_parquet_scratch *scratch,
                                      floe_listing_group **out, floe_error *err);
/* Its attributes in a listing with typed columns: where each row's text starts and the last one ends, as
 * uint32_t, and then the text. */
floe_status floe_listing_attributes_decode(const floe_listing_footer *footer, size_t index,
                                           floe_projection wanted, const floe_view *chunks,
                                           floe_parquet_scratch *scratch, floe_buf *out, bool *lacks_heavy,
                                           floe_error *err);
/* Appends the cells to those attributes. */
floe_status floe_listing_cells_decode(const floe_listing_footer *footer, size_t index, floe_projection wanted,
                                      const floe_view *chunks, floe_parquet_scratch *scratch, floe_buf *out,
                                      floe_error *err);
/* A row group from the suffix of a format 1 pack. */
floe_status floe_listing_group_of_format1(const floe_listing_footer *footer, floe_cursor suffix,
                                          floe_listing_group **out, floe_error *err);
/* Moves the values of an unshared group to a mapped temporary file, or returns false and changes nothing. */
bool floe_listing_group_spill(floe_listing_group *group);

#endif
