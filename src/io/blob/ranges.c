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

typedef struct {
    floe_range *items;
    size_t count, cap;
} part_list;

/* A part lies in one piece, so that one request can hold it. If it is compressed, it lies in one unit. */
static bool add_parts(floe_origin *origin, floe_range range, uint64_t from, uint64_t to, part_list *parts) {
    for (uint64_t end; from < to; from = end) {
        end = floe_min(to, floe_origin_is_compressed(origin) ? floe_origin_round_up(origin, from + 1)
                                                             : floe_origin_piece_end(origin, from));
        if (!floe_array_reserve(parts->items, parts->cap, parts->count + 1)) return false;
        parts->items[parts->count++] =
            (floe_range){from, (size_t)(end - from), (uint8_t *)range.data + (from - range.offset)};
    }
    return true;
}

/* The whole units of a long range become parts of their own, which are read in place. */
static bool split(floe_origin *origin, floe_range range, part_list *parts) {
    floe_extent units = units_of(origin, range);
    uint64_t end = range.offset + range.length;
    floe_extent whole = {floe_origin_round_up(origin, range.offset), floe_origin_round_down(origin, end)};
    if (units.end - units.start <= FLOE_REQUEST_MAX || whole.start > whole.end)
        return add_parts(origin, range, range.offset, end, parts);
    return add_parts(origin, range, range.offset, whole.start, parts) &&
           add_parts(origin, range, whole.start, whole.end, parts) &&
           add_parts(origin, range, whole.end, end, parts);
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
    size_t count, expected; /* how many groups there are, and how many have had their checksums asked for */
    floe_buf unpacked;
} batch;

/* The caller's memory, if the group's first range has all of its units. */
static uint8_t *place_of(const group *g) {
    return g->ranges->length == g->units.end - g->units.start ? g->ranges->data : NULL;
}

/* Block checksums come in as many requests at once as the planner has for the bytes. */
static void expect_more(batch *b) {
    while (b->expected < b->count && b->origin->blocks.under_way < FLOE_CHECKSUM_REQUESTS * 2 / 3)
        floe_origin_expect(b->origin, b->groups[b->expected++].units);
}

/* The bytes lie in the caller's memory or the planner's, so a damaged unit can be fetched again in place. */
static floe_status on_arrival(void *context, size_t index, floe_view bytes, floe_error *err) {
    batch *b = context;
    const group *g = &b->groups[index];
    floe_range arrived = floe_origin_locate(b->origin, g->units);
    uint8_t *data = arrived.data = (uint8_t *)bytes.data;
    floe_buf_clear(&b->unpacked);
    if (floe_origin_is_compressed(b->origin) && !(data = place_of(g)) &&
        !(data = floe_buf_extend(&b->unpacked, (size_t)(g->units.end - g->units.start))))
        return floe_no_memory(err);
    expect_more(b);
    if (!floe_origin_check_at_once(b->origin, g->units, data))
        FLOE_TRY(floe_origin_check(b->origin, g->units, arrived, data, err));
    scatter(g, g->units.start, data);
    return FLOE_OK;
}

static floe_status read_groups(floe_origin *origin, const group *groups, size_t count,
                               const floe_plan_options *options, floe_error *err) {
    bool compressed = floe_origin_is_compressed(origin);
    if (compressed) FLOE_TRY(floe_origin_load(origin, err));
    batch b = {origin, groups, .count = count};
    floe_source *source = NULL;
    floe_wanted *wanted = calloc(count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    floe_status s =
        floe_backend_open_source(origin->backend, origin->object, FLOE_UNKNOWN_LENGTH, 0, &source, err);
    for (size_t i = 0; i < count; i++) {
        wanted[i] = (floe_wanted){source, floe_origin_locate(origin, groups[i].units)};
        if (!compressed) wanted[i].range.data = place_of(&groups[i]);
    }
    /* Requests that the cursor has left behind would take the places of these. */
    if (origin->blocks.under_way > FLOE_CHECKSUM_REQUESTS / 3) floe_block_checksums_cancel(&origin->blocks);
    expect_more(&b);
    if (!s) s = floe_planner_read(wanted, count, options, on_arrival, &b, err);
    floe_source_close(source);
    floe_buf_release(&b.unpacked);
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
    part_list parts = {0};
    size_t done = 0;
    while (done < count && split(origin, ranges[done], &parts)) done++;
    group *groups = done == count && parts.count ? calloc(parts.count, sizeof *groups) : NULL;
    floe_status s = groups ? FLOE_OK : floe_no_memory(err);
    if (groups) {
        qsort(parts.items, parts.count, sizeof *parts.items, by_offset);
        size_t group_count = group_sorted(origin, parts.items, parts.count, groups);
        s = group_count == 1 && is_one_unit(origin, groups->units)
                ? read_in_one_unit(stream, groups, err)
                : read_groups(origin, groups, group_count, options, err);
    }
    free(groups);
    free(parts.items);
    return s;
}
