/* One sending of a request, as a libcurl handle. Call these between floe_http_libraries_enter and _leave. */
#ifndef FLOE_IO_HTTP_ATTEMPT_H
#define FLOE_IO_HTTP_ATTEMPT_H

#include "io/http/request.h"

/* Forgets the last reply and error, has the request signed, and opens `request->attempt.handle`, whose
 * private pointer is the request. Close that after a failure too. */
floe_status floe_http_attempt_open(floe_http_request *request, floe_error *err);
/* Once the handle is closed: adds what the attempt has shown to its client's counts and estimates, and traces
 * it. `trouble` is a word for why it broke off, or NULL. A fork may come while it traces. */
void floe_http_attempt_record(const floe_http_request *request, const char *trouble);

#endif
