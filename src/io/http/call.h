/* One small request to a source of credentials, which blocks the calling thread. */
#ifndef FLOE_IO_HTTP_CALL_H
#define FLOE_IO_HTTP_CALL_H

#include "io/http/libcurl.h"
#include "io/http/reply.h"

#include <stdatomic.h>

typedef struct {
    const char *method, *url;
    const char *source; /* what a trace shows, since any part of `url` may be secret */
    floe_http_headers headers;
    const char *body; /* for a POST */
    bool direct;      /* never through a proxy */
    long timeout_ms;
    unsigned attempts;
    bool (*is_transient)(const floe_http_reply *reply);
    const atomic_bool *stop;
} floe_http_call;

/* Blocks until there is a whole reply, of any status. Retries transient refusals, and the network. */
floe_status floe_http_call_run(const floe_http_options *options, const floe_http_call *call,
                               floe_http_reply *reply, floe_error *err);

#endif
