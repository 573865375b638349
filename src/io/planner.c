/* Carries out a plan, with a sliding window of requests in flight. */
#include "io/planner.h"

#include "io/plan.h"
#include "os/bulk.h"
#include "util/source.h"

#include <stdlib.h>

enum { WINDOW_REQUESTS = 128, MOST_TRANSPORT_BYTES = 256 << 10 };

typedef struct {
    floe_span span;
    const uint8_t *data; /* where the span's bytes arrive */
    uint8_t *scratch;    /* the same, if they are ours to free */
    floe_range *needed;  /* set if the span is mostly gaps. See floe_read */
    size_t cost;         /* in memory: the scratch, or else what a connection buffers */
    void *ticket;
    enum { PENDING, STARTED, ARRIVED } state;
} flight;

typedef struct {
    floe_plan plan;
    flight flights[WINDOW_REQUESTS];
    size_t head, tail, cost;
} window;

static flight *flight_at(window *w, size_t position) { return &w->flights[position % WINDOW_REQUESTS]; }

static const floe_range *range_of(const window *w, size_t item) {
    return &w->plan.wanted[w->plan.items[item].index].range;
}

static floe_range range_of_flight(const flight *f) {
    return (floe_range){f->span.offset, f->span.length, (void *)f->data};
}

static bool is_sparse(const window *w, const floe_span *span) {
    size_t wanted = 0;
    for (size_t item = span->first; item < span->end && wanted < span->length; item++)
        wanted += range_of(w, item)->length;
    return wanted < span->length / 2;
}

static floe_range *list_needed(const window *w, const floe_span *span) {
    floe_range *needed = calloc(span->end - span->first + 1, sizeof *needed), *last = NULL;
    for (size_t item = span->first; needed && item < span->end; item++) {
        const floe_range *range = range_of(w, item);
        if (last && range->offset <= last->offset + last->length)
            last->length = (size_t)floe_max(last->length, range->offset - last->offset + range->length);
        else if (range->length)
            *(last = last ? last + 1 : needed) = (floe_range){range->offset, range->length, NULL};
    }
    return needed;
}

static floe_status launch(window *w, flight *f, floe_error *err) {
    floe_source *source = f->span.source;
    f->state = ARRIVED;
    if (!f->span.length) return FLOE_OK;
    if (source->ops.borrow)
        return source->ops.borrow(source->self, f->span.offset, f->span.length, &f->data, err);

    bool sparse = source->start_sparse && is_sparse(w, &f->span);
    /* A range that is the whole request is read in place. */
    const floe_range *first = range_of(w, f->span.first);
    if (first->data && first->length == f->span.length) {
        f->data = first->data;
        f->cost = source->ops.start ? (size_t)floe_min(f->span.length, MOST_TRANSPORT_BYTES) : 0;
    } else {
        if (sparse && !(f->needed = list_needed(w, &f->span))) return floe_no_memory(err);
        f->data = f->scratch = sparse ? malloc(f->span.length) : floe_bulk_malloc(f->span.length);
        if (!f->data) return floe_no_memory(err);
        f->cost = f->span.length;
    }
    w->cost += f->cost;
    f->state = PENDING;
    if (!source->ops.start) return FLOE_OK;
    floe_range range = range_of_flight(f);
    FLOE_TRY(sparse ? source->start_sparse(source->self, &range, f->needed, &f->ticket, err)
                    : source->ops.start(source->self, &range, &f->ticket, err));
    f->state = STARTED;
    return FLOE_OK;
}

/* A source that cannot start reads gets all of its requests in the window as one batch. */
static floe_status read_pending(window *w, floe_source *source, floe_error *err) {
    floe_range batch[WINDOW_REQUESTS];
    size_t count = 0;
    for (size_t at = w->head; at < w->tail && flight_at(w, at)->span.source == source; at++) {
        flight *f = flight_at(w, at);
        if (f->state == PENDING) batch[count++] = range_of_flight(f);
        f->state = ARRIVED;
    }
    return source->ops.read(source->self, batch, count, err);
}

