/* The clock, the random source, and the caller's name and wish to stop. Tests replace them. */
#ifndef FLOE_UTIL_ENV_H
#define FLOE_UTIL_ENV_H

#include <floeberg/base.h>

#include "os/clock.h"

#include <stdatomic.h>

/* A NULL environment, or a NULL entry, means the real thing. Any thread may call the entries. */
typedef struct {
    void *self;
    int64_t (*now_us)(void *self);
    void (*sleep_us)(void *self, int64_t duration_us);
    uint64_t (*random)(void *self);
    bool (*interrupted)(void *context);
    void *interrupted_context;
    const char *author; /* as in floe_store_options */
} floe_env;

/* Microseconds since 1970. */
int64_t floe_now_us(const floe_env *env);
/* From the kernel, so that a forked child never repeats its parent. */
uint64_t floe_random(const floe_env *env);
/* FLOE_INTERRUPTED if the caller wants to stop. Long loops ask now and then. */
floe_status floe_check_interrupt(const floe_env *env, floe_error *err);
/* While `*stop` is true, this thread is interrupted too. It replaces the flag before. */
void floe_thread_stop_on(const atomic_bool *stop);
/* For a step that had better be finished: from now on, an interruption reaches this thread only `grace_us`
 * after the thread has noticed it. 0 ends that. */
void floe_interrupt_defer(int64_t grace_us);
/* Sleeps, but ends early with FLOE_INTERRUPTED. */
floe_status floe_sleep_us(const floe_env *env, int64_t duration_us, floe_error *err);
/* A random wait of up to `first_us` doubled `attempt` times, and never above `most_us`. */
int64_t floe_backoff_us(const floe_env *env, unsigned attempt, int64_t first_us, int64_t most_us);

#endif
