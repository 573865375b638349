/* Locks that survive fork. */
#ifndef FLOE_OS_LOCK_H
#define FLOE_OS_LOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A fork waits until it holds every floe_lock, so the child finds whole data and free locks. The price:
 * while one is held, take no other, set up or release none, and do no I/O. */
typedef struct floe_lock {
    pthread_mutex_t mutex;
    struct floe_lock *previous, *next;
} floe_lock;

void floe_lock_init(floe_lock *lock);
void floe_lock_release(floe_lock *lock);
static inline void floe_lock_enter(floe_lock *lock) { pthread_mutex_lock(&lock->mutex); }
static inline void floe_lock_leave(floe_lock *lock) { pthread_mutex_unlock(&lock->mutex); }

/* A condition that is awaited until a time of floe_monotonic_us. The wait is false once that has passed. */
void floe_cond_init(pthread_cond_t *cond);
bool floe_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t until_us);

/* Grows by one in the child of each fork. Whatever owns threads, connections or an unfinished write notes
 * it, and compares before use. */
unsigned floe_fork_generation(void);

#endif
