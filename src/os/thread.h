/* Starting threads. */
#ifndef FLOE_OS_THREAD_H
#define FLOE_OS_THREAD_H

#include <pthread.h>

/* The processors that this process may use. */
unsigned floe_cpu_count(void);

/* Starts a thread that leaves the program's signals to the program's threads. Returns an errno value. */
int floe_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
