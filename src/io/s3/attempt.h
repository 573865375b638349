/* One sending of a request, as a libcurl handle. Call these between floe_s3_libraries_enter and _leave. */
#ifndef FLOE_IO_S3_ATTEMPT_H
#define FLOE_IO_S3_ATTEMPT_H

#include "io/s3/keyring.h"
#include "io/s3/request.h"

/* Forgets the last reply and error, signs the request, and makes `request->attempt.easy`, whose private
 * pointer is the request. Close the attempt after a failure too. */
floe_status floe_s3_attempt_open(floe_s3_request *request, const floe_s3_config *config,
                                 floe_s3_keyring *ring, const char *region, floe_error *err);
/* Frees the handle, and keeps what the attempt has found out. */
void floe_s3_attempt_close(floe_s3_request *request);

#endif
