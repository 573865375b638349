/* Locks that survive fork. */
#ifndef FLOE_UTIL_LOCK_H
#define FLOE_UTIL_LOCK_H

#include <pthread.h>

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

/* Grows by one in the child of each fork. Whatever owns threads, connections or an unfinished write notes
 * it, and compares before use. */
unsigned floe_fork_generation(void);

#endif
