/* The real clock and random source. */
#include "util/world.h"

#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

#include <sys/auxv.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static int64_t read_clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t floe_now_us(const floe_world *world) {
    return world && world->now_us ? world->now_us(world->self) : read_clock_us(CLOCK_REALTIME);
}

int64_t floe_monotonic_us(void) { return read_clock_us(CLOCK_MONOTONIC); }

uint64_t floe_random(const floe_world *world) {
    if (world && world->random) return world->random(world->self);
    uint64_t value;
    if (getrandom(&value, sizeof value, 0) == sizeof value) return value;

    /* A sandbox may forbid the call. The kernel gave the process 16 random bytes when it started. */
    static atomic_uint_fast64_t calls;
    uint64_t mix[5] = {0, 0, (uint64_t)getpid(), (uint64_t)floe_now_us(NULL), atomic_fetch_add(&calls, 1)};
    memcpy(mix, (const void *)getauxval(AT_RANDOM), 16); // NOLINT(performance-no-int-to-ptr)
    return floe_hash(floe_view_at(mix, sizeof mix));
}

static _Thread_local const atomic_bool *thread_stop;

void floe_thread_heed(const atomic_bool *stop) { thread_stop = stop; }

static _Thread_local int64_t thread_grace_us, thread_noticed_us;

void floe_interrupt_defer(int64_t grace_us) {
    thread_grace_us = grace_us;
    thread_noticed_us = 0;
}

static bool is_in_grace(void) {
    if (!thread_grace_us) return false;
    if (!thread_noticed_us) thread_noticed_us = floe_monotonic_us();
    return floe_monotonic_us() - thread_noticed_us < thread_grace_us;
}

floe_status floe_check_interrupt(const floe_world *world, floe_error *err) {
    bool asked = (thread_stop && *thread_stop) ||
                 (world && world->interrupted && world->interrupted(world->interrupted_context));
    return asked && !is_in_grace() ? floe_fail(err, FLOE_INTERRUPTED, "interrupted") : FLOE_OK;
}

floe_status floe_sleep_us(const floe_world *world, int64_t duration_us, floe_error *err) {
    if (world && world->sleep_us) {
        world->sleep_us(world->self, duration_us);
    } else {
        int64_t end = floe_monotonic_us() + duration_us;
        for (int64_t left = duration_us; left > 0; left = end - floe_monotonic_us()) {
            FLOE_TRY(floe_check_interrupt(world, err));
            usleep((useconds_t)floe_min((uint64_t)left, 50000));
        }
    }
    return floe_check_interrupt(world, err);
}

int64_t floe_backoff_us(const floe_world *world, unsigned attempt, int64_t first_us, int64_t most_us) {
    uint64_t ceiling = floe_min((uint64_t)first_us << floe_min(attempt, 24), (uint64_t)most_us);
    return (int64_t)(floe_random(world) % (ceiling + 1));
}
