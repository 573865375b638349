/* Waits on many sockets at once, until one is ready or another thread wakes the waiter. */
#ifndef FLOE_OS_POLLER_H
#define FLOE_OS_POLLER_H

#include <stdbool.h>

enum { FLOE_POLLER_MOST_EVENTS = 256 };

typedef struct {
    int sockets, wakeups;
} floe_poller;

typedef struct {
    int fd;
    bool readable, writable; /* a socket that is closed or has failed counts as readable */
} floe_poller_event;

/* Returns an errno value. */
int floe_poller_open(floe_poller *poller);
void floe_poller_close(const floe_poller *poller);
/* Replaces what is awaited of a socket. With neither, forgets it. Returns an errno value. */
int floe_poller_watch(const floe_poller *poller, floe_poller_event wanted);
/* Returns the number of sockets that are ready, or -1 if the wait broke off without a look at them. */
int floe_poller_wait(const floe_poller *poller, int timeout_ms,
                     floe_poller_event out[FLOE_POLLER_MOST_EVENTS]);
/* Ends the present wait, or else the next. Any thread may call it. */
void floe_poller_wake(const floe_poller *poller);

#endif
