/* A function from numbers to numbers, kept as runs in which both go up by one. A run lasts until the next
 * starts, so the numbers that nobody asks for cost nothing. Many runs go to a mapped temporary file. */
#ifndef FLOE_OPS_SCAN_RUNS_H
#define FLOE_OPS_SCAN_RUNS_H

#include "ops/scan/numbers.h"

/* Starts as {0}. */
typedef struct {
    floe_numbers starts; /* of each run: its first key, and the value of that */
    uint64_t shift;      /* of the last run: a value minus its key */
} floe_runs;

/* Keys come in ascending order. Spills once it holds `memory` bytes. Finish `starts` after the last. */
floe_status floe_runs_add(floe_runs *runs, uint64_t key, uint64_t value, size_t memory, floe_error *err);

static inline uint64_t floe_runs_count(const floe_runs *runs) { return runs->starts.count / 2; }

/* The run that was found last. Starts as {0}. */
typedef struct {
    uint64_t first, end, shift, next;
} floe_runs_cursor;

void floe_runs_seek(const floe_runs *runs, floe_runs_cursor *cursor, uint64_t key);

/* There is at least one run. It is quickest for ascending keys. */
static inline uint64_t floe_runs_get(const floe_runs *runs, floe_runs_cursor *cursor, uint64_t key) {
    if (key < cursor->first || key >= cursor->end) floe_runs_seek(runs, cursor, key);
    return key + cursor->shift;
}

#endif
