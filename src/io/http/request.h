/* Requests to a cloud's storage, and the calls through which this folder leaves the cloud to its backend.
 *
 * A backend fills in a request and starts it on its client. A transfer thread then takes it to its end, in
 * one or more attempts. For each attempt it waits until the keyring has usable credentials, has the backend
 * address and sign it, sends it, and judges how it went. Broken connections, silence and the statuses that
 * mean the same everywhere are judged here. Error documents are judged by the backend. A retry comes after a
 * random pause, and a read that broke off asks only for the bytes that are missing. The caller meanwhile
 * waits, or cancels. */
#ifndef FLOE_IO_HTTP_REQUEST_H
#define FLOE_IO_HTTP_REQUEST_H

#include "io/http/download.h"
#include "io/http/keyring.h"
#include "io/http/libcurl.h"
#include "io/http/link.h"
#include "os/lock.h"
#include "util/env.h"

#include <sys/queue.h>

enum { FLOE_HTTP_HOST_SIZE = 640 };

typedef struct floe_http_request floe_http_request;
typedef struct floe_http_loop floe_http_loop;

typedef enum {
    FLOE_HTTP_END,    /* `request->error` tells how */
    FLOE_HTTP_RETRY,  /* the failure may pass, so try again after a pause */
    FLOE_HTTP_RESEND, /* try again at once: the backend has changed the request, or where it goes */
    FLOE_HTTP_RENEW   /* try again with new credentials */
} floe_http_step;

/* What a backend knows of its cloud. All calls but the first run on the transfer thread, and must not block.
 */
typedef struct {
    floe_http_finder find_credentials; /* its context is the client */
    /* Appends the URL of the next attempt to `url`, and adds the credentials to that or to `headers`. What it
     * adds need last only until its next call. Sets `request->attempt.host`. */
    floe_status (*authorize)(floe_http_request *request, floe_buf *url, floe_http_headers *headers,
                             floe_error *err);
    /* Parses a reply's body, and says whether that is an error document, which may come with any status. If
     * it is neither that nor a document that the request needs, sets `problem`. */
    bool (*parse)(floe_http_request *request, floe_error *problem);
    /* For an error document or a status of failure: sets `request->error`, and says what may help. */
    floe_http_step (*judge_refusal)(floe_http_request *request);
    const char *extra_headers[FLOE_HTTP_EXTRAS]; /* whose values a reply keeps, in this order */
    const char *name, *endpoint_variable, *bundle_variable, *timeout_variable; /* for messages */
} floe_http_cloud;

/* The way to one server. It is the start of the backend's own struct. Threads may share it. */
typedef struct {
    const floe_http_cloud *cloud;
    floe_http_options options;
    floe_env env;
    floe_http_loop *loop;

    /* The transfer thread's. The child of a fork takes them over. */
    floe_http_keyring keyring;
    bool reached; /* the server has answered before, so its address is right */

    floe_lock lock; /* for the rest */
    floe_http_link link;
    floe_io_stats stats;
    int64_t stopping_us; /* since when a clean-up has been interrupted and no reply has come, or 0 */
} floe_http_client;

/* Whether an attempt that did not succeed may have taken effect all the same. */
typedef enum {
    FLOE_HTTP_NO_DOUBT,
    FLOE_HTTP_SLIGHT_DOUBT, /* the server said that it was too busy */
    FLOE_HTTP_REPLY_LOST
} floe_http_doubt;

/* What a retry starts afresh. Its times are those of floe_monotonic_us. */
typedef struct {
    floe_http_handle handle;
    char host[FLOE_HTTP_HOST_SIZE];
    floe_http_conditions conditions;
    unsigned keys_edition;
    unsigned sends; /* curl sends a request again by itself when a reused connection proves dead */
    size_t body_at, received_before;
    uint64_t bytes_read, bytes_written;
    bool downloading; /* the body goes to the download */
    int64_t opened_us, sent_us, head_us, active_us, silence_limit_us;
} floe_http_attempt;

/* The start of the backend's own struct. */
struct floe_http_request {
    /* Set by the caller, who keeps what is borrowed in place. */
    floe_http_client *client;
    const char *method;
    const char *verb; /* for "cannot <verb> <url>" */
    char *url;        /* of the object as users know it, for messages and traces */
    floe_http_headers headers;
    floe_view body;
    floe_http_download *download; /* where an object's bytes go */
    bool head_only;               /* a good reply's body is of no interest */
    bool conditional;             /* it makes an object only if that is absent */
    bool slow;                    /* the server may work on it for long before it answers */
    unsigned max_attempts;        /* 0 for as configured */

    /* The outcome, for the caller once the request has ended. */
    floe_http_reply reply;
    floe_error error;
    floe_http_doubt doubt;

    /* The transfer thread's. */
    floe_http_attempt attempt;
    unsigned attempts, resends;
    unsigned failures, silences; /* since the last progress */
    int64_t failing_since_us, retry_us;
    TAILQ_ENTRY(floe_http_request) link;

    /* Between the two. */
    unsigned generation;
    atomic_bool under_way, cancelled;
    pthread_cond_t *waiter;
};

#endif
