/* Writes a pack. Items are numbered from 0, in the order in which they come. */
#ifndef FLOE_PACK_WRITER_H
#define FLOE_PACK_WRITER_H

#include "pack/item.h"

typedef struct floe_pack_writer floe_pack_writer;

/* Whether a file of `size` bytes, or of FLOE_UNKNOWN_LENGTH, is divided, and so must be alone in its pack.
 * Here and below, `options` may be NULL. */
bool floe_pack_divides(const floe_pack_options *options, uint64_t size);
/* Whether a pack is under half of each limit, so that two such fit in one. That of a divided file never is.
 */
bool floe_pack_is_small(const floe_pack_options *options, uint64_t weight, uint64_t items);

/* Borrows `upload`, which is empty, and which the caller finishes after floe_pack_writer_finish. After any
 * failure a writer can only be freed. It does not survive fork. */
floe_status floe_pack_writer_new(floe_upload *upload, uint64_t id, const floe_pack_options *options,
                                 floe_pack_writer **out, floe_error *err);
void floe_pack_writer_free(floe_pack_writer *writer);

/* Whether such a file still belongs in this pack. True while it is empty. The writer takes more than that, up
 * to FLOE_PACK_MAX_ITEMS, but nothing beside a divided file. */
bool floe_pack_writer_has_room(const floe_pack_writer *writer, uint64_t size);

/* Adds a file of any size that lies in memory, and whose XXH3 the caller knows. */
floe_status floe_pack_writer_add(floe_pack_writer *writer, floe_view content, uint64_t checksum,
                                 floe_error *err);

/* Adds a file in pieces, which must add up to `size` unless that is FLOE_UNKNOWN_LENGTH. A file that is not
 * divided, and looks worth compressing, is held until it ends. */
floe_status floe_pack_writer_begin(floe_pack_writer *writer, uint64_t size, floe_error *err);
floe_status floe_pack_writer_write(floe_pack_writer *writer, floe_view piece, floe_error *err);
floe_status floe_pack_writer_end(floe_pack_writer *writer, floe_error *err);

/* How many items have been added. */
uint64_t floe_pack_writer_items(const floe_pack_writer *writer);
/* How many of them have their place, which is known once their stripe is written. */
uint64_t floe_pack_writer_placed(const floe_pack_writer *writer);
/* Ends the stripe, so that every item is placed. That makes small row groups, so do it seldom. */
floe_status floe_pack_writer_flush(floe_pack_writer *writer, floe_error *err);
/* An added item, also after floe_pack_writer_finish. Its flags, offset and place are right once it is placed.
 */
floe_pack_item floe_pack_writer_item(const floe_pack_writer *writer, uint64_t number);

/* Places all items (at least one), marks the suffix on the upload and writes it. The writer lends the name
 * and the metrics in `out`, whose `rows` are Parquet's: a divided file has many. */
floe_status floe_pack_writer_finish(floe_pack_writer *writer, floe_new_file *out, floe_error *err);

#endif
