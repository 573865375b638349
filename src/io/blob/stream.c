/* Reading a blob in order. Both loops go a unit at a time, so hashing overlaps the requests in flight. */
#include "io/blob/stream.h"

#include "io/blob/policy.h"
#include "util/source.h"

/* How far ahead of the reader requests into its own memory are started. */
enum { DIRECT_AHEAD = 16 * FLOE_REQUEST_MAX };

void floe_stream_init(floe_stream *stream, floe_origin *origin, uint64_t cap) {
    *stream =
        (floe_stream){.window = {.origin = origin, .holder = {.budget = origin->options.budget}}, .cap = cap};
    floe_holder_leave(&stream->window.holder);
}

void floe_stream_release(floe_stream *stream) {
    floe_holder_enter(&stream->window.holder);
    floe_window_reset(&stream->window, 0);
    floe_holder_release(&stream->window.holder);
    floe_verifier_release(&stream->verifier);
}

static void move_window(floe_stream *stream, uint64_t position) {
    floe_window_reset(&stream->window, position);
    floe_verifier_moved(&stream->verifier, position);
    stream->run = 0;
}

static void lose_window(floe_stream *stream, uint64_t position) {
    floe_window_reset(&stream->window, position);
    floe_verifier_lost(&stream->verifier, stream->window.origin, position);
    stream->run = 0;
}

/* Reading ahead is optional: whatever stops it shows again when the bytes are needed. */
static bool read_ahead(floe_stream *stream, uint64_t length) {
    floe_window *window = &stream->window;
    if (!length || window->held + length > stream->cap) return false;
    uint64_t granted = floe_holder_charge(&window->holder, (length + 1) / 2, length);
    if (!granted || floe_window_extend(window, granted, NULL, granted, NULL)) return false;
    window->last->early = true;
    return true;
}

/* ---- Into the caller's memory ---- */

typedef struct {
    uint64_t offset, end;
    uint8_t *data;
    uint64_t direct_from; /* from here to `end`, requests go straight to `data` */
} call;

static floe_reading reading_of(const floe_stream *stream, const call *c) {
    return (floe_reading){.size = stream->window.origin->options.length,
                          .cap = stream->cap,
                          .run = stream->run,
                          .needed = c->end,
                          .requested = stream->window.end};
}

/* Requests into the buffer what a call lacks, or else leaves it to be read directly. */
static floe_status buffer_missing(floe_stream *stream, call *c, floe_error *err) {
    floe_window *window = &stream->window;
    if (window->end >= c->end) return FLOE_OK;
    floe_reading reading = reading_of(stream, c);
    uint64_t granted = 0;
    if (!floe_policy_direct(&reading)) {
        uint64_t length = floe_policy_buffered(&reading);
        if (window->held + length > stream->cap || c->offset > FLOE_BLOB_CHUNK_BYTES)
            floe_window_trim(window, c->offset);
        granted = floe_holder_charge(&window->holder, c->end - window->end, length);
    }
    if (granted) return floe_window_extend(window, granted, NULL, granted, err);
    c->direct_from = window->end;
    return FLOE_OK;
}

static floe_status keep_filled(floe_stream *stream, const call *c, uint64_t stop, floe_error *err) {
    floe_window *window = &stream->window;
    while (window->end < floe_min(c->end, stop + DIRECT_AHEAD)) {
        uint64_t length = floe_policy_split(c->end - c->direct_from, window->end, c->end, UINT64_MAX);
        FLOE_TRY(floe_window_extend(window, length, c->data + (window->end - c->offset), 0, err));
    }
    while (window->end >= c->end) {
        floe_reading reading = reading_of(stream, c);
        if (!read_ahead(stream, floe_policy_buffered(&reading))) break;
    }
    return FLOE_OK;
}

/* The window never keeps the caller's memory, nor drained bytes past its cap. */
static void release_drained(floe_stream *stream, const call *c, uint64_t position) {
    floe_window *window = &stream->window;
    bool all = position > c->direct_from || window->held > stream->cap;
    floe_window_trim(window,
                     all ? position : floe_policy_keep_from(position, window->origin->options.length));
}

static floe_status serve(floe_stream *stream, call *c, floe_error *err) {
    floe_window *window = &stream->window;
    FLOE_TRY(buffer_missing(stream, c, err));
    for (uint64_t at = c->offset; at < c->end;) {
        uint64_t stop = floe_min(floe_origin_unit(window->origin, at).end, c->end);
        FLOE_TRY(keep_filled(stream, c, stop, err));
        FLOE_TRY(floe_verifier_admit(&stream->verifier, window, at, stop, err));
        while (at < floe_min(stop, c->direct_from)) {
            floe_view bytes = floe_window_view(window, at, stop);
            memcpy(c->data + (at - c->offset), bytes.data, bytes.len);
            at += bytes.len;
        }
        release_drained(stream, c, at = stop);
    }
    return FLOE_OK;
}

floe_status floe_stream_read(floe_stream *stream, uint64_t offset, size_t length, uint8_t *data,
                             floe_error *err) {
    floe_window *window = &stream->window;
    if (stream->verifier.damaged.end)
        return floe_origin_damaged(window->origin, stream->verifier.damaged, err);
    if (!length) return FLOE_OK;
    bool emptied = floe_holder_enter(&window->holder);
    if (offset < window->start || offset > window->end)
        move_window(stream, offset);
    else if (emptied)
        lose_window(stream, offset);
    call c = {.offset = offset, .end = offset + length, .data = data, .direct_from = offset + length};
    floe_status s = serve(stream, &c, err);
    if (s)
        lose_window(stream, offset);
    else
        stream->run += length;
    floe_holder_leave(&window->holder);
    return s;
}

/* ---- Into a sink ---- */

/* Requests up to `stop` whatever the budget says, since a unit must be whole to be checked, and then on. */
static floe_status fill_for_copy(floe_stream *stream, uint64_t total, uint64_t stop, uint64_t end,
                                 floe_error *err) {
    floe_window *window = &stream->window;
    while (window->end < end) {
        uint64_t length = floe_policy_split(total, window->end, end, stream->cap);
        if (window->end < stop)
            FLOE_TRY(floe_window_extend(window, length, NULL,
                                        floe_holder_charge(&window->holder, length, length), err));
        else if (!read_ahead(stream, length))
            break;
    }
    return FLOE_OK;
}

static floe_status pour(floe_stream *stream, uint64_t offset, uint64_t end, floe_sink sink, floe_error *err) {
    floe_window *window = &stream->window;
    for (uint64_t at = offset; at < end;) {
        floe_unit unit = floe_origin_unit(window->origin, at);
        uint64_t stop = floe_min(unit.end, end);
        if (unit.end - unit.start > FLOE_REQUEST_MAX) stop = floe_min(stop, at + FLOE_BLOB_CHUNK_BYTES);
        FLOE_TRY(fill_for_copy(stream, end - offset, stop, end, err));
        FLOE_TRY(floe_verifier_admit(&stream->verifier, window, at, stop, err));
        while (at < stop) {
            floe_view bytes = floe_window_view(window, at, stop);
            FLOE_TRY(floe_sink_write(sink, bytes, err));
            at += bytes.len;
        }
        floe_window_trim(window, at);
    }
    return FLOE_OK;
}

floe_status floe_stream_copy(floe_stream *stream, uint64_t offset, uint64_t length, floe_sink sink,
                             floe_error *err) {
    floe_holder_enter(&stream->window.holder);
    move_window(stream, offset);
    floe_status s = pour(stream, offset, offset + length, sink, err);
    move_window(stream, offset);
    floe_holder_leave(&stream->window.holder);
    return s;
}
