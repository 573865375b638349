/* Puts files whose bytes the caller holds, whole or in pieces, or that the store has. */
#include "pack/path.h"
#include "table/attributes.h"
#include "txn/txn.h"
#include "util/hash.h"
#include "util/options.h"

#include <sys/stat.h>

/* A shorter file is gathered first, so that it shares a page with its neighbours. */
enum { STREAM_ABOVE = 1 << 20 };

static floe_status check_length(floe_view path, uint64_t length, floe_error *err) {
    if (length <= FLOE_FILE_MAX) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is past the limit of %" PRIu64 " bytes for a file",
                     floe_quote_view(path), FLOE_FILE_MAX);
}

static floe_status inherit(floe_txn *txn, const floe_entry *replaced, floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    FLOE_TRY(floe_txn_inherit_labels(txn, replaced, floe_view_of(""), &file->attributes, err));
    file->row.attributes = floe_buf_view(&file->attributes);
    file->inherits = false;
    return FLOE_OK;
}

static floe_status find_and_inherit(floe_txn *txn, floe_error *err) {
    floe_status s;
    do {
        const floe_entry *replaced;
        if (!(s = floe_txn_find(txn, txn->file.row.path, &replaced, err))) s = inherit(txn, replaced, err);
    } while (floe_txn_refresh_expired(txn, s));
    return s;
}

/* Labels that are to be the stored file's are left for later, unless a condition has found that file. */
static floe_status choose_labels(floe_txn *txn, const floe_put_options *options, const floe_entry *replaced,
                                 floe_error *err) {
    floe_view path = txn->file.row.path;
    txn->file.inherits = !options->attributes && !(options->flags & FLOE_PUT_IF_ABSENT);
    if (floe_dependencies_have(&txn->dependencies, FLOE_DEP_ANNOTATED))
        FLOE_TRY(floe_dependencies_note(&txn->dependencies, path, FLOE_DEP_OWN_CONTENT, NULL, err));
    if (options->attributes)
        return floe_dependencies_note(&txn->dependencies, path, FLOE_DEP_OWN_LABELS, NULL, err);
    if (options->if_checksum) {
        floe_status s = inherit(txn, replaced, err);
        return s == FLOE_EXPIRED && floe_txn_refresh_expired(txn, s) ? find_and_inherit(txn, err) : s;
    }
    /* An earlier change of the path matters only if it can have to do with labels. */
    if (!txn->file.inherits || (!txn->has_labels && !txn->dependencies.sorter)) return FLOE_OK;
    FLOE_TRY(floe_journal_find(&txn->file.earlier, path, err));
    return txn->file.earlier.at ? find_and_inherit(txn, err) : FLOE_OK;
}

/* Checks the arguments, and fills in the row but for its size and checksum. */
static floe_status describe(floe_txn *txn, const char *path, uint64_t length, const floe_put_options *given,
                            floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    floe_put_options options;
    FLOE_TRY(floe_options_take(&options, given, FLOE_PUT_IF_ABSENT, err));
    FLOE_TRY(floe_txn_check_open(txn, err));
    FLOE_TRY(floe_path_check(floe_view_of(path), err));
    FLOE_TRY(check_length(floe_view_of(path), length, err));
    if (options.flags & FLOE_PUT_IF_ABSENT && options.if_checksum)
        return floe_fail(err, FLOE_INVALID, "%s cannot be both absent and have a checksum", floe_quote(path));

    uint64_t mode = !options.mode           ? S_IFREG | 0644
                    : options.mode & S_IFMT ? options.mode
                                            : options.mode | S_IFREG;
    if (mode >> 12 != S_IFREG >> 12 && mode >> 12 != S_IFLNK >> 12)
        return floe_fail(err, FLOE_INVALID, "the mode %#" PRIo64 " of %s is not that of a file or a link",
                         mode, floe_quote(path));
    int64_t modified_us =
        options.modified_us ? *options.modified_us : floe_now_us(floe_store_env(txn->store));
    if (!floe_time_is_storable(modified_us))
        return floe_fail(err, FLOE_INVALID, "the time of %s is outside the years 1 to 9999",
                         floe_quote(path));
    floe_status s = floe_attributes_check(options.attributes, &file->attributes, err);
    if (s) return floe_wrap(err, s, "cannot put %s", floe_quote(path));
    FLOE_TRY(floe_txn_check_labels(txn, floe_view_of(path), floe_buf_view(&file->attributes), err));
    file->row = (floe_row){.path = floe_view_of(path),
                           .modified_us = modified_us,
                           .mode = (uint32_t)mode,
                           .attributes = floe_buf_view(&file->attributes),
                           .row_id = -1,
                           .updated_sequence_number = -1};

    floe_entry replaced = {0};
    floe_dependency condition = {options.if_checksum ? FLOE_DEP_CHECKSUM : FLOE_DEP_ABSENT,
                                 .file.checksum = options.if_checksum ? *options.if_checksum : 0};
    if (options.if_checksum || options.flags & FLOE_PUT_IF_ABSENT)
        FLOE_TRY(floe_txn_add_condition(txn, path, &condition, &replaced, err));
    return floe_txn_fail_if(txn, choose_labels(txn, &options, &replaced, err));
}

