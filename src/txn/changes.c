/* Finds files as a transaction sees them, and makes its changes. Puts, deletes and imports build on this. */
#include "txn/txn.h"

floe_status floe_txn_prepare_overlay(floe_txn *txn, floe_error *err) {
    FLOE_TRY(floe_txn_inherit_pending(txn, err));
    return floe_txn_open_overlay(txn, err);
}

floe_status floe_txn_seek(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    floe_status s;
    do {
        if (!(s = floe_txn_prepare_overlay(txn, err)))
            s = floe_overlay_seek(&txn->overlay, path, 0, out, err);
    } while (floe_txn_refresh_expired(txn, s));
    return s;
}

floe_status floe_txn_find(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    floe_status s;
    do {
        if (!(s = floe_txn_prepare_overlay(txn, err))) s = floe_overlay_find(&txn->overlay, path, out, err);
    } while (floe_txn_refresh_expired(txn, s));
    return s;
}

floe_status floe_txn_find_stored(floe_txn *txn, floe_view path, const floe_entry **out, floe_error *err) {
    floe_status s;
    do {
        if (!(s = floe_txn_prepare_overlay(txn, err)))
            s = floe_overlay_find_below(&txn->overlay, path, out, err);
    } while (floe_txn_refresh_expired(txn, s));
    return s;
}

floe_status floe_txn_find_source(floe_txn *txn, floe_view path, const floe_entry **out, bool *stored,
                                 floe_error *err) {
    FLOE_TRY(floe_txn_find(txn, path, out, err));
    *stored = *out ? !floe_txn_owns(txn, *out) : !txn->overlay.changes.at;
    if (*stored || !*out || !floe_dependencies_have(&txn->dependencies, FLOE_DEP_ANNOTATED)) return FLOE_OK;
    const floe_entry own = **out, *below;
    FLOE_TRY(floe_txn_find_stored(txn, path, &below, err));
    *stored = below && floe_entries_alike(&own, below);
    return floe_txn_find(txn, path, out, err);
}

floe_status floe_txn_look_ahead(floe_txn *txn, const char *const *paths, size_t count, floe_error *err) {
    floe_status s = floe_txn_prepare_overlay(txn, err);
    if (!s && count) s = floe_finder_look_ahead(txn->overlay.finder, paths, count, 0, err);
    return floe_txn_refresh_expired(txn, s) ? FLOE_OK : s;
}

/* Pending puts get their labels while their listing is still open. */
static floe_status before_row(floe_txn *txn, const floe_row *row, floe_error *err) {
    const floe_listing_writer *listing = txn->packer.listing.writer;
    txn->has_labels |= row->attributes.len > 0;
    bool fills_listing = txn->pending.count && !floe_listing_writer_has_room(listing, row);
    return fills_listing ? floe_txn_inherit_pending(txn, err) : FLOE_OK;
}

floe_status floe_txn_append(floe_txn *txn, const floe_row *row, floe_view content, floe_error *err) {
    FLOE_TRY(before_row(txn, row, err));
    return floe_packer_add(&txn->packer, row, content, err);
}

floe_status floe_txn_append_begin(floe_txn *txn, const floe_row *row, floe_error *err) {
    FLOE_TRY(before_row(txn, row, err));
    return floe_packer_begin(&txn->packer, row, err);
}

floe_status floe_txn_append_piece(floe_txn *txn, floe_view piece, floe_error *err) {
    return floe_packer_write(&txn->packer, piece, err);
}

floe_status floe_txn_append_end(floe_txn *txn, floe_error *err) { return floe_packer_end(&txn->packer, err); }

floe_status floe_txn_append_row(floe_txn *txn, const floe_row *row, const floe_entry *file, floe_error *err) {
    FLOE_TRY(before_row(txn, row, err));
    FLOE_TRY(floe_txn_keep_row_id(txn, row->row_id, err));
    return floe_packer_refer(&txn->packer, row, file, err);
}

