/* What the writer, the readers and the cache of listings share. docs/listings.md gives the bytes. */
#ifndef FLOE_PACK_LISTING_LAYOUT_H
#define FLOE_PACK_LISTING_LAYOUT_H

#include "pack/listing.h"
#include "pack/seal.h"

#define FLOE_LISTING_VERSION_KEY "floeberg.listing-version"
#define FLOE_LISTING_VERSION "2"
#define FLOE_LISTING_ORIGIN_KEY "floeberg.origin"
#define FLOE_LISTING_CHECKSUMS_KEY "floeberg.checksums"
#define FLOE_CHECKSUM_PREFIX "XXH3:"

/* An origin is this many numbers, each in hex and with a space after it, and then the branch. */
enum { FLOE_ORIGIN_NUMBERS = 3, FLOE_ORIGIN_NUMBER_BYTES = FLOE_PACK_HEX_DIGITS + 1 };

/* Appends what a manifest says of a listing whose chunks add up to `totals`, for the table's columns. */
void floe_listing_metrics(floe_buf *metrics, const floe_parquet_column *totals);

/* FLOE_CORRUPT unless it has those rows and bytes. Either may be 0, for unknown. */
floe_status floe_listing_footer_check(const floe_listing_footer *footer, uint64_t rows, uint64_t bytes,
                                      floe_error *err);
/* A copy without the bytes that came with it. NULL without memory. */
floe_listing_footer *floe_listing_footer_bare(const floe_listing_footer *footer);
/* The memory that it takes. */
size_t floe_listing_footer_footprint(const floe_listing_footer *footer);

/* The columns that a row group has once `columns` are loaded. */
floe_columns floe_listing_columns_loaded(const floe_listing_footer *footer, floe_columns columns);
/* About how much memory it takes to load them. */
uint64_t floe_listing_group_weight(const floe_listing_footer *footer, size_t index, floe_columns columns);

/* Decodes a row group from its chunks, by column, whose checksums have been seen to match. */
floe_status floe_listing_group_decode(const floe_listing_footer *footer, size_t index, floe_columns columns,
                                      const floe_view *chunks, floe_parquet_scratch *scratch,
                                      floe_listing_group **out, floe_error *err);
/* The same from the suffix of a format 1 pack. */
floe_status floe_listing_group_of_format1(const floe_listing_footer *footer, floe_cursor suffix,
                                          floe_listing_group **out, floe_error *err);
/* Moves the values of an unshared group to a mapped temporary file, or returns false and changes nothing. */
bool floe_listing_group_spill(floe_listing_group *group);

#endif
