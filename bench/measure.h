/* What the benchmarks share: the processor's clock, and giving up. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <floeberg/base.h>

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

static inline uint64_t processor_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
