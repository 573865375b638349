/* The system's clocks, and its random source. */
#ifndef FLOE_OS_CLOCK_H
#define FLOE_OS_CLOCK_H

#include <stdint.h>

/* Microseconds since 1970. */
int64_t floe_real_time_us(void);
/* Never goes back, so it measures waits. */
int64_t floe_monotonic_us(void);
/* The time that a file would get if it were written now. It moves in steps of some milliseconds. */
uint64_t floe_file_clock_ns(void);
/* Returns once a write to a file that has this ctime would give it another. */
void floe_wait_until_writes_show(uint64_t changed_ns);

/* Bytes whose hash is a fresh random number, also in the child of a fork. */
typedef struct {
    uint64_t secret[2], process, time, call;
} floe_entropy;
floe_entropy floe_entropy_draw(void);

#endif
