/* Keeps a list of all locks, and holds them across fork. */
#include "os/lock.h"

static floe_lock all = {PTHREAD_MUTEX_INITIALIZER, &all, &all}; /* the list's head, and its guard */
static unsigned generation;

static void before_fork(void) {
    floe_lock_enter(&all);
    for (floe_lock *lock = all.next; lock != &all; lock = lock->next) floe_lock_enter(lock);
}

static void after_fork(void) {
    for (floe_lock *lock = all.next; lock != &all; lock = lock->next) floe_lock_leave(lock);
    floe_lock_leave(&all);
}

static void after_fork_in_child(void) {
    generation++;
    after_fork();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

unsigned floe_fork_generation(void) { return generation; }

void floe_lock_init(floe_lock *lock) {
    pthread_mutex_init(&lock->mutex, NULL);
    floe_lock_enter(&all);
    lock->previous = all.previous;
    lock->next = &all;
    all.previous->next = lock;
    all.previous = lock;
    floe_lock_leave(&all);
}

void floe_lock_release(floe_lock *lock) {
    floe_lock_enter(&all);
    lock->previous->next = lock->next;
    lock->next->previous = lock->previous;
    floe_lock_leave(&all);
    pthread_mutex_destroy(&lock->mutex);
}

void floe_cond_init(pthread_cond_t *cond) {
    pthread_condattr_t kind;
    pthread_condattr_init(&kind);
    pthread_condattr_setclock(&kind, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &kind);
    pthread_condattr_destroy(&kind);
}

bool floe_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t until_us) {
    struct timespec until = {until_us / 1000000, until_us % 1000000 * 1000};
    return !pthread_cond_timedwait(cond, mutex, &until);
}
