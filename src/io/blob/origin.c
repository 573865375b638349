/* Where a blob's bytes lie, and what they must hash to. */
#include "io/blob/origin.h"

#include "io/reread.h"
#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

#include <stdlib.h>

enum {
    LONG_READ_BYTES = 1 << 20, /* more is likely to follow, so it asks for all of its table */
    MOST_TABLE_GAP = 1 << 10,
    LEAST_TABLE_SHARE = 64
};

void floe_origin_release(floe_origin *origin) {
    floe_block_checksums_release(&origin->blocks);
    free(origin->chunks);
}

uint64_t floe_origin_round_down(const floe_origin *origin, uint64_t position) {
    if (position >= origin->options.length) return origin->options.length;
    return origin->unit_bytes ? position - position % origin->unit_bytes : position;
}

uint64_t floe_origin_round_up(const floe_origin *origin, uint64_t position) {
    uint64_t start = floe_origin_round_down(origin, position);
    return start == position ? start : start + floe_min(origin->unit_bytes, origin->options.length - start);
}

/* ---- Where the bytes lie ---- */

static const floe_blob_piece *piece_at(floe_origin *origin, uint64_t position) {
    floe_blob_piece *piece = &origin->piece;
    if (position < piece->extent.start || position >= piece->extent.end)
        *piece = origin->layout.piece_at
                     ? origin->layout.piece_at(origin->options.context, position)
                     : (floe_blob_piece){{0, origin->options.length}, .offset = origin->options.offset};
    return piece;
}

uint64_t floe_origin_piece_end(floe_origin *origin, uint64_t position) {
    return piece_at(origin, position)->extent.end;
}

floe_range floe_origin_locate(floe_origin *origin, floe_extent units) {
    if (floe_origin_is_compressed(origin)) {
        floe_extent stored = origin->layout.locate(origin->options.context, units);
        return (floe_range){stored.start, (size_t)(stored.end - stored.start), NULL};
    }
    const floe_blob_piece *piece = piece_at(origin, units.start);
    return (floe_range){piece->offset + (units.start - piece->extent.start),
                        (size_t)(units.end - units.start), NULL};
}

floe_read floe_origin_read(const floe_origin *origin, floe_range range) {
    return (floe_read){origin->object, .offset = range.offset, .length = range.length, .data = range.data,
                       .tag = origin->tag};
}

/* ---- Checksums ---- */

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

/* Where the checksum of the unit that holds `position` lies. */
static uint64_t checksum_offset(floe_origin *origin, uint64_t position) {
    const floe_blob_piece *piece = piece_at(origin, position);
    return piece->checksums +
           (position - piece->extent.start) / origin->unit_bytes * FLOE_STORED_CHECKSUM_BYTES;
}

static bool spares_blocks(const floe_origin *origin, floe_extent units) {
    return origin->layout.piece_at && origin->options.checksum && !units.start &&
           units.end == origin->options.length;
}

void floe_origin_expect(floe_origin *origin, floe_extent units) {
    if (!origin->layout.piece_at || spares_blocks(origin, units)) return;
    for (uint64_t at = units.start, end; at < units.end; at = end) {
        end = floe_min(floe_origin_piece_end(origin, at), units.end);
        floe_extent table = piece_at(origin, at)->table;
        uint64_t last = checksum_offset(origin, end - 1) + FLOE_STORED_CHECKSUM_BYTES;
        floe_block_checksums_request(
            &origin->blocks, table,
            (floe_extent){checksum_offset(origin, at), end - at < LONG_READ_BYTES ? last : table.end});
    }
}

size_t floe_origin_table_behind(floe_origin *origin, floe_extent units) {
    if (!origin->layout.piece_at || spares_blocks(origin, units)) return 0;
    floe_range range = floe_origin_locate(origin, units);
    floe_extent table = piece_at(origin, units.start)->table;
    uint64_t end = range.offset + range.length;
    bool worth_it = table.start - end <= MOST_TABLE_GAP &&
                    table.end - end <= range.length / LEAST_TABLE_SHARE &&
                    !floe_block_checksums_has(&origin->blocks, checksum_offset(origin, units.start));
    return worth_it ? (size_t)(table.end - end) : 0;
}

