/* Lays pages out in row groups, and ends the pack with its suffix. Two row groups are open at a time: the raw
 * one, whose pages go straight to the upload, and the compressed one, whose pages are held until both end. */
#ifndef FLOE_PACK_GROUP_WRITER_H
#define FLOE_PACK_GROUP_WRITER_H

#include "pack/layout.h"

/* The values of a page that is being filled. Starts as {0}. */
typedef struct {
    floe_buf bytes;   /* empty, or FLOE_PACK_HEADER_MAX free bytes and then the values */
    floe_buf numbers; /* the item of each, as a uint32_t */
} floe_page_values;

/* Adds the length of a value, and makes room for the bytes that the caller then appends. */
floe_status floe_page_values_start(floe_page_values *values, uint32_t number, size_t length, floe_error *err);
static inline floe_view floe_page_values_view(const floe_page_values *values) {
    return floe_view_from(floe_buf_view(&values->bytes), values->bytes.len ? FLOE_PACK_HEADER_MAX : 0);
}
static inline uint32_t floe_page_values_rows(const floe_page_values *values) {
    return (uint32_t)(values->numbers.len / sizeof(uint32_t));
}
void floe_page_values_release(floe_page_values *values);

/* Makes `out` a compressed page with its header, and returns it. It is empty if the frame would have more
 * than `most` bytes. */
floe_status floe_pack_page_compress(struct ZSTD_CCtx_s *zstd, int level, floe_view values, uint32_t rows,
                                    size_t most, floe_buf *out, floe_view *page, floe_error *err);

typedef struct {
    floe_layout_page *pages; /* their offsets count from the start of the row group */
    size_t page_count, page_cap;
    floe_buf numbers;
    uint64_t length, header_bytes;
} floe_open_group;

typedef struct {
    floe_upload *upload;
    floe_pack_layout layout;  /* the caller adds the items, and says whether they are divided */
    struct ZSTD_CCtx_s *zstd; /* for the caller's thread */

    floe_open_group raw, compressed;
    floe_block_hasher blocks;
    bool value_has_blocks;
    floe_buf held, plain, stored, description;
    /* What only the footer says of each row group. */
    struct floe_group_facts {
        uint32_t least_item, greatest_item;
        uint64_t plain_lengths[FLOE_CONTENT_COLUMNS];
    } * facts;
    size_t facts_cap;
} floe_group_writer;

/* Release it on failure too. */
floe_status floe_group_writer_init(floe_group_writer *g, floe_upload *upload, uint64_t id, floe_error *err);
void floe_group_writer_release(floe_group_writer *g);

/* Writes a raw page, unless `values` is empty. It uses their free bytes. */
floe_status floe_group_writer_raw(floe_group_writer *g, floe_page_values *values, floe_error *err);
/* Writes a raw page with one value, which comes in parts. */
floe_status floe_group_writer_begin_value(floe_group_writer *g, uint32_t number, size_t length,
                                          floe_error *err);
floe_status floe_group_writer_write_value(floe_group_writer *g, floe_view part, floe_error *err);
void floe_group_writer_end_value(floe_group_writer *g);
/* Holds a compressed page, whose values took `plain` bytes, and were of the items in `numbers`. */
floe_status floe_group_writer_hold(floe_group_writer *g, floe_view page, size_t plain, floe_view numbers,
                                   floe_error *err);

/* Ends both row groups, which places their items. */
floe_status floe_group_writer_end_stripe(floe_group_writer *g, floe_error *err);
/* Writes the suffix. `out` borrows from `g`. */
floe_status floe_group_writer_finish(floe_group_writer *g, floe_new_file *out, floe_error *err);

#endif
