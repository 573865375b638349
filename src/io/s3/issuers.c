/* Credentials from services: STS, a container's agent, and an EC2 instance's metadata (IMDSv2). */
#include "io/s3/credentials.h"

#include "io/http/call.h"
#include "io/s3/document.h"
#include "util/env.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { TOKEN_LIMIT = 64 * FLOE_KIB, ATTEMPTS = 4, AGENT_TIMEOUT_MS = 2000, STS_TIMEOUT_MS = 5000 };

/* ---- Requests ---- */

/* Whether a source of credentials is only busy or unwell. */
static bool is_transient(const floe_http_reply *reply) {
    /* STS gives these with status 400. */
    static const char *const codes[] = {"<Code>Throttling", "<Code>IDPCommunicationError"};
    floe_view body = floe_buf_view(&reply->body);
    for (size_t i = 0; reply->status == 400 && i < FLOE_COUNT(codes); i++)
        if (memmem(body.data, body.len, codes[i], strlen(codes[i]))) return true;
    return reply->status >= 500 || reply->status == 429;
}

static floe_status run(const floe_s3_search *search, floe_http_call *call, floe_http_reply *reply,
                       floe_error *err) {
    call->is_transient = is_transient;
    call->stop = search->stop;
    return floe_http_call_run(&search->config->http, call, reply, err);
}

static floe_status expect_success(const floe_http_reply *reply, floe_error *err) {
    if (reply->status == 200) return FLOE_OK;
    return floe_fail(err, is_transient(reply) ? FLOE_IO : FLOE_DENIED, "it answered HTTP %d", reply->status);
}

/* A request to a service on this machine or its link, with at most one header. */
static floe_status call_agent(const floe_s3_search *search, floe_http_call call, const char *header,
                              floe_view value, floe_http_reply *reply, floe_error *err) {
    value = floe_view_trim(value);
    if (memchr(value.data, '\r', value.len) || memchr(value.data, '\n', value.len))
        return floe_fail(err, FLOE_DENIED, "its token has a line break");
    char *text = strndup((const char *)value.data, value.len);
    if (!text) return floe_no_memory(err);
    floe_http_headers_add(&call.headers, header, text);
    call.direct = true;
    floe_status s = run(search, &call, reply, err);
    free(text);
    return s;
}

/* ---- STS ---- */

static floe_status describe_role(const floe_s3_role *role, floe_buf *form, floe_error *err) {
    char name[40];
    snprintf(name, sizeof name, "floeberg-%" PRId64, floe_now_us(NULL) / 1000000);
    const char *const fields[][2] = {
        {"Action", role->token_file ? "AssumeRoleWithWebIdentity" : "AssumeRole"},
        {"Version", "2011-06-15"},
        {"RoleArn", role->arn},
        {"RoleSessionName", floe_s3_either(role->session_name, name)},
        {"ExternalId", role->token_file ? NULL : role->external_id},
        {"DurationSeconds", role->duration_s}};
    for (size_t i = 0; i < FLOE_COUNT(fields); i++)
        if (fields[i][1]) floe_http_query_add(form, fields[i][0], floe_view_of(fields[i][1]));
    if (!role->token_file) return floe_buf_status(form, err);

    floe_buf token = {0};
    floe_status s = floe_s3_read_small_file(role->token_file, TOKEN_LIMIT, &token, err);
    floe_http_query_add(form, "WebIdentityToken", floe_view_trim(floe_buf_view(&token)));
    floe_buf_release(&token);
    return s ? s : floe_buf_status(form, err);
}

