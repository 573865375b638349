/* Turns failures into a status, a cause and a likely remedy. */
#include "io/s3/verdict.h"

#include "io/backend.h"
#include "util/world.h"

#include <stdio.h>

#define CHECK_ENDPOINT "check the endpoint (AWS_ENDPOINT_URL)"

static const char *transport_remedy(CURLcode code, bool reached) {
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return "the server's certificate is not trusted; check the host's name, or name its authority's "
               "certificate in AWS_CA_BUNDLE";
    case CURLE_SSL_CACERT_BADFILE: return "check the file that AWS_CA_BUNDLE or SSL_CERT_FILE names";
    case CURLE_SSL_CONNECT_ERROR: return "if the server has no TLS, start its endpoint with http://";
    case CURLE_COULDNT_RESOLVE_HOST: return CHECK_ENDPOINT ", the region and the network";
    case CURLE_COULDNT_RESOLVE_PROXY: return "check https_proxy and http_proxy";
    case CURLE_OPERATION_TIMEDOUT:
        return CHECK_ENDPOINT " and the network, or raise FLOEBERG_S3_TIMEOUT_MS for a slow server";
    default: return reached ? "check the network and the server" : CHECK_ENDPOINT " and that the server runs";
    }
}

void floe_s3_explain_transport(floe_s3_request *request, CURLcode code, const floe_s3_circumstances *around) {
    const floe_s3_attempt *attempt = &request->attempt;
    char host[FLOE_S3_HOST_SIZE], silence[48];
    floe_s3_config_host(around->config, attempt->region, host);
    snprintf(silence, sizeof silence, "no answer for %g s", (double)attempt->silence_limit_us / 1e6);
    const char *cause = *attempt->detail ? attempt->detail : curl_easy_strerror(code);
    floe_error_set(&request->error, code == CURLE_OUT_OF_MEMORY ? FLOE_NO_MEMORY : FLOE_IO,
                   "cannot %s %s at %s: %s; %s", request->verb, floe_quote(request->url), host,
                   code == CURLE_OPERATION_TIMEDOUT ? silence : cause,
                   transport_remedy(code, around->reached));
}

/* Whether `text` holds at least the start of `secret`. */
static bool reveals(const char *text, const char *secret) {
    return *secret && memmem(text, strlen(text), secret, (size_t)floe_min(strlen(secret), 12));
}

static void describe_reply(const floe_s3_reply *reply, const floe_s3_keys *keys, floe_buf *out) {
    const char *message = reply->message;
    floe_buf_printf(out, "HTTP %d%s%s", reply->status, *reply->code ? " " : "", reply->code);
    if (*message && !reveals(message, keys->id) && !reveals(message, keys->secret) &&
        !reveals(message, keys->token))
        floe_buf_printf(out, ": %s", message);
}

static bool is_about_keys(const floe_s3_request *request) {
    return floe_s3_request_got(request, "InvalidAccessKeyId") ||
           floe_s3_request_got(request, "SignatureDoesNotMatch") || strstr(request->reply.code, "Token");
}

static floe_status advise_on_access(const floe_s3_request *request, const floe_s3_keys *keys, floe_buf *out) {
    int64_t date_us = request->reply.date_us, ahead_s = (floe_now_us(NULL) - date_us) / 1000000;
    if (floe_s3_request_got(request, "RequestTimeTooSkewed")) {
        floe_buf_text(out, "set this machine's clock");
        if (date_us)
            floe_buf_printf(out, ", which is %" PRIdMAX " s %s the server's", imaxabs(ahead_s),
                            ahead_s < 0 ? "behind" : "ahead of");
    } else if (!*keys->id) {
        floe_buf_text(out, "the request was anonymous; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                           "AWS_PROFILE");
    } else if (is_about_keys(request)) {
        floe_buf_printf(out, "the credentials from %s are wrong or have expired", keys->source);
    } else {
        floe_buf_printf(out, "check what the credentials from %s are allowed to do", keys->source);
    }
    return FLOE_DENIED;
}

static floe_status advise(const floe_s3_request *request, const floe_s3_circumstances *around,
                          floe_buf *out) {
    const floe_s3_reply *reply = &request->reply;
    if (floe_s3_request_got(request, "NoSuchBucket")) {
        /* Not FLOE_NOT_FOUND, which callers take for an answer about one object. */
        floe_buf_printf(out, "create the bucket %s, or check its name and the endpoint",
                        floe_quote(around->config->bucket));
    } else if (floe_s3_request_got(request, "InvalidObjectState")) {
        floe_buf_text(out, "restore the object from its archive");
    } else if (reply->status == 401 || reply->status == 403 || is_about_keys(request) ||
               floe_s3_request_got(request, "AccessDenied")) {
        return advise_on_access(request, around->keys, out);
    } else if (reply->status / 100 == 3 || floe_s3_request_got(request, "AuthorizationHeaderMalformed") ||
               floe_s3_request_got(request, FLOE_S3_WRONG_REGION)) {
        floe_buf_text(out, CHECK_ENDPOINT " and the region (AWS_REGION)");
        if (*reply->region) floe_buf_printf(out, ": the bucket is in %s", reply->region);
    } else if (reply->status == 501 || floe_s3_request_got(request, "NotImplemented")) {
        if (request->conditional) floe_buf_text(out, "the server has no conditional writes (If-None-Match)");
        return FLOE_UNSUPPORTED;
    } else if (reply->status < 500 && !*reply->code) {
        floe_buf_text(out, CHECK_ENDPOINT);
    }
    return FLOE_IO;
}

/* The answers that are about the object, and no fault of anyone's. */
static floe_status explain_object(const floe_s3_request *request, floe_error *err) {
    const floe_s3_reply *reply = &request->reply;
    bool unmet = reply->status == 412 || floe_s3_request_got(request, "PreconditionFailed");
    bool needs_object = request->download || request->head_only || !strcmp(request->method, "DELETE");
    if (unmet && request->conditional)
        return floe_fail(err, FLOE_EXISTS, "%s already exists", floe_quote(request->url));
    if (unmet && request->download)
        return floe_fail(err, FLOE_CONFLICT, "%s has changed since it was listed or first read",
                         floe_quote(request->url));
    if (reply->status == 404 && needs_object && (!*reply->code || floe_s3_code_is_absence(reply->code)))
        return floe_fail(err, FLOE_NOT_FOUND, "%s does not exist", floe_quote(request->url));
    if (floe_s3_request_got(request, "NoSuchUpload")) return floe_upload_aborted(request->url, err);
    return FLOE_OK;
}

void floe_s3_explain_reply(floe_s3_request *request, const floe_s3_circumstances *around) {
    const floe_buf *key = &request->reply.failed_key;
    if (explain_object(request, &request->error)) return;
    floe_buf cause = {0}, remedy = {0};
    describe_reply(&request->reply, around->keys, &cause);
    if (key->len) floe_buf_printf(&cause, ", for the key %s", floe_quote_view(floe_buf_view(key)));
    floe_status s = advise(request, around, &remedy);
    floe_error_set(&request->error, s, "cannot %s %s (%s)%s%s", request->verb, floe_quote(request->url),
                   floe_buf_string(&cause), remedy.len ? "; " : "", floe_buf_string(&remedy));
    floe_buf_release(&cause);
    floe_buf_release(&remedy);
}
