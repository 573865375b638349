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

/* The clock that gives files their times moves in steps: some milliseconds, or up to two seconds on a file
 * system without fractions. A write within the step of the last one would leave no sign. A time that lies
 * further ahead comes from another machine's clock. */
void floe_wait_until_writes_show(uint64_t changed_ns) {
    enum { NS_IN_S = 1000000000, WAIT_STEP_NS = 1000000 };
    uint64_t longest = (uint64_t)2 * NS_IN_S;
    uint64_t end = changed_ns + (changed_ns % NS_IN_S ? 0 : longest);
    uint64_t most = end == changed_ns ? NS_IN_S / 50 : longest;
    while (end - floe_file_clock_ns() <= most) nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
}
