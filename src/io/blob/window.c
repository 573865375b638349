/* A stretch of a blob that is buffered or on its way. */
#include "io/blob/window.h"

#include "util/bulk.h"
#include "util/bytes.h"
#include "util/error.h"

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

floe_status floe_window_wait(floe_window *window, uint64_t from, uint64_t to, floe_error *err) {
    for (floe_segment *segment = window->holder.segments; segment && segment->start < to;
         segment = segment->next) {
        if (!segment->in_flight || segment->end <= from) continue;
        segment->in_flight = false;
        floe_status s = floe_backend_read_wait(segment->backend, &segment->read, err);
        /* That failure may be long past, and is not this reader's. */
        if (s == FLOE_IO && segment->early) {
            segment->read = floe_origin_read(window->origin, segment->start,
                                             (size_t)(segment->end - segment->start), segment->data);
            s = floe_backend_read(segment->backend, &segment->read, err);
        }
        if (s) return s;
    }
    return FLOE_OK;
}

floe_segment *floe_window_segment(const floe_window *window, uint64_t position) {
    floe_segment *segment = window->holder.segments;
    while (segment->end <= position) segment = segment->next;
    return segment;
}

floe_view floe_window_view(const floe_window *window, uint64_t position, uint64_t to) {
    const floe_segment *segment = floe_window_segment(window, position);
    return (floe_view){segment->data + (position - segment->start),
                       (size_t)(floe_min(to, segment->end) - position)};
}

void floe_window_mend(floe_window *window, uint64_t offset, floe_view bytes) {
    for (floe_segment *segment = window->holder.segments; segment; segment = segment->next) {
        uint64_t from = floe_max(segment->start, offset), to = floe_min(segment->end, offset + bytes.len);
        if (from < to && !segment->in_flight)
            memcpy(segment->data + (from - segment->start), bytes.data + (from - offset),
                   (size_t)(to - from));
    }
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
