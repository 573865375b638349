/* Sets a file beside the store's and an earlier run's, and makes its row. */
#include "store/import/intake.h"

#include "store/attributes.h"

static bool is_alike(const floe_found *file, const floe_entry *entry) {
    return entry->path && entry->mode == file->mode &&
           (entry->size == file->size || file->size == FLOE_UNKNOWN_LENGTH);
}

bool floe_intake_may_skip(const floe_import *import, const floe_found *file) {
    return !file->relabelled && is_alike(file, &file->stored) &&
           ((import->filter.options.flags & FLOE_ADD_CHECKSUM) ||
            file->stored.modified_us == file->modified_us);
}

static floe_status stored_attributes(floe_import *import, const floe_found *file, char **out,
                                     floe_error *err) {
    *out = NULL;
    if (!(file->stored.flags & FLOE_ENTRY_HAS_ATTRIBUTES)) return FLOE_OK;
    FLOE_TRY(floe_txn_make_readable(import->txn, &file->stored, err));
    return floe_store_attributes(import->store, &file->stored, out, err);
}

/* Lays the file's row of the table, which is `changes`, over `stored`. */
static floe_status label(const floe_found *file, const char *stored, floe_view changes, floe_buf *out,
                         floe_error *err) {
    floe_status s = floe_attributes_merge(floe_view_of(stored), changes, out, err);
    return s ? floe_wrap(err, s, "cannot annotate %s", floe_quote_view(file->path)) : FLOE_OK;
}

floe_status floe_intake_meet(floe_import *import, floe_found *file, const floe_entry *stored,
                             floe_error *err) {
    floe_view changes;
    if (stored) {
        file->stored = *stored;
        file->stored.path = (const char *)file->path.data;
    }
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    if (!changes.len || !floe_intake_may_skip(import, file)) return FLOE_OK;
    char *before;
    floe_buf after = {0};
    FLOE_TRY(stored_attributes(import, file, &before, err));
    floe_status s = label(file, before, changes, &after, err);
    file->relabelled = !floe_view_equal(floe_view_of(before), floe_buf_view(&after));
    floe_buf_release(&after);
    floe_free(before);
    return s;
}

floe_status floe_intake_attributes(floe_import *import, const floe_found *file, char **out, floe_error *err) {
    floe_view changes;
    *out = NULL;
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    FLOE_TRY(stored_attributes(import, file, out, err));
    if (!changes.len) return FLOE_OK;
    floe_buf merged = {0};
    floe_status s = label(file, *out, changes, &merged, err);
    floe_free(*out);
    *out = !s && merged.len ? (char *)floe_buf_string(&merged) : NULL;
    if (!*out) floe_buf_release(&merged);
    return s;
}

floe_status floe_intake_find_leftover(floe_import *import, floe_found *file, floe_error *err) {
    floe_entry row = {.path = (const char *)file->path.data};
    bool found;
    FLOE_TRY(floe_txn_find_leftover(import->txn, file->path, &row, &found, err));
    if (!found || !is_alike(file, &row) || row.modified_us != file->modified_us) return FLOE_OK;
    char *wanted, *packed = NULL;
    floe_status s = floe_intake_attributes(import, file, &wanted, err);
    if (!s && (row.flags & FLOE_ENTRY_HAS_ATTRIBUTES))
        s = floe_store_attributes(import->store, &row, &packed, err);
    if (!s && floe_view_equal(floe_view_of(wanted), floe_view_of(packed))) file->leftover = row;
    floe_free(wanted);
    floe_free(packed);
    return s;
}

floe_status floe_intake_spare(floe_import *import, const floe_found *file, uint64_t checksum, bool *spared,
                              floe_error *err) {
    if ((*spared = floe_intake_may_skip(import, file) && file->stored.checksum == checksum))
        return floe_txn_keep(import->txn, file->path, &file->stored, err);
    if ((*spared = is_alike(file, &file->leftover) && file->leftover.checksum == checksum))
        return floe_txn_take_leftover(import->txn, file->path, &file->leftover, err);
    return FLOE_OK;
}

floe_status floe_intake_append(floe_import *import, const floe_found *file, const floe_view *content,
                               uint64_t checksum, floe_error *err) {
    char *attributes;
    FLOE_TRY(floe_intake_attributes(import, file, &attributes, err));
    floe_pack_row row = {.path = file->path,
                         .size = file->size,
                         .modified_us = file->modified_us,
                         .checksum = checksum,
                         .mode = file->mode,
                         .attributes = floe_view_of(attributes),
                         .row_id = -1,
                         .updated_sequence_number = -1};
    floe_status s = content ? floe_txn_append(import->txn, &row, *content, err)
                            : floe_txn_append_begin(import->txn, &row, err);
    floe_free(attributes);
    return s;
}
