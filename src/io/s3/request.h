/* One S3 operation: what its caller asks, the attempt that is under way, and the outcome. */
#ifndef FLOE_IO_S3_REQUEST_H
#define FLOE_IO_S3_REQUEST_H

#include "io/s3/download.h"
#include "io/s3/sign.h"

#include <curl/curl.h>

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

enum { FLOE_S3_OWN_HEADERS = 4 };

/* Whether an attempt that did not succeed may have taken effect all the same. */
typedef enum {
    FLOE_S3_NO_DOUBT,
    FLOE_S3_SLIGHT_DOUBT, /* the server said that it was too busy */
    FLOE_S3_REPLY_LOST
} floe_s3_doubt;

/* What a retry starts afresh. Its times are those of floe_monotonic_us. */
typedef struct {
    CURL *easy;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE];
    char region[FLOE_S3_REGION_SIZE];
    unsigned keys_edition;
    unsigned sends; /* curl sends a request again by itself when a reused connection proves dead */
    size_t body_at, received_before;
    uint64_t bytes_read, bytes_written;
    bool downloading; /* the body goes to the download */
    int64_t sent_us, head_us, active_us, silence_limit_us;
} floe_s3_attempt;

typedef struct floe_s3_request {
    /* Set by the caller, who keeps what is borrowed in place. */
    const char *method;
    const char *verb; /* for "cannot <verb> <url>" */
    char *url;
    floe_buf path, query;
    floe_s3_header headers[FLOE_S3_OWN_HEADERS];
    size_t header_count;
    floe_view body;
    char payload_hash[FLOE_S3_SHA256_SIZE], checksum[FLOE_S3_MD5_SIZE];
    const char *root;           /* of the document that a good reply holds, if any */
    floe_s3_page *page;         /* where a listing goes */
    floe_s3_download *download; /* where an object's bytes go */
    bool head_only;             /* a good reply's body is of no interest */
    bool conditional;           /* it has If-None-Match */
    bool slow;                  /* the server may work on it for long before it answers */
    unsigned max_attempts;      /* 0 for as configured */

    /* The outcome, for the caller once the request has ended. */
    floe_s3_reply reply;
    floe_error error;
    floe_s3_doubt doubt;

    /* The transfer thread's. */
    floe_s3_attempt attempt;
    unsigned failures, silences, detours; /* since the last progress */
    int64_t failing_since_us, retry_us;
    TAILQ_ENTRY(floe_s3_request) link;

    /* Between the two. */
    unsigned generation;
    atomic_bool under_way, cancelled;
    pthread_cond_t *waiter;
} floe_s3_request;

/* A request about the object `name`, or with NULL about the bucket. Release it after a failure too. */
floe_status floe_s3_request_init(floe_s3_request *request, const floe_s3_config *config, const char *method,
                                 const char *verb, const char *name, floe_error *err);
/* It must not be under way. Leaves it as {0}, which may be released again. */
void floe_s3_request_release(floe_s3_request *request);

/* Borrows both strings. The name is in lower case. */
void floe_s3_request_header(floe_s3_request *request, const char *name, const char *value);

/* How the server is to check a body. */
typedef enum {
    FLOE_S3_CHECK_SHA256,    /* in the signature, which every server knows */
    FLOE_S3_CHECK_WITH_MD5,  /* Content-MD5 too */
    FLOE_S3_CHECK_CRC32_ONLY /* far quicker, for a server that has agreed to it */
} floe_s3_check;
/* Borrows `body`. */
floe_status floe_s3_request_body(floe_s3_request *request, floe_view body, floe_s3_check check,
                                 floe_error *err);
/* Adds Content-MD5 to a body that has no checksum yet. The caller has entered the libraries. */
floe_status floe_s3_request_add_md5(floe_s3_request *request, floe_error *err);

/* Whether the server's error has this code. */
static inline bool floe_s3_request_got(const floe_s3_request *request, const char *code) {
    return !strcmp(request->reply.code, code);
}

#endif