static floe_status append_whole(floe_txn *txn, floe_view content, floe_error *err) {
    floe_row *row = &txn->file.row;
    row->size = content.len;
    if (content.len <= FLOE_LARGE_FILE_ABOVE) row->checksum = floe_hash(content);
    FLOE_TRY(floe_txn_append(txn, row, content, err));
    return txn->file.inherits && txn->base->snapshot ? floe_txn_inherit_later(txn, row->path, err) : FLOE_OK;
}

floe_status floe_txn_put(floe_txn *txn, const char *path, floe_view content, const floe_put_options *options,
                         floe_error *err) {
    FLOE_TRY(describe(txn, path, content.len, options, err));
    return floe_txn_fail_if(txn, append_whole(txn, floe_view_at(content.data, content.len), err));
}

static floe_status start_streaming(floe_txn *txn, uint64_t size, floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    file->streaming = true;
    file->row.size = size;
    if (file->inherits) FLOE_TRY(find_and_inherit(txn, err));
    FLOE_TRY(floe_txn_append_begin(txn, &file->row, err));
    FLOE_TRY(floe_txn_append_piece(txn, floe_buf_view(&file->held), err));
    floe_buf_release(&file->held);
    return FLOE_OK;
}

static floe_status begin_pieces(floe_txn *txn, uint64_t length, floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    FLOE_TRY(floe_buf_set(&file->path, file->row.path, err));
    file->row.path = floe_buf_view(&file->path);
    file->promised = length;
    file->written = 0;
    file->streaming = false;
    floe_buf_clear(&file->held);
    txn->phase = FLOE_TXN_IN_FILE;
    return length != FLOE_UNKNOWN_LENGTH && length > STREAM_ABOVE ? start_streaming(txn, length, err)
                                                                  : FLOE_OK;
}

floe_status floe_txn_put_begin(floe_txn *txn, const char *path, uint64_t length,
                               const floe_put_options *options, floe_error *err) {
    FLOE_TRY(describe(txn, path, length == FLOE_UNKNOWN_LENGTH ? 0 : length, options, err));
    return floe_txn_fail_if(txn, begin_pieces(txn, length, err));
}

floe_status floe_txn_append_open(floe_txn *txn, const floe_row *row, floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    FLOE_TRY(floe_buf_set(&file->attributes, row->attributes, err));
    file->row = *row;
    file->row.attributes = floe_buf_view(&file->attributes);
    file->inherits = false;
    return begin_pieces(txn, row->size, err);
}

static floe_status check_in_file(floe_txn *txn, floe_error *err) {
    if (txn->phase == FLOE_TXN_IN_FILE && txn->fork_generation == floe_fork_generation()) return FLOE_OK;
    FLOE_TRY(floe_txn_check_open(txn, err));
    return floe_fail(err, FLOE_INVALID, "no file has been begun");
}

static floe_status wrong_length(const floe_txn_open_file *file, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "%s was to have %" PRIu64 " bytes, but got %" PRIu64,
                     floe_quote_view(file->row.path), file->promised, file->written);
}

static floe_status write_piece(floe_txn *txn, floe_view piece, floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    file->written += piece.len;
    if (file->written > file->promised) return wrong_length(file, err);
    FLOE_TRY(check_length(file->row.path, file->written, err));
    if (!file->streaming && file->written > FLOE_LARGE_FILE_ABOVE)
        FLOE_TRY(start_streaming(txn, file->written, err));
    if (file->streaming) return floe_txn_append_piece(txn, piece, err);
    floe_buf_view_append(&file->held, piece);
    return floe_buf_status(&file->held, err);
}

floe_status floe_txn_put_write(floe_txn *txn, floe_view piece, floe_error *err) {
    FLOE_TRY(check_in_file(txn, err));
    return floe_txn_fail_if(txn, write_piece(txn, floe_view_at(piece.data, piece.len), err));
}

