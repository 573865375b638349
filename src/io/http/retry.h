/* What to make of an attempt: success, a failure with its cause, or another try. Does no I/O. */
#ifndef FLOE_IO_HTTP_RETRY_H
#define FLOE_IO_HTTP_RETRY_H

#include "io/http/request.h"

/* `code` is how the transfer ended: CURLE_OPERATION_TIMEDOUT after too long a silence. Unless the request
 * ends, its next attempt is due at `request->retry_us`. `now_us` is a time of floe_monotonic_us. */
floe_http_step floe_http_judge(floe_http_request *request, CURLcode code, int64_t now_us);
/* Raises the request's doubt by what its attempt may have done. */
void floe_http_note_doubt(floe_http_request *request);
/* How long the next attempt may go without a byte in either direction. */
int64_t floe_http_silence_limit_us(const floe_http_request *request);

#endif
