/* Copies files' bytes: small ones are read in batches, and large ones are streamed. */
#include "txn/copier.h"

#include "content/content.h"
#include "txn/txn.h"

#include <stdlib.h>

enum {
    BATCH_ROWS = 1 << 15,
    BATCH_TEXT_BYTES = 16 << 20,
    BATCH_BYTES = 256 << 20 /* of content, which streams */
};

/* Its path, a NUL and its attributes lie in the batch's text. */
struct floe_queued_row {
    floe_row row;
    size_t text_at;
};

void floe_copier_release(floe_copier *c) {
    floe_buf_release(&c->text);
    floe_buf_release(&c->labels);
    free(c->items);
    free(c->first_rows);
    free(c->rows);
}

static floe_status count_copied(floe_copier *c, uint64_t size, floe_error *err) {
    c->done.files++;
    c->done.bytes += size;
    const floe_store *store = floe_txn_store(c->txn);
    if (c->done.total_files) return floe_store_report(store, &c->done, err);
    return c->done.files % 256 == 1 ? floe_check_interrupt(floe_store_env(store), err) : FLOE_OK;
}

static floe_status share(floe_copier *c, const floe_row *row, floe_error *err) {
    FLOE_TRY(floe_packer_refer(floe_txn_packer(c->txn), row, &c->copy, err));
    return count_copied(c, 0, err);
}

static floe_row queued_row(const floe_copier *c, size_t index) {
    floe_row row = c->rows[index].row;
    row.path.data = c->text.data + c->rows[index].text_at;
    row.attributes.data = row.path.data + row.path.len + 1;
    return row;
}

static floe_status append(void *context, size_t index, floe_view content, floe_error *err) {
    floe_copier *c = context;
    size_t end = index + 1 < c->item_count ? c->first_rows[index + 1] : c->row_count;
    floe_row row = queued_row(c, c->first_rows[index]);
    FLOE_TRY(floe_txn_append(c->txn, &row, content, err));
    c->copy = *floe_txn_packer(c->txn)->added;
    FLOE_TRY(count_copied(c, content.len, err));
    for (size_t i = c->first_rows[index] + 1; i < end; i++) {
        row = queued_row(c, i);
        FLOE_TRY(share(c, &row, err));
    }
    return FLOE_OK;
}

floe_status floe_copier_flush(floe_copier *c, floe_error *err) {
    if (!c->item_count) return FLOE_OK;
    for (size_t i = 0; i < c->item_count; i++)
        c->items[i].path = (const char *)c->text.data + c->rows[c->first_rows[i]].text_at;
    FLOE_TRY(floe_content_read(floe_store_content(floe_txn_store(c->txn)), c->items, c->item_count, NULL,
                               append, c, err));
    c->item_count = c->row_count = c->bytes = 0;
    floe_buf_clear(&c->text);
    return FLOE_OK;
}

static floe_status append_piece(void *txn, floe_view piece, floe_error *err) {
    return floe_txn_append_piece(txn, piece, err);
}

/* A dry run reads nothing. */
static floe_status stream(floe_copier *c, floe_entry file, const floe_row *row, floe_error *err) {
    char path[FLOE_MAX_PATH + 1];
    *(char *)mempcpy(path, row->path.data, floe_min(row->path.len, FLOE_MAX_PATH)) = 0;
    file.path = path;
    FLOE_TRY(floe_txn_append_begin(c->txn, row, err));
    if (!floe_txn_is_dry_run(c->txn))
        FLOE_TRY(floe_content_copy(floe_store_content(floe_txn_store(c->txn)), &file, file.size,
                                   (floe_sink){append_piece, c->txn}, err));
    FLOE_TRY(floe_txn_append_end(c->txn, err));
    c->copy = *floe_txn_packer(c->txn)->added;
    return count_copied(c, file.size, err);
}

static floe_status queue_item(floe_copier *c, const floe_entry *file, floe_error *err) {
    if (!floe_array_reserve(c->items, c->item_cap, c->item_count + 1) ||
        !floe_array_reserve(c->first_rows, c->first_cap, c->item_count + 1))
        return floe_no_memory(err);
    c->first_rows[c->item_count] = c->row_count;
    c->items[c->item_count++] = *file;
    c->bytes += file->size;
    return FLOE_OK;
}

static floe_status queue_row(floe_copier *c, const floe_row *row, floe_error *err) {
    if (!floe_array_reserve(c->rows, c->row_cap, c->row_count + 1)) return floe_no_memory(err);
    c->rows[c->row_count++] = (struct floe_queued_row){*row, c->text.len};
    floe_buf_view_append(&c->text, row->path);
    floe_buf_byte(&c->text, 0);
    floe_buf_view_append(&c->text, row->attributes);
    return floe_buf_status(&c->text, err);
}

floe_status floe_copier_add(floe_copier *c, const floe_entry *file, const floe_row *row, floe_error *err) {
    bool shares = c->has_last && file->pack == c->last.pack && file->item == c->last.item;
    bool streams = !shares && (file->size > FLOE_LARGE_FILE_ABOVE || floe_txn_is_dry_run(c->txn));
    bool full = c->row_count == BATCH_ROWS || c->text.len >= BATCH_TEXT_BYTES || c->bytes >= BATCH_BYTES;
    if (streams || full) FLOE_TRY(floe_copier_flush(c, err));
    if (shares && !c->item_count) return share(c, row, err);
    c->last = *file;
    c->has_last = true;
    if (streams) return stream(c, *file, row, err);
    if (!shares) FLOE_TRY(queue_item(c, file, err));
    return queue_row(c, row, err);
}

floe_status floe_copier_add_own(floe_copier *c, floe_view path, uint64_t pack, uint32_t item,
                                floe_error *err) {
    const floe_entry *found;
    FLOE_TRY(floe_txn_find(c->txn, path, &found, err));
    if (!found || found->pack != pack || found->item != item) return FLOE_OK;
    floe_entry file = *found;
    FLOE_TRY(floe_txn_read_labels(c->txn, &file, &c->labels, err));
    floe_row row = floe_row_of_entry(&file, floe_buf_view(&c->labels));
    row.path = path;
    FLOE_TRY(floe_txn_read_row_id(c->txn, &file, &row.row_id, err));
    return floe_copier_add(c, &file, &row, err);
}