floe_status floe_txn_put_end(floe_txn *txn, floe_error *err) {
    floe_txn_open_file *file = &txn->file;
    FLOE_TRY(check_in_file(txn, err));
    txn->phase = FLOE_TXN_OPEN;
    if (file->promised != FLOE_UNKNOWN_LENGTH && file->written != file->promised)
        return floe_txn_fail_if(txn, wrong_length(file, err));
    return floe_txn_fail_if(txn, file->streaming ? floe_txn_append_end(txn, err)
                                                 : append_whole(txn, floe_buf_view(&file->held), err));
}

/* ---- The bytes of an entry ---- */

/* Gives the base's file at the entry's path, if it is that entry in all that a reader can tell. */
static floe_status find_unchanged(floe_txn *txn, const floe_entry *entry, floe_entry *out, floe_error *err) {
    const floe_entry *stored;
    floe_buf labels = {0}, stored_labels = {0};
    FLOE_TRY(floe_path_check(floe_view_of(entry->path), err));
    FLOE_TRY(floe_txn_find_stored(txn, floe_view_of(entry->path), &stored, err));
    bool same = stored && floe_entries_alike(stored, entry);
    floe_status s = FLOE_OK;
    if (same) *out = *stored;
    out->path = entry->path;
    if (same && !floe_entries_same_row(out, entry)) {
        if (!(s = floe_txn_read_labels(txn, entry, &labels, err)))
            s = floe_txn_read_labels(txn, out, &stored_labels, err);
        same = floe_view_equal(floe_buf_view(&labels), floe_buf_view(&stored_labels));
    }
    floe_buf_release(&labels);
    floe_buf_release(&stored_labels);
    if (s || same) return s;
    return floe_fail(err, FLOE_CONFLICT, "%s has changed since it was read", floe_quote(entry->path));
}

static floe_status move_stored(floe_txn *txn, const floe_entry *file, int64_t row_id, floe_error *err) {
    floe_view source = floe_view_of(file->path);
    const floe_entry *shown;
    FLOE_TRY(floe_txn_find(txn, source, &shown, err));
    if (shown && floe_entries_same_row(shown, file))
        FLOE_TRY(floe_packer_point(&txn->packer, source, NULL, err));
    FLOE_TRY(floe_dependencies_note(&txn->dependencies, source, FLOE_DEP_MOVED, file, err));
    if (!floe_bitmap_contains(txn->row_ids.ids, row_id)) txn->file.row.row_id = row_id;
    return floe_txn_append_row(txn, &txn->file.row, file, err);
}

static floe_status put_entry(floe_txn *txn, const char *path, const floe_entry *entry,
                             floe_put_options options, floe_buf *labels, floe_error *err) {
    bool moves = options.flags & FLOE_PUT_MOVE;
    floe_entry file = *entry;
    int64_t row_id = -1;
    if (entry->flags & FLOE_ENTRY_FORMAT_1)
        return floe_fail(err, FLOE_EXPIRED, "the entry of %s is from before the store's upgrade",
                         floe_quote(entry->path));
    if (moves) FLOE_TRY(find_unchanged(txn, entry, &file, err));
    if (moves) FLOE_TRY(floe_txn_read_row_id(txn, &file, &row_id, err));
    if (!options.attributes) {
        FLOE_TRY(floe_txn_read_labels(txn, &file, labels, err));
        options.attributes = labels->len ? floe_buf_string(labels) : "{}";
    }
    if (!options.modified_us) options.modified_us = &file.modified_us;
    if (!options.mode) options.mode = file.mode;
    options.flags &= ~(uint64_t)FLOE_PUT_MOVE;
    options.size = sizeof options;
    FLOE_TRY(describe(txn, path, file.size, &options, err));
    if (moves) return floe_txn_fail_if(txn, move_stored(txn, &file, row_id, err));
    txn->packer.refers_to_unseen = true;
    return floe_txn_fail_if(txn, floe_txn_append_reference(txn, &txn->file.row, &file, false, err));
}

floe_status floe_txn_put_entry(floe_txn *txn, const char *path, const floe_entry *entry,
                               const floe_put_options *given, floe_error *err) {
    floe_put_options options;
    floe_buf labels = {0};
    FLOE_TRY(floe_options_take(&options, given, FLOE_PUT_IF_ABSENT | FLOE_PUT_MOVE, err));
    FLOE_TRY(floe_txn_check_open(txn, err));
    floe_status s = put_entry(txn, path, entry, options, &labels, err);
    floe_buf_release(&labels);
    return s;
}
