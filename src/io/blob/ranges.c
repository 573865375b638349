/* Widens ranges to whole units for the planner, and checks what arrives before it is handed on. */
#include "io/blob/ranges.h"

#include "io/blob/policy.h"
#include "io/planner.h"
#include "util/buf.h"

/* Ranges that share units, so that those are fetched and checked once. */
typedef struct {
    floe_extent units;
    const floe_range *ranges;
    size_t count;
} group;

static int by_offset(const void *a, const void *b) {
    return floe_order(((const floe_range *)a)->offset, ((const floe_range *)b)->offset);
}

static floe_extent units_of(const floe_origin *origin, floe_range range) {
    return floe_origin_widen(origin, range.offset, range.offset + range.length);
}

static floe_range part_of(floe_range range, uint64_t start, uint64_t end) {
    return (floe_range){start, (size_t)(end - start), (uint8_t *)range.data + (start - range.offset)};
}

/* The whole units of a long range become a range of their own, which is read in place. Returns the count. */
static size_t split_edges(const floe_origin *origin, floe_range range, floe_range out[3]) {
    floe_extent units = units_of(origin, range);
    uint64_t end = range.offset + range.length;
    uint64_t edges[] = {range.offset, floe_origin_round_up(origin, range.offset),
                        floe_origin_round_down(origin, end), end};
    *out = range;
    if (units.end - units.start <= FLOE_REQUEST_MAX || edges[1] > edges[2]) return 1;
    size_t count = 0;
    for (size_t i = 0; i < 3; i++)
        if (edges[i] < edges[i + 1]) out[count++] = part_of(range, edges[i], edges[i + 1]);
    return count;
}

static size_t group_sorted(const floe_origin *origin, const floe_range *ranges, size_t count, group *out) {
    size_t groups = 0;
    for (const floe_range *range = ranges; range < ranges + count; range++) {
        floe_extent units = units_of(origin, *range);
        group *last = groups ? &out[groups - 1] : NULL;
        if (last && origin->unit_bytes && units.start < last->units.end &&
            units.end <= floe_max(last->units.end, last->units.start + FLOE_REQUEST_MAX)) {
            last->units.end = floe_max(last->units.end, units.end);
            last->count++;
        } else {
            out[groups++] = (group){units, range, 1};
        }
    }
    return groups;
}

/* `bytes` start at `offset`, and have all of the group's ranges. */
static void scatter(const group *g, uint64_t offset, const uint8_t *bytes) {
    for (const floe_range *range = g->ranges; range < g->ranges + g->count; range++) {
        const uint8_t *from = bytes + (range->offset - offset);
        if (from != range->data) memcpy(range->data, from, range->length);
    }
}

typedef struct {
    floe_origin *origin;
    const group *groups;
} batch;

/* The bytes lie in the caller's memory or the planner's, so a damaged unit can be fetched again in place. */
static floe_status on_arrival(void *context, size_t index, floe_view bytes, floe_error *err) {
    const batch *b = context;
    const group *g = &b->groups[index];
    FLOE_TRY(floe_origin_check(b->origin, g->units, (uint8_t *)bytes.data, err));
    scatter(g, g->units.start, bytes.data);
    return FLOE_OK;
}

static floe_status read_groups(floe_origin *origin, const group *groups, size_t count,
                               const floe_plan_options *options, floe_error *err) {
    floe_source *source = NULL;
    floe_wanted *wanted = calloc(count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    floe_status s = floe_backend_open_source(
        origin->backend, origin->object, origin->options.offset + origin->options.length, 0, &source, err);
    for (size_t i = 0; i < count; i++) {
        const group *g = &groups[i];
        size_t length = (size_t)(g->units.end - g->units.start);
        wanted[i] = (floe_wanted){source,
                                  {origin->options.offset + g->units.start, length,
                                   g->ranges->length == length ? g->ranges->data : NULL}};
    }
    if (!s) s = floe_planner_read(wanted, count, options, on_arrival, &(batch){origin, groups}, err);
    floe_source_close(source);
    free(wanted);
    return s;
}

static floe_status scatter_unit(void *self, floe_view bytes, floe_error *err) {
    (void)err;
    const group *g = self;
    scatter(g, g->ranges->offset, bytes.data);
    return FLOE_OK;
}

/* A stream hands on what lies within one unit in one piece. */
static floe_status read_in_one_unit(floe_stream *stream, group *g, floe_error *err) {
    uint64_t end = 0;
    for (size_t i = 0; i < g->count; i++) end = floe_max(end, g->ranges[i].offset + g->ranges[i].length);
    return floe_stream_copy(stream, g->ranges->offset, end - g->ranges->offset, 0,
                            (floe_sink){scatter_unit, g}, err);
}

static bool is_one_unit(const floe_origin *origin, floe_extent units) {
    return origin->unit_bytes && floe_origin_round_up(origin, units.start + 1) == units.end;
}

floe_status floe_ranges_read(floe_stream *stream, const floe_range *ranges, size_t count,
                             const floe_plan_options *options, floe_error *err) {
    floe_origin *origin = stream->window.origin;
    floe_range *parts = calloc(count, 3 * sizeof *parts);
    size_t part_count = 0;
    for (size_t i = 0; parts && i < count; i++)
        part_count += split_edges(origin, ranges[i], parts + part_count);
    group *groups = parts ? calloc(part_count + 1, sizeof *groups) : NULL;
    floe_status s = groups ? FLOE_OK : floe_no_memory(err);
    if (groups) {
        qsort(parts, part_count, sizeof *parts, by_offset);
        size_t group_count = group_sorted(origin, parts, part_count, groups);
        s = group_count == 1 && is_one_unit(origin, groups->units)
                ? read_in_one_unit(stream, groups, err)
                : read_groups(origin, groups, group_count, options, err);
    }
    free(groups);
    free(parts);
    return s;
}
