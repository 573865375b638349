/* The callers' side of requests: waiting for them, giving up on an interruption, and going on after a fork.
 */
#include "io/http/client.h"

#include "io/http/loop.h"

#include <stdlib.h>

enum { INTERRUPT_POLL_US = 50000, STOPPING_PATIENCE_US = 700000 };

floe_status floe_http_client_init(floe_http_client *client, const floe_http_cloud *cloud,
                                  const floe_http_options *options, floe_env env, floe_error *err) {
    *client = (floe_http_client){cloud, *options, env,
                                 .keyring = {.find = cloud->find_credentials, .context = client}};
    floe_lock_init(&client->lock);
    floe_http_libraries_watch_forks();
    return (client->loop = floe_http_loop_new()) ? FLOE_OK : floe_no_memory(err);
}

void floe_http_client_release(floe_http_client *client) {
    if (!client->cloud) return;
    floe_http_keyring_release(&client->keyring);
    floe_http_loop_free(client->loop);
    floe_lock_release(&client->lock);
}

floe_io_stats floe_http_client_stats(void *self) {
    floe_http_client *client = self;
    floe_lock_enter(&client->lock);
    floe_io_stats so_far = client->stats;
    floe_lock_leave(&client->lock);
    return so_far;
}

static floe_http_link link_of(floe_http_client *client) {
    floe_lock_enter(&client->lock);
    floe_http_link link = client->link;
    floe_lock_leave(&client->lock);
    return link;
}

uint64_t floe_http_client_merge_gap(void *self) { return floe_http_link_merge_gap(link_of(self)); }

bool floe_http_client_date(floe_http_client *client, int64_t *now_us) {
    return floe_http_link_date(link_of(client), floe_monotonic_us(), now_us);
}

floe_status floe_http_start(floe_http_request *request, floe_error *err) {
    request->generation = floe_fork_generation();
    request->attempt = (floe_http_attempt){0};
    request->waiter = NULL;
    return floe_http_loop_submit(request, err);
}

static bool is_orphan(const floe_http_request *request) {
    return request->under_way && request->generation != floe_fork_generation();
}

static void cancel(floe_http_request *request) {
    if (is_orphan(request)) request->under_way = false;
    if (request->under_way) floe_http_loop_cancel(request);
    while (!floe_http_loop_await(request, INTERRUPT_POLL_US)) continue;
}

floe_status floe_http_wait_without_cancel(floe_http_request *request, floe_error *err) {
    for (;;) {
        /* Asked on every round, since the callback may run a signal handler that forks. */
        if (is_orphan(request)) FLOE_TRY(floe_http_start(request, err));
        if (floe_http_loop_await(request, INTERRUPT_POLL_US)) return floe_error_copy(err, &request->error);
        FLOE_TRY(floe_check_interrupt(&request->client->env, err));
    }
}

floe_status floe_http_wait(floe_http_request *request, floe_error *err) {
    floe_status s = floe_http_wait_without_cancel(request, err);
    if (s != FLOE_INTERRUPTED) return s;
    cancel(request);
    /* A write that has ended meanwhile must not be reported as one that did not happen. */
    return request->conditional ? floe_error_copy(err, &request->error) : s;
}

/* All clean-ups share one spell of patience, so that many of them take no longer than one. */
static bool has_lost_patience(floe_http_client *client) {
    if (!floe_check_interrupt(&client->env, NULL)) return false;
    floe_lock_enter(&client->lock);
    if (!client->stopping_us) client->stopping_us = floe_monotonic_us();
    bool lost = floe_monotonic_us() - client->stopping_us > STOPPING_PATIENCE_US;
    floe_lock_leave(&client->lock);
    return lost;
}

void floe_http_wait_briefly(floe_http_request *request) {
    int64_t since_us = floe_monotonic_us();
    while (!floe_http_loop_await(request, INTERRUPT_POLL_US))
        if (floe_monotonic_us() - since_us > request->client->options.timeout_us ||
            has_lost_patience(request->client))
            cancel(request);
}

floe_status floe_http_run(floe_http_request *request, floe_error *err) {
    FLOE_TRY(floe_http_start(request, err));
    return floe_http_wait(request, err);
}

void floe_http_request_release(floe_http_request *request) {
    cancel(request);
    free(request->url);
    floe_http_reply_release(&request->reply);
}
