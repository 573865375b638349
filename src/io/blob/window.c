/* A stretch of a blob that is buffered or on its way. */
#include "io/blob/window.h"

#include "io/blob/policy.h"
#include "os/bulk.h"
#include "util/bytes.h"
#include "util/error.h"

/* Kept of a checked unit even if the budget is spent, or each small read would fetch the whole unit: these
 * bytes, or this share of a unit that is longer than any request. */
enum { LEAST_KEPT = 64 << 10, LEAST_KEPT_SHARE = 16 };

static floe_extent extent_of(const floe_segment *segment) {
    return (floe_extent){segment->start, segment->end};
}

static floe_range range_of(const floe_segment *segment) {
    return (floe_range){segment->read.offset, segment->read.length, segment->read.data};
}

/* `extra` bytes of its own memory are for the block checksums that follow it. */
static floe_status request(floe_origin *origin, floe_segment *segment, size_t extra, floe_error *err) {
    bool compressed = floe_origin_is_compressed(origin);
    if (origin->layout.recall && origin->layout.recall(origin->options.context, segment->data)) {
        segment->checked = extent_of(segment);
        return FLOE_OK;
    }
    if (compressed) FLOE_TRY(floe_origin_load(origin, err));
    floe_range range = floe_origin_locate(origin, extent_of(segment));
    range.length += extra;
    range.data = compressed ? segment->stored = floe_bulk_malloc(range.length) : segment->data;
    if (!range.data) return floe_no_memory(err);
    segment->read = floe_origin_read(origin, range);
    FLOE_TRY(floe_backend_read_start(segment->backend, &segment->read, err));
    segment->in_flight = true;
    if (!extra) floe_origin_expect(origin, extent_of(segment));
    return FLOE_OK;
}

static floe_status add_segment(floe_window *window, uint64_t length, uint8_t *data, uint64_t charged,
                               floe_error *err) {
    floe_extent units = {window->end, window->end + length};
    size_t extra = data ? 0 : floe_origin_table_behind(window->origin, units);
    floe_segment *segment = floe_bulk_malloc(sizeof *segment + (data ? 0 : (size_t)length + extra));
    if (!segment) return floe_no_memory(err);
    *segment = (floe_segment){.backend = window->origin->backend,
                              .start = units.start,
                              .end = units.end,
                              .charged = charged,
                              .data = data ? data : segment->own};
    floe_status s = request(window->origin, segment, extra, err);
    if (s) {
        floe_segments_free(segment);
        return s;
    }
    if (window->holder.segments)
        window->last->next = segment;
    else
        window->holder.segments = segment;
    window->last = segment;
    window->end += length;
    if (!data) window->held += length;
    return FLOE_OK;
}

floe_status floe_window_extend(floe_window *window, uint64_t length, uint8_t *data, uint64_t charged,
                               floe_error *err) {
    floe_status s = FLOE_OK;
    for (uint64_t done = 0, part; done < length; done += part) {
        part = floe_min(length - done, floe_origin_piece_end(window->origin, window->end) - window->end);
        uint64_t share = floe_min(charged, part);
        s = add_segment(window, part, data ? data + done : NULL, share, err);
        if (s) break;
        charged -= share;
        window->last->early = done > 0;
    }
    floe_holder_refund(&window->holder, charged);
    return s;
}

static floe_status await(floe_origin *origin, floe_segment *segment, floe_error *err) {
    floe_range range = range_of(segment);
    floe_extent units = extent_of(segment);
    FLOE_TRY(floe_origin_load(origin, err)); /* while the request is in flight */
    segment->in_flight = false;
    floe_status s = floe_backend_read_wait(segment->backend, &segment->read, err);
    if (s == FLOE_IO && segment->early) { /* that failure may be long past, and is not this reader's */
        segment->read = floe_origin_read(origin, range);
        s = floe_backend_read(segment->backend, &segment->read, err);
    }
    if (s) return s;
    if (!segment->stored && range.length > units.end - units.start)
        floe_origin_take_table(origin, units, range);
    if (floe_origin_check_at_once(origin, units, segment->data)) segment->checked = units;
    return FLOE_OK;
}

