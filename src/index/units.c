/* Fetches shards that are not on a local disk, and keeps checked units of them in the store's cache. */
#include "index/shard.h"
#include "io/planner.h"
#include "util/hash.h"

#include <stdlib.h>

enum {
    UNIT = FLOE_SHARD_UNIT,
    REQUEST_BYTES = 4 << 20, /* the most that a hot tier keeps of one read */
    MERGE_GAP = 256 << 10,
    CACHE_BYTES = 80 << 20 /* more than the units of FLOE_PREFETCH_PATHS lookups in one run */
};

void floe_index_home_init(floe_index_home *home, const floe_world *world, floe_index_limits limits) {
    if (!limits.shard_bytes) limits.shard_bytes = 64 * FLOE_MIB;
    if (!limits.merge_records) limits.merge_records = 2000000;
    if (!limits.block_bytes) limits.block_bytes = 4 * FLOE_KIB;
    *home = (floe_index_home){.world = world, .limits = limits};
    floe_cache_init(&home->units, CACHE_BYTES, free);
}

void floe_index_home_release(floe_index_home *home) { floe_cache_release(&home->units); }

static uint64_t key_of(const floe_shard *shard, uint64_t unit) {
    uint64_t parts[] = {shard->facts.id, unit};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static bool is_cached(floe_shard *shard, uint64_t unit) {
    floe_cached *held = floe_cache_get(&shard->home->units, key_of(shard, unit));
    floe_cache_drop(&shard->home->units, held);
    return held;
}

/* Checks and caches the units in `bytes`. If `first` is not NULL, it gets the first of them, held. */
static floe_status keep(floe_shard *shard, uint64_t offset, floe_view bytes, floe_cached **first,
                        floe_error *err) {
    if (!shard->open) FLOE_TRY(floe_shard_open_from(shard, offset, bytes, err));
    bytes.len = (size_t)floe_min(bytes.len, shard->facts.table_end - offset);
    FLOE_TRY(floe_shard_check(shard, shard->open->checksums, offset, bytes, err));
    for (size_t done = (bytes.len + UNIT - 1) / UNIT; done--;) {
        size_t length = (size_t)floe_min(bytes.len - done * UNIT, UNIT);
        uint8_t *copy = malloc(length);
        if (!copy) return floe_no_memory(err);
        memcpy(copy, bytes.data + done * UNIT, length);
        floe_cached *held =
            floe_cache_put(&shard->home->units, key_of(shard, offset / UNIT + done), copy, length);
        if (!held) return floe_no_memory(err);
        if (first && !done)
            *first = held;
        else
            floe_cache_drop(&shard->home->units, held);
    }
    return FLOE_OK;
}

static floe_status read_and_keep(floe_shard_range range, unsigned flags, floe_cached **first,
                                 floe_error *err) {
    floe_read read = {.name = range.shard->name,
                      .flags = FLOE_READ_METADATA | flags,
                      .offset = range.start,
                      .length = (size_t)(range.end - range.start)};
    if (!(read.data = malloc(read.length))) return floe_no_memory(err);
    floe_status s = floe_backend_read(range.shard->home->backend, &read, err);
    if (!s) s = keep(range.shard, range.start, floe_view_at(read.data, read.length), first, err);
    free(read.data);
    return s;
}

static floe_shard_range in_whole_units(floe_shard_range range) {
    range.start -= range.start % UNIT;
    range.end = floe_min((range.end + UNIT - 1) / UNIT * UNIT, range.shard->facts.file_size);
    return range;
}

typedef struct {
    floe_shard_range *ranges;
    floe_wanted *wanted;
    size_t count;
    floe_map sources; /* by the key of a shard's first unit */
} batch;

static floe_status on_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    floe_shard_range range = ((batch *)context)->ranges[index];
    floe_status s = keep(range.shard, range.start, bytes, NULL, err);
    /* The damage may lie in the hot tier, or have come about on the way. */
    return s == FLOE_CORRUPT ? read_and_keep(range, FLOE_READ_COLD, NULL, err) : s;
}

static floe_status want(batch *b, floe_shard_range range, floe_error *err) {
    floe_shard *shard = range.shard;
    while (shard->open && range.start < range.end &&
           (range.start >= shard->facts.table_end || is_cached(shard, range.start / UNIT)))
        range.start += UNIT;
    if (range.start >= range.end) return FLOE_OK;

    floe_source *source = floe_map_get(&b->sources, key_of(shard, 0));
    if (!source) {
        FLOE_TRY(floe_backend_open_source(shard->home->backend, shard->name, shard->facts.file_size,
                                          FLOE_READ_METADATA, &source, err));
        if (!floe_map_put(&b->sources, key_of(shard, 0), source)) {
            floe_source_close(source);
            return floe_no_memory(err);
        }
    }
    b->ranges[b->count] = range;
    b->wanted[b->count++] = (floe_wanted){source, {range.start, (size_t)(range.end - range.start), NULL}};
    return FLOE_OK;
}

floe_status floe_units_fetch(const floe_shard_range *ranges, size_t count, floe_error *err) {
    batch b = {calloc(count + 1, sizeof *b.ranges), calloc(count + 1, sizeof *b.wanted), .count = 0};
    floe_plan_options plan = {.size = sizeof plan, .merge_gap = MERGE_GAP, .merge_cap = REQUEST_BYTES};
    floe_status s = b.ranges && b.wanted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) s = want(&b, in_whole_units(ranges[i]), err);
    if (!s && b.count) s = floe_planner_read(b.wanted, b.count, &plan, on_range, &b, err);
    for (size_t i = 0; i < b.sources.cap; i++) floe_source_close(b.sources.slots[i].value);
    floe_map_release(&b.sources);
    free(b.ranges);
    free(b.wanted);
    return s;
}

/* A miss right after the last fetch means a scan, so each such fetch is four times the one before. */
static floe_status fetch_missing(floe_shard *shard, uint64_t unit, floe_cached **out, floe_error *err) {
    uint64_t window = unit == shard->next_unit ? floe_min(4 * shard->window_units, REQUEST_BYTES / UNIT) : 1;
    uint64_t end = unit + 1;
    while (end < unit + window && end * UNIT < shard->facts.table_end && !is_cached(shard, end)) end++;
    shard->window_units = window;
    shard->next_unit = end;
    floe_shard_range range = in_whole_units((floe_shard_range){shard, unit * UNIT, end * UNIT});
    floe_status s = read_and_keep(range, 0, out, err);
    return s == FLOE_CORRUPT ? read_and_keep(range, FLOE_READ_COLD, out, err) : s;
}

floe_status floe_units_read(floe_shard *shard, uint64_t offset, size_t length, uint8_t *data,
                            floe_error *err) {
    while (length) {
        floe_cached *unit = floe_cache_get(&shard->home->units, key_of(shard, offset / UNIT));
        if (!unit) FLOE_TRY(fetch_missing(shard, offset / UNIT, &unit, err));
        size_t part = (size_t)floe_min(length, UNIT - offset % UNIT);
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a fetch is never empty, so it sets `unit` */
        memcpy(data, (const uint8_t *)unit->value + offset % UNIT, part);
        floe_cache_drop(&shard->home->units, unit);
        offset += part, data += part, length -= part;
    }
    return FLOE_OK;
}
