/* Runs requests, many at once, on a thread that starts with the first. Threads may share a client. */
#ifndef FLOE_IO_S3_CLIENT_H
#define FLOE_IO_S3_CLIENT_H

#include "io/s3/keyring.h"
#include "io/s3/link.h"
#include "io/s3/request.h"
#include "os/lock.h"
#include "util/world.h"

typedef struct floe_s3_loop floe_s3_loop;
typedef TAILQ_HEAD(floe_s3_queue, floe_s3_request) floe_s3_queue;

typedef struct {
    floe_s3_config config;
    floe_world world;
    atomic_bool honours_if_absent, demands_md5;

    /* The transfer thread's. The child of a fork takes them over. */
    floe_s3_keyring keyring;
    char region[FLOE_S3_REGION_SIZE];
    bool reached;

    floe_lock lock; /* for the rest */
    unsigned generation;
    floe_s3_loop *loop;
    floe_s3_queue inbox;
    bool has_cancelled, closing;
    floe_s3_link link;
    floe_io_stats stats;
    int64_t stopping_us; /* since when a clean-up has been interrupted and no reply has come, or 0 */
    uint64_t part_bytes; /* held by all uploads */
} floe_s3_client;

floe_status floe_s3_client_new(const char *url, const floe_s3_options *options, floe_s3_client **out,
                               floe_error *err);
void floe_s3_client_free(floe_s3_client *client);

/* Takes the lock. In the child of a fork, first forgets the parent's threads, connections and uploads. */
void floe_s3_client_enter(floe_s3_client *client);
static inline void floe_s3_client_leave(floe_s3_client *client) { floe_lock_leave(&client->lock); }

/* A request that has started stays in place until a wait or a cancel has returned. One that was under way at
 * a fork starts over in the child when it is awaited there. */
floe_status floe_s3_start(floe_s3_client *client, floe_s3_request *request, floe_error *err);
/* Cancels the request if the caller interrupts. */
floe_status floe_s3_wait(floe_s3_client *client, floe_s3_request *request, floe_error *err);
/* Leaves it under way instead. */
floe_status floe_s3_wait_without_cancel(floe_s3_client *client, floe_s3_request *request, floe_error *err);
/* For cleaning up, which goes on after an interruption as long as the server answers. The outcome is in the
 * request. */
void floe_s3_wait_briefly(floe_s3_client *client, floe_s3_request *request);
/* Does nothing to a request that is not under way. */
void floe_s3_cancel(floe_s3_client *client, floe_s3_request *request);
/* Starts and waits. */
floe_status floe_s3_run(floe_s3_client *client, floe_s3_request *request, floe_error *err);

/* ---- The transfer thread ---- */

floe_status floe_s3_loop_start(floe_s3_client *client, floe_s3_loop **out, floe_error *err);
/* Has it look at the client's inbox and flags. */
void floe_s3_loop_wake(floe_s3_loop *loop);
/* Once `closing` is set. */
void floe_s3_loop_join(floe_s3_loop *loop);

#endif
