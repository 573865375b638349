/* Runs a request to a source of credentials. */
#include "io/http/call.h"

#include "io/trace.h"
#include "util/env.h"
#include "util/text.h"

enum { CALL_REPLY_LIMIT = FLOE_MIB, STOP_POLL_MS = 50 };

static size_t on_header(char *line, size_t one, size_t length, void *reply) {
    (void)one;
    floe_http_reply_header(reply, floe_view_at(line, length), NULL);
    return length;
}

static size_t on_body(char *bytes, size_t one, size_t length, void *context) {
    (void)one;
    floe_buf *body = &((floe_http_reply *)context)->body;
    floe_buf_append(body, bytes, length);
    return body->failed || body->len > CALL_REPLY_LIMIT ? 0 : length;
}

static bool describe_call(CURL *easy, const floe_http_call *call, floe_http_reply *reply) {
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, reply);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, call->timeout_ms);
    if (call->body) curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body);
    return !call->direct || !curl_easy_setopt(easy, CURLOPT_PROXY, "");
}

static CURLcode run_to_the_end(CURLM *multi, const atomic_bool *stop) {
    for (int running, left; !atomic_load(stop);) {
        if (curl_multi_perform(multi, &running)) return CURLE_OUT_OF_MEMORY;
        CURLMsg *message = curl_multi_info_read(multi, &left);
        if (message) return message->data.result;
        floe_http_libraries_leave();
        curl_multi_poll(multi, NULL, 0, STOP_POLL_MS, NULL);
        floe_http_libraries_enter();
    }
    return CURLE_ABORTED_BY_CALLBACK;
}

static CURLcode call_once(const floe_http_options *options, const floe_http_call *call,
                          floe_http_reply *reply, floe_http_handle *handle) {
    CURLcode code = CURLE_OUT_OF_MEMORY;
    floe_http_reply_release(reply);
    floe_http_libraries_enter();
    CURLM *multi = floe_http_multi();
    if (multi && floe_http_handle_open(handle, options, call->method, call->url, &call->headers) &&
        describe_call(handle->easy, call, reply) && !curl_multi_add_handle(multi, handle->easy)) {
        code = run_to_the_end(multi, call->stop);
        curl_multi_remove_handle(multi, handle->easy);
    }
    floe_http_handle_close(handle);
    curl_multi_cleanup(multi);
    floe_http_libraries_leave();
    return code;
}

floe_status floe_http_call_run(const floe_http_options *options, const floe_http_call *call,
                               floe_http_reply *reply, floe_error *err) {
    for (unsigned attempt = 1;; attempt++) {
        floe_http_handle handle = {0};
        int64_t started_us = floe_monotonic_us();
        CURLcode code = call_once(options, call, reply, &handle);
        if (options->traced)
            floe_trace(call->method, call->source, "", code ? "failed" : floe_decimal(reply->status),
                       started_us, attempt);
        if (reply->body.len > CALL_REPLY_LIMIT)
            return floe_fail(err, FLOE_IO, "the reply has over %d bytes", CALL_REPLY_LIMIT);
        bool last = attempt >= call->attempts || atomic_load(call->stop);
        if (!code && (last || !call->is_transient(reply))) return FLOE_OK;
        if (last)
            return floe_fail(err, FLOE_IO, "%s", *handle.detail ? handle.detail : curl_easy_strerror(code));
        floe_sleep_us(NULL, floe_backoff_us(NULL, attempt, 50000, 500000), NULL);
    }
}
