/* Blocks of a stream, and libarchive's callbacks for them. */
#include "window.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd_errors.h>

enum { BLOCK_BYTES = 256 << 10, HISTORY_BYTES = 68 << 10 };

static void fill(floe_window *w) {
    if (!w->data && !(w->data = malloc(HISTORY_BYTES + BLOCK_BYTES))) {
        w->failure.status = floe_no_memory(&w->failure);
        w->ended = true;
        return;
    }
    size_t kept = !w->keeps_history ? 0 : w->length < HISTORY_BYTES ? w->length : HISTORY_BYTES, got = 0;
    memmove(w->data, w->data + w->length - kept, kept);
    w->start += w->length - kept;
    w->failure.status =
        w->input.read(w->input.self, w->start + kept, w->data + kept, BLOCK_BYTES, &got, &w->failure);
    w->used = kept;
    w->length = kept + got;
    w->ended = w->failure.status || got < BLOCK_BYTES;
}

floe_view floe_window_peek(floe_window *w) {
    if (w->used == w->length && !w->ended) fill(w);
    if (w->used < w->length) return (floe_view){w->data + w->used, w->length - w->used};
    w->starved = true;
    return (floe_view){(const uint8_t *)"", 0};
}

floe_view floe_window_take(floe_window *w) {
    floe_view block = floe_window_peek(w);
    w->used = w->length;
    return block;
}

void floe_window_seek(floe_window *w, uint64_t offset) {
    if (offset >= w->start && offset - w->start <= w->length) {
        w->used = (size_t)(offset - w->start);
    } else {
        w->start = offset;
        w->length = w->used = 0;
        w->ended = w->failure.status;
    }
    w->starved = false;
}

floe_status floe_window_copy(const floe_window *w, uint64_t offset, void *data, size_t length,
                             floe_error *err) {
    if (offset > w->input.length || length > w->input.length - offset)
        return floe_archive_cut_at(w->input.length, err);
    if (w->length && offset >= w->start && offset + length <= w->start + w->length) {
        memcpy(data, w->data + (offset - w->start), length);
        return FLOE_OK;
    }
    size_t got;
    floe_status s = w->input.read(w->input.self, offset, data, length, &got, err);
    return s || got == length ? s : floe_archive_cut_at(offset + got, err);
}

floe_status floe_window_status(const floe_window *w, floe_error *err) {
    if (!w->starved || !w->failure.status) return FLOE_OK;
    if (err) *err = w->failure;
    return w->failure.status;
}

static la_ssize_t on_read(struct archive *archive, void *self, const void **data) {
    (void)archive;
    floe_view block = floe_window_take(self);
    *data = block.data;
    return floe_window_status(self, NULL) ? ARCHIVE_FATAL : (la_ssize_t)block.len;
}

static la_int64_t on_seek(struct archive *archive, void *self, la_int64_t offset, int whence) {
    (void)archive;
    floe_window *w = self;
    uint64_t from = whence == SEEK_SET ? 0 : whence == SEEK_END ? w->input.length : w->start + w->used;
    uint64_t to = from + (uint64_t)offset;
    if (to > w->input.length) return ARCHIVE_FATAL;
    floe_window_seek(w, to);
    return (la_int64_t)to;
}

floe_status floe_window_feed(floe_window *w, struct archive *archive, bool seekable, floe_error *err) {
    archive_read_set_read_callback(archive, on_read);
    if (seekable) archive_read_set_seek_callback(archive, on_seek);
    bool failed = archive_read_set_callback_data(archive, w) || archive_read_open1(archive);
    return failed ? floe_window_explain(w, archive, err) : FLOE_OK;
}

floe_status floe_archive_cut_at(uint64_t offset, floe_error *err) {
    return floe_error_set(err, FLOE_CORRUPT, "the archive is cut short at byte %" PRIu64, offset);
}

floe_status floe_archive_too_greedy(const char *tool, floe_error *err) {
    return floe_error_set(
        err, FLOE_UNSUPPORTED,
        "its compression needs more memory than the limit of %d bytes: decompress it with %s first",
        FLOE_DICTIONARY_MAX, tool);
}

floe_status floe_window_explain(const floe_window *w, struct archive *archive, floe_error *err) {
    const char *cause = archive_error_string(archive);
    FLOE_TRY(floe_window_status(w, err));
    if (archive_errno(archive) == ENOMEM) return floe_no_memory(err);
    if (w->starved) return floe_archive_cut(w, err);
    if (cause && strstr(cause, ZSTD_getErrorString(ZSTD_error_frameParameter_windowTooLarge)))
        return floe_archive_too_greedy(archive_format(archive) == ARCHIVE_FORMAT_ZIP ? "7z" : "zstd", err);
    if (cause && strstr(cause, "deflation-64"))
        return floe_error_set(
            err, FLOE_UNSUPPORTED,
            "it is compressed with Deflate64, which libarchive cannot read: unpack the archive "
            "with unzip or 7z, and add the folder");
    if (cause &&
        (strcasestr(cause, "unsupported") || strstr(cause, "not supported") || strstr(cause, "codec ID")))
        return floe_error_set(err, FLOE_UNSUPPORTED, "%.200s: unpack the archive with 7z, and add the folder",
                              cause);
    return floe_error_set(err, FLOE_CORRUPT, "the archive is damaged before byte %" PRId64 ": %.*s",
                          (int64_t)archive_filter_bytes(archive, -1), cause ? (int)strcspn(cause, "\n") : 40,
                          cause ? cause : "it cannot be decoded");
}