floe_status floe_txn_note_source(floe_txn *txn, const floe_entry *file, floe_error *err) {
    if (!*file->path || floe_txn_owns(txn, file) || floe_txn_wrote_content(txn, file)) return FLOE_OK;
    return floe_dependencies_note(&txn->dependencies, floe_view_of(file->path), FLOE_DEP_SOURCE, file, err);
}

floe_status floe_txn_append_reference(floe_txn *txn, const floe_row *row, const floe_entry *file,
                                      bool same_file, floe_error *err) {
    floe_entry bytes = *file; /* it may be lent by the overlay */
    floe_row own = *row;
    own.row_id = own.updated_sequence_number = -1;
    FLOE_TRY(floe_txn_note_source(txn, file, err));
    if (same_file) FLOE_TRY(floe_txn_read_row_id(txn, file, &own.row_id, err));
    return floe_txn_append_row(txn, &own, &bytes, err);
}

floe_status floe_txn_replace_unchanged(floe_txn *txn, floe_view path, floe_error *err) {
    const floe_entry *replaced;
    FLOE_TRY(floe_txn_find_stored(txn, path, &replaced, err));
    return floe_txn_replace_found(txn, path, replaced, err);
}

floe_status floe_txn_replace_found(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err) {
    FLOE_TRY(floe_dependencies_note(&txn->dependencies, path, FLOE_DEP_UNCHANGED, stored, err));
    return floe_dependencies_note(&txn->dependencies, path, FLOE_DEP_OWN_LABELS, NULL, err);
}

floe_status floe_txn_rely_on(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err) {
    return floe_dependencies_note(&txn->dependencies, path, stored ? FLOE_DEP_CONTENT : FLOE_DEP_ABSENT,
                                  stored, err);
}

floe_status floe_txn_remove(floe_txn *txn, floe_view path, floe_error *err) {
    const floe_entry *file;
    bool stored;
    FLOE_TRY(floe_txn_find_source(txn, path, &file, &stored, err));
    if (stored && file && floe_txn_owns(txn, file)) FLOE_TRY(floe_txn_find_stored(txn, path, &file, err));
    FLOE_TRY(floe_dependencies_note(&txn->dependencies, path, stored ? FLOE_DEP_REMOVED : FLOE_DEP_OWN_LABELS,
                                    stored ? file : NULL, err));
    return floe_packer_point(&txn->packer, path, NULL, err);
}

/* If the file's row id has gone to another path with a move, it comes back as a copy. */
floe_status floe_txn_point(floe_txn *txn, floe_view path, const floe_entry *row, floe_error *err) {
    txn->has_labels |= floe_entry_has_labels(row);
    if (floe_txn_owns(txn, row) || !floe_dependencies_have(&txn->dependencies, FLOE_DEP_MOVED))
        return floe_packer_point(&txn->packer, path, row, err);
    floe_buf labels = {0};
    floe_status s = floe_txn_read_labels(txn, row, &labels, err);
    floe_row copy = {path,
                     .modified_us = row->modified_us,
                     .mode = row->mode,
                     .attributes = floe_buf_view(&labels),
                     .row_id = -1,
                     .updated_sequence_number = -1};
    if (!s) s = floe_packer_refer(&txn->packer, &copy, row, err);
    floe_buf_release(&labels);
    return s;
}

floe_status floe_txn_keep(floe_txn *txn, floe_view path, const floe_entry *stored, floe_error *err) {
    const floe_entry *seen;
    bool depends = !floe_txn_owns(txn, stored);
    txn->skipped++;
    if (!depends) FLOE_TRY(floe_txn_find_source(txn, path, &seen, &depends, err));
    if (depends) FLOE_TRY(floe_dependencies_note(&txn->dependencies, path, FLOE_DEP_CONTENT, stored, err));
    FLOE_TRY(floe_txn_prepare_overlay(txn, err));
    FLOE_TRY(floe_journal_find(&txn->overlay.changes, path, err));
    const floe_journal_record *own = txn->overlay.changes.at;
    if (!own || (own->file && floe_entries_same_row(own->file, stored))) return FLOE_OK;
    return floe_txn_point(txn, path, stored, err);
}
