/* Asks the kernel for the time and for random bytes. */
#include "os/clock.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static int64_t read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t floe_real_time_us(void) { return read_ns(CLOCK_REALTIME) / 1000; }

int64_t floe_monotonic_us(void) { return read_ns(CLOCK_MONOTONIC) / 1000; }

uint64_t floe_file_clock_ns(void) { return (uint64_t)read_ns(CLOCK_REALTIME_COARSE); }

floe_entropy floe_entropy_draw(void) {
    static atomic_uint_fast64_t calls;
    floe_entropy e = {0};
    if (getrandom(e.secret, sizeof e.secret, 0) == sizeof e.secret) return e;
    /* A sandbox may forbid the call. The kernel gave the process 16 random bytes when it started. */
    e = (floe_entropy){.process = (uint64_t)getpid(), .time = (uint64_t)floe_real_time_us(), .call = calls++};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    memcpy(e.secret, (const void *)getauxval(AT_RANDOM), sizeof e.secret);
    return e;
}
