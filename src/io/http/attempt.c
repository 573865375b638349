/* Moves a request's bytes to libcurl, and its reply's bytes from there. */
#include "io/http/attempt.h"

#include "io/trace.h"

#include <stdio.h>

enum { DOCUMENT_LIMIT = 16 * FLOE_MIB, LEAST_BUFFER = 16 * FLOE_KIB, MOST_BUFFER = 256 * FLOE_KIB };

static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port) {
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    floe_http_attempt *attempt = &((floe_http_request *)context)->attempt;
    attempt->sends++;
    attempt->sent_us = attempt->active_us = floe_monotonic_us();
    return CURL_PREREQFUNC_OK;
}

static size_t on_send(char *to, size_t one, size_t room, void *context) {
    (void)one;
    floe_http_request *request = context;
    floe_http_attempt *attempt = &request->attempt;
    size_t n = (size_t)floe_min(room, request->body.len - attempt->body_at);
    memcpy(to, request->body.data + attempt->body_at, n);
    attempt->body_at += n;
    if (!strcmp(request->method, "PUT")) attempt->bytes_written += n;
    attempt->active_us = floe_monotonic_us();
    return n;
}

static int on_rewind(void *context, curl_off_t offset, int origin) {
    if (offset || origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
    ((floe_http_request *)context)->attempt.body_at = 0;
    return CURL_SEEKFUNC_OK;
}

static size_t on_header(char *line, size_t one, size_t length, void *context) {
    (void)one;
    floe_http_request *request = context;
    floe_http_reply *reply = &request->reply;
    if (reply->head_complete) return length;
    floe_http_reply_header(reply, floe_view_at(line, length), request->client->cloud->extra_headers);
    if (!reply->head_complete) return length;
    request->attempt.head_us = request->attempt.active_us = floe_monotonic_us();
    if (!floe_http_download_wants(request->download, reply)) return length;
    if (floe_http_download_begin(request->download, reply, &request->error)) return 0;
    request->attempt.downloading = reply->status != 416;
    return length;
}

/* Any count but `length` ends the transfer, and with it the connection. */
static size_t on_body(char *bytes, size_t one, size_t length, void *context) {
    (void)one;
    floe_http_request *request = context;
    floe_buf *body = &request->reply.body;
    request->attempt.active_us = floe_monotonic_us();
    if (request->attempt.downloading) {
        request->attempt.bytes_read += length;
        return floe_http_download_take(request->download, floe_view_at(bytes, length)) ? length : 0;
    }
    if (request->head_only && request->reply.status / 100 == 2) return length > 1 ? 0 : length;
    floe_buf_append(body, bytes, length);
    if (floe_buf_status(body, &request->error)) return 0;
    if (body->len <= DOCUMENT_LIMIT) return length;
    floe_error_set(&request->error, FLOE_CORRUPT, "the reply about %s has over %d bytes",
                   floe_quote(request->url), DOCUMENT_LIMIT);
    return 0;
}

static bool has_body(const floe_http_request *request) {
    return !strcmp(request->method, "PUT") || !strcmp(request->method, "POST");
}

static long buffer_for(size_t length) { return (long)floe_min(floe_max(length, LEAST_BUFFER), MOST_BUFFER); }

static floe_status describe(CURL *easy, floe_http_request *request, floe_error *err) {
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
    /* The library that is loaded may be older than its headers. Without this, no reply would seem lost. */
    if (curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected))
        return floe_fail(err, FLOE_UNSUPPORTED, "%s needs libcurl 7.80 or later",
                         request->client->cloud->name);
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
    return FLOE_OK;
}

floe_status floe_http_attempt_open(floe_http_request *request, floe_error *err) {
    const floe_http_client *client = request->client;
    floe_http_attempt *attempt = &request->attempt;
    int64_t now_us = floe_monotonic_us();
    *attempt = (floe_http_attempt){
        .keys_edition = client->keyring.edition, .opened_us = now_us, .active_us = now_us};
    floe_http_reply_release(&request->reply);
    request->error.status = FLOE_OK;
    request->attempts++;

    floe_http_headers headers = request->headers;
    if (has_body(request)) floe_http_headers_add(&headers, "expect", ""); /* it would cost a round trip */
    if (request->download) {
        floe_http_download_ask(request->download, &attempt->conditions);
        attempt->received_before = request->download->received;
    }
    if (*attempt->conditions.range) floe_http_headers_add(&headers, "range", attempt->conditions.range);
    if (*attempt->conditions.match) floe_http_headers_add(&headers, "if-match", attempt->conditions.match);

    floe_buf url = {0};
    floe_status s = client->cloud->authorize(request, &url, &headers, err);
    if (!s && (url.failed || !floe_http_handle_open(&attempt->handle, &client->options, request->method,
                                                    floe_buf_string(&url), &headers)))
        s = floe_no_memory(err);
    floe_buf_release(&url);
    return s ? s : describe(attempt->handle.easy, request, err);
}

static void trace(const floe_http_request *request, const char *trouble) {
    const floe_http_attempt *attempt = &request->attempt;
    const char *range = attempt->conditions.range;
    for (size_t i = 0; i < request->headers.count; i++)
        if (!strcmp(request->headers.items[i].name, "range")) range = request->headers.items[i].value;
    if (*range) range += strlen("bytes=");
    char status[32];
    if (request->reply.head_complete)
        snprintf(status, sizeof status, "%d%s%s", request->reply.status, trouble ? "," : "",
                 trouble ? trouble : "");
    else
        snprintf(status, sizeof status, "%s", trouble ? trouble : "failed");
    /* Standard error may be a full pipe, whose reader waits for a fork to end. */
    floe_http_libraries_leave();
    for (unsigned send = 1; send < attempt->sends; send++) /* these went to dead connections */
        floe_trace(request->method, request->url, range, "failed", attempt->opened_us, request->attempts);
    floe_trace(request->method, request->url, range, status, attempt->opened_us, request->attempts);
    floe_http_libraries_enter();
}

void floe_http_attempt_record(const floe_http_request *request, const char *trouble) {
    floe_http_client *client = request->client;
    const floe_http_attempt *attempt = &request->attempt;
    if (request->reply.head_complete) client->reached = true;
    floe_lock_enter(&client->lock);
    if (request->reply.head_complete) client->stopping_us = 0;
    client->stats.requests += attempt->sends;
    client->stats.bytes_read += attempt->bytes_read;
    client->stats.bytes_written += attempt->bytes_written;
    if (attempt->head_us && request->reply.date_us)
        floe_http_link_note_date(&client->link, request->reply.date_us, attempt->head_us);
    if (attempt->downloading)
        floe_http_link_note_read(&client->link, attempt->head_us - attempt->sent_us, attempt->bytes_read,
                                 attempt->active_us - attempt->head_us);
    floe_lock_leave(&client->lock);
    if (client->options.traced) trace(request, trouble);
}
