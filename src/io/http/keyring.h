/* Holds credentials of any kind, and has them renewed in the background before they expire. */
#ifndef FLOE_IO_HTTP_KEYRING_H
#define FLOE_IO_HTTP_KEYRING_H

#include "os/poller.h"
#include "util/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* The start of a cloud's own struct, which has its keys or its token. */
typedef struct {
    int64_t expires_us; /* 0 for never */
    const char *source; /* where they came from, for messages. NULL for anonymous requests */
} floe_http_credentials;

/* Runs on a thread of its own, so it may block. It ends early once `*stop` is set. `*out` is one block from
 * malloc, which the keyring frees after a failure too. */
typedef floe_status (*floe_http_finder)(void *context, const atomic_bool *stop, floe_http_credentials **out,
                                        floe_error *err);

/* Starts as {find, context}, and serves one thread. Its times are the wall clock's, which runs on while a
 * machine sleeps. */
typedef struct {
    floe_http_finder find;
    void *context;
    floe_http_credentials *current;
    unsigned edition; /* grows with each renewal */
    int64_t renew_us, usable_until_us;
    struct {
        unsigned process; /* floe_fork_generation() + 1 while it is under way */
        pthread_t thread;
        const floe_poller *poller;
        atomic_bool stop, ended;
        floe_http_credentials *found;
        floe_error error;
    } renewal;
} floe_http_keyring;

/* Says whether the credentials can be used now, and starts a renewal if one is due, whose end wakes `poller`.
 * Fails only when a renewal has failed and no usable credentials are left. */
floe_status floe_http_keyring_poll(floe_http_keyring *ring, const floe_poller *poller, bool *usable,
                                   floe_error *err);
/* The server has refused the credentials of that edition as expired. */
void floe_http_keyring_expire(floe_http_keyring *ring, unsigned edition);
/* Stops a renewal. Call it outside floe_http_libraries_enter. */
void floe_http_keyring_release(floe_http_keyring *ring);

#endif
