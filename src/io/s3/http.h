/* What every use of libcurl shares: start-up, safety across fork, TLS, and plain blocking requests. */
#ifndef FLOE_IO_S3_HTTP_H
#define FLOE_IO_S3_HTTP_H

#include "io/s3/reply.h"

#include <curl/curl.h>

#include <stdatomic.h>

/* libcurl and libcrypto have locks of their own, which a fork must not catch in another thread's hands. So
 * calls into them go between these two, and a fork waits until no thread is there. A floe_lock may be taken
 * inside, but not the other way round. Do not nest them, and do not sleep inside. */
void floe_s3_libraries_enter(void);
void floe_s3_libraries_leave(void);
/* Comes before the first of those calls, and before any thread that makes them. */
void floe_s3_libraries_watch_forks(void);

/* A handle with the options that all requests share, which writes its failures to `detail`. Call it between
 * the two above. NULL without memory. */
CURL *floe_s3_http_handle(const floe_s3_settings *settings, const char *url, struct curl_slist *headers,
                          char detail[CURL_ERROR_SIZE]);
/* Also starts libcurl, on first use. */
CURLM *floe_s3_http_multi(void);

/* One small request to a source of credentials. */
typedef struct {
    const char *method, *url;
    struct curl_slist *headers;
    const char *body; /* for a POST */
    bool direct;      /* never through a proxy */
    long timeout_ms;
    unsigned attempts;
    const atomic_bool *stop;
} floe_s3_call;

/* Whether a source of credentials is only busy or unwell. */
bool floe_s3_http_may_pass(const floe_s3_reply *reply);
/* Blocks until there is a whole reply, of any status. Retries such a source, and the network. */
floe_status floe_s3_http_call(const floe_s3_settings *settings, const floe_s3_call *call,
                              floe_s3_reply *reply, floe_error *err);

#endif
