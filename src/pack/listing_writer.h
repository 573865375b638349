/* Builds a listing in memory, where its rows can still change, and then writes it at once. */
#ifndef FLOE_PACK_LISTING_WRITER_H
#define FLOE_PACK_LISTING_WRITER_H

#include "pack/listing.h"

typedef struct floe_listing_writer floe_listing_writer;

/* Zero is each field's default. */
typedef struct {
    uint64_t max_rows;   /* 131,072, and at most FLOE_LISTING_MAX_ROWS */
    uint64_t group_rows; /* 8,192 */
} floe_listing_limits;

/* Whether a listing is under half of each limit, so that two such fit in one. `text` is the bytes of its
 * paths and attributes. One that had no more room is never small. `limits` may be NULL, here and below. */
bool floe_listing_is_small(const floe_listing_limits *limits, uint64_t rows, uint64_t text);
/* The `text` of a stored listing, or a little more. 0 for format 1. */
uint64_t floe_listing_text_bytes(const floe_listing_footer *footer);

floe_status floe_listing_writer_new(const floe_listing_limits *limits, floe_listing_writer **out,
                                    floe_error *err);
void floe_listing_writer_free(floe_listing_writer *writer);
/* Gives the listing typed columns, at any time. The attributes of all rows must be as floe_labels_conform
 * leaves them for those. */
void floe_listing_writer_set_typed(floe_listing_writer *writer, const floe_typed_columns *typed);

/* Makes room at once for as much as `other` holds, which spares growing step by step. */
floe_status floe_listing_writer_reserve(floe_listing_writer *writer, const floe_listing_writer *other,
                                        floe_error *err);
/* Whether `row` still belongs in this listing, by its rows and 16 MiB of text. True while it is empty. */
bool floe_listing_writer_has_room(const floe_listing_writer *writer, const floe_row *row);
/* Copies the row, whose number is the count before. It may go past the room, up to FLOE_LISTING_MAX_ROWS and
 * FLOE_LISTING_MAX_TEXT, so that any listing or format 1 pack can be written again with the same numbers.
 * The columns of lineage are written if any row has some. */
floe_status floe_listing_writer_add(floe_listing_writer *writer, const floe_row *row, floe_error *err);
uint32_t floe_listing_writer_count(const floe_listing_writer *writer);
/* The row as it is now. Its views last until the next row is added or amended, also past the finish. */
void floe_listing_writer_row(const floe_listing_writer *writer, uint32_t index, floe_row *out);

/* For a file that is streamed, which learns these last. */
void floe_listing_writer_set_content(floe_listing_writer *writer, uint32_t index, uint64_t pack,
                                     uint32_t item, uint64_t size, uint64_t checksum);
/* Replaced attributes take memory until the end, so there is a limit. They must not lie in the writer. */
bool floe_listing_writer_can_amend(const floe_listing_writer *writer, floe_view attributes);
floe_status floe_listing_writer_amend(floe_listing_writer *writer, uint32_t index, floe_view attributes,
                                      floe_error *err);

/* Writes the rows (at least one) to `upload`, which is empty and which the caller finishes. All of it is
 * marked for the hot tier. `out` has no name, and its metrics are lent by the writer, until it is freed or
 * finishes again. The same rows and origin give the same bytes. */
floe_status floe_listing_writer_finish(floe_listing_writer *writer, const floe_listing_origin *origin,
                                       floe_upload *upload, floe_new_file *out, floe_error *err);

#endif