static floe_status land(window *w, flight *f, floe_range_visitor visit, void *context, floe_error *err) {
    floe_source *source = f->span.source;
    if (f->state == PENDING) FLOE_TRY(read_pending(w, source, err));
    if (f->state == STARTED) {
        f->state = ARRIVED;
        FLOE_TRY(source->ops.wait(source->self, f->ticket, err));
    }
    for (size_t item = f->span.first; item < f->span.end; item++) {
        const floe_range *range = range_of(w, item);
        floe_view bytes =
            floe_view_at(range->length ? f->data + (range->offset - f->span.offset) : NULL, range->length);
        if (range->data && range->data != bytes.data) memcpy(range->data, bytes.data, bytes.len);
        if (range->data) bytes.data = range->data;
        if (visit) FLOE_TRY(visit(context, w->plan.items[item].index, bytes, err));
    }
    return FLOE_OK;
}

static void retire(window *w) {
    flight *f = flight_at(w, w->head++);
    if (f->state == STARTED) f->span.source->ops.cancel(f->span.source->self, f->ticket);
    w->cost -= f->cost;
    free(f->scratch);
    free(f->needed);
}

floe_status floe_planner_read(const floe_wanted *wanted, size_t count, const floe_plan_options *options,
                              floe_range_visitor visit, void *context, floe_error *err) {
    return floe_planner_read_within(wanted, count, options, FLOE_PLANNER_MEMORY, visit, context, err);
}

floe_status floe_planner_read_within(const floe_wanted *wanted, size_t count,
                                     const floe_plan_options *options, uint64_t memory,
                                     floe_range_visitor visit, void *context, floe_error *err) {
    window w;
    w.head = w.tail = w.cost = 0;
    floe_status s = floe_plan_init(&w.plan, wanted, count, options, err);
    while (!s) {
        floe_span span;
        if (w.tail - w.head < WINDOW_REQUESTS && (!w.cost || w.cost < memory) &&
            floe_plan_next(&w.plan, &span)) {
            flight *f = flight_at(&w, w.tail++);
            *f = (flight){.span = span};
            s = launch(&w, f, err);
        } else if (w.head < w.tail) {
            s = land(&w, flight_at(&w, w.head), visit, context, err);
            retire(&w);
        } else {
            break;
        }
    }
    while (w.head < w.tail) retire(&w);
    floe_plan_release(&w.plan);
    return s;
}

floe_status floe_source_read_ranges(floe_source *source, const floe_range *ranges, size_t count,
                                    const floe_plan_options *options, floe_error *err) {
    for (size_t i = 0; i < count; i++)
        if (ranges[i].length && !ranges[i].data)
            return floe_fail(err, FLOE_INVALID,
                             "the range at byte %" PRIu64 " of %s has nowhere to put its bytes",
                             ranges[i].offset, floe_quote(source->name));
    floe_wanted *wanted = calloc(count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    for (size_t i = 0; i < count; i++) wanted[i] = (floe_wanted){source, ranges[i]};
    floe_status s = floe_planner_read(wanted, count, options, NULL, NULL, err);
    free(wanted);
    return s;
}

floe_status floe_sources_get(floe_map *sources, uint64_t key, floe_backend *backend, const char *name,
                             uint64_t length, unsigned flags, floe_source **out, floe_error *err) {
    if ((*out = floe_map_get(sources, key))) return FLOE_OK;
    FLOE_TRY(floe_backend_open_source(backend, name, length, flags, out, err));
    if (floe_map_put(sources, key, *out)) return FLOE_OK;
    floe_source_close(*out);
    return floe_no_memory(err);
}

void floe_sources_close(floe_map *sources) {
    for (size_t i = 0; i < sources->cap; i++) floe_source_close(sources->slots[i].value);
    floe_map_release(sources);
}
