/* What every use of libcurl shares: start-up, safety across fork, headers and TLS. */
#ifndef FLOE_IO_HTTP_LIBCURL_H
#define FLOE_IO_HTTP_LIBCURL_H

#include <floeberg/base.h>

#include <curl/curl.h>

/* libcurl and libcrypto have locks of their own, which a fork must not catch in another thread's hands. So
 * calls into them go between these two, and a fork waits until no thread is there. A floe_lock may be taken
 * inside, but not the other way round. Do not nest them, and do not sleep inside. */
void floe_http_libraries_enter(void);
void floe_http_libraries_leave(void);
/* Comes before the first of those calls, and before any thread that makes them. */
void floe_http_libraries_watch_forks(void);

/* Also starts libcurl, on first use. */
CURLM *floe_http_multi(void);

typedef struct {
    const char *ca_bundle, *ca_folder; /* of trusted certificates. Without a bundle, the system's is used */
    unsigned max_attempts;
    int64_t timeout_us; /* how long the server may be silent at first */
    bool traced;
} floe_http_options;

typedef struct {
    const char *name, *value; /* an empty value keeps libcurl from adding a header of that name */
} floe_http_header;

typedef struct {
    floe_http_header items[16];
    size_t count;
} floe_http_headers;

/* Borrows both strings. */
void floe_http_headers_add(floe_http_headers *headers, const char *name, const char *value);

/* Starts as {0}. Open and close it between floe_http_libraries_enter and _leave. */
typedef struct {
    CURL *easy;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE]; /* libcurl's words for a failure, which outlast the close */
} floe_http_handle;

/* Sets the options that all requests share. False without memory. Close it after a failure too. */
bool floe_http_handle_open(floe_http_handle *handle, const floe_http_options *options, const char *method,
                           const char *url, const floe_http_headers *headers);
void floe_http_handle_close(floe_http_handle *handle);

#endif
