/* Fetches and checks units of shards, and caches them. */
#include "index/remote.h"

#include "io/planner.h"
#include "io/reread.h"
#include "util/hash.h"

#include <stdlib.h>

enum {
    UNIT = 64 << 10,
    REQUEST_BYTES = 4 << 20, /* the most that a hot tier keeps of one read */
    MERGE_GAP = 256 << 10,
    /* A shard this small comes in one request. Of a larger one, the table's index and trailer come first. */
    FETCH_WHOLE_UP_TO = 1 << 20
};

static uint64_t key_of(const floe_shard *shard, uint64_t unit) {
    uint64_t parts[] = {shard->facts.id, unit};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static bool is_cached(floe_shard *shard, uint64_t unit) {
    floe_cached *held = floe_cache_get(&shard->io->units, key_of(shard, unit));
    floe_cache_drop(&shard->io->units, held);
    return held;
}

/* Checks and caches the units in `bytes`. If `first` is not NULL, it gets the first of them, held. */
static floe_status keep(floe_shard *shard, uint64_t offset, floe_view bytes, floe_cached **first,
                        floe_error *err) {
    bytes.len = (size_t)floe_min(bytes.len, shard->facts.table_end - offset);
    FLOE_TRY(floe_pages_check(shard->name, shard->open->checksums, offset, bytes, err));
    for (size_t done = (bytes.len + UNIT - 1) / UNIT; done--;) {
        size_t length = (size_t)floe_min(bytes.len - done * UNIT, UNIT);
        uint8_t *copy = malloc(length);
        if (!copy) return floe_no_memory(err);
        memcpy(copy, bytes.data + done * UNIT, length);
        floe_cached *held =
            floe_cache_put(&shard->io->units, key_of(shard, offset / UNIT + done), copy, length);
        if (!held) return floe_no_memory(err);
        if (first && !done)
            *first = held;
        else
            floe_cache_drop(&shard->io->units, held);
    }
    return FLOE_OK;
}

static floe_status read_table(void *open, const floe_range *ranges, size_t count, floe_error *err);

/* As `keep`, and opens the shard if these are the first bytes to come. */
static floe_status take(floe_shard_range range, floe_view bytes, floe_cached **first, floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = read_table};
    if (!range.shard->open) FLOE_TRY(floe_shard_open_remote(range.shard, &ops, range.start, bytes, err));
    return keep(range.shard, range.start, bytes, first, err);
}

/* Reads the range, and takes it. */
static floe_status fetch(floe_shard_range range, unsigned flags, floe_cached **first, floe_error *err) {
    size_t length = (size_t)(range.end - range.start);
    floe_read read = {range.shard->name, .flags = flags, .offset = range.start, .length = length,
                      .data = malloc(length)};
    if (!read.data) return floe_no_memory(err);
    floe_status s;
    do {
        s = floe_backend_read(range.shard->io->backend, &read, err);
        if (!s) s = take(range, floe_view_at(read.data, length), first, err);
    } while (floe_should_reread(s, &read.flags));
    free(read.data);
    return s;
}

static floe_shard_range in_whole_units(floe_shard_range range) {
    range.start -= range.start % UNIT;
    range.end = floe_min((range.end + UNIT - 1) / UNIT * UNIT, range.shard->facts.file_size);
    return range;
}

/* A miss right after the last fetch means a scan, so each such fetch is four times the one before. */
static floe_status fetch_missing(floe_shard *shard, uint64_t unit, floe_cached **out, floe_error *err) {
    uint64_t window = unit == shard->next_unit ? floe_min(4 * shard->window_units, REQUEST_BYTES / UNIT) : 1;
    uint64_t end = unit + 1;
    while (end < unit + window && end * UNIT < shard->facts.table_end && !is_cached(shard, end)) end++;
    shard->window_units = window;
    shard->next_unit = end;
    return fetch(in_whole_units((floe_shard_range){shard, unit * UNIT, end * UNIT}), FLOE_READ_METADATA, out,
                 err);
}

