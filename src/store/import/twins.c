/* Copies small files in batches, and streams big ones. */
#include "store/import/twins.h"

#include "store/content.h"

#include <stdlib.h>

enum { BATCH_BYTES = 16 << 20, BATCH_FILES = 8192 };

void floe_twins_release(floe_twins *t) {
    free(t->entries);
    floe_buf_release(&t->text);
    floe_buf_release(&t->content);
}

static floe_pack_row row_of(const floe_entry *entry) {
    floe_view path = floe_view_of(entry->path);
    return (floe_pack_row){.path = path,
                           .size = entry->size,
                           .modified_us = entry->modified_us,
                           .checksum = entry->checksum,
                           .mode = entry->mode,
                           .attributes = floe_view_of(entry->path + path.len + 1),
                           .row_id = -1,
                           .updated_sequence_number = -1};
}

static floe_status append_piece(void *txn, floe_view piece, floe_error *err) {
    return floe_txn_append_piece(txn, piece, err);
}

static floe_status stream(floe_txn *txn, const floe_entry *entry, floe_error *err) {
    floe_pack_row row = row_of(entry);
    FLOE_TRY(floe_txn_append_begin(txn, &row, err));
    if (!floe_txn_is_dry_run(txn))
        FLOE_TRY(
            floe_content_copy(floe_txn_store(txn), entry, entry->size, (floe_sink){append_piece, txn}, err));
    return floe_txn_append_end(txn, err);
}

static floe_status copy_batch(floe_twins *t, void **data, floe_error *err) {
    floe_buf_clear(&t->content);
    uint8_t *next = floe_buf_extend(&t->content, (size_t)t->bytes);
    if (!next) return floe_no_memory(err);
    for (size_t i = 0; i < t->count; next += t->entries[i++].size) data[i] = next;
    FLOE_TRY(floe_content_read(floe_txn_store(t->txn), t->entries, t->count, data, NULL, NULL, err));
    for (size_t i = 0; i < t->count; i++) {
        floe_pack_row row = row_of(&t->entries[i]);
        FLOE_TRY(floe_txn_append(t->txn, &row, floe_view_at(data[i], (size_t)row.size), err));
    }
    return FLOE_OK;
}

/* Such a file has a batch to itself. */
static bool is_streamed(const floe_twins *t, uint64_t size) {
    return size > BATCH_BYTES || floe_txn_is_dry_run(t->txn);
}

floe_status floe_twins_flush(floe_twins *t, floe_error *err) {
    const char *text = (const char *)t->text.data;
    if (!t->count) return FLOE_OK;
    for (size_t i = 0; i < t->count; i++) {
        t->entries[i].path = text;
        text += strlen(text) + 1;
        text += strlen(text) + 1;
        if (!floe_txn_is_dry_run(t->txn) && (!i || t->entries[i].pack != t->entries[i - 1].pack))
            FLOE_TRY(floe_txn_make_readable(t->txn, &t->entries[i], err));
    }
    void **data = calloc(t->count, sizeof *data);
    floe_status s = !data                      ? floe_no_memory(err)
                    : is_streamed(t, t->bytes) ? stream(t->txn, t->entries, err)
                                               : copy_batch(t, data, err);
    free(data);
    t->count = t->bytes = t->text.len = 0;
    return s;
}

floe_status floe_twins_add(floe_twins *t, floe_view path, uint64_t pack, uint64_t row, floe_view attributes,
                           floe_error *err) {
    const floe_entry *found;
    FLOE_TRY(floe_txn_find(t->txn, path, &found, err));
    if (!found || found->pack != pack || found->row != row) return FLOE_OK;
    floe_entry entry = *found;
    if (t->count == BATCH_FILES || t->text.len + t->bytes + entry.size > BATCH_BYTES)
        FLOE_TRY(floe_twins_flush(t, err));
    floe_buf_view_append(&t->text, path);
    floe_buf_byte(&t->text, 0);
    floe_buf_append(&t->text, attributes.data, attributes.len);
    floe_buf_byte(&t->text, 0);
    if (t->text.failed || !floe_array_reserve(t->entries, t->cap, t->count + 1)) return floe_no_memory(err);
    t->entries[t->count++] = entry;
    t->bytes += entry.size;
    return is_streamed(t, entry.size) ? floe_twins_flush(t, err) : FLOE_OK;
}
