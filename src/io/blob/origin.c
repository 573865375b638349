/* Where a blob's bytes lie, and what they must hash to. */
#include "io/blob/origin.h"

#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

#include <stdlib.h>

floe_unit floe_origin_unit(const floe_origin *origin, uint64_t position) {
    uint64_t size = origin->options.length, start = position - position % FLOE_BLOB_CHUNK_BYTES;
    if (origin->options.checksum && !origin->options.load_chunks) return (floe_unit){0, size};
    return (floe_unit){start, floe_min(start + FLOE_BLOB_CHUNK_BYTES, size)};
}

static floe_status load_chunks(floe_origin *origin, floe_error *err) {
    size_t count = (size_t)((origin->options.length - 1) / FLOE_BLOB_CHUNK_BYTES + 1);
    uint64_t *chunks = calloc(count, sizeof *chunks);
    if (!chunks) return floe_no_memory(err);
    floe_status s = origin->options.load_chunks(origin->options.context, chunks, count, err);
    if (s)
        free(chunks);
    else
        origin->chunks = chunks;
    return s;
}

floe_status floe_origin_expected(floe_origin *origin, floe_unit unit, uint64_t *out, floe_error *err) {
    if (origin->options.load_chunks && !origin->chunks) FLOE_TRY(load_chunks(origin, err));
    *out = origin->chunks ? origin->chunks[unit.start / FLOE_BLOB_CHUNK_BYTES] : origin->checksum;
    return FLOE_OK;
}

floe_read floe_origin_read(const floe_origin *origin, uint64_t offset, size_t length, void *data) {
    return (floe_read){.name = origin->object,
                       .offset = origin->options.offset + offset,
                       .length = length,
                       .data = data,
                       .tag = origin->tag};
}

floe_status floe_origin_refetch(floe_origin *origin, floe_unit unit, uint8_t *data, floe_error *err) {
    uint64_t expected;
    FLOE_TRY(floe_origin_expected(origin, unit, &expected, err));
    floe_read read = floe_origin_read(origin, unit.start, (size_t)(unit.end - unit.start), data);
    read.flags = FLOE_READ_COLD;
    FLOE_TRY(floe_backend_read(origin->backend, &read, err));
    if (floe_hash((floe_view){data, read.length}) != expected) return floe_origin_damaged(origin, unit, err);
    return FLOE_OK;
}

floe_status floe_origin_check(floe_origin *origin, floe_range range, floe_error *err) {
    if (!floe_origin_checked(origin)) return FLOE_OK;
    for (uint64_t at = range.offset, end = range.offset + range.length; at < end;) {
        floe_unit unit = floe_origin_unit(origin, at);
        at = unit.end;
        if (unit.start < range.offset || unit.end > end) continue;
        uint8_t *data = (uint8_t *)range.data + (unit.start - range.offset);
        uint64_t expected;
        FLOE_TRY(floe_origin_expected(origin, unit, &expected, err));
        if (floe_hash((floe_view){data, (size_t)(unit.end - unit.start)}) != expected)
            FLOE_TRY(floe_origin_refetch(origin, unit, data, err));
    }
    return FLOE_OK;
}

floe_status floe_origin_damaged(const floe_origin *origin, floe_unit unit, floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT,
                     "%s is damaged: its bytes %" PRIu64 " to %" PRIu64
                     " do not match their checksum (at byte %" PRIu64 " of %s in %s)",
                     floe_quote(origin->options.name), unit.start, unit.end - 1,
                     origin->options.offset + unit.start, floe_quote(origin->object),
                     floe_quote(floe_backend_location(origin->backend)));
}