static floe_status read_table(void *open, const floe_range *ranges, size_t count, floe_error *err) {
    floe_shard *shard = ((floe_open_shard *)open)->shard;
    for (const floe_range *r = ranges; r < ranges + count; r++)
        for (size_t done = 0, part; done < r->length; done += part) {
            uint64_t offset = FLOE_SHARD_TABLE_START + r->offset + done;
            floe_cached *unit = floe_cache_get(&shard->io->units, key_of(shard, offset / UNIT));
            if (!unit) FLOE_TRY(fetch_missing(shard, offset / UNIT, &unit, err));
            part = (size_t)floe_min(r->length - done, UNIT - offset % UNIT);
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no fetch is empty, so it sets `unit` */
            memcpy((uint8_t *)r->data + done, (const uint8_t *)unit->value + offset % UNIT, part);
            floe_cache_drop(&shard->io->units, unit);
        }
    return FLOE_OK;
}

typedef struct {
    floe_shard_range *ranges;
    floe_wanted *wanted;
    size_t count;
    floe_map sources; /* by shard id */
} batch;

static floe_status on_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    floe_shard_range range = ((batch *)context)->ranges[index];
    unsigned flags = FLOE_READ_METADATA;
    floe_status s = take(range, bytes, NULL, err);
    return floe_should_reread(s, &flags) ? fetch(range, flags, NULL, err) : s;
}

static floe_status want(batch *b, floe_shard_range range, floe_error *err) {
    floe_shard *shard = range.shard;
    while (shard->open && range.start < range.end &&
           (range.start >= shard->facts.table_end || is_cached(shard, range.start / UNIT)))
        range.start += UNIT;
    if (range.start >= range.end) return FLOE_OK;

    floe_source *source;
    FLOE_TRY(floe_sources_get(&b->sources, shard->facts.id, shard->io->backend, shard->name,
                              shard->facts.file_size, FLOE_READ_METADATA, &source, err));
    b->ranges[b->count] = range;
    b->wanted[b->count++] = (floe_wanted){source, {range.start, (size_t)(range.end - range.start), NULL}};
    return FLOE_OK;
}

floe_status floe_shards_fetch(const floe_shard_range *ranges, size_t count, floe_error *err) {
    batch b = {calloc(count + 1, sizeof *b.ranges), calloc(count + 1, sizeof *b.wanted), .count = 0};
    floe_plan_options plan = {.size = sizeof plan, .merge_gap = MERGE_GAP, .merge_cap = REQUEST_BYTES};
    floe_status s = b.ranges && b.wanted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) s = want(&b, in_whole_units(ranges[i]), err);
    if (!s && b.count) s = floe_planner_read(b.wanted, b.count, &plan, on_range, &b, err);
    floe_sources_close(&b.sources);
    free(b.ranges);
    free(b.wanted);
    return s;
}

static floe_shard_range first_fetch(floe_shard *shard) {
    const floe_shard_facts *facts = &shard->facts;
    uint64_t start = facts->file_size <= FETCH_WHOLE_UP_TO
                         ? 0
                         : floe_min(facts->index_offset,
                                    facts->table_end - floe_min(facts->table_end, 2 * FLOE_SHARD_PAGE));
    return (floe_shard_range){shard, start, facts->file_size};
}

floe_status floe_shards_open(floe_shard *const *shards, size_t count, floe_error *err) {
    floe_shard_range *ranges = NULL;
    size_t wanted = 0, cap = 0;
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) {
        floe_shard *shard = shards[i];
        if (!shard->open) s = floe_shard_open_local(shard, err);
        if (s || shard->open) continue;
        if (floe_array_reserve(ranges, cap, wanted + 1))
            ranges[wanted++] = first_fetch(shard);
        else
            s = floe_no_memory(err);
    }
    if (!s && wanted) s = floe_shards_fetch(ranges, wanted, err);
    free(ranges);
    return s;
}
