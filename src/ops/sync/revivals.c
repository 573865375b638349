/* Sorts the files that are gone and those that have arrived by content, where they meet. */
#include "ops/sync/revivals.h"

#include "ops/import/moves.h"
#include "ops/sync/queue.h"

/* A content's key ends in one of these. Its value is a record if it is gone, and else a path. */
enum { GONE, ARRIVED };
enum { CHECKSUM_AT = 0, SIZE_AT = 8, TIME_AT = 16, CONTENT_BYTES = 24 };

static floe_status add(const floe_revivals *r, floe_sorter **sorter, floe_view key, floe_view value,
                       floe_error *err) {
    if (!*sorter) FLOE_TRY(floe_sorter_new(r->memory, sorter, err));
    return floe_sorter_add(*sorter, key, value, err);
}

static floe_status add_content(floe_revivals *r, uint8_t kind, const floe_local_file *file, floe_view value,
                               floe_error *err) {
    uint8_t key[CONTENT_BYTES + 1] = {[CONTENT_BYTES] = kind};
    floe_store_be(key + CHECKSUM_AT, file->checksum, 8);
    floe_store_be(key + SIZE_AT, file->size, 8);
    if (file->size < FLOE_TELLING_BYTES) floe_store_be(key + TIME_AT, (uint64_t)file->modified_us, 8);
    return add(r, &r->contents, floe_view_at(key, sizeof key), value, err);
}

floe_status floe_revivals_note_gone(floe_revivals *r, const floe_sync_record *record, floe_error *err) {
    floe_local_file file = {.size = record->agreed.size,
                            .checksum = record->agreed.checksum,
                            .modified_us = record->local_modified_us};
    if (!r->sizes) FLOE_TRY(floe_bitmap_new(&r->sizes, err));
    FLOE_TRY(floe_bitmap_add(r->sizes, (uint32_t)file.size, err));
    return add_content(r, GONE, &file, floe_view_at(record, sizeof *record), err);
}

floe_status floe_revivals_note_arrival(floe_revivals *r, const floe_sync_item *item, floe_error *err) {
    uint8_t size[8];
    floe_store_be(size, item->local.size, sizeof size);
    return add(r, &r->arrivals, floe_view_of(item->path), floe_view_at(size, sizeof size), err);
}

static floe_status read_arrival(void *context, floe_queued *queued, floe_descent *way, floe_error *err) {
    const floe_sync_run *run = ((const floe_revivals *)context)->run;
    floe_sync_item *item = &queued->item;
    const char *name;
    int failure = floe_sync_examine(way, item->path, &name, &item->local);
    if (!failure && item->local.mode)
        failure = floe_local_file_read(way->fd, name, &item->local, -1, floe_store_env(run->store));
    return floe_sync_unreadable(run, failure, item->path, err);
}

static floe_status take_arrival(void *context, floe_queued *queued, floe_error *err) {
    const floe_sync_item *item = &queued->item;
    return item->local.has_checksum
               ? add_content(context, ARRIVED, &item->local, floe_view_of(item->path), err)
               : FLOE_OK;
}

static floe_status queue_arrivals(floe_revivals *r, floe_sync_queue *queue, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(r->arrivals, err));
    for (const floe_sorted *next;;) {
        FLOE_TRY(floe_sorter_next(r->arrivals, &next, err));
        if (!next) return FLOE_OK;
        uint64_t size = floe_load_be(next->value.data, next->value.len);
        if (floe_bitmap_contains(r->sizes, (uint32_t)size))
            FLOE_TRY(floe_sync_queue_add(queue, &(floe_queued){.item.path = (const char *)next->key.data},
                                         size, err));
    }
}

static floe_status match(floe_revivals *r, floe_error *err) {
    uint8_t gone[CONTENT_BYTES] = {0};
    floe_sync_record record = {0};
    FLOE_TRY(floe_sorter_rewind(r->contents, err));
    for (const floe_sorted *next;;) {
        FLOE_TRY(floe_sorter_next(r->contents, &next, err));
        if (!next) return FLOE_OK;
        if (next->key.data[CONTENT_BYTES] == GONE) {
            memcpy(gone, next->key.data, sizeof gone);
            memcpy(&record, next->value.data, sizeof record);
        } else if (record.agreed.mode && !memcmp(gone, next->key.data, sizeof gone)) {
            FLOE_TRY(add(r, &r->found, next->value, floe_view_at(&record, sizeof record), err));
        }
    }
}

floe_status floe_revivals_find(floe_revivals *r, floe_error *err) {
    if (!r->contents || !r->arrivals) return FLOE_OK;
    floe_sync_queue queue = {r->run, r, NULL, read_arrival, take_arrival, NULL};
    FLOE_TRY(floe_sync_queue_end(&queue, queue_arrivals(r, &queue, err), err));
    FLOE_TRY(match(r, err));
    if (!r->found) return FLOE_OK;
    FLOE_TRY(floe_sorter_rewind(r->found, err));
    return floe_sorter_next(r->found, &r->next, err);
}

floe_status floe_revivals_mark(floe_revivals *r, floe_sync_item *item, floe_error *err) {
    floe_view path = floe_view_of(item->path);
    while (r->next && floe_view_compare(r->next->key, path) < 0)
        FLOE_TRY(floe_sorter_next(r->found, &r->next, err));
    if (!r->next || !floe_view_equal(r->next->key, path)) return FLOE_OK;
    /* The record goes with the file, so that it is found again after another move. */
    if (!item->record.agreed.mode) memcpy(&item->record, r->next->value.data, sizeof item->record);
    item->record.flags |= FLOE_RECORD_IN_DOUBT | FLOE_RECORD_REVIVED;
    return FLOE_OK;
}

void floe_revivals_release(floe_revivals *r) {
    floe_bitmap_free(r->sizes);
    floe_sorter_free(r->arrivals);
    floe_sorter_free(r->contents);
    floe_sorter_free(r->found);
}
