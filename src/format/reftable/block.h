/* One loaded block, and a position among its records. */
#ifndef FLOE_REFTABLE_BLOCK_H
#define FLOE_REFTABLE_BLOCK_H

#include "format/reftable/record.h"
#include "format/reftable/table.h"

/* Starts as {.table = ...}. */
typedef struct {
    const floe_reftable *table;
    uint8_t type;               /* 0 while nothing is loaded */
    uint64_t offset, following; /* of this block, and of the one after its padding */
    const uint8_t *data;        /* what restart offsets count from */
    const uint8_t *first, *end; /* the records. The restart table starts at `end` */
    size_t restarts;

    const uint8_t *at, *next; /* the current record, and the one after it */
    size_t restart;           /* no restart point before this one lies after `at` */
    floe_buf key;             /* the current record's, with a NUL after it. Empty if there is none */
    floe_record record;

    size_t usual_length; /* the last block's, rounded up: the guess for a block of unknown length */
    floe_buf read, inflated;
    struct z_stream_s *inflater;
} floe_block;

enum { REFTABLE_CACHE_LINE = 64, REFTABLE_PREFETCHES = 16 /* the most places asked for at once */ };

/* The offset of restart point `i`, unchecked. One load of four bytes: the count follows the last offset. */
REFTABLE_INLINE size_t floe_block_restart(const floe_block *b, size_t i) {
    return (size_t)floe_loaded_once(floe_load_be(b->end + i * REFTABLE_RESTART, 4) >> 8);
}

/* Asks for the keys at `b`'s restart points from `first` on, in the block `in`. A key often spans two lines.
 */
REFTABLE_INLINE void floe_block_prefetch_restarts(const floe_block *b, size_t first, floe_view in) {
    for (size_t i = first; i < b->restarts && b->restarts - first < REFTABLE_PREFETCHES; i++) {
        size_t offset = floe_block_restart(b, i);
        __builtin_prefetch(in.data + floe_min(offset, in.len));
        __builtin_prefetch(in.data + floe_min(offset + REFTABLE_CACHE_LINE * 3 / 4, in.len));
    }
}

/* How much a load reads at first. `extent` is the distance to the next block, or 0 if it is unknown. */
size_t floe_block_read_length(const floe_block *b, const floe_reftable_section *section, uint64_t offset,
                              uint64_t extent);
/* Loads a block of the section or of its index, and stands before its first record. Keeps `key`, so that
 * order is checked from one block to the next. */
floe_status floe_block_load(floe_block *b, const floe_reftable_section *section, uint64_t offset,
                            uint64_t extent, floe_error *err);
/* Starts to bring into the processor's cache what that load will need, if the source lends its bytes. */
floe_status floe_block_expect(const floe_block *b, const floe_reftable_section *section, uint64_t offset,
                              uint64_t extent, floe_error *err);
void floe_block_release(floe_block *b);

/* Moves to the next record, which must exist: `next` is before `end`. */
floe_status floe_block_step(floe_block *b, floe_error *err);
/* Moves to the first record at or after `key`. If there is none, there is no current record. */
floe_status floe_block_seek(floe_block *b, floe_view key, floe_error *err);
/* The same, when the current record is before `key` and has `shared` bytes in common with it. */
floe_status floe_block_seek_onward(floe_block *b, floe_view key, size_t shared, floe_error *err);

/* FLOE_CORRUPT for the record at `at`. */
__attribute__((cold)) void floe_block_set_damaged(const floe_block *b, const uint8_t *at, const char *what,
                                                  floe_error *err);
#define floe_block_damaged(b, at, what, err) (floe_block_set_damaged(b, at, what, err), FLOE_CORRUPT)

#endif
