/* Moves a request's bytes to libcurl, and its reply's bytes from there. */
#include "io/s3/attempt.h"

#include "io/s3/http.h"
#include "util/text.h"
#include "util/world.h"

#include <stdio.h>
#include <stdlib.h>

enum { DOCUMENT_LIMIT = 16 * FLOE_MIB, LEAST_BUFFER = 16 * FLOE_KIB, MOST_BUFFER = 256 * FLOE_KIB };

static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port) {
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    floe_s3_attempt *attempt = &((floe_s3_request *)context)->attempt;
    attempt->sends++;
    attempt->sent_us = attempt->active_us = floe_monotonic_us();
    return CURL_PREREQFUNC_OK;
}

static size_t on_send(char *to, size_t one, size_t room, void *context) {
    (void)one;
    floe_s3_request *request = context;
    floe_s3_attempt *attempt = &request->attempt;
    size_t n = (size_t)floe_min(room, request->body.len - attempt->body_at);
    memcpy(to, request->body.data + attempt->body_at, n);
    attempt->body_at += n;
    if (!strcmp(request->method, "PUT")) attempt->bytes_written += n;
    attempt->active_us = floe_monotonic_us();
    return n;
}

static int on_rewind(void *context, curl_off_t offset, int origin) {
    if (offset || origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
    ((floe_s3_request *)context)->attempt.body_at = 0;
    return CURL_SEEKFUNC_OK;
}

static size_t on_header(char *line, size_t one, size_t length, void *context) {
    (void)one;
    floe_s3_request *request = context;
    floe_s3_reply *reply = &request->reply;
    if (reply->head_complete) return length;
    floe_s3_reply_header(reply, floe_view_at(line, length));
    if (!reply->head_complete) return length;
    request->attempt.head_us = request->attempt.active_us = floe_monotonic_us();
    if (!floe_s3_download_wants(request->download, reply)) return length;
    if (floe_s3_download_begin(request->download, reply, &request->error)) return 0;
    request->attempt.downloading = reply->status != 416;
    return length;
}

/* Any count but `length` ends the transfer, and with it the connection. */
static size_t on_body(char *bytes, size_t one, size_t length, void *context) {
    (void)one;
    floe_s3_request *request = context;
    floe_buf *body = &request->reply.body;
    request->attempt.active_us = floe_monotonic_us();
    if (request->attempt.downloading) {
        request->attempt.bytes_read += length;
        return floe_s3_download_take(request->download, floe_view_at(bytes, length)) ? length : 0;
    }
    if (request->head_only && request->reply.status / 100 == 2) return length > 1 ? 0 : length;
    floe_buf_append(body, bytes, length);
    if (floe_buf_status(body, &request->error)) return 0;
    if (body->len <= DOCUMENT_LIMIT) return length;
    floe_error_set(&request->error, FLOE_CORRUPT, "the reply about %s has over %d bytes",
                   floe_quote(request->url), DOCUMENT_LIMIT);
    return 0;
}

static bool has_body(const floe_s3_request *request) {
    return !strcmp(request->method, "PUT") || !strcmp(request->method, "POST");
}

static floe_status sign(floe_s3_request *request, floe_s3_keyring *ring, const char *host, floe_error *err) {
    floe_s3_conditions conditions;
    floe_s3_message message = {.method = request->method,
                               .host = host,
                               .path = floe_buf_string(&request->path),
                               .query = floe_buf_string(&request->query),
                               .region = request->attempt.region,
                               .service = "s3",
                               .payload_hash = request->payload_hash,
                               .now_us = floe_now_us(NULL)};
    for (size_t i = 0; i < request->header_count; i++)
        floe_s3_message_add(&message, request->headers[i].name, request->headers[i].value);
    if (has_body(request)) floe_s3_message_add(&message, "expect", ""); /* it would cost a round trip */
    if (request->conditional) floe_s3_message_add(&message, "if-none-match", "*");
    if (request->download) {
        floe_s3_download_ask(request->download, &conditions);
        request->attempt.received_before = request->download->received;
        if (*conditions.range) floe_s3_message_add(&message, "range", conditions.range);
        if (*conditions.match) floe_s3_message_add(&message, "if-match", conditions.match);
    }
    return floe_s3_sign(&ring->signer, &ring->keys, &message, &request->attempt.headers, err);
}

static long buffer_for(size_t length) { return (long)floe_min(floe_max(length, LEAST_BUFFER), MOST_BUFFER); }

static floe_status describe(CURL *easy, floe_s3_request *request, floe_error *err) {
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
    /* The library that is loaded may be older than its headers. Without this, no reply would seem lost. */
    if (curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected))
        return floe_fail(err, FLOE_UNSUPPORTED, "S3 needs libcurl 7.80 or later");
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, request);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, request);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, request);
    if (request->download)
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, buffer_for(request->download->asked.length));
    /* Where a firewall has forgotten one idle connection, it has forgotten the others too. */
    if (request->silences) curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    if (!strcmp(request->method, "HEAD")) curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (has_body(request)) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body.len);
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, buffer_for(request->body.len));
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_send);
        curl_easy_setopt(easy, CURLOPT_READDATA, request);
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
        curl_easy_setopt(easy, CURLOPT_SEEKDATA, request);
    }
    return curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_s3_attempt_open(floe_s3_request *request, const floe_s3_config *config,
                                 floe_s3_keyring *ring, const char *region, floe_error *err) {
    floe_s3_attempt *attempt = &request->attempt;
    *attempt = (floe_s3_attempt){.keys_edition = ring->edition, .active_us = floe_monotonic_us()};
    snprintf(attempt->region, sizeof attempt->region, "%s", region);
    floe_s3_reply_release(&request->reply);
    request->error.status = FLOE_OK;

    char host[FLOE_S3_HOST_SIZE];
    floe_s3_config_host(config, region, host);
    FLOE_TRY(floe_buf_status(&request->query, err));
    FLOE_TRY(sign(request, ring, host, err));
    char *url = floe_format("http%s://%s%s%s%s", config->endpoint.tls ? "s" : "", host,
                            floe_buf_string(&request->path), request->query.len ? "?" : "",
                            floe_buf_string(&request->query));
    if (url) attempt->easy = floe_s3_http_handle(&config->settings, url, attempt->headers, attempt->detail);
    free(url);
    return attempt->easy ? describe(attempt->easy, request, err) : floe_no_memory(err);
}

void floe_s3_attempt_close(floe_s3_request *request) {
    curl_easy_cleanup(request->attempt.easy);
    curl_slist_free_all(request->attempt.headers);
    request->attempt.easy = NULL;
    request->attempt.headers = NULL;
}