static void drop_stored(floe_segment *segment) {
    free(segment->stored);
    segment->stored = NULL;
}

/* Checks only the units that are wanted, so that damage beside them fails no read. */
static floe_status check(floe_origin *origin, floe_segment *segment, uint64_t from, uint64_t to,
                         floe_error *err) {
    floe_extent *checked = &segment->checked;
    if (checked->start <= from && to <= checked->end) return FLOE_OK;
    floe_extent units = floe_origin_widen(origin, from, to);
    if (checked->start <= units.start && units.start <= checked->end)
        units.start = checked->end;
    else
        *checked = (floe_extent){units.start, units.start};
    FLOE_TRY(floe_origin_check(origin, units, range_of(segment),
                               segment->data + (units.start - segment->start), err));
    checked->end = units.end;
    if (checked->start == segment->start && checked->end == segment->end) drop_stored(segment);
    return FLOE_OK;
}

floe_status floe_window_lend(floe_window *window, uint64_t position, uint64_t to, floe_view *out,
                             floe_error *err) {
    floe_segment *segment = window->holder.segments;
    while (segment->end <= position) segment = segment->next;
    to = floe_min(to, segment->end);
    if (segment->in_flight) FLOE_TRY(await(window->origin, segment, err));
    FLOE_TRY(check(window->origin, segment, position, to, err));
    *out = (floe_view){segment->data + (position - segment->start), (size_t)(to - position)};
    return FLOE_OK;
}

void floe_window_shrink(floe_window *window, uint64_t position) {
    floe_window_trim(window, position - 1);
    if (!window->holder.segments || window->start >= position) return;
    floe_segment *segment = window->holder.segments; /* it has memory of its own. The others go */
    window->holder.segments = segment->next;
    segment->next = NULL;
    floe_holder_refund(&window->holder, segment->charged);
    floe_window_reset(window, segment->start);
    floe_extent unit = floe_origin_widen(window->origin, position - 1, position);
    uint64_t start = floe_max(unit.start, segment->start), end = floe_min(unit.end, segment->end);
    segment->charged = floe_holder_charge(&window->holder, 1, end - start);
    uint64_t least =
        unit.end - unit.start > FLOE_REQUEST_MAX ? (unit.end - unit.start) / LEAST_KEPT_SHARE : LEAST_KEPT;
    uint64_t length = floe_min(floe_max(segment->charged, least), end - start);
    drop_stored(segment);
    /* Most of it lies ahead of the reader, and some behind, since parsers step back. */
    start = floe_min(position - floe_min(position - start, length / 4), end - length);
    if (start > segment->start)
        memmove(segment->own, segment->own + (start - segment->start), (size_t)length);
    floe_segment *smaller = realloc(segment, sizeof *segment + (size_t)length);
    if (smaller) segment = smaller;
    segment->data = segment->own;
    segment->start = window->start = start;
    segment->end = window->end = start + length;
    segment->checked = extent_of(segment);
    window->holder.segments = window->last = segment;
    window->held = length;
}

void floe_window_trim(floe_window *window, uint64_t position) {
    floe_segment *segment;
    uint64_t charged = 0;
    while ((segment = window->holder.segments) && segment->end <= position) {
        window->holder.segments = segment->next;
        window->start = segment->end;
        if (segment->data == segment->own) window->held -= segment->end - segment->start;
        charged += segment->charged;
        segment->next = NULL;
        floe_segments_free(segment);
    }
    floe_holder_refund(&window->holder, charged);
}

void floe_window_reset(floe_window *window, uint64_t position) {
    floe_window_trim(window, UINT64_MAX);
    window->start = window->end = position;
    window->held = 0;
}
