/* A stretch of a blob that is buffered or on its way. */
#include "io/blob/window.h"

#include "os/bulk.h"
#include "util/bytes.h"
#include "util/error.h"

/* Kept of a checked unit even if the budget is spent, or each small read would fetch the whole unit. */
enum { LEAST_KEPT = 64 << 10 };

floe_status floe_window_extend(floe_window *window, uint64_t length, uint8_t *data, uint64_t charged,
                               floe_error *err) {
    floe_segment *segment = floe_bulk_malloc(sizeof *segment + (data ? 0 : (size_t)length));
    floe_status s = segment ? FLOE_OK : floe_no_memory(err);
    if (segment) {
        *segment = (floe_segment){.backend = window->origin->backend,
                                  .start = window->end,
                                  .end = window->end + length,
                                  .charged = charged,
                                  .data = data ? data : segment->own,
                                  .in_flight = true};
        segment->read = floe_origin_read(window->origin, segment->start, (size_t)length, segment->data);
        s = floe_backend_read_start(segment->backend, &segment->read, err);
    }
    if (s) {
        free(segment);
        floe_holder_refund(&window->holder, charged);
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

static floe_status await(floe_origin *origin, floe_segment *segment, floe_error *err) {
    FLOE_TRY(floe_origin_load(origin, err)); /* while the request is in flight */
    segment->in_flight = false;
    floe_status s = floe_backend_read_wait(segment->backend, &segment->read, err);
    if (s != FLOE_IO || !segment->early) return s;
    /* That failure may be long past, and is not this reader's. */
    segment->read =
        floe_origin_read(origin, segment->start, (size_t)(segment->end - segment->start), segment->data);
    return floe_backend_read(segment->backend, &segment->read, err);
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
    FLOE_TRY(floe_origin_check(origin, units, segment->data + (units.start - segment->start), err));
    checked->end = units.end;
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
    uint64_t length = floe_min(floe_max(segment->charged, LEAST_KEPT), end - start);
    /* Most of it lies ahead of the reader, and some behind, since parsers step back. */
    start = floe_min(position - floe_min(position - start, length / 4), end - length);
    if (start > segment->start)
        memmove(segment->own, segment->own + (start - segment->start), (size_t)length);
    floe_segment *smaller = realloc(segment, sizeof *segment + (size_t)length);
    if (smaller) segment = smaller;
    segment->data = segment->own;
    segment->start = window->start = start;
    segment->end = window->end = start + length;
    segment->checked = (floe_extent){segment->start, segment->end};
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
