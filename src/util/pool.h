/* Worker threads for the length of one job. A pool does not survive fork. */
#ifndef FLOE_UTIL_POOL_H
#define FLOE_UTIL_POOL_H

#include "os/thread.h"
#include "util/env.h"

typedef struct floe_pool floe_pool;

/* Embedded at the start of the caller's own struct. A task must not wait for another. */
typedef struct floe_task {
    floe_status (*run)(struct floe_task *task, floe_error *err);
    struct floe_task *next;
    enum { FLOE_TASK_IDLE, FLOE_TASK_QUEUED, FLOE_TASK_RUNNING } state;
    atomic_bool stop;
    floe_error error;
} floe_task;

/* Starts threads as tasks need them, up to `threads`. With none, a task runs when it is awaited, so the
 * order of all work is fixed. A thread that waits for a task asks `env` whether to stop, and passes that on
 * to the task: some callers, such as Python, can answer only on their own thread. */
floe_status floe_pool_new(unsigned threads, const floe_env *env, floe_pool **out, floe_error *err);
/* Every task must have been awaited or cancelled. */
void floe_pool_free(floe_pool *pool);

void floe_pool_submit(floe_pool *pool, floe_task *task);
/* Returns the task's result, and runs it here if no thread has taken it. */
floe_status floe_pool_wait(floe_pool *pool, floe_task *task, floe_error *err);
/* Drops the task if it has not begun, or else waits for it, and interrupts it after a moment. An idle task is
 * fine. */
void floe_pool_cancel(floe_pool *pool, floe_task *task);
/* Interrupts the task at once, for work that leaves nothing behind if it is cut off. */
static inline void floe_task_stop(floe_task *task) { task->stop = true; }
/* Whether a wait would return at once. */
bool floe_pool_done(floe_pool *pool, floe_task *task);

#endif
