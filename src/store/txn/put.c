/* Puts files that the caller holds, whole or in pieces. */
#include "store/attributes.h"
#include "store/path.h"
#include "store/txn/txn.h"
#include "util/hash.h"

#include <sys/stat.h>

/* A shorter file is gathered first, so that it shares a page with its neighbours. */
enum { STREAM_ABOVE = 1 << 20 };

static floe_status check_length(floe_view path, uint64_t length, floe_error *err) {
    if (length <= FLOE_FILE_MAX) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is past the limit of %" PRIu64 " bytes for a file",
                     floe_quote_view(path), FLOE_FILE_MAX);
}

/* Checks the arguments, and fills in the row but for its size and checksum. */
static floe_status describe(floe_txn *txn, const char *path, const floe_put_options *given, floe_error *err) {
    floe_txn_piecemeal *file = &txn->file;
    floe_put_options options;
    floe_sized_copy(&options, given);
    FLOE_TRY(floe_txn_ready(txn, err));
    FLOE_TRY(floe_path_check(floe_view_of(path), err));

    uint64_t mode = !options.mode           ? S_IFREG | 0644
                    : options.mode & S_IFMT ? options.mode
                                            : options.mode | S_IFREG;
    if (mode >> 12 != S_IFREG >> 12 && mode >> 12 != S_IFLNK >> 12)
        return floe_fail(err, FLOE_INVALID, "the mode %#" PRIo64 " of %s is not that of a file or a link",
                         mode, floe_quote(path));
    int64_t modified_us = options.modified_us ? *options.modified_us : floe_now_us(&txn->store->tuning.world);
    if (!floe_time_is_storable(modified_us))
        return floe_fail(err, FLOE_INVALID, "the time of %s is outside the years 1 to 9999",
                         floe_quote(path));
    floe_status s = floe_attributes_check(options.attributes, &file->attributes, err);
    if (s) return floe_wrap(err, s, "cannot put %s", floe_quote(path));
    file->row = (floe_pack_row){.path = floe_view_of(path),
                                .modified_us = modified_us,
                                .mode = (uint32_t)mode,
                                .attributes = floe_buf_view(&file->attributes),
                                .row_id = -1,
                                .updated_sequence_number = -1};
    return FLOE_OK;
}

static floe_status append_whole(floe_txn *txn, floe_view content, floe_error *err) {
    floe_pack_row *row = &txn->file.row;
    row->size = content.len;
    if (content.len <= FLOE_LARGE_FILE_ABOVE) row->checksum = floe_hash(content);
    return floe_txn_append(txn, row, content, err);
}

floe_status floe_txn_put(floe_txn *txn, const char *path, floe_view content, const floe_put_options *options,
                         floe_error *err) {
    FLOE_TRY(describe(txn, path, options, err));
    FLOE_TRY(check_length(txn->file.row.path, content.len, err));
    return floe_txn_settle(txn, append_whole(txn, floe_view_at(content.data, content.len), err));
}

static floe_status start_streaming(floe_txn *txn, uint64_t size, floe_error *err) {
    floe_txn_piecemeal *file = &txn->file;
    file->streaming = true;
    file->row.size = size;
    FLOE_TRY(floe_txn_append_begin(txn, &file->row, err));
    FLOE_TRY(floe_txn_append_piece(txn, floe_buf_view(&file->held), err));
    floe_buf_release(&file->held);
    return FLOE_OK;
}

floe_status floe_txn_put_begin(floe_txn *txn, const char *path, uint64_t length,
                               const floe_put_options *options, floe_error *err) {
    floe_txn_piecemeal *file = &txn->file;
    bool known = length != FLOE_UNKNOWN_LENGTH;
    FLOE_TRY(describe(txn, path, options, err));
    FLOE_TRY(check_length(file->row.path, known ? length : 0, err));
    FLOE_TRY(floe_buf_set(&file->path, file->row.path, err));
    file->row.path = floe_buf_view(&file->path);
    file->promised = length;
    file->written = 0;
    file->streaming = false;
    floe_buf_clear(&file->held);
    txn->phase = FLOE_TXN_IN_FILE;
    return known && length > STREAM_ABOVE ? floe_txn_settle(txn, start_streaming(txn, length, err)) : FLOE_OK;
}

static floe_status check_in_file(floe_txn *txn, floe_error *err) {
    if (txn->phase == FLOE_TXN_IN_FILE && txn->fork_generation == floe_fork_generation()) return FLOE_OK;
    FLOE_TRY(floe_txn_ready(txn, err));
    return floe_fail(err, FLOE_INVALID, "no file has been begun");
}

static floe_status wrong_length(const floe_txn_piecemeal *file, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "%s was to have %" PRIu64 " bytes, but got %" PRIu64,
                     floe_quote_view(file->row.path), file->promised, file->written);
}

static floe_status write_piece(floe_txn *txn, floe_view piece, floe_error *err) {
    floe_txn_piecemeal *file = &txn->file;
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
    return floe_txn_settle(txn, write_piece(txn, floe_view_at(piece.data, piece.len), err));
}

floe_status floe_txn_put_end(floe_txn *txn, floe_error *err) {
    floe_txn_piecemeal *file = &txn->file;
    FLOE_TRY(check_in_file(txn, err));
    txn->phase = FLOE_TXN_OPEN;
    if (file->promised != FLOE_UNKNOWN_LENGTH && file->written != file->promised)
        return floe_txn_settle(txn, wrong_length(file, err));
    return floe_txn_settle(txn, file->streaming ? floe_txn_append_end(txn, err)
                                                : append_whole(txn, floe_buf_view(&file->held), err));
}
