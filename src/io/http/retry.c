/* The rules for retries, and the messages for failures of the network. */
#include "io/http/retry.h"

#include <stdio.h>

enum {
    FIRST_BACKOFF_US = 25000,
    MOST_BACKOFF_US = 5000000,
    UNREACHED_ATTEMPTS = 5, /* a server that has never answered is most likely not there */
    MOST_RESENDS = 3,       /* with new credentials, or as the backend has changed the request */
    /* In units of the configured timeout. */
    SLOW_SILENCE = 6,
    DEADLINE = 12
};

static bool transport_is_transient(CURLcode code) {
    return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE &&
           code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_OUT_OF_MEMORY;
}

int64_t floe_http_silence_limit_us(const floe_http_request *request) {
    int64_t timeout_us = request->client->options.timeout_us;
    if (!request->client->reached) return timeout_us;
    /* The server may just be slow, so each silence doubles the patience. */
    return timeout_us * (request->slow ? SLOW_SILENCE : 1) * ((int64_t)1 << floe_min(request->silences, 3));
}

void floe_http_note_doubt(floe_http_request *request) {
    int status = request->reply.head_complete ? request->reply.status : 0;
    floe_http_doubt doubt = FLOE_HTTP_REPLY_LOST;
    if (!request->attempt.sends ||
        (request->attempt.sends == 1 && status >= 300 && (status < 500 || status == 501)))
        doubt = FLOE_HTTP_NO_DOUBT;
    else if (request->attempt.sends == 1 && status == 503)
        doubt = FLOE_HTTP_SLIGHT_DOUBT;
    if (doubt > request->doubt) request->doubt = doubt;
}

static bool has_advanced(const floe_http_request *request) {
    const floe_http_download *download = request->download;
    return download && *download->tag && download->received > request->attempt.received_before;
}

static bool is_hopeless(const floe_http_request *request, int64_t now_us) {
    const floe_http_options *options = &request->client->options;
    int64_t spent_us = now_us - request->failing_since_us;
    if (request->failures >= options->max_attempts || request->failures == request->max_attempts) return true;
    if (request->client->reached) return spent_us >= DEADLINE * options->timeout_us;
    return request->failures >= UNREACHED_ATTEMPTS ||
           spent_us >= (request->attempt.sends ? 2 : 1) * options->timeout_us;
}

/* `request->error` is what the request ends with if it is not tried again. */
static floe_http_step try_again(floe_http_request *request, int64_t now_us) {
    request->retry_us = now_us;
    if (has_advanced(request)) {
        request->failures = request->silences = 0;
        return FLOE_HTTP_RETRY;
    }
    /* The time in which bytes moved is no part of the deadline: a slow link may need minutes for one part. */
    if (!request->failures++) request->failing_since_us = request->attempt.active_us;
    if (is_hopeless(request, now_us)) return FLOE_HTTP_END;
    request->retry_us += floe_backoff_us(NULL, request->failures - 1, FIRST_BACKOFF_US, MOST_BACKOFF_US);
    return FLOE_HTTP_RETRY;
}

/* For an error that was found in the reply itself, and says nothing yet of the request. */
static floe_http_step retry_bad_reply(floe_http_request *request, int64_t now_us) {
    floe_error_prefix(&request->error, FLOE_IO, "cannot %s %s", request->verb, floe_quote(request->url));
    return try_again(request, now_us);
}

static floe_http_step judge_refusal(floe_http_request *request, int64_t now_us) {
    floe_http_download *download = request->download;
    int status = request->reply.status;
    floe_http_step step = request->client->cloud->judge_refusal(request);
    if (status == 412 && download && download->settled && !download->asked.tag) {
        /* The object was replaced between two pieces, and the caller takes any version. */
        floe_http_download_forget(download);
        return try_again(request, now_us);
    }
    if (request->error.status == FLOE_CONFLICT) return FLOE_HTTP_END; /* only the caller can start over */
    if (step == FLOE_HTTP_RETRY || status == 408 || status == 429 ||
        (status >= 500 && status != 501 && status != 505 && status != 507))
        return try_again(request, now_us);
    return request->resends++ < MOST_RESENDS ? step : FLOE_HTTP_END;
}

