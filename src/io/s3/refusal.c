/* What S3's refusals mean: a status, a cause and a likely remedy, and whether another attempt may help. */
#include "io/backend.h"
#include "io/s3/request.h"

#define CHECK_ENDPOINT "check the endpoint (AWS_ENDPOINT_URL)"

/* Whether `text` holds at least the start of `secret`. */
static bool reveals(const char *text, const char *secret) {
    return *secret && memmem(text, strlen(text), secret, (size_t)floe_min(strlen(secret), 12));
}

static void describe_reply(const floe_s3_request *request, const floe_s3_keys *keys, floe_buf *out) {
    const char *code = request->document.code, *message = request->document.message;
    floe_buf_printf(out, "HTTP %d%s%s", request->http.reply.status, *code ? " " : "", code);
    if (*message && !reveals(message, keys->id) && !reveals(message, keys->secret) &&
        !reveals(message, keys->token))
        floe_buf_printf(out, ": %s", message);
}

static bool is_about_keys(const floe_s3_request *request) {
    return floe_s3_request_got(request, "InvalidAccessKeyId") ||
           floe_s3_request_got(request, "SignatureDoesNotMatch") || strstr(request->document.code, "Token");
}

static floe_status advise_on_access(const floe_s3_request *request, const floe_s3_keys *keys, floe_buf *out) {
    int64_t date_us = request->http.reply.date_us, ahead_s = (floe_now_us(NULL) - date_us) / 1000000;
    if (floe_s3_request_got(request, "RequestTimeTooSkewed")) {
        floe_buf_text(out, "set this machine's clock");
        if (date_us)
            floe_buf_printf(out, ", which is %" PRIdMAX " s %s the server's", imaxabs(ahead_s),
                            ahead_s < 0 ? "behind" : "ahead of");
    } else if (!*keys->id) {
        floe_buf_text(out, "the request was anonymous; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                           "AWS_PROFILE");
    } else if (is_about_keys(request)) {
        floe_buf_printf(out, "the credentials from %s are wrong or have expired", keys->http.source);
    } else {
        floe_buf_printf(out, "check what the credentials from %s are allowed to do", keys->http.source);
    }
    return FLOE_DENIED;
}

static floe_status advise(const floe_s3_request *request, const floe_s3_config *config,
                          const floe_s3_keys *keys, floe_buf *out) {
    const floe_http_reply *reply = &request->http.reply;
    if (floe_s3_request_got(request, "NoSuchBucket")) {
        /* Not FLOE_NOT_FOUND, which callers take for an answer about one object. */
        floe_buf_printf(out, "create the bucket %s, or check its name and the endpoint",
                        floe_quote(config->bucket));
    } else if (floe_s3_request_got(request, "InvalidObjectState")) {
        floe_buf_text(out, "restore the object from its archive");
    } else if (reply->status == 401 || reply->status == 403 || is_about_keys(request) ||
               floe_s3_request_got(request, "AccessDenied")) {
        return advise_on_access(request, keys, out);
    } else if (reply->status / 100 == 3 || floe_s3_request_got(request, "AuthorizationHeaderMalformed") ||
               floe_s3_request_got(request, FLOE_S3_WRONG_REGION)) {
        floe_buf_text(out, CHECK_ENDPOINT " and the region (AWS_REGION)");
        if (*request->document.region)
            floe_buf_printf(out, ": the bucket is in %s", request->document.region);
    } else if (reply->status == 501 || floe_s3_request_got(request, "NotImplemented")) {
        if (request->http.conditional)
            floe_buf_text(out, "the server has no conditional writes (If-None-Match)");
        return FLOE_UNSUPPORTED;
    } else if (reply->status < 500 && !*request->document.code) {
        floe_buf_text(out, CHECK_ENDPOINT);
    }
    return FLOE_IO;
}

/* The answers that are about the object, and no fault of anyone's. */
static floe_status explain_object(const floe_s3_request *request, floe_error *err) {
    const floe_http_reply *reply = &request->http.reply;
    bool unmet = reply->status == 412 || floe_s3_request_got(request, "PreconditionFailed");
    bool needs_object =
        request->http.download || request->http.head_only || !strcmp(request->http.method, "DELETE");
    if (unmet && request->http.conditional)
        return floe_fail(err, FLOE_EXISTS, "%s already exists", floe_quote(request->http.url));
    if (unmet && request->http.download)
        return floe_fail(err, FLOE_CONFLICT, "%s has changed since it was listed or first read",
                         floe_quote(request->http.url));
    if (reply->status == 404 && needs_object &&
        (!*request->document.code || floe_s3_code_is_absence(request->document.code)))
        return floe_fail(err, FLOE_NOT_FOUND, "%s does not exist", floe_quote(request->http.url));
    if (floe_s3_request_got(request, "NoSuchUpload")) return floe_upload_aborted(request->http.url, err);
    return FLOE_OK;
}

static void explain(floe_s3_request *request, const floe_s3_config *config, const floe_s3_keys *keys) {
    const floe_buf *key = &request->document.failed_key;
    if (explain_object(request, &request->http.error)) return;
    floe_buf cause = {0}, remedy = {0};
    describe_reply(request, keys, &cause);
    if (key->len) floe_buf_printf(&cause, ", for the key %s", floe_quote_view(floe_buf_view(key)));
    floe_status s = advise(request, config, keys, &remedy);
    floe_error_set(&request->http.error, s, "cannot %s %s (%s)%s%s", request->http.verb,
                   floe_quote(request->http.url), floe_buf_string(&cause), remedy.len ? "; " : "",
                   floe_buf_string(&remedy));
    floe_buf_release(&cause);
    floe_buf_release(&remedy);
}

static bool got_any(const floe_s3_request *request, const char *const *codes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (floe_s3_request_got(request, codes[i])) return true;
    return false;
}

static bool is_transient(const floe_s3_request *request) {
    /* These also come with status 200 or 400. The last three mean that the body was damaged on its way. */
    static const char *const codes[] = {"InternalError",
                                        "ServiceUnavailable",
                                        "SlowDown",
                                        "ThrottlingException",
                                        "KMS.ThrottlingException",
                                        "RequestLimitExceeded",
                                        "RequestTimeout",
                                        "ConditionalRequestConflict",
                                        "OperationAborted",
                                        "IncompleteBody",
                                        "BadDigest",
                                        "XAmzContentSHA256Mismatch",
                                        "XAmzContentChecksumMismatch"};
    return (request->http.reply.status == 409 && request->http.conditional) ||
           got_any(request, codes, FLOE_COUNT(codes));
}

static bool keys_have_expired(const floe_s3_request *request, const floe_s3_keys *keys) {
    static const char *const codes[] = {"ExpiredToken", "TokenRefreshRequired", "InvalidToken",
                                        "InvalidTokenId"};
    /* MinIO forgets temporary keys once they have expired. */
    return got_any(request, codes, FLOE_COUNT(codes)) ||
           (*keys->token && floe_s3_request_got(request, "InvalidAccessKeyId"));
}

/* A bucket with Object Lock does, and the signature's SHA-256 does not count. */
static bool demands_md5(const floe_s3_request *request) {
    return !strcmp(request->http.method, "PUT") && !*request->checksum &&
           (floe_s3_request_got(request, "MissingContentMD5") ||
            (floe_s3_request_got(request, "InvalidRequest") &&
             strcasestr(request->document.message, "Content-MD5")));
}

floe_http_step floe_s3_judge_refusal(floe_http_request *http) {
    floe_s3_request *request = (floe_s3_request *)http;
    floe_s3_client *client = (floe_s3_client *)http->client;
    const floe_s3_keys *keys = (floe_s3_keys *)client->http.keyring.current;
    const char *region = request->document.region;
    explain(request, &client->config, keys);
    if (is_transient(request)) return FLOE_HTTP_RETRY;
    bool misdirected = http->reply.status == 301 || http->reply.status == 307 || http->reply.status == 400;
    if (misdirected && *region && strcmp(region, request->region)) {
        memcpy(client->region, region, sizeof client->region);
        return FLOE_HTTP_RESEND;
    }
    if (demands_md5(request)) {
        client->demands_md5 = true;
        return floe_s3_request_add_md5(request, &http->error) ? FLOE_HTTP_END : FLOE_HTTP_RESEND;
    }
    return keys_have_expired(request, keys) ? FLOE_HTTP_RENEW : FLOE_HTTP_END;
}
