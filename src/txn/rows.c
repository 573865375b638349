/* Reads the rows of files, wherever they are: in the store, in a listing that is on its way there, or in the
 * open one. */
#include "table/packs.h"
#include "txn/txn.h"

#include <stdlib.h>

/* Hands on the visits of the files that are not in memory. */
typedef struct {
    floe_entry *files;
    size_t *indexes, count;
    floe_entry_row_visitor visit;
    void *context;
} stored_rows;

static floe_status visit_stored(void *context, size_t index, const floe_row *row, floe_error *err) {
    const stored_rows *stored = context;
    return stored->visit(stored->context, stored->indexes[index], row, err);
}

/* A dry run's listings are lost once they are finished. */
static bool is_in_memory(const floe_txn *txn, const floe_entry *file) {
    return floe_txn_is_dry_run(txn) ? floe_txn_owns(txn, file) : floe_packer_row_is_open(&txn->packer, file);
}

static floe_row row_in_memory(const floe_txn *txn, const floe_entry *file) {
    floe_row row = {.attributes = floe_view_of(""), .row_id = -1, .updated_sequence_number = -1};
    if (floe_packer_row_is_open(&txn->packer, file))
        floe_listing_writer_row(txn->packer.listing.writer, file->row, &row);
    return row;
}

static floe_status await_own_listings(floe_txn *txn, floe_error *err) {
    FLOE_TRY(floe_txn_fail_if(txn, floe_packer_send_closed(&txn->packer, err)));
    return floe_write_queue_wait(txn->packer.write_queue, err);
}

static floe_status visit_all_stored(floe_txn *txn, floe_state *state, const floe_entry *files, size_t count,
                                    floe_columns columns, floe_entry_row_visitor visit, void *context,
                                    floe_error *err) {
    const floe_files *listings = NULL;
    bool own = false, others = false;
    for (size_t i = 0; i < count; i++) *(floe_txn_owns(txn, &files[i]) ? &own : &others) = true;
    if (own) FLOE_TRY(floe_txn_fail_if(txn, await_own_listings(txn, err)));
    if (others && columns & FLOE_WITH_LINEAGE) FLOE_TRY(floe_state_files(txn->store, state, &listings, err));
    floe_status s = floe_entries_visit_rows(txn->store, listings, files, count, columns, visit, context, err);
    return floe_state_explain(txn->store, state, s, err);
}

floe_status floe_txn_visit_rows(floe_txn *txn, floe_state *state, const floe_entry *files, size_t count,
                                floe_columns columns, floe_entry_row_visitor visit, void *context,
                                floe_error *err) {
    size_t first = 0;
    while (first < count && !is_in_memory(txn, &files[first])) first++;
    if (first == count) return visit_all_stored(txn, state, files, count, columns, visit, context, err);

    stored_rows stored = {calloc(count, sizeof *files), calloc(count, sizeof(size_t)), 0, visit, context};
    floe_status s = stored.files && stored.indexes ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) {
        if (is_in_memory(txn, &files[i])) {
            floe_row row = row_in_memory(txn, &files[i]);
            s = visit(context, i, &row, err);
        } else {
            stored.files[stored.count] = files[i];
            stored.indexes[stored.count++] = i;
        }
    }
    if (!s && stored.count)
        s = visit_all_stored(txn, state, stored.files, stored.count, columns, visit_stored, &stored, err);
    free(stored.files);
    free(stored.indexes);
    return s;
}

floe_status floe_txn_read_labels(floe_txn *txn, const floe_entry *file, floe_buf *out, floe_error *err) {
    floe_buf_clear(out);
    if (file && is_in_memory(txn, file)) return floe_buf_set(out, row_in_memory(txn, file).attributes, err);
    if (!floe_entry_has_labels(file)) return FLOE_OK;
    char *text;
    if (floe_txn_owns(txn, file)) FLOE_TRY(await_own_listings(txn, err));
    FLOE_TRY(floe_store_attributes(txn->store, file, &text, err));
    floe_status s = floe_buf_set(out, floe_view_of(text), err);
    free(text);
    return s;
}

static floe_status take_row_id(void *out, size_t index, const floe_row *row, floe_error *err) {
    (void)index, (void)err;
    *(int64_t *)out = row->row_id;
    return FLOE_OK;
}

floe_status floe_txn_read_row_id(floe_txn *txn, const floe_entry *file, int64_t *out, floe_error *err) {
    return floe_txn_visit_rows(txn, txn->base, file, 1, FLOE_WITH_ROW_ID, take_row_id, out, err);
}

static floe_status pass_over(void *context, size_t index, const floe_row *row, floe_error *err) {
    (void)context, (void)index, (void)row, (void)err;
    return FLOE_OK;
}

static floe_status read_ahead(floe_txn *txn, const floe_entry *files, size_t count, floe_columns columns,
                              floe_error *err) {
    if (count < 2) return FLOE_OK;
    floe_status s = floe_txn_visit_rows(txn, txn->base, files, count, columns, pass_over, NULL, err);
    return txn->phase != FLOE_TXN_FAILED && (floe_is_damage(s) || s == FLOE_EXPIRED) ? FLOE_OK : s;
}

floe_status floe_txn_read_ahead(floe_txn *txn, const floe_entry *files, size_t count, floe_error *err) {
    return read_ahead(txn, files, count, FLOE_WITH_ATTRIBUTES | FLOE_WITH_ROW_ID, err);
}

floe_status floe_txn_read_labels_ahead(floe_txn *txn, const floe_entry *files, size_t count,
                                       floe_error *err) {
    return read_ahead(txn, files, count, FLOE_WITH_ATTRIBUTES, err);
}
