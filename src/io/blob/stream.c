/* Reading a blob through a window.
 *
 * Every request covers whole units, so that each can be checked before any of it is handed on. A read gets
 * the units that it needs whatever the buffer size and the budget say. What it takes beyond those limits it
 * gives back when it ends, except for the unit in which it stopped: the next read is likely to want that too.
 */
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
}

static void restart(floe_stream *stream, uint64_t position) {
    floe_window_reset(&stream->window, floe_origin_round_down(stream->window.origin, position));
    stream->run = 0;
}

static void enter(floe_stream *stream) {
    if (floe_holder_enter(&stream->window.holder)) restart(stream, stream->window.start);
}

/* A window that has kept only a part of its last unit cannot go on from there. */
static bool can_grow(const floe_window *window) {
    return floe_origin_round_down(window->origin, window->end) == window->end;
}

static void move_to(floe_stream *stream, uint64_t offset, uint64_t end) {
    const floe_window *window = &stream->window;
    if (offset < window->start || offset > window->end || (end > window->end && !can_grow(window)))
        restart(stream, offset);
}

/* The length of whole units from the window's end on: as many as `length` holds, or as it takes to hold it.
 */
static uint64_t units_within(const floe_window *window, uint64_t length) {
    return floe_origin_round_down(window->origin, window->end + length) - window->end;
}

static uint64_t units_around(const floe_window *window, uint64_t length) {
    return floe_origin_round_up(window->origin, window->end + length) - window->end;
}

/* Charges for the whole units that hold at least `least` and about `most` bytes, and returns their length or
 * 0. */
static uint64_t charge_units(floe_window *window, uint64_t least, uint64_t most) {
    least = units_around(window, least);
    uint64_t granted =
        floe_holder_charge(&window->holder, least, floe_max(units_within(window, most), least));
    uint64_t length = units_within(window, granted);
    floe_holder_refund(&window->holder, granted - length);
    return length;
}

/* Reading ahead is optional: whatever stops it shows again when the bytes are needed. */
static bool read_ahead(floe_stream *stream, uint64_t length, uint64_t cap) {
    floe_window *window = &stream->window;
    if (!length || !can_grow(window)) return false;
    length = floe_max(units_within(window, length), units_around(window, 1));
    length = floe_min(length, floe_origin_piece_end(window->origin, window->end) - window->end);
    if (window->held + length > cap) return false;
    uint64_t granted = charge_units(window, floe_max(units_within(window, (length + 1) / 2), 1), length);
    if (!granted || floe_window_extend(window, granted, NULL, granted, NULL)) return false;
    window->last->early = true;
    return true;
}

/* Bytes are checked and handed on in steps, so that hashing overlaps the requests in flight. */
static uint64_t step_end(const floe_window *window, uint64_t at, uint64_t end) {
    uint64_t next = at - at % FLOE_BLOB_CHUNK_BYTES + FLOE_BLOB_CHUNK_BYTES;
    return next >= end ? end : floe_min(floe_origin_round_up(window->origin, next), end);
}

/* `data` gets the byte at `from`. Bytes that were fetched straight to their place are only checked. */
static floe_status hand_over(floe_window *window, uint64_t from, uint64_t to, uint8_t *data,
                             floe_error *err) {
    for (floe_view bytes; from < to; from += bytes.len, data += bytes.len) {
        FLOE_TRY(floe_window_lend(window, from, to, &bytes, err));
        if (bytes.data != data) memcpy(data, bytes.data, bytes.len);
    }
    return FLOE_OK;
}

/* ---- Into the caller's memory ---- */

typedef struct {
    uint64_t offset, end;
    uint8_t *data;
    uint64_t direct_from; /* from here on, the units that lie whole within the call go straight to `data` */
    bool over_limit;      /* the window holds more than it may keep */
} call;

static floe_reading reading_of(const floe_stream *stream, const call *c) {
    return (floe_reading){.size = stream->window.origin->options.length,
                          .cap = stream->cap,
                          .run = stream->run,
                          .needed = c->end,
                          .requested = stream->window.end};
}

/* Requests into the buffer the units that hold `least` more bytes, and up to `most` if the limits allow. */
static floe_status buffer_units(floe_stream *stream, call *c, uint64_t least, uint64_t most,
                                floe_error *err) {
    floe_window *window = &stream->window;
    uint64_t length = units_around(window, least);
    uint64_t granted = length <= stream->cap ? charge_units(window, least, most) : 0;
    c->over_limit |= !granted;
    return floe_window_extend(window, granted ? granted : length, NULL, granted, err);
}

/* Requests into the buffer what a call lacks, or else leaves it to be read directly. */
static floe_status buffer_missing(floe_stream *stream, call *c, floe_error *err) {
    floe_window *window = &stream->window;
    if (window->end >= c->end) return FLOE_OK;
    floe_reading reading = reading_of(stream, c);
    uint64_t missing = c->end - window->end, widened = units_around(window, missing), granted = 0;
    bool whole_units = window->end >= c->offset && widened == missing;
    /* A copy costs less than two more requests, for the units at the edges. */
    if (whole_units ? !floe_policy_direct(&reading) : widened <= FLOE_REQUEST_MAX) {
        uint64_t length = floe_max(floe_policy_buffered(&reading), widened);
        if (window->held + length > stream->cap || c->offset > FLOE_BLOB_CHUNK_BYTES)
            floe_window_trim(window, c->offset);
        if (!whole_units) return buffer_units(stream, c, missing, length, err);
        granted = charge_units(window, missing, length);
    }
    if (granted) return floe_window_extend(window, granted, NULL, granted, err);
    c->direct_from = window->end;
    return FLOE_OK;
}