void floe_origin_take_table(floe_origin *origin, floe_extent units, floe_range arrived) {
    floe_extent table = piece_at(origin, units.start)->table;
    floe_view bytes = {(uint8_t *)arrived.data + (table.start - arrived.offset),
                       (size_t)(table.end - table.start)};
    floe_block_checksums_add(&origin->blocks, table.start, bytes);
}

floe_status floe_origin_checksum(floe_origin *origin, uint64_t position, unsigned flags, uint64_t *out,
                                 floe_error *err) {
    FLOE_TRY(floe_origin_load(origin, err));
    *out = origin->chunks ? origin->chunks[position / origin->unit_bytes] : origin->checksum;
    if (!origin->layout.piece_at) return FLOE_OK;
    uint64_t offset = checksum_offset(origin, position);
    FLOE_TRY(floe_block_checksums_get(&origin->blocks, origin->piece.table, offset, flags, out, err));
    *out ^= origin->layout.checksum_mask;
    return FLOE_OK;
}

/* ---- Checking ---- */

bool floe_origin_check_at_once(const floe_origin *origin, floe_extent units, const uint8_t *data) {
    return spares_blocks(origin, units) &&
           floe_hash((floe_view){data, (size_t)units.end}) == origin->checksum;
}

static floe_status unpack(const floe_origin *origin, floe_extent unit, floe_range stored, uint8_t *data,
                          floe_error *err) {
    if (!floe_origin_is_compressed(origin)) return FLOE_OK;
    floe_status s = origin->layout.unpack(origin->options.context, unit,
                                          (floe_view){stored.data, stored.length}, data, err);
    return s == FLOE_CORRUPT ? floe_wrap(err, s, "%s is damaged", floe_quote(origin->options.name)) : s;
}

static floe_status check_unit(floe_origin *origin, floe_extent unit, floe_range arrived, uint8_t *data,
                              floe_error *err) {
    floe_range stored = floe_origin_locate(origin, unit);
    stored.data = (uint8_t *)arrived.data + (stored.offset - arrived.offset);
    for (unsigned flags = 0;;) {
        uint64_t expected;
        FLOE_TRY(floe_origin_checksum(origin, unit.start, flags, &expected, err));
        floe_status s = unpack(origin, unit, stored, data, err);
        if (!s && floe_hash((floe_view){data, (size_t)(unit.end - unit.start)}) == expected) return FLOE_OK;
        if (!floe_should_reread(s ? s : FLOE_CORRUPT, &flags))
            return s ? s : floe_origin_damaged(origin, unit, err);
        floe_read again = floe_origin_read(origin, stored);
        again.flags = flags;
        FLOE_TRY(floe_backend_read(origin->backend, &again, err));
    }
}

floe_status floe_origin_check(floe_origin *origin, floe_extent units, floe_range arrived, uint8_t *data,
                              floe_error *err) {
    for (uint64_t at = units.start; origin->unit_bytes && at < units.end;) {
        floe_extent unit = floe_origin_widen(origin, at, at + 1);
        FLOE_TRY(check_unit(origin, unit, arrived, data + (at - units.start), err));
        at = unit.end;
    }
    return FLOE_OK;
}

floe_status floe_origin_damaged(floe_origin *origin, floe_extent unit, floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT,
                     "%s is damaged: its bytes %" PRIu64 " to %" PRIu64
                     " do not match their checksum (at byte %" PRIu64 " of %s in %s)",
                     floe_quote(origin->options.name), unit.start, unit.end - 1,
                     floe_origin_locate(origin, unit).offset, floe_quote(origin->object),
                     floe_quote(floe_backend_location(origin->backend)));
}
