/* The rules for retries. */
#include "io/s3/verdict.h"

#include "util/world.h"

enum {
    FIRST_BACKOFF_US = 25000,
    MOST_BACKOFF_US = 5000000,
    UNREACHED_ATTEMPTS = 5, /* a server that has never answered is most likely not there */
    MOST_DETOURS = 3,       /* for new keys, another region or a checksum */
    /* In units of the configured timeout. */
    SLOW_SILENCE = 6,
    DEADLINE = 12
};

static bool got_any(const floe_s3_request *request, const char *const *codes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (floe_s3_request_got(request, codes[i])) return true;
    return false;
}

static bool reply_may_pass(const floe_s3_request *request) {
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
    int status = request->reply.status;
    if (request->error.status == FLOE_CONFLICT) return false; /* only the caller can start over */
    return status == 408 || status == 429 || (status == 409 && request->conditional) ||
           (status >= 500 && status != 501 && status != 505 && status != 507) ||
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
    return !strcmp(request->method, "PUT") && !*request->checksum &&
           (floe_s3_request_got(request, "MissingContentMD5") ||
            (floe_s3_request_got(request, "InvalidRequest") &&
             strcasestr(request->reply.message, "Content-MD5")));
}

static bool transport_may_pass(CURLcode code) {
    return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE &&
           code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_OUT_OF_MEMORY;
}

int64_t floe_s3_silence_limit_us(const floe_s3_request *request, const floe_s3_circumstances *around) {
    int64_t timeout_us = around->config->timeout_us;
    if (!around->reached) return timeout_us;
    /* The server may just be slow, so each silence doubles the patience. */
    return timeout_us * (request->slow ? SLOW_SILENCE : 1) * ((int64_t)1 << floe_min(request->silences, 3));
}

void floe_s3_note_doubt(floe_s3_request *request) {
    int status = request->reply.head_complete ? request->reply.status : 0;
    floe_s3_doubt doubt = FLOE_S3_REPLY_LOST;
    if (!request->attempt.sends ||
        (request->attempt.sends == 1 && status >= 300 && (status < 500 || status == 501)))
        doubt = FLOE_S3_NO_DOUBT;
    else if (request->attempt.sends == 1 && status == 503)
        doubt = FLOE_S3_SLIGHT_DOUBT;
    if (doubt > request->doubt) request->doubt = doubt;
}

static bool has_advanced(const floe_s3_request *request) {
    const floe_s3_download *download = request->download;
    return download && *download->tag && download->received > request->attempt.received_before;
}

static bool is_hopeless(const floe_s3_request *request, const floe_s3_circumstances *around) {
    const floe_s3_config *config = around->config;
    int64_t spent_us = around->now_us - request->failing_since_us;
    if (request->failures >= config->max_attempts || request->failures == request->max_attempts) return true;
    if (around->reached) return spent_us >= DEADLINE * config->timeout_us;
    return request->failures >= UNREACHED_ATTEMPTS ||
           spent_us >= (request->attempt.sends ? 2 : 1) * config->timeout_us;
}

/* `request->error` is what the request ends with if it is not tried again. */
static floe_s3_verdict try_again(floe_s3_request *request, const floe_s3_circumstances *around) {
    request->retry_us = around->now_us;
    if (has_advanced(request)) {
        request->failures = request->silences = 0;
        return FLOE_S3_RETRY;
    }
    /* The time in which bytes moved is no part of the deadline: a slow link may need minutes for one part. */
    if (!request->failures++) request->failing_since_us = request->attempt.active_us;
    if (is_hopeless(request, around)) return FLOE_S3_END;
    request->retry_us += floe_backoff_us(NULL, request->failures - 1, FIRST_BACKOFF_US, MOST_BACKOFF_US);
    return FLOE_S3_RETRY;
}

/* For an error that was found in the reply itself, and says nothing yet of the request. */
static floe_s3_verdict retry_bad_reply(floe_s3_request *request, const floe_s3_circumstances *around) {
    floe_error_prefix(&request->error, FLOE_IO, "cannot %s %s", request->verb, floe_quote(request->url));
    return try_again(request, around);
}

static floe_s3_verdict judge_refusal(floe_s3_request *request, const floe_s3_circumstances *around) {
    const floe_s3_reply *reply = &request->reply;
    floe_s3_explain_reply(request, around);
    if (reply->status == 412 && request->download && request->download->settled &&
        !request->download->asked.tag) {
        /* The object was replaced between two pieces, and the caller takes any version. */
        floe_s3_download_forget(request->download);
        return try_again(request, around);
    }
    if (reply_may_pass(request)) return try_again(request, around);
    if (request->detours++ >= MOST_DETOURS) return FLOE_S3_END;
    bool misdirected = reply->status == 301 || reply->status == 307 || reply->status == 400;
    if (misdirected && *reply->region && strcmp(reply->region, request->attempt.region))
        return FLOE_S3_CHANGE_REGION;
    if (demands_md5(request)) return FLOE_S3_ADD_MD5;
    return keys_have_expired(request, around->keys) ? FLOE_S3_RENEW_KEYS : FLOE_S3_END;
}

static floe_s3_verdict judge(floe_s3_request *request, CURLcode code, const floe_s3_circumstances *around) {
    floe_s3_reply *reply = &request->reply;
    floe_status found = request->error.status;
    if (found) return found == FLOE_IO ? retry_bad_reply(request, around) : FLOE_S3_END;
    if (request->download && floe_s3_download_done(request->download)) return FLOE_S3_END;

    floe_error problem = {0};
    bool good = reply->head_complete && reply->status / 100 == 2;
    if (reply->body.len || request->root) floe_s3_reply_parse(reply, request->root, request->page, &problem);
    if (*reply->code || (!code && reply->head_complete && !good)) return judge_refusal(request, around);
    if (good && !request->download && !(request->root && problem.status)) return FLOE_S3_END;

    if (code || !good) {
        request->silences += code == CURLE_OPERATION_TIMEDOUT;
        floe_s3_explain_transport(request, code ? code : CURLE_WEIRD_SERVER_REPLY, around);
        return transport_may_pass(code) ? try_again(request, around) : FLOE_S3_END;
    }
    if (request->download) floe_error_set(&problem, FLOE_IO, "the server sent only a part of the range");
    request->error = problem;
    if (problem.status == FLOE_UNSUPPORTED || problem.status == FLOE_NO_MEMORY) return FLOE_S3_END;
    /* What answers in full, but not in S3's words, is some other server, and will not change its mind. */
    if (!request->download && !request->max_attempts) request->max_attempts = request->failures + 3;
    return retry_bad_reply(request, around);
}

floe_s3_verdict floe_s3_judge(floe_s3_request *request, CURLcode code, const floe_s3_circumstances *around) {
    floe_s3_verdict verdict = judge(request, code, around);
    if (request->error.status) floe_s3_note_doubt(request);
    return verdict;
}
