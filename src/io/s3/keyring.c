/* Decides when to renew keys, and runs the search for them on a thread. */
#include "io/s3/keyring.h"

#include "util/pool.h"
#include "util/world.h"

#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    SECOND_US = 1000000,
    RENEW_EARLY_US = 300 * SECOND_US, /* EC2 has new keys at least this long before the old ones expire */
    STOP_EARLY_US = 30 * SECOND_US,
    PAUSE_US = 10 * SECOND_US /* after a renewal that did not help */
};

struct floe_s3_renewal {
    pthread_t thread;
    const floe_s3_config *config;
    int wake;
    atomic_bool stop, ended;
    floe_s3_keys keys;
    floe_error error;
};

static void *renew(void *argument) {
    floe_s3_renewal *renewal = argument;
    renewal->error.status =
        floe_s3_find_keys(renewal->config, &renewal->stop, &renewal->keys, &renewal->error);
    atomic_store(&renewal->ended, true);
    eventfd_write(renewal->wake, 1);
    return NULL;
}

static floe_status start_renewal(floe_s3_keyring *ring, const floe_s3_config *config, int wake,
                                 floe_error *err) {
    floe_s3_renewal *renewal = calloc(1, sizeof *renewal);
    if (!renewal) return floe_no_memory(err);
    renewal->config = config;
    renewal->wake = wake;
    int failure = floe_thread_start(&renewal->thread, renew, renewal);
    if (failure) {
        free(renewal);
        return floe_fail_errno(err, failure, "cannot start a thread to find credentials");
    }
    ring->renewal = renewal;
    return FLOE_OK;
}

static void adopt(floe_s3_keyring *ring, const floe_s3_keys *keys, int64_t now_us) {
    ring->keys = *keys;
    ring->signer = (floe_s3_signer){0};
    ring->edition++;
    int64_t life_us = keys->expires_us - now_us;
    if (!keys->expires_us) {
        ring->renew_us = ring->usable_until_us = INT64_MAX;
    } else if (life_us < SECOND_US) {
        /* EC2 hands out expired keys during an outage, and S3 goes on taking them. */
        ring->renew_us = ring->usable_until_us = now_us + PAUSE_US;
    } else {
        ring->renew_us = keys->expires_us - (int64_t)floe_min((uint64_t)life_us / 2, RENEW_EARLY_US);
        ring->usable_until_us = keys->expires_us - (int64_t)floe_min((uint64_t)life_us / 8, STOP_EARLY_US);
    }
}

static floe_status end_renewal(floe_s3_keyring *ring, int64_t now_us, floe_error *err) {
    const floe_s3_renewal *renewal = ring->renewal;
    floe_status s = floe_error_copy(err, &renewal->error);
    /* A source that has fallen silent must not turn a signed job into an anonymous one. */
    if (!s && *ring->keys.id && !*renewal->keys.id)
        s = floe_fail(err, FLOE_DENIED, "cannot renew the credentials from %s: it has none now",
                      ring->keys.source);
    if (s)
        ring->renew_us = now_us + PAUSE_US;
    else
        adopt(ring, &renewal->keys, now_us);
    floe_s3_keyring_stop(ring);
    return s;
}

floe_status floe_s3_keyring_poll(floe_s3_keyring *ring, const floe_s3_config *config, int wake, bool *usable,
                                 floe_error *err) {
    int64_t now_us = floe_now_us(NULL);
    floe_status s = FLOE_OK;
    if (ring->renewal && atomic_load(&ring->renewal->ended))
        s = end_renewal(ring, now_us, err);
    else if (!ring->renewal && (now_us >= ring->renew_us || now_us >= ring->usable_until_us))
        s = start_renewal(ring, config, wake, err);
    *usable = now_us < ring->usable_until_us;
    return *usable ? FLOE_OK : s;
}

void floe_s3_keyring_expire(floe_s3_keyring *ring, unsigned edition) {
    if (edition == ring->edition) ring->usable_until_us = 0;
}

void floe_s3_keyring_stop(floe_s3_keyring *ring) {
    if (!ring->renewal) return;
    atomic_store(&ring->renewal->stop, true);
    pthread_join(ring->renewal->thread, NULL);
    free(ring->renewal);
    ring->renewal = NULL;
}
