/* Decides when to renew credentials, and runs the search for them on a thread. */
#include "io/http/keyring.h"

#include "os/lock.h"
#include "os/thread.h"
#include "util/bytes.h"
#include "util/env.h"

#include <stdlib.h>

enum {
    SECOND_US = 1000000,
    RENEW_EARLY_US = 300 * SECOND_US, /* by then, sources have the next keys */
    STOP_EARLY_US = 30 * SECOND_US,
    PAUSE_US = 10 * SECOND_US /* after a renewal that did not help */
};

/* The child of a fork lacks the thread of its parent's renewal. */
static bool is_renewing(const floe_http_keyring *ring) {
    return ring->renewal.process == floe_fork_generation() + 1;
}

static void *renew(void *argument) {
    floe_http_keyring *ring = argument;
    floe_error *err = &ring->renewal.error;
    err->status = ring->find(ring->context, &ring->renewal.stop, &ring->renewal.found, err);
    ring->renewal.ended = true;
    floe_poller_wake(ring->renewal.poller);
    return NULL;
}

static floe_status start_renewal(floe_http_keyring *ring, const floe_poller *poller, floe_error *err) {
    ring->renewal.poller = poller;
    ring->renewal.ended = false;
    ring->renewal.found = NULL;
    int failure = floe_thread_start(&ring->renewal.thread, renew, ring);
    if (failure) return floe_fail_errno(err, failure, "cannot start a thread to find credentials");
    ring->renewal.process = floe_fork_generation() + 1;
    return FLOE_OK;
}

static void adopt(floe_http_keyring *ring, floe_http_credentials *keys, int64_t now_us) {
    free(ring->current);
    ring->current = keys;
    ring->edition++;
    int64_t life_us = keys->expires_us - now_us;
    if (!keys->expires_us) {
        ring->renew_us = ring->usable_until_us = INT64_MAX;
    } else if (life_us < SECOND_US) {
        /* During an outage a source may hand out expired keys, which the storage goes on taking. */
        ring->renew_us = ring->usable_until_us = now_us + PAUSE_US;
    } else {
        ring->renew_us = keys->expires_us - (int64_t)floe_min((uint64_t)life_us / 2, RENEW_EARLY_US);
        ring->usable_until_us = keys->expires_us - (int64_t)floe_min((uint64_t)life_us / 8, STOP_EARLY_US);
    }
}

static floe_status end_renewal(floe_http_keyring *ring, int64_t now_us, floe_error *err) {
    pthread_join(ring->renewal.thread, NULL);
    ring->renewal.process = 0;
    floe_status s = floe_error_copy(err, &ring->renewal.error);
    /* A source that has fallen silent must not turn a signed job into an anonymous one. */
    if (!s && ring->current && ring->current->source && !ring->renewal.found->source)
        s = floe_fail(err, FLOE_DENIED, "cannot renew the credentials from %s: it has none now",
                      ring->current->source);
    if (s) {
        free(ring->renewal.found);
        ring->renew_us = now_us + PAUSE_US;
    } else {
        adopt(ring, ring->renewal.found, now_us);
    }
    return s;
}

floe_status floe_http_keyring_poll(floe_http_keyring *ring, const floe_poller *poller, bool *usable,
                                   floe_error *err) {
    int64_t now_us = floe_now_us(NULL);
    floe_status s = FLOE_OK;
    if (is_renewing(ring) && ring->renewal.ended)
        s = end_renewal(ring, now_us, err);
    else if (!is_renewing(ring) && (now_us >= ring->renew_us || now_us >= ring->usable_until_us))
        s = start_renewal(ring, poller, err);
    *usable = now_us < ring->usable_until_us;
    return *usable ? FLOE_OK : s;
}

void floe_http_keyring_expire(floe_http_keyring *ring, unsigned edition) {
    if (edition == ring->edition) ring->usable_until_us = 0;
}

void floe_http_keyring_release(floe_http_keyring *ring) {
    ring->renewal.stop = true;
    if (is_renewing(ring)) end_renewal(ring, 0, NULL);
    free(ring->current);
}
