/* What to make of an attempt: success, a failure with its cause, or another try. Does no I/O. */
#ifndef FLOE_IO_S3_VERDICT_H
#define FLOE_IO_S3_VERDICT_H

#include "io/s3/request.h"

typedef struct {
    const floe_s3_config *config;
    const floe_s3_keys *keys;
    bool reached;   /* the server has answered before, so its address is right */
    int64_t now_us; /* by floe_monotonic_us */
} floe_s3_circumstances;

typedef enum {
    FLOE_S3_END,          /* `request->error` tells how */
    FLOE_S3_RETRY,        /* at `request->retry_us` */
    FLOE_S3_RENEW_KEYS,   /* and then retry */
    FLOE_S3_ADD_MD5,      /* and then retry */
    FLOE_S3_CHANGE_REGION /* to that of the reply, and then retry */
} floe_s3_verdict;

/* `code` is how the transfer ended: CURLE_OPERATION_TIMEDOUT after too long a silence. */
floe_s3_verdict floe_s3_judge(floe_s3_request *request, CURLcode code, const floe_s3_circumstances *around);
/* Raises the request's doubt by what its attempt may have done. */
void floe_s3_note_doubt(floe_s3_request *request);
/* How long the next attempt may go without a byte in either direction. */
int64_t floe_s3_silence_limit_us(const floe_s3_request *request, const floe_s3_circumstances *around);

/* Both set `request->error` to the cause and the likely remedy. */
void floe_s3_explain_transport(floe_s3_request *request, CURLcode code, const floe_s3_circumstances *around);
void floe_s3_explain_reply(floe_s3_request *request, const floe_s3_circumstances *around);

#endif
