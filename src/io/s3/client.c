/* The callers' side of the transfer thread: hands requests over, waits for them, and notices a fork. */
#include "io/s3/client.h"

#include "io/s3/http.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { INTERRUPT_POLL_US = 50000, STOPPING_PATIENCE_US = 700000 };

floe_status floe_s3_client_new(const char *url, const floe_s3_options *options, floe_s3_client **out,
                               floe_error *err) {
    floe_s3_client *client = calloc(1, sizeof *client);
    *out = NULL;
    if (!client) return floe_no_memory(err);
    floe_lock_init(&client->lock);
    TAILQ_INIT(&client->inbox);
    client->generation = floe_fork_generation();
    client->world = (floe_world){.interrupted = options->interrupted,
                                 .interrupted_context = options->interrupted_context};
    floe_status s = floe_s3_config_load(&client->config, url, options, err);
    if (s) {
        floe_s3_client_free(client);
        return s;
    }
    snprintf(client->region, sizeof client->region, "%s", client->config.region);
    floe_s3_libraries_watch_forks();
    *out = client;
    return FLOE_OK;
}

void floe_s3_client_free(floe_s3_client *client) {
    floe_s3_client_enter(client);
    client->closing = true;
    floe_s3_client_leave(client);
    if (client->loop) floe_s3_loop_join(client->loop);
    floe_lock_release(&client->lock);
    floe_s3_config_release(&client->config);
    free(client);
}

void floe_s3_client_enter(floe_s3_client *client) {
    floe_lock_enter(&client->lock);
    if (client->generation == floe_fork_generation()) return;
    /* Nothing is freed: libcurl would say goodbye on connections that the parent still uses. */
    client->generation = floe_fork_generation();
    client->loop = NULL;
    client->keyring.renewal = NULL;
    client->part_bytes = 0;
    TAILQ_INIT(&client->inbox);
}

floe_status floe_s3_start(floe_s3_client *client, floe_s3_request *request, floe_error *err) {
    request->generation = floe_fork_generation();
    request->attempt = (floe_s3_attempt){0};
    request->waiter = NULL;
    floe_s3_client_enter(client);
    floe_status s = client->loop ? FLOE_OK : floe_s3_loop_start(client, &client->loop, err);
    floe_s3_loop *asleep = TAILQ_EMPTY(&client->inbox) ? client->loop : NULL;
    request->under_way = !s;
    if (!s) TAILQ_INSERT_TAIL(&client->inbox, request, link);
    floe_s3_client_leave(client);
    if (asleep) floe_s3_loop_wake(asleep);
    return s;
}

/* Whether the request has ended within `most_us`. */
static bool await(floe_s3_client *client, floe_s3_request *request, int64_t most_us) {
    if (!request->under_way) return true;
    int64_t until_us = floe_monotonic_us() + most_us;
    pthread_cond_t ended;
    floe_cond_init(&ended);

    floe_s3_client_enter(client);
    request->waiter = &ended;
    while (request->under_way && floe_cond_wait_until(&ended, &client->lock.mutex, until_us)) continue;
    request->waiter = NULL;
    floe_s3_client_leave(client);
    pthread_cond_destroy(&ended);
    return !request->under_way;
}

static bool is_orphan(const floe_s3_request *request) {
    return request->under_way && request->generation != floe_fork_generation();
}

floe_status floe_s3_wait_without_cancel(floe_s3_client *client, floe_s3_request *request, floe_error *err) {
    for (;;) {
        /* Asked on every round, since the callback may run a signal handler that forks. */
        if (is_orphan(request)) FLOE_TRY(floe_s3_start(client, request, err));
        if (await(client, request, INTERRUPT_POLL_US)) return floe_error_copy(err, &request->error);
        FLOE_TRY(floe_check_interrupt(&client->world, err));
    }
}

floe_status floe_s3_wait(floe_s3_client *client, floe_s3_request *request, floe_error *err) {
    floe_status s = floe_s3_wait_without_cancel(client, request, err);
    if (s != FLOE_INTERRUPTED) return s;
    floe_s3_cancel(client, request);
    /* A write that has ended meanwhile must not be reported as one that did not happen. */
    return request->conditional ? floe_error_copy(err, &request->error) : s;
}

/* All clean-ups share one spell of patience, so that many of them take no longer than one. */
static bool has_lost_patience(floe_s3_client *client) {
    if (!floe_check_interrupt(&client->world, NULL)) return false;
    floe_s3_client_enter(client);
    if (!client->stopping_us) client->stopping_us = floe_monotonic_us();
    bool lost = floe_monotonic_us() - client->stopping_us > STOPPING_PATIENCE_US;
    floe_s3_client_leave(client);
    return lost;
}

void floe_s3_wait_briefly(floe_s3_client *client, floe_s3_request *request) {
    int64_t until_us = floe_monotonic_us() + client->config.timeout_us;
    while (!await(client, request, INTERRUPT_POLL_US))
        if (floe_monotonic_us() > until_us || has_lost_patience(client)) floe_s3_cancel(client, request);
}

void floe_s3_cancel(floe_s3_client *client, floe_s3_request *request) {
    if (is_orphan(request)) request->under_way = false;
    if (!request->under_way) return;
    floe_s3_client_enter(client);
    request->cancelled = client->has_cancelled = true;
    floe_s3_loop *loop = client->loop;
    floe_s3_client_leave(client);
    floe_s3_loop_wake(loop);
    while (!await(client, request, INTERRUPT_POLL_US)) continue;
}

floe_status floe_s3_run(floe_s3_client *client, floe_s3_request *request, floe_error *err) {
    FLOE_TRY(floe_s3_start(client, request, err));
    return floe_s3_wait(client, request, err);
}
