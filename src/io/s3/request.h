/* An S3 client, and one request of it. */
#ifndef FLOE_IO_S3_REQUEST_H
#define FLOE_IO_S3_REQUEST_H

#include "io/http/client.h"
#include "io/s3/document.h"
#include "io/s3/sign.h"

/* The header by which an upload knows its own object, after a reply was lost. */
#define FLOE_S3_MARK_HEADER "x-amz-meta-floeberg-upload"
#define FLOE_S3_CONTENT_TYPE "application/octet-stream"

/* Where a reply has S3's own headers, among its `extras`. */
enum { FLOE_S3_BUCKET_REGION, FLOE_S3_CHECKSUM_ALGORITHM, FLOE_S3_MARK };

typedef struct {
    floe_http_client http;
    floe_s3_config config;
    atomic_bool honours_if_absent, demands_md5;
    char region[FLOE_S3_REGION_SIZE]; /* the transfer thread's */
    uint64_t part_bytes;              /* held by all uploads. Under the lock of `http` */
    unsigned part_generation;         /* of the process whose uploads those are */
} floe_s3_client;

typedef struct {
    floe_http_request http;
    floe_buf path, query;
    char payload_hash[FLOE_S3_SHA256_SIZE], checksum[FLOE_S3_MD5_SIZE];
    const char *root;                 /* of the document that a good reply holds, if any */
    floe_s3_page *page;               /* where a listing goes */
    char region[FLOE_S3_REGION_SIZE]; /* that the last attempt went to */
    floe_s3_document document;        /* of the last reply */
} floe_s3_request;

/* A request about the object `name`, or with NULL about the bucket. Release it after a failure too. */
floe_status floe_s3_request_init(floe_s3_request *request, floe_s3_client *client, const char *method,
                                 const char *verb, const char *name, floe_error *err);
/* Cancels it if it is under way. Leaves it as {0}, which may be released again. */
void floe_s3_request_release(floe_s3_request *request);

/* Borrows both strings. The name is in lower case. */
static inline void floe_s3_request_header(floe_s3_request *request, const char *name, const char *value) {
    floe_http_headers_add(&request->http.headers, name, value);
}

/* How the server is to check a body. */
typedef enum {
    FLOE_S3_CHECK_SHA256,    /* in the signature, and by Content-MD5 too where a PUT must have that */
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
    return !strcmp(request->document.code, code);
}

/* Gets an object's headers into the request's reply. The caller releases `request`, after a failure too. */
floe_status floe_s3_head(floe_s3_client *client, const char *name, floe_s3_request *request, floe_error *err);

/* The entries of S3's floe_http_cloud. */
floe_status floe_s3_authorize(floe_http_request *http, floe_buf *url, floe_http_headers *headers,
                              floe_error *err);
bool floe_s3_parse(floe_http_request *http, floe_error *problem);
floe_http_step floe_s3_judge_refusal(floe_http_request *http);

#endif
