/* Copies files with their content: small ones are read in batches, and large ones are streamed. */
#include "txn/copier.h"

#include "content/content.h"
#include "txn/changes.h"

#include <stdlib.h>

enum {
    BATCH_ROWS = 1 << 16,
    BATCH_TEXT_BYTES = 16 << 20,
    BATCH_BYTES = 256 << 20 /* of content, which streams */
};

/* Its path, a NUL and its attributes lie in the batch's text. */
struct floe_queued_row {
    floe_pack1_row row;
    size_t text_at;
};

void floe_copier_release(floe_copier *c) {
    floe_buf_release(&c->text);
    free(c->entries);
    free(c->rows);
}

static floe_status count_copied(floe_copier *c, uint64_t size, floe_error *err) {
    c->done.files++;
    c->done.bytes += size;
    const floe_store *store = floe_txn_store(c->txn);
    if (c->done.total_files) return floe_store_report(store, &c->done, err);
    return c->done.files % 256 == 1 ? floe_check_interrupt(floe_store_env(store), err) : FLOE_OK;
}

static floe_status append(void *context, size_t index, floe_view content, floe_error *err) {
    floe_copier *c = context;
    floe_pack1_row row = c->rows[index].row;
    row.path.data = c->text.data + c->rows[index].text_at;
    row.attributes.data = row.path.data + row.path.len + 1;
    FLOE_TRY(floe_txn_append(c->txn, &row, content, err));
    return count_copied(c, content.len, err);
}

floe_status floe_copier_flush(floe_copier *c, floe_error *err) {
    if (!c->count) return FLOE_OK;
    for (size_t i = 0; i < c->count; i++)
        c->entries[i].path = (const char *)c->text.data + c->rows[i].text_at;
    FLOE_TRY(floe_content_read(floe_store_content(floe_txn_store(c->txn)), c->entries, c->count, NULL, append,
                               c, err));
    c->count = c->bytes = 0;
    floe_buf_clear(&c->text);
    return FLOE_OK;
}

floe_status floe_copier_add(floe_copier *c, const floe_entry *file, const floe_pack1_row *row,
                            floe_error *err) {
    if (file->size > FLOE_LARGE_FILE_ABOVE || floe_txn_is_dry_run(c->txn)) {
        FLOE_TRY(floe_txn_append_copy(c->txn, file, row, err));
        return count_copied(c, file->size, err);
    }
    if (!floe_array_reserve(c->entries, c->entry_cap, c->count + 1) ||
        !floe_array_reserve(c->rows, c->row_cap, c->count + 1))
        return floe_no_memory(err);
    c->rows[c->count] = (struct floe_queued_row){*row, c->text.len};
    c->entries[c->count++] = *file;
    c->bytes += file->size;
    floe_buf_view_append(&c->text, row->path);
    floe_buf_byte(&c->text, 0);
    floe_buf_view_append(&c->text, row->attributes);
    FLOE_TRY(floe_buf_status(&c->text, err));
    bool full = c->count == BATCH_ROWS || c->text.len >= BATCH_TEXT_BYTES || c->bytes >= BATCH_BYTES;
    return full ? floe_copier_flush(c, err) : FLOE_OK;
}

floe_status floe_copier_add_own(floe_copier *c, floe_view path, uint64_t pack, uint64_t row,
                                floe_view attributes, floe_error *err) {
    const floe_entry *found;
    FLOE_TRY(floe_txn_find(c->txn, path, &found, err));
    if (!found || found->pack != pack || found->row != row) return FLOE_OK;
    char name[FLOE_MAX_PATH + 1];
    *(char *)mempcpy(name, path.data, path.len) = 0; /* it fits, since the transaction has it */
    floe_entry file = *found;
    file.path = name;
    if (!floe_txn_is_dry_run(c->txn) && (!c->count || c->entries[c->count - 1].pack != pack))
        FLOE_TRY(floe_txn_make_readable(c->txn, &file, err));
    floe_pack1_row copy = floe_pack1_row_of_entry(&file, attributes);
    return floe_copier_add(c, &file, &copy, err);
}
