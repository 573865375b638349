/* Reads keys from the formats that their sources use. No message shows any of that text. */
#include "io/s3/credentials.h"

#include "io/http/reply.h"
#include "io/s3/xml.h"
#include "util/iso_time.h"
#include "util/json.h"

floe_status floe_s3_keys_set(floe_s3_keys *keys, floe_view id, floe_view secret, floe_view token,
                             floe_view expiration, floe_error *err) {
    /* Keys that were pasted or read from a file often end in a line break. */
    id = floe_view_trim(id), secret = floe_view_trim(secret), token = floe_view_trim(token);
    if (!id.len || !secret.len)
        return floe_fail(err, FLOE_DENIED, "the %s is missing",
                         id.len ? "secret access key" : "access key id");
    if (!floe_http_copy_word(keys->id, sizeof keys->id, id) ||
        !floe_http_copy_word(keys->secret, sizeof keys->secret, secret) ||
        !floe_http_copy_word(keys->token, sizeof keys->token, token))
        return floe_fail(err, FLOE_DENIED, "a key or the token is too long, or has a control character");
    keys->http.expires_us = 0;
    *keys->scope = 0;
    if (expiration.len && !floe_time_parse(expiration, &keys->http.expires_us))
        return floe_fail(err, FLOE_DENIED, "the expiration is no ISO 8601 time");
    return FLOE_OK;
}

static floe_view string_of(const json_t *object, const char *key) {
    return floe_view_of(floe_json_string(object, key));
}

floe_status floe_s3_keys_parse_json(floe_s3_keys *keys, floe_view text, bool of_process, floe_error *err) {
    json_error_t problem;
    json_t *object = json_loadb((const char *)text.data, text.len, 0, &problem);
    floe_status s;
    if (!object)
        s = floe_fail(err, FLOE_DENIED, "its answer is bad JSON at byte %d", problem.position);
    else if (of_process && floe_json_integer(object, "Version", 0) != 1)
        s = floe_fail(err, FLOE_DENIED, "its answer lacks \"Version\": 1");
    else
        s = floe_s3_keys_set(keys, string_of(object, "AccessKeyId"), string_of(object, "SecretAccessKey"),
                             string_of(object, of_process ? "SessionToken" : "Token"),
                             string_of(object, "Expiration"), err);
    json_decref(object);
    return s;
}

static const char *const sts_fields[] = {"AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"};

static void visit_sts(void *values, const char *path, floe_view text) {
    static const char parent[] = "Result/Credentials/";
    const char *at = strstr(path, parent);
    for (size_t i = 0; at && i < FLOE_COUNT(sts_fields); i++)
        if (!strcmp(at + strlen(parent), sts_fields[i])) floe_buf_set((floe_buf *)values + i, text, NULL);
}

floe_status floe_s3_keys_parse_sts(floe_s3_keys *keys, floe_view text, floe_error *err) {
    floe_buf values[FLOE_COUNT(sts_fields)] = {{0}};
    floe_status s = floe_s3_xml_parse(text, visit_sts, values, err);
    for (size_t i = 0; !s && i < FLOE_COUNT(values); i++) s = floe_buf_status(&values[i], err);
    if (!s)
        s = floe_s3_keys_set(keys, floe_buf_view(&values[0]), floe_buf_view(&values[1]),
                             floe_buf_view(&values[2]), floe_view_trim(floe_buf_view(&values[3])), err);
    for (size_t i = 0; i < FLOE_COUNT(values); i++) floe_buf_release(&values[i]);
    return s;
}
