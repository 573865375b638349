/* What a backend calls to run requests, many at once. */
#ifndef FLOE_IO_HTTP_CLIENT_H
#define FLOE_IO_HTTP_CLIENT_H

#include "io/http/request.h"

/* `client` starts as {0}. Sends nothing and starts no thread. Release it after a failure too. */
floe_status floe_http_client_init(floe_http_client *client, const floe_http_cloud *cloud,
                                  const floe_http_options *options, floe_env env, floe_error *err);
/* No request of it may be under way. */
void floe_http_client_release(floe_http_client *client);

/* Entries for a floe_backend_ops whose `self` starts with a client. */
floe_io_stats floe_http_client_stats(void *self);
uint64_t floe_http_client_merge_gap(void *self);
/* The server's time. False unless a recent reply told it. */
bool floe_http_client_date(floe_http_client *client, int64_t *now_us);

/* A request that has started stays in place until a wait or a cancel has returned. One that was under way at
 * a fork starts over in the child when it is awaited there. */
floe_status floe_http_start(floe_http_request *request, floe_error *err);
/* Cancels the request if the caller interrupts. */
floe_status floe_http_wait(floe_http_request *request, floe_error *err);
/* Leaves it under way instead. */
floe_status floe_http_wait_without_cancel(floe_http_request *request, floe_error *err);
/* For cleaning up, which goes on after an interruption as long as the server answers. The outcome is in the
 * request. */
void floe_http_wait_briefly(floe_http_request *request);
/* Starts and waits. */
floe_status floe_http_run(floe_http_request *request, floe_error *err);
/* Cancels the request if it is under way, and frees its URL and its reply. It may be {0}. */
void floe_http_request_release(floe_http_request *request);

#endif
