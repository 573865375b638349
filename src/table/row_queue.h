/* Any number of rows that are to be read, each with a note. They are read together, in bounded memory, so
 * that each row group loads once, and beside the next. */
#ifndef FLOE_TABLE_ROW_QUEUE_H
#define FLOE_TABLE_ROW_QUEUE_H

#include "pack/listing_cache.h"
#include "table/store.h"
#include "util/sorter.h"

/* Rows for floe_listings_visit, in few ranges. Starts as {0}; free `ranges`. */
typedef struct {
    floe_wanted_rows *ranges;
    size_t count, cap;
} floe_row_ranges;

/* The rows of one listing come in ascending order. A range also takes in short gaps. `file` may be NULL. */
floe_status floe_row_ranges_add(floe_row_ranges *ranges, uint64_t listing, const floe_data_file *file,
                                uint32_t row, floe_error *err);

/* Set the first field, and perhaps `keys`. */
typedef struct {
    floe_store *store;
    floe_sorter *rows;
    const floe_keys *keys; /* of the attributes that are to be read */
} floe_row_queue;

void floe_row_queue_release(floe_row_queue *queue);

/* A row may be added several times. */
floe_status floe_row_queue_add(floe_row_queue *queue, uint64_t listing, uint32_t index, floe_view note,
                               floe_error *err);

typedef struct {
    uint64_t listing;
    uint32_t index;
    floe_view note;
    floe_row row;
    const floe_listing_footer *footer;
} floe_queued_row;

typedef floe_status (*floe_queued_row_visitor)(void *context, const floe_queued_row *queued, floe_error *err);

/* Visits each row with those columns, in order of listing and index, and leaves the queue empty. */
floe_status floe_row_queue_drain(floe_row_queue *queue, floe_columns columns, floe_queued_row_visitor visit,
                                 void *context, floe_error *err);

#endif
