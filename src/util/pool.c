/* A first-in, first-out pool of worker threads. */
#include "util/pool.h"

#include "os/lock.h"
#include "util/error.h"

#include <stdlib.h>

/* A write that is cut off may still reach the server, after its clean-up. So a cancelled task may end first.
 */
enum { INTERRUPT_POLL_US = 50000, CANCEL_GRACE_US = 2000000 };

struct floe_pool {
    const floe_env *env;
    pthread_mutex_t mutex;
    pthread_cond_t queued, finished;
    floe_task *first, *last;
    unsigned waiting_tasks, idle_threads, thread_count, thread_limit;
    bool closing, has_stopped;
    pthread_t threads[];
};

static void unqueue(floe_pool *pool, floe_task *task) {
    floe_task *previous = NULL;
    for (floe_task *at = pool->first; at && at != task; at = at->next) previous = at;
    *(previous ? &previous->next : &pool->first) = task->next;
    if (pool->last == task) pool->last = previous;
    pool->waiting_tasks--;
    task->state = FLOE_TASK_IDLE;
}

/* Called with the mutex held, which it lets go meanwhile. */
static void run_queued(floe_pool *pool, floe_task *task) {
    unqueue(pool, task);
    task->state = FLOE_TASK_RUNNING;
    pthread_mutex_unlock(&pool->mutex);
    task->error.status = task->run(task, &task->error);
    pthread_mutex_lock(&pool->mutex);
    task->state = FLOE_TASK_IDLE;
    pthread_cond_broadcast(&pool->finished);
}

static void *work(void *argument) {
    floe_pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->closing) {
        if (pool->first) {
            floe_thread_stop_on(&pool->first->stop);
            run_queued(pool, pool->first);
        } else {
            pool->idle_threads++;
            pthread_cond_wait(&pool->queued, &pool->mutex);
            pool->idle_threads--;
        }
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

floe_status floe_pool_new(unsigned threads, const floe_env *env, floe_pool **out, floe_error *err) {
    floe_pool *pool = *out = calloc(1, sizeof *pool + threads * sizeof(pthread_t));
    if (!pool) return floe_no_memory(err);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->queued, NULL);
    floe_cond_init(&pool->finished);
    pool->thread_limit = threads;
    pool->env = env;
    return FLOE_OK;
}

void floe_pool_free(floe_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->queued);
    pthread_mutex_unlock(&pool->mutex);
    for (unsigned i = 0; i < pool->thread_count; i++) pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->queued);
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

void floe_pool_submit(floe_pool *pool, floe_task *task) {
    pthread_mutex_lock(&pool->mutex);
    task->state = FLOE_TASK_QUEUED;
    task->stop = false;
    task->next = NULL;
    *(pool->last ? &pool->last->next : &pool->first) = task;
    pool->last = task;
    /* If no thread can be started, whoever waits runs the task. */
    if (++pool->waiting_tasks > pool->idle_threads && pool->thread_count < pool->thread_limit &&
        !floe_thread_start(&pool->threads[pool->thread_count], work, pool))
        pool->thread_count++;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->queued);
}

/* Called with the mutex held, which it lets go meanwhile. */
static void await_running(floe_pool *pool, floe_task *task, int64_t stop_us) {
    /* Once one task has been stopped, the caller is likely to stop all the others in turn. */
    int64_t poll_us = floe_monotonic_us() + (pool->has_stopped ? 0 : INTERRUPT_POLL_US);
    while (task->state == FLOE_TASK_RUNNING) {
        if (floe_cond_wait_until(&pool->finished, &pool->mutex, poll_us)) continue;
        pthread_mutex_unlock(&pool->mutex);
        if (poll_us > stop_us || floe_check_interrupt(pool->env, NULL)) task->stop = true;
        poll_us = floe_monotonic_us() + INTERRUPT_POLL_US;
        pthread_mutex_lock(&pool->mutex);
        pool->has_stopped |= task->stop;
    }
}

floe_status floe_pool_wait(floe_pool *pool, floe_task *task, floe_error *err) {
    pthread_mutex_lock(&pool->mutex);
    if (task->state == FLOE_TASK_QUEUED) run_queued(pool, task);
    await_running(pool, task, INT64_MAX);
    pthread_mutex_unlock(&pool->mutex);
    return floe_error_copy(err, &task->error);
}

void floe_pool_cancel(floe_pool *pool, floe_task *task) {
    pthread_mutex_lock(&pool->mutex);
    if (task->state == FLOE_TASK_QUEUED) unqueue(pool, task);
    await_running(pool, task, floe_monotonic_us() + CANCEL_GRACE_US);
    pthread_mutex_unlock(&pool->mutex);
}

bool floe_pool_done(floe_pool *pool, floe_task *task) {
    pthread_mutex_lock(&pool->mutex);
    bool done = task->state == FLOE_TASK_IDLE;
    pthread_mutex_unlock(&pool->mutex);
    return done;
}
