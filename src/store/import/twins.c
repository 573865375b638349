/* Copies small files in batches, and streams big ones. */
#include "store/import/twins.h"

#include "store/content.h"

#include <stdlib.h>

enum { BATCH_BYTES = 16 << 20, BATCH_FILES = 8192 };

void floe_twins_release(floe_twins *c) {
    free(c->entries);
    floe_buf_release(&c->text);
    floe_buf_release(&c->content);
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

static floe_status copy_batch(floe_twins *c, void **data, floe_error *err) {
    floe_buf_clear(&c->content);
    uint8_t *next = floe_buf_extend(&c->content, (size_t)c->bytes);
    if (!next) return floe_no_memory(err);
    for (size_t i = 0; i < c->count; next += c->entries[i++].size) data[i] = next;
    FLOE_TRY(floe_content_read(floe_txn_store(c->txn), c->entries, c->count, data, NULL, NULL, err));
    for (size_t i = 0; i < c->count; i++) {
        floe_pack_row row = row_of(&c->entries[i]);
        FLOE_TRY(floe_txn_append(c->txn, &row, floe_view_at(data[i], (size_t)row.size), err));
    }
    return FLOE_OK;
}

/* Such a file has a batch to itself. */
static bool is_streamed(const floe_twins *c, uint64_t size) {
    return size > BATCH_BYTES || floe_txn_is_dry_run(c->txn);
}

floe_status floe_twins_flush(floe_twins *c, floe_error *err) {
    const char *text = (const char *)c->text.data;
    if (!c->count) return FLOE_OK;
    for (size_t i = 0; i < c->count; i++) {
        c->entries[i].path = text;
        text += strlen(text) + 1;
        text += strlen(text) + 1;
        if (!floe_txn_is_dry_run(c->txn) && (!i || c->entries[i].pack != c->entries[i - 1].pack))
            FLOE_TRY(floe_txn_make_readable(c->txn, &c->entries[i], err));
    }
    void **data = calloc(c->count, sizeof *data);
    floe_status s = !data                      ? floe_no_memory(err)
                    : is_streamed(c, c->bytes) ? stream(c->txn, c->entries, err)
                                               : copy_batch(c, data, err);
    free(data);
    c->count = c->bytes = c->text.len = 0;
    return s;
}

floe_status floe_twins_add(floe_twins *c, floe_view path, uint64_t pack, uint64_t row, floe_view attributes,
                           floe_error *err) {
    const floe_entry *found;
    FLOE_TRY(floe_txn_find(c->txn, path, &found, err));
    if (!found || found->pack != pack || found->row != row) return FLOE_OK;
    floe_entry entry = *found;
    if (c->count == BATCH_FILES || c->text.len + c->bytes + entry.size > BATCH_BYTES)
        FLOE_TRY(floe_twins_flush(c, err));
    floe_buf_view_append(&c->text, path);
    floe_buf_byte(&c->text, 0);
    floe_buf_append(&c->text, attributes.data, attributes.len);
    floe_buf_byte(&c->text, 0);
    if (c->text.failed || !floe_array_reserve(c->entries, c->cap, c->count + 1)) return floe_no_memory(err);
    c->entries[c->count++] = entry;
    c->bytes += entry.size;
    return is_streamed(c, entry.size) ? floe_twins_flush(c, err) : FLOE_OK;
}
