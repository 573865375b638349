/* Fetches runs of block checksums beside the bytes that they cover, and keeps those that were used last. */
#include "io/blob/block_checksums.h"

#include "util/bytes.h"
#include "util/error.h"

#include <stdlib.h>

enum {
    STEP_BYTES = 8 << 10,  /* a run is whole steps of its table, so that a hot tier gets few pieces */
    KEPT_BYTES = 256 << 10 /* more than any table has */
};

typedef struct floe_checksum_run {
    struct floe_checksum_run *next;
    floe_read read;
    bool under_way;
    uint8_t bytes[];
} run;

static bool holds(const run *r, uint64_t offset) { return offset - r->read.offset < r->read.length; }

static const run *find(const floe_block_checksums *held, uint64_t offset) {
    const run *r = held->runs;
    while (r && !holds(r, offset)) r = r->next;
    return r;
}

static void drop(floe_block_checksums *held, run **link) {
    run *r = *link;
    *link = r->next;
    if (r->under_way) floe_backend_read_cancel(held->backend, &r->read);
    held->under_way -= r->under_way;
    free(r);
}

/* Keeps the latest `requests` runs that are under way, and the latest `bytes` of the others. */
static void trim(floe_block_checksums *held, size_t requests, size_t bytes) {
    for (run **link = &held->runs; *link;) {
        size_t *room = (*link)->under_way ? &requests : &bytes;
        size_t cost = (*link)->under_way ? 1 : (size_t)floe_max((*link)->read.length, STEP_BYTES);
        if (cost > *room) {
            drop(held, link);
        } else {
            *room -= cost;
            link = &(*link)->next;
        }
    }
}

void floe_block_checksums_release(floe_block_checksums *held) { trim(held, 0, 0); }
void floe_block_checksums_cancel(floe_block_checksums *held) { trim(held, 0, KEPT_BYTES); }
bool floe_block_checksums_has(const floe_block_checksums *held, uint64_t offset) {
    return find(held, offset);
}

static run *add_run(floe_block_checksums *held, uint64_t offset, size_t length, unsigned flags) {
    trim(held, FLOE_CHECKSUM_REQUESTS - 1, KEPT_BYTES);
    run *r = malloc(sizeof *r + length);
    if (!r) return NULL;
    *r = (run){held->runs,
               {held->object, .flags = flags | FLOE_READ_METADATA, .offset = offset, .length = length,
                .data = r->bytes},
               .under_way = false};
    return held->runs = r;
}

/* The new run comes first. */
static floe_status start(floe_block_checksums *held, floe_extent table, floe_extent wanted, unsigned flags,
                         floe_error *err) {
    uint64_t from = wanted.start - (wanted.start - table.start) % STEP_BYTES;
    uint64_t to = floe_min(from + (wanted.end - from + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES, table.end);
    run *r = add_run(held, from, (size_t)(to - from), flags);
    if (!r) return floe_no_memory(err);
    floe_status s = floe_backend_read_start(held->backend, &r->read, err);
    r->under_way = !s;
    held->under_way += !s;
    if (s) drop(held, &held->runs);
    return s;
}

void floe_block_checksums_request(floe_block_checksums *held, floe_extent table, floe_extent wanted) {
    for (const run *r; wanted.start < wanted.end && (r = find(held, wanted.start));)
        wanted.start = r->read.offset + r->read.length;
    if (wanted.start < wanted.end) start(held, table, wanted, 0, NULL);
}

void floe_block_checksums_add(floe_block_checksums *held, uint64_t offset, floe_view bytes) {
    run *r = add_run(held, offset, bytes.len, 0);
    if (r) memcpy(r->bytes, bytes.data, bytes.len);
}

static floe_status await_first(floe_block_checksums *held, floe_error *err) {
    run *r = held->runs;
    if (!r->under_way) return FLOE_OK;
    r->under_way = false;
    held->under_way--;
    floe_status s = floe_backend_read_wait(held->backend, &r->read, err);
    if (s) drop(held, &held->runs);
    trim(held, FLOE_CHECKSUM_REQUESTS, KEPT_BYTES);
    return s;
}

static bool bring_to_front(floe_block_checksums *held, uint64_t offset) {
    run **link = &held->runs;
    while (*link && !holds(*link, offset)) link = &(*link)->next;
    run *r = *link;
    if (!r) return false;
    *link = r->next;
    r->next = held->runs;
    held->runs = r;
    return true;
}

floe_status floe_block_checksums_get(floe_block_checksums *held, floe_extent table, uint64_t offset,
                                     unsigned flags, uint64_t *out, floe_error *err) {
    /* A request that failed may be long past, so it is made once more. */
    floe_status s = !flags && bring_to_front(held, offset) ? await_first(held, err) : FLOE_IO;
    if (s == FLOE_IO) {
        s = start(held, table, (floe_extent){offset, offset + FLOE_STORED_CHECKSUM_BYTES}, flags, err);
        if (!s) s = await_first(held, err);
    }
    if (!s)
        *out =
            floe_load_le(held->runs->bytes + (offset - held->runs->read.offset), FLOE_STORED_CHECKSUM_BYTES);
    return s;
}
