/* Time, randomness, sleep and interruption, from the system unless a test has replaced them. */
#include "util/env.h"

#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

#include <unistd.h>

int64_t floe_now_us(const floe_env *env) {
    return env && env->now_us ? env->now_us(env->self) : floe_real_time_us();
}

uint64_t floe_random(const floe_env *env) {
    if (env && env->random) return env->random(env->self);
    floe_entropy entropy = floe_entropy_draw();
    return floe_hash(floe_view_at(&entropy, sizeof entropy));
}

static _Thread_local const atomic_bool *thread_stop;

void floe_thread_stop_on(const atomic_bool *stop) { thread_stop = stop; }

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

floe_status floe_check_interrupt(const floe_env *env, floe_error *err) {
    bool asked = (thread_stop && *thread_stop) ||
                 (env && env->interrupted && env->interrupted(env->interrupted_context));
    return asked && !is_in_grace() ? floe_fail(err, FLOE_INTERRUPTED, "interrupted") : FLOE_OK;
}

floe_status floe_sleep_us(const floe_env *env, int64_t duration_us, floe_error *err) {
    if (env && env->sleep_us) {
        env->sleep_us(env->self, duration_us);
    } else {
        int64_t end = floe_monotonic_us() + duration_us;
        for (int64_t left = duration_us; left > 0; left = end - floe_monotonic_us()) {
            FLOE_TRY(floe_check_interrupt(env, err));
            usleep((useconds_t)floe_min((uint64_t)left, 50000));
        }
    }
    return floe_check_interrupt(env, err);
}

int64_t floe_backoff_us(const floe_env *env, unsigned attempt, int64_t first_us, int64_t most_us) {
    uint64_t ceiling = floe_min((uint64_t)first_us << floe_min(attempt, 24), (uint64_t)most_us);
    return (int64_t)(floe_random(env) % (ceiling + 1));
}
