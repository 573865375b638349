/* Where a blob's bytes lie, and what they must hash to. */
#include "io/blob/origin.h"

#include "io/reread.h"
#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

#include <stdlib.h>

uint64_t floe_origin_round_down(const floe_origin *origin, uint64_t position) {
    if (position >= origin->options.length) return origin->options.length;
    return origin->unit_bytes ? position - position % origin->unit_bytes : position;
}

uint64_t floe_origin_round_up(const floe_origin *origin, uint64_t position) {
    uint64_t start = floe_origin_round_down(origin, position);
    return start == position ? start : start + floe_min(origin->unit_bytes, origin->options.length - start);
}

floe_read floe_origin_read(const floe_origin *origin, uint64_t offset, size_t length, void *data) {
    return (floe_read){.name = origin->object,
                       .offset = origin->options.offset + offset,
                       .length = length,
                       .data = data,
                       .tag = origin->tag};
}

floe_status floe_origin_load(floe_origin *origin, floe_error *err) {
    if (!origin->options.load_chunks || origin->chunks) return FLOE_OK;
    size_t count = (size_t)((origin->options.length - 1) / origin->unit_bytes + 1);
    uint64_t *chunks = calloc(count, sizeof *chunks);
    if (!chunks) return floe_no_memory(err);
    floe_status s = origin->options.load_chunks(origin->options.context, chunks, count, err);
    if (s)
        free(chunks);
    else
        origin->chunks = chunks;
    return s;
}

static floe_status check_unit(const floe_origin *origin, floe_extent unit, uint8_t *data, floe_error *err) {
    uint64_t expected = origin->chunks ? origin->chunks[unit.start / origin->unit_bytes] : origin->checksum;
    floe_view bytes = {data, (size_t)(unit.end - unit.start)};
    floe_read again = floe_origin_read(origin, unit.start, bytes.len, data);
    while (floe_hash(bytes) != expected) {
        if (!floe_should_reread(FLOE_CORRUPT, &again.flags)) return floe_origin_damaged(origin, unit, err);
        FLOE_TRY(floe_backend_read(origin->backend, &again, err));
    }
    return FLOE_OK;
}

floe_status floe_origin_check(floe_origin *origin, floe_extent units, uint8_t *data, floe_error *err) {
    if (!origin->unit_bytes) return FLOE_OK;
    FLOE_TRY(floe_origin_load(origin, err));
    for (uint64_t at = units.start; at < units.end;) {
        floe_extent unit = floe_origin_widen(origin, at, at + 1);
        FLOE_TRY(check_unit(origin, unit, data + (at - units.start), err));
        at = unit.end;
    }
    return FLOE_OK;
}

floe_status floe_origin_damaged(const floe_origin *origin, floe_extent unit, floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT,
                     "%s is damaged: its bytes %" PRIu64 " to %" PRIu64
                     " do not match their checksum (at byte %" PRIu64 " of %s in %s)",
                     floe_quote(origin->options.name), unit.start, unit.end - 1,
                     origin->options.offset + unit.start, floe_quote(origin->object),
                     floe_quote(floe_backend_location(origin->backend)));
}