static void advise_on_transport(const floe_http_client *client, CURLcode code, floe_buf *out) {
    const floe_http_cloud *cloud = client->cloud;
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        floe_buf_printf(
            out,
            "the server's certificate is not trusted; check the host's name, or name its authority's "
            "certificate in %s",
            cloud->bundle_variable);
    else if (code == CURLE_SSL_CACERT_BADFILE)
        floe_buf_printf(out, "check the file that %s or SSL_CERT_FILE names", cloud->bundle_variable);
    else if (code == CURLE_SSL_CONNECT_ERROR)
        floe_buf_text(out, "if the server has no TLS, start its endpoint with http://");
    else if (code == CURLE_COULDNT_RESOLVE_HOST)
        floe_buf_printf(out, "check the endpoint (%s), the region and the network", cloud->endpoint_variable);
    else if (code == CURLE_COULDNT_RESOLVE_PROXY)
        floe_buf_text(out, "check https_proxy and http_proxy");
    else if (code == CURLE_OPERATION_TIMEDOUT)
        floe_buf_printf(out, "check the endpoint (%s) and the network, or raise %s for a slow server",
                        cloud->endpoint_variable, cloud->timeout_variable);
    else if (client->reached)
        floe_buf_text(out, "check the network and the server");
    else
        floe_buf_printf(out, "check the endpoint (%s) and that the server runs", cloud->endpoint_variable);
}

static void explain_transport(floe_http_request *request, CURLcode code) {
    const floe_http_attempt *attempt = &request->attempt;
    char silence[48];
    snprintf(silence, sizeof silence, "no answer for %g s", (double)attempt->silence_limit_us / 1e6);
    const char *cause = *attempt->handle.detail ? attempt->handle.detail : curl_easy_strerror(code);
    floe_buf remedy = {0};
    advise_on_transport(request->client, code, &remedy);
    floe_error_set(&request->error, code == CURLE_OUT_OF_MEMORY ? FLOE_NO_MEMORY : FLOE_IO,
                   "cannot %s %s at %s: %s; %s", request->verb, floe_quote(request->url), attempt->host,
                   code == CURLE_OPERATION_TIMEDOUT ? silence : cause, floe_buf_string(&remedy));
    floe_buf_release(&remedy);
}

static floe_http_step judge(floe_http_request *request, CURLcode code, int64_t now_us) {
    floe_http_reply *reply = &request->reply;
    floe_status found = request->error.status;
    if (found) return found == FLOE_IO ? retry_bad_reply(request, now_us) : FLOE_HTTP_END;
    if (request->download && floe_http_download_done(request->download)) return FLOE_HTTP_END;

    floe_error problem = {0};
    bool good = reply->head_complete && reply->status / 100 == 2;
    if (request->client->cloud->parse(request, &problem) || (!code && reply->head_complete && !good))
        return judge_refusal(request, now_us);
    if (good && !request->download && !problem.status) return FLOE_HTTP_END;

    if (code || !good) {
        request->silences += code == CURLE_OPERATION_TIMEDOUT;
        explain_transport(request, code ? code : CURLE_WEIRD_SERVER_REPLY);
        return transport_is_transient(code) ? try_again(request, now_us) : FLOE_HTTP_END;
    }
    if (request->download) floe_error_set(&problem, FLOE_IO, "the server sent only a part of the range");
    request->error = problem;
    if (problem.status == FLOE_UNSUPPORTED || problem.status == FLOE_NO_MEMORY) return FLOE_HTTP_END;
    /* What answers in full, but not in the cloud's words, is some other server, and will not change its mind.
     */
    if (!request->download && !request->max_attempts) request->max_attempts = request->failures + 3;
    return retry_bad_reply(request, now_us);
}

floe_http_step floe_http_judge(floe_http_request *request, CURLcode code, int64_t now_us) {
    floe_http_step step = judge(request, code, now_us);
    if (request->error.status) floe_http_note_doubt(request);
    return step;
}
