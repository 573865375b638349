/* Sorts rows by their place. One pass over them plans the reads, and the next meets the row groups. */
#include "table/row_queue.h"

#include <stdlib.h>

enum { SHORT_GAP = 1024 /* rows. A row group mostly has many more */, KEY_BYTES = 12 };

floe_status floe_row_ranges_add(floe_row_ranges *ranges, uint64_t listing, const floe_data_file *file,
                                uint32_t row, floe_error *err) {
    floe_wanted_rows *last = ranges->count ? &ranges->ranges[ranges->count - 1] : NULL;
    if (last && last->listing == listing && row <= last->end + SHORT_GAP) {
        last->end = row + 1;
        return FLOE_OK;
    }
    if (!floe_array_reserve(ranges->ranges, ranges->cap, ranges->count + 1)) return floe_no_memory(err);
    ranges->ranges[ranges->count++] =
        (floe_wanted_rows){listing, row, row + 1, file ? file->rows : 0, file ? file->size : 0};
    return FLOE_OK;
}

void floe_row_queue_release(floe_row_queue *queue) {
    floe_sorter_free(queue->rows);
    queue->rows = NULL;
}

floe_status floe_row_queue_add(floe_row_queue *queue, uint64_t listing, uint32_t index, floe_view note,
                               floe_error *err) {
    uint8_t key[KEY_BYTES];
    char name[FLOE_LISTING_NAME_SIZE];
    if (index >= FLOE_LISTING_MAX_ROWS)
        return floe_fail(err, FLOE_CORRUPT, "%s cannot have a row %" PRIu32, floe_listing_name(listing, name),
                         index);
    if (!queue->rows)
        FLOE_TRY(floe_sorter_new(floe_store_tuning(queue->store)->sort_bytes, &queue->rows, err));
    floe_store_be(key, listing, 8);
    floe_store_be(key + 8, index, 4);
    return floe_sorter_add(queue->rows, (floe_view){key, KEY_BYTES}, note, err);
}

typedef struct {
    floe_row_queue *queue;
    floe_queued_row_visitor visit;
    void *context;
    floe_row_ranges wanted;
    bool ended;
    floe_queued_row next;
} draining;

static floe_status step(draining *d, floe_error *err) {
    const floe_sorted *record;
    FLOE_TRY(floe_sorter_next(d->queue->rows, &record, err));
    if ((d->ended = !record)) return FLOE_OK;
    d->next.listing = floe_load_be(record->key.data, 8);
    d->next.index = (uint32_t)floe_load_be(record->key.data + 8, 4);
    d->next.note = record->value;
    return FLOE_OK;
}

static floe_status start_pass(draining *d, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(d->queue->rows, err));
    return step(d, err);
}

static floe_status visit_group(void *context, const floe_found_rows *found, floe_error *err) {
    draining *d = context;
    FLOE_TRY(floe_check_interrupt(floe_store_env(d->queue->store), err));
    d->next.footer = found->footer;
    while (!d->ended && d->next.listing == found->group->listing && d->next.index < found->end) {
        floe_listing_group_row(found->group, d->next.index, &d->next.row);
        FLOE_TRY(d->visit(d->context, &d->next, err));
        FLOE_TRY(step(d, err));
    }
    return FLOE_OK;
}

static floe_status drain(draining *d, floe_columns columns, floe_error *err) {
    FLOE_TRY(start_pass(d, err));
    while (!d->ended) {
        FLOE_TRY(floe_row_ranges_add(&d->wanted, d->next.listing, NULL, d->next.index, err));
        FLOE_TRY(step(d, err));
    }
    FLOE_TRY(start_pass(d, err));
    floe_listings_visitor visitor = {columns, FLOE_ROWS_ONCE, .visit = visit_group, d,
                                     .keys = d->queue->keys};
    return floe_listings_visit(floe_store_listings(d->queue->store), d->wanted.ranges, d->wanted.count,
                               visitor, err);
}

floe_status floe_row_queue_drain(floe_row_queue *queue, floe_columns columns, floe_queued_row_visitor visit,
                                 void *context, floe_error *err) {
    draining d = {queue, visit, .context = context};
    floe_status s = queue->rows ? drain(&d, columns, err) : FLOE_OK;
    free(d.wanted.ranges);
    floe_row_queue_release(queue);
    return s;
}
