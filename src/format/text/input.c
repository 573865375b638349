/* Reads a descriptor piece by piece, through zlib or libzstd where its first bytes ask for that. */
#include "format/text/input.h"

#include "util/env.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { PIECE = 32 << 10, POLL_MS = 100, GZIP_ONLY = 16 };
/* What a compressed text may give: so many times the bytes read, and so many more. */
enum { MOST_RATIO = 250, SPARE_BYTES = 64 << 20 };

static floe_status check_interrupt(const floe_text_options *options, floe_error *err) {
    floe_env env = {.interrupted = options->interrupted, .interrupted_context = options->context};
    return floe_check_interrupt(&env, err);
}

static floe_status read_piece(floe_text_input *in, const floe_text_options *options, floe_buf *to,
                              floe_error *err) {
    if (!floe_buf_reserve(to, PIECE)) return floe_no_memory(err);
    for (size_t end = to->len + PIECE; to->len < end && !in->read_all;) {
        FLOE_TRY(check_interrupt(options, err));
        /* A read could sleep through a wish to stop. */
        if (in->descriptor >= 0 && !poll(&(struct pollfd){in->descriptor, POLLIN, 0}, 1, POLL_MS)) continue;
        FLOE_TRY(check_interrupt(options, err));
        ssize_t n = read(in->descriptor, to->data + to->len, end - to->len);
        if (n < 0 && errno != EINTR && errno != EAGAIN)
            return floe_fail_errno(err, errno, "cannot read %.200s", options->name);
        if (n > 0) to->len += (size_t)n;
        in->read_all = !n;
    }
    return FLOE_OK;
}

static floe_status choose_kind(floe_text_input *in, floe_error *err) {
    floe_view start = floe_buf_view(&in->packed);
    in->kind = FLOE_INPUT_PLAIN;
    if (floe_view_starts(start, floe_view_of("\x1f\x8b"))) {
        in->kind = FLOE_INPUT_GZIP;
        if (inflateInit2(&in->gzip, MAX_WBITS + GZIP_ONLY)) return floe_no_memory(err);
    } else if (floe_view_starts(start, floe_view_of("\x28\xb5\x2f\xfd")) ||
               floe_view_starts(start, floe_view_of("\x50\x2a\x4d\x18"))) { /* pzstd's skippable frame */
        in->kind = FLOE_INPUT_ZSTD;
        if (!(in->zstd = ZSTD_createDCtx())) return floe_no_memory(err);
    }
    return FLOE_OK;
}

/* The two decoders take what they can of `from`, and set `*flaw` if it is damaged. */
static floe_status decode_gzip(floe_text_input *in, ZSTD_inBuffer *from, ZSTD_outBuffer *to,
                               const char **flaw, floe_error *err) {
    z_stream *z = &in->gzip;
    if (in->between_frames) inflateReset(z);
    z->next_in = (Bytef *)from->src + from->pos;
    z->avail_in = (uInt)(from->size - from->pos);
    z->next_out = (Bytef *)to->dst + to->pos;
    z->avail_out = (uInt)(to->size - to->pos);
    int result = inflate(z, Z_NO_FLUSH);
    from->pos = from->size - z->avail_in;
    to->pos = to->size - z->avail_out;
    if (result == Z_MEM_ERROR) return floe_no_memory(err);
    in->between_frames = result == Z_STREAM_END;
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        *flaw = z->msg ? z->msg : "bad data";
    return FLOE_OK;
}

static floe_status decode_zstd(floe_text_input *in, ZSTD_inBuffer *from, ZSTD_outBuffer *to,
                               const char **flaw, floe_error *err) {
    size_t result = ZSTD_decompressStream(in->zstd, to, from);
    in->between_frames = !result;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return floe_no_memory(err);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        *flaw = "its window is past the limit of 128 MiB, so decompress it into a pipe";
    else if (ZSTD_isError(result))
        *flaw = ZSTD_getErrorName(result);
    return FLOE_OK;
}

static floe_status decode_some(floe_text_input *in, const floe_text_options *options, ZSTD_outBuffer *to,
                               floe_error *err) {
    if (in->at == in->packed.len) {
        in->at = in->packed.len = 0;
        FLOE_TRY(read_piece(in, options, &in->packed, err));
    }
    if ((in->ended = !in->packed.len && in->between_frames)) return FLOE_OK;
    ZSTD_inBuffer from = {in->packed.data, in->packed.len, in->at};
    size_t before = to->pos;
    const char *flaw = NULL;
    FLOE_TRY((in->zstd ? decode_zstd : decode_gzip)(in, &from, to, &flaw, err));
    in->packed_bytes += from.pos - in->at;
    in->plain_bytes += to->pos - before;
    in->at = from.pos;
    if (!flaw && !in->packed.len && to->pos == before && !in->between_frames) flaw = "it is cut short";
    if (flaw)
        return floe_fail(err, FLOE_INVALID, "cannot decompress %.200s as %s at byte %" PRIu64 ": %s",
                         options->name, in->zstd ? "zstd" : "gzip", in->packed_bytes, flaw);
    if (in->plain_bytes <= SPARE_BYTES + MOST_RATIO * in->packed_bytes) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID,
                     "the first %" PRIu64 " bytes of %.200s decompress past the limit of %d times their size "
                     "and %d MiB more: if that is meant, decompress it into a pipe",
                     in->packed_bytes, options->name, MOST_RATIO, SPARE_BYTES >> 20);
}

floe_status floe_text_input_read(floe_text_input *in, const floe_text_options *options, floe_buf *to,
                                 floe_error *err) {
    bool is_first = in->kind == FLOE_INPUT_UNDECIDED;
    if (is_first) {
        FLOE_TRY(read_piece(in, options, &in->packed, err));
        FLOE_TRY(choose_kind(in, err));
    }
    if (in->kind == FLOE_INPUT_PLAIN) {
        if (is_first)
            floe_buf_view_append(to, floe_buf_view(&in->packed));
        else
            FLOE_TRY(read_piece(in, options, to, err));
        in->ended = in->read_all;
        return floe_buf_status(to, err);
    }
    FLOE_TRY(check_interrupt(options, err));
    if (!floe_buf_reserve(to, PIECE)) return floe_no_memory(err);
    ZSTD_outBuffer room = {to->data + to->len, PIECE, 0};
    while (room.pos < room.size && !in->ended) FLOE_TRY(decode_some(in, options, &room, err));
    to->len += room.pos;
    return FLOE_OK;
}

void floe_text_input_release(floe_text_input *in) {
    inflateEnd(&in->gzip);
    ZSTD_freeDCtx(in->zstd);
    floe_buf_release(&in->packed);
}
