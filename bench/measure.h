/* What the benchmarks share: clocks, arguments, the lines that suite/programs.py reads, and giving up. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <floeberg/base.h>

#include "util/bytes.h"
#include "util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static floe_error error;

static inline void expect(bool holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, otherwise);
    exit(1);
}

static inline void check(floe_status s) { expect(!s, error.message); }

#define check_lmdb(call)                                                                                     \
    do {                                                                                                     \
        int code_ = (call);                                                                                  \
        if (code_) expect(false, mdb_strerror(code_));                                                       \
    } while (0)

static inline uint64_t number_argument(const char *word) {
    uint64_t number = 0;
    expect(floe_parse_decimal(floe_view_of(word), &number), "an argument is not a number");
    return number;
}

static inline uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

typedef struct {
    const char *name;
    void (*work)(void *job);
    size_t reads; /* in one step; 0 if they were not counted */
} contender;

/* The two take turns, after a round that warms up. Each prints a line a round: the row, its name, the seconds
 * of processor time for one of `steps`, and its reads. */
static inline void race(const char *row, uint64_t rounds, void *job, size_t steps, contender ours,
                        contender theirs) {
    for (uint64_t turn = 0; turn < 2 * (rounds + 1); turn++) {
        contender c = turn % 2 ? theirs : ours;
        uint64_t start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        c.work(job);
        double seconds = (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / 1e9;
        if (turn >= 2) printf("%s\t%s\t%g\t%zu\n", row, c.name, seconds / (double)steps, c.reads);
    }
}

#endif
