/* A transfer thread and its connections. It knows a client only through that client's requests, so it can
 * serve several. */
#ifndef FLOE_IO_HTTP_LOOP_H
#define FLOE_IO_HTTP_LOOP_H

#include "io/http/request.h"

/* The thread starts with the first request, and again in the child of a fork. NULL without memory. */
floe_http_loop *floe_http_loop_new(void);
/* No request may be under way, and no keyring that it has polled may be left. */
void floe_http_loop_free(floe_http_loop *loop);

/* These go to the loop of the request's client. */
floe_status floe_http_loop_submit(floe_http_request *request, floe_error *err);
/* Whether the request has ended within `most_us`. */
bool floe_http_loop_await(floe_http_request *request, int64_t most_us);
/* Has the request end soon. It must still be awaited. */
void floe_http_loop_cancel(floe_http_request *request);

#endif