static floe_status find_sts(const floe_s3_search *search, floe_http_endpoint *out, floe_error *err) {
    bool fips =
        floe_s3_is_true(floe_s3_setting(search->settings, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"));
    char amazon[128];
    snprintf(amazon, sizeof amazon, "https://sts%s.%s.%s",
             fips && strncmp(search->config->region, "us-gov-", 7) ? "-fips" : "", search->config->region,
             floe_s3_amazon_domain(search->config->region));
    const char *url = floe_s3_configured_endpoint(search->settings, "sts", "AWS_ENDPOINT_URL_STS");
    return floe_http_endpoint_parse(floe_s3_either(url, amazon), "the STS endpoint", out, err);
}

static floe_status post_to_sts(const floe_s3_search *search, floe_buf *form, floe_http_reply *reply,
                               floe_error *err) {
    floe_http_endpoint sts;
    FLOE_TRY(find_sts(search, &sts, err));
    char hash[FLOE_S3_SHA256_SIZE], url[16 + sizeof sts];
    floe_s3_message message = {.method = "POST",
                               .host = sts.host,
                               .path = *sts.path ? sts.path : "/",
                               .query = "",
                               .region = search->config->region,
                               .service = "sts",
                               .payload_hash = hash,
                               .now_us = floe_now_us(NULL)};
    snprintf(url, sizeof url, "http%s://%s%s", sts.tls ? "s" : "", sts.host, sts.path);
    floe_http_call call = {"POST",
                           url,
                           "STS",
                           .body = floe_buf_string(form),
                           .timeout_ms = STS_TIMEOUT_MS,
                           .attempts = ATTEMPTS};
    floe_http_headers_add(&call.headers, "content-type", "application/x-www-form-urlencoded");
    floe_http_libraries_enter();
    floe_status s = floe_s3_sha256(floe_buf_view(form), hash, err);
    if (!s) s = floe_s3_sign(search->keys, &message, &call.headers, err);
    floe_http_libraries_leave();
    return s ? s : run(search, &call, reply, err);
}

floe_status floe_s3_keys_from_role(const floe_s3_search *search, const floe_s3_role *role, floe_error *err) {
    floe_buf form = {0};
    floe_http_reply reply = {0};
    floe_status s;
    if ((s = describe_role(role, &form, err))) goto done;
    if ((s = post_to_sts(search, &form, &reply, err))) goto done;
    if ((s = expect_success(&reply, err))) {
        /* Only the code: STS repeats parts of the request, tokens too, in its messages. */
        floe_s3_document refusal = {0};
        floe_s3_document_parse(&refusal, floe_buf_view(&reply.body), NULL, NULL, NULL);
        s = floe_fail(err, s, "STS refused the role %s (HTTP %d %s)", floe_quote(role->arn), reply.status,
                      refusal.code);
        floe_s3_document_release(&refusal);
        goto done;
    }
    s = floe_s3_keys_parse_sts(search->keys, floe_buf_view(&reply.body), err);
done:
    floe_http_reply_release(&reply);
    floe_buf_release(&form);
    return s;
}

/* ---- Containers ---- */

bool floe_s3_container_url_is_allowed(const char *url) {
    if (!strncmp(url, "https://", 8)) return true;
    if (strncmp(url, "http://", 7)) return false;
    char host[64];
    if (!floe_http_copy_word(host, sizeof host, floe_view_at(url + 7, strcspn(url + 7, "/")))) return false;
    char *port = strrchr(host, ':');
    if (port && floe_parse_decimal(floe_view_of(port + 1), &(uint64_t){0})) *port = 0;
    static const char *const agents[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                         "[fd00:ec2::23]"};
    for (size_t i = 0; i < FLOE_COUNT(agents); i++)
        if (!strcasecmp(host, agents[i])) return true;
    uint8_t address[4];
    return inet_pton(AF_INET, host, address) == 1 && address[0] == 127;
}

floe_status floe_s3_keys_from_container(const floe_s3_search *search, floe_error *err) {
    const floe_s3_settings *settings = search->settings;
    const char *relative = floe_s3_variable(settings, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = floe_s3_variable(settings, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *token_file = floe_s3_variable(settings, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (!relative && !full) return FLOE_OK;
    char *url = floe_format("%s%s", relative ? "http://169.254.170.2" : "", floe_s3_either(relative, full));
    if (!url) return floe_no_memory(err);

    floe_buf token = {0};
    floe_http_reply reply = {0};
    floe_http_call call = {"GET", url, "container credentials", .timeout_ms = AGENT_TIMEOUT_MS,
                           .attempts = ATTEMPTS};
    floe_status s;
    if (!floe_s3_container_url_is_allowed(url))
        s = floe_fail(err, FLOE_DENIED, "its URI must use https, a loopback address, or that of ECS or EKS");
    else if (token_file)
        s = floe_s3_read_small_file(token_file, TOKEN_LIMIT, &token, err);
    else
        s = floe_buf_set(&token,
                         floe_view_of(floe_s3_variable(settings, "AWS_CONTAINER_AUTHORIZATION_TOKEN")), err);
    if (!s) s = call_agent(search, call, "Authorization", floe_buf_view(&token), &reply, err);
    if (!s) s = expect_success(&reply, err);
    if (!s) s = floe_s3_keys_parse_json(search->keys, floe_buf_view(&reply.body), false, err);
    floe_http_reply_release(&reply);
    floe_buf_release(&token);
    free(url);
    return s;
}

/* ---- Instances ---- */

static floe_status find_metadata_service(const floe_s3_settings *settings, floe_buf *url, floe_error *err) {
    const char *mode = floe_s3_setting(settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                       "ec2_metadata_service_endpoint_mode");
    const char *given =
        floe_s3_setting(settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    const char *usual =
        mode && !strcasecmp(mode, "IPv6") ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    floe_http_endpoint service;
    FLOE_TRY(floe_http_endpoint_parse(floe_s3_either(given, usual), "its endpoint", &service, err));
    floe_buf_printf(url, "http%s://%s%s", service.tls ? "s" : "", service.host, service.path);
    while (url->len && url->data[url->len - 1] == '/') url->len--;
    return floe_buf_status(url, err);
}

static uint64_t count_setting(const floe_s3_settings *settings, const char *variable, const char *key) {
    uint64_t value;
    bool given = floe_parse_decimal(floe_view_of(floe_s3_setting(settings, variable, key)), &value) && value;
    return given ? floe_min(value, 600) : 1;
}

/* Appends `more` to the URL, and gets that. */
static floe_status get_metadata(const floe_s3_search *search, floe_buf *url, floe_view more, floe_view token,
                                floe_http_reply *reply, floe_error *err) {
    floe_http_encode_path(url, more);
    FLOE_TRY(floe_buf_status(url, err));
    floe_http_call call = {"GET", floe_buf_string(url), "instance metadata", .timeout_ms = AGENT_TIMEOUT_MS,
                           .attempts = ATTEMPTS};
    return call_agent(search, call, "X-aws-ec2-metadata-token", token, reply, err);
}

static floe_status get_role_keys(const floe_s3_search *search, floe_buf *url, floe_view token,
                                 floe_error *err) {
    floe_http_reply reply = {0};
    floe_status s = get_metadata(search, url, floe_view_of("/latest/meta-data/iam/security-credentials/"),
                                 token, &reply, err);
    if (s || reply.status == 404) goto done; /* an instance without a role */
    if ((s = expect_success(&reply, err))) goto done;
    if ((s = get_metadata(search, url, floe_view_trim(floe_buf_view(&reply.body)), token, &reply, err)))
        goto done;
    if ((s = expect_success(&reply, err))) goto done;
    s = floe_s3_keys_parse_json(search->keys, floe_buf_view(&reply.body), false, err);
done:
    floe_http_reply_release(&reply);
    return s;
}

floe_status floe_s3_keys_from_instance(const floe_s3_search *search, floe_error *err) {
    const floe_s3_settings *settings = search->settings;
    if (floe_s3_is_true(floe_s3_variable(settings, "AWS_EC2_METADATA_DISABLED"))) return FLOE_OK;
    floe_buf url = {0};
    floe_http_reply session = {0};
    floe_status s = find_metadata_service(settings, &url, err);
    size_t root_length = url.len;
    floe_buf_text(&url, "/latest/api/token");
    if (s || (s = floe_buf_status(&url, err))) goto done;

    floe_http_call call = {"PUT",
                           floe_buf_string(&url),
                           "instance metadata",
                           .body = "",
                           .timeout_ms = 1000 * (long)count_setting(settings, "AWS_METADATA_SERVICE_TIMEOUT",
                                                                    "metadata_service_timeout"),
                           .attempts = (unsigned)count_setting(settings, "AWS_METADATA_SERVICE_NUM_ATTEMPTS",
                                                               "metadata_service_num_attempts")};
    /* No token means that this is no EC2 instance, unless the service says that it is busy. */
    static const char lifetime[] = "X-aws-ec2-metadata-token-ttl-seconds";
    if (call_agent(search, call, lifetime, floe_view_of("60"), &session, NULL)) goto done;
    if (session.status == 429 || session.status == 503) {
        call.attempts = ATTEMPTS;
        if (!(s = call_agent(search, call, lifetime, floe_view_of("60"), &session, err)))
            s = expect_success(&session, err);
    }
    if (s || session.status != 200) goto done;
    url.len = root_length;
    s = get_role_keys(search, &url, floe_buf_view(&session.body), err);
done:
    floe_http_reply_release(&session);
    floe_buf_release(&url);
    return s;
}
