/* The storage that hot files lie on. Nothing here has an error to report: what fails is simply not there. */
#ifndef FLOE_IO_CACHE_SHELF_H
#define FLOE_IO_CACHE_SHELF_H

#include "io/backend.h"

#include <floeberg/hot_tier.h>

#include <stdatomic.h>

#define FLOE_HOT_DEFAULT_CAPACITY ((uint64_t)10 << 30)

enum { FLOE_SHELF_TURNS = 64, FLOE_SHELF_MOST_NUMBERS = 1 << 14 };

typedef struct {
    floe_backend *storage; /* NULL if there is no place for hot files */
    floe_backend *owned;
    uint64_t capacity;
    atomic_uint turns[FLOE_SHELF_TURNS];
} floe_shelf;

/* Does no more I/O than resolving the directory's name. Fails only for lack of memory. */
floe_status floe_shelf_init(floe_shelf *shelf, const floe_hot_tier_options *options, floe_error *err);
void floe_shelf_release(floe_shelf *shelf);

/* What a file counts against the capacity: disks hand out whole blocks. */
static inline uint64_t floe_shelf_cost(uint64_t length) { return (length + 4095) / 4096 * 4096; }
/* Whether a file is small enough to keep. One that would push most others out is not. */
static inline bool floe_shelf_takes(const floe_shelf *shelf, uint64_t length) {
    return floe_shelf_cost(length) <= shelf->capacity / 2;
}

/* A record is a small file of numbers with a checksum, replaced as a whole. Reading one marks it as used.
 * The numbers come from malloc, and are NULL if the record is missing or damaged. */
uint64_t *floe_shelf_get(floe_shelf *shelf, const char *name, size_t *count);
bool floe_shelf_put(floe_shelf *shelf, const char *name, const uint64_t *numbers, size_t count);
/* The length of a record's file. */
static inline size_t floe_shelf_record_length(size_t count) { return (count + 1) * sizeof(uint64_t); }

/* `name` may be NULL. */
void floe_shelf_remove(floe_shelf *shelf, const char *name);

/* Threads take turns to read, change and write a record, one turn at a time. Processes do not: a change that
 * one of them loses may cost a request, but never a result. */
atomic_uint *floe_shelf_take_turn(floe_shelf *shelf, const char *name);
static inline void floe_shelf_end_turn(atomic_uint *turn) { atomic_store(turn, 0); }

#endif