static floe_status request_direct(floe_stream *stream, call *c, floe_error *err) {
    floe_window *window = &stream->window;
    uint64_t end = floe_origin_round_down(window->origin, c->end);
    if (window->end < c->offset || window->end == end) return buffer_units(stream, c, 1, 1, err);
    uint64_t length = floe_policy_split(c->end - c->direct_from, window->end, end, UINT64_MAX);
    return floe_window_extend(window, units_around(window, length), c->data + (window->end - c->offset), 0,
                              err);
}

static floe_status keep_filled(floe_stream *stream, call *c, uint64_t stop, floe_error *err) {
    floe_window *window = &stream->window;
    while (window->end < floe_min(c->end, stop + DIRECT_AHEAD)) FLOE_TRY(request_direct(stream, c, err));
    while (window->end >= c->end && !c->over_limit) {
        floe_reading reading = reading_of(stream, c);
        if (!read_ahead(stream, floe_policy_buffered(&reading), stream->cap)) break;
    }
    return FLOE_OK;
}

/* The window never keeps the caller's memory, nor drained bytes past its cap. It keeps the unit at `position`
 * even if that ends there, unless the reader has had all of it. */
static void release_drained(floe_stream *stream, const call *c, uint64_t position) {
    floe_window *window = &stream->window;
    uint64_t keep = position > c->direct_from || window->held > stream->cap || c->over_limit
                        ? position
                        : floe_policy_keep_from(position, window->origin->options.length);
    if (keep == position && stream->run + (position - c->offset) <
                                position - floe_origin_round_down(window->origin, position - 1))
        keep--;
    floe_window_trim(window, keep);
}

static floe_status serve(floe_stream *stream, call *c, floe_error *err) {
    floe_window *window = &stream->window;
    FLOE_TRY(buffer_missing(stream, c, err));
    for (uint64_t at = c->offset, stop; at < c->end; at = stop) {
        stop = step_end(window, at, c->end);
        FLOE_TRY(keep_filled(stream, c, stop, err));
        FLOE_TRY(hand_over(window, at, stop, c->data + (at - c->offset), err));
        release_drained(stream, c, stop);
    }
    if (c->over_limit) floe_window_shrink(window, c->end);
    return FLOE_OK;
}

floe_status floe_stream_read(floe_stream *stream, uint64_t offset, size_t length, uint8_t *data,
                             floe_error *err) {
    if (!length) return FLOE_OK;
    enter(stream);
    move_to(stream, offset, offset + length);
    call c = {.offset = offset, .end = offset + length, .data = data, .direct_from = offset + length};
    floe_status s = serve(stream, &c, err);
    if (s)
        restart(stream, offset);
    else
        stream->run += length;
    floe_holder_leave(&stream->window.holder);
    return s;
}

floe_status floe_stream_peek(floe_stream *stream, floe_range range, bool *found, floe_error *err) {
    floe_window *window = &stream->window;
    enter(stream);
    uint64_t end = range.offset + range.length;
    *found = window->origin->unit_bytes && window->start <= range.offset && end <= window->end;
    floe_status s = *found ? hand_over(window, range.offset, end, range.data, err) : FLOE_OK;
    if (s) restart(stream, window->start);
    floe_holder_leave(&window->holder);
    return s;
}

/* ---- Into a sink ---- */

typedef struct {
    uint64_t offset, end, cap;
    floe_sink sink;
} copying;

/* Requests up to `stop` whatever the limits say, and then on within them. */
static floe_status fill_for_copy(floe_stream *stream, const copying *c, uint64_t stop, floe_error *err) {
    floe_window *window = &stream->window;
    floe_extent all = floe_origin_widen(window->origin, c->offset, c->end);
    while (window->end < c->end) {
        uint64_t length =
            units_around(window, floe_policy_split(all.end - all.start, window->end, all.end, c->cap));
        if (window->end < stop)
            FLOE_TRY(floe_window_extend(window, length, NULL,
                                        floe_holder_charge(&window->holder, length, length), err));
        else if (!read_ahead(stream, length, c->cap))
            break;
    }
    return FLOE_OK;
}

static floe_status pour(floe_stream *stream, const copying *c, floe_error *err) {
    floe_window *window = &stream->window;
    floe_view bytes;
    for (uint64_t at = c->offset; at < c->end; at += bytes.len) {
        uint64_t stop = step_end(window, at, c->end);
        floe_window_trim(window, at);
        FLOE_TRY(fill_for_copy(stream, c, stop, err));
        FLOE_TRY(floe_window_lend(window, at, stop, &bytes, err));
        FLOE_TRY(floe_sink_write(c->sink, bytes, err));
    }
    return FLOE_OK;
}

floe_status floe_stream_copy(floe_stream *stream, uint64_t offset, uint64_t length, uint64_t cap,
                             floe_sink sink, floe_error *err) {
    if (!length) return FLOE_OK;
    floe_window *window = &stream->window;
    uint64_t end = offset + length;
    enter(stream);
    move_to(stream, offset, end);
    floe_status s = pour(stream, &(copying){offset, end, cap, sink}, err);
    floe_extent last = floe_origin_widen(window->origin, end - 1, end);
    if (s || (offset <= last.start && end == last.end))
        restart(stream, offset);
    else
        floe_window_shrink(window, end);
    floe_holder_leave(&window->holder);
    return s;
}
