/* Waiting on sockets, with epoll and an eventfd. */
#include "os/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int floe_poller_open(floe_poller *poller) {
    *poller = (floe_poller){epoll_create1(EPOLL_CLOEXEC), eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    struct epoll_event event = {EPOLLIN, {.fd = poller->wakeups}};
    bool failed = poller->sockets < 0 || poller->wakeups < 0 ||
                  epoll_ctl(poller->sockets, EPOLL_CTL_ADD, poller->wakeups, &event);
    int failure = failed ? errno : 0;
    if (failed) floe_poller_close(poller);
    return failure;
}

void floe_poller_close(const floe_poller *poller) {
    if (poller->sockets >= 0) close(poller->sockets);
    if (poller->wakeups >= 0) close(poller->wakeups);
}

int floe_poller_watch(const floe_poller *poller, floe_poller_event wanted) {
    struct epoll_event event = {(wanted.readable ? EPOLLIN : 0) | (wanted.writable ? EPOLLOUT : 0),
                                {.fd = wanted.fd}};
    if (!epoll_ctl(poller->sockets, event.events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, wanted.fd, &event))
        return 0;
    return event.events && epoll_ctl(poller->sockets, EPOLL_CTL_ADD, wanted.fd, &event) ? errno : 0;
}

int floe_poller_wait(const floe_poller *poller, int timeout_ms,
                     floe_poller_event out[FLOE_POLLER_MOST_EVENTS]) {
    struct epoll_event events[FLOE_POLLER_MOST_EVENTS];
    int count = epoll_wait(poller->sockets, events, FLOE_POLLER_MOST_EVENTS, timeout_ms), ready = 0;
    for (int i = 0; i < count; i++) {
        uint32_t seen = events[i].events;
        if (events[i].data.fd == poller->wakeups)
            eventfd_read(poller->wakeups, &(eventfd_t){0});
        else
            out[ready++] = (floe_poller_event){events[i].data.fd, seen & (EPOLLIN | EPOLLHUP | EPOLLERR),
                                               seen & EPOLLOUT};
    }
    return count < 0 ? -1 : ready;
}

void floe_poller_wake(const floe_poller *poller) { eventfd_write(poller->wakeups, 1); }
