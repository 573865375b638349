/* Sorts the planned rows by the rows that they come from, and reads those in batches. */
#include "txn/row_writer.h"

#include "txn/txn.h"

#include <stdlib.h>

/* A record's key is the listing and the row, and then the new path. Its value is the entry, and then a byte
 * and the labels if those were given. */
enum { LISTING_BYTES = 8, ROW_BYTES = 4, PATH_AT = LISTING_BYTES + ROW_BYTES };
enum { BATCH_ROWS = 1 << 16, BATCH_BYTES = 8 << 20, SORT_SHARE = 2 };

void floe_row_writer_release(floe_row_writer *w) {
    floe_sorter_free(w->files);
    floe_buf_release(&w->key);
    floe_buf_release(&w->value);
}

floe_status floe_row_writer_add(floe_row_writer *w, floe_view path, const floe_entry *file,
                                const floe_view *labels, floe_error *err) {
    if (!w->files)
        FLOE_TRY(floe_sorter_new(floe_store_tuning(w->txn->store)->sort_bytes / SORT_SHARE, &w->files, err));
    floe_buf_clear(&w->key);
    floe_buf_be(&w->key, file->listing, LISTING_BYTES);
    floe_buf_be(&w->key, file->row, ROW_BYTES);
    floe_buf_view_append(&w->key, path);
    floe_buf_set(&w->value, floe_entry_bytes(file), NULL);
    if (labels) floe_buf_byte(&w->value, 0);
    if (labels) floe_buf_view_append(&w->value, *labels);
    FLOE_TRY(floe_buf_status(&w->key, err));
    FLOE_TRY(floe_buf_status(&w->value, err));
    w->done.total_files++;
    w->done.total_bytes += file->size;
    return floe_sorter_add(w->files, floe_buf_view(&w->key), floe_buf_view(&w->value), err);
}

/* ---- Batches ---- */

typedef struct {
    floe_row_writer *writer;
    floe_entry *files; /* each with its new path */
    floe_view *labels; /* with no data where none were given */
    size_t count;
    floe_buf text, copied;
    floe_bitmap *revived, *taken; /* row ids */
} pass;

/* `text` has room for a whole batch, so it does not move. */
static const uint8_t *keep(pass *p, floe_view bytes) {
    floe_buf_view_append(&p->text, bytes);
    floe_buf_byte(&p->text, 0);
    return p->text.data + p->text.len - bytes.len - 1;
}

static floe_status fill_batch(pass *p, size_t most, floe_error *err) {
    floe_buf_clear(&p->text);
    for (p->count = 0; p->count < most && p->text.len < BATCH_BYTES; p->count++) {
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(p->writer->files, &record, err));
        if (!record) break;
        const char *path = (const char *)keep(p, floe_view_from(record->key, PATH_AT));
        floe_view labels = {0};
        if (record->value.len > FLOE_ENTRY_BYTES) {
            labels = floe_view_from(record->value, FLOE_ENTRY_BYTES + 1);
            labels.data = keep(p, labels);
        }
        p->files[p->count] = floe_entry_from_bytes(record->value.data, path);
        p->labels[p->count] = labels;
    }
    return FLOE_OK;
}

static floe_status each_row(pass *p, size_t most, floe_columns columns, floe_entry_row_visitor visit,
                            floe_error *err) {
    floe_row_writer *w = p->writer;
    FLOE_TRY(floe_sorter_rewind(w->files, err));
    for (uint64_t left = floe_sorter_count(w->files); left; left -= p->count) {
        FLOE_TRY(fill_batch(p, most, err));
        FLOE_TRY(floe_txn_visit_rows(w->txn, w->source, p->files, p->count, columns, visit, p, err));
        FLOE_TRY(w->reports ? floe_store_report(w->txn->store, &w->done, err)
                            : floe_check_interrupt(floe_store_env(w->txn->store), err));
    }
    return FLOE_OK;
}

/* ---- Reviving row ids ---- */

static floe_status note_revived(void *context, size_t index, const floe_row *row, floe_error *err) {
    (void)index;
    return row->row_id < 0 ? FLOE_OK : floe_bitmap_add(((pass *)context)->revived, row->row_id, err);
}

static floe_status find_taken(pass *p, size_t most, floe_error *err) {
    FLOE_TRY(floe_bitmap_new(&p->revived, err));
    FLOE_TRY(each_row(p, most, FLOE_WITH_ROW_ID, note_revived, err));
    return floe_txn_revive_row_ids(p->writer->txn, p->revived, p->writer->source, &p->taken, err);
}

/* ---- Writing ---- */

static floe_status write_row(void *context, size_t index, const floe_row *old, floe_error *err) {
    pass *p = context;
    floe_row_writer *w = p->writer;
    const floe_entry *file = &p->files[index];
    /* The old row may lie in the listing that the new one goes into. */
    FLOE_TRY(floe_buf_set(&p->copied, p->labels[index].data ? p->labels[index] : old->attributes, err));
    floe_row row = floe_row_of_entry(file, floe_buf_view(&p->copied));
    if (w->row_ids != FLOE_ROW_IDS_NEW && !floe_bitmap_contains(p->taken, old->row_id))
        row.row_id = old->row_id;
    w->done.files++;
    w->done.bytes += file->size;
    return floe_txn_append_row(w->txn, &row, file, err);
}

floe_status floe_row_writer_run(floe_row_writer *w, floe_error *err) {
    if (!w->files) return FLOE_OK;
    size_t most = (size_t)floe_min(floe_sorter_count(w->files), BATCH_ROWS);
    pass p = {w, calloc(most, sizeof *p.files), .labels = calloc(most, sizeof *p.labels)};
    bool has_memory = p.files && p.labels &&
                      floe_buf_reserve(&p.text, BATCH_BYTES + FLOE_MAX_PATH + FLOE_MAX_ATTRIBUTES + 2);
    floe_columns columns = FLOE_WITH_ATTRIBUTES | (w->row_ids == FLOE_ROW_IDS_NEW ? 0 : FLOE_WITH_ROW_ID);
    floe_status s = has_memory ? FLOE_OK : floe_no_memory(err);
    if (!s && w->row_ids == FLOE_ROW_IDS_REVIVED) s = find_taken(&p, most, err);
    if (!s) s = each_row(&p, most, columns, write_row, err);
    free(p.files);
    free(p.labels);
    floe_buf_release(&p.text);
    floe_buf_release(&p.copied);
    floe_bitmap_free(p.revived);
    floe_bitmap_free(p.taken);
    return s;
}
