/* Describes requests, and addresses and signs each attempt. */
#include "io/s3/request.h"

#include "util/text.h"

#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

floe_status floe_s3_request_init(floe_s3_request *request, floe_s3_client *client, const char *method,
                                 const char *verb, const char *name, floe_error *err) {
    const floe_s3_config *config = &client->config;
    *request = (floe_s3_request){{&client->http, method, verb, .body = floe_view_of("")},
                                 .payload_hash = SHA256_OF_NOTHING};
    if (name) FLOE_TRY(floe_s3_config_check_name(config, name, err));
    request->http.url = floe_format("%s%s%s", config->location, name ? "/" : "", name ? name : "");
    floe_s3_config_path(config, name, &request->path);
    return request->http.url ? floe_buf_status(&request->path, err) : floe_no_memory(err);
}

void floe_s3_request_release(floe_s3_request *request) {
    floe_http_request_release(&request->http);
    floe_buf_release(&request->path);
    floe_buf_release(&request->query);
    floe_s3_document_release(&request->document);
    *request = (floe_s3_request){0};
}

floe_status floe_s3_request_add_md5(floe_s3_request *request, floe_error *err) {
    floe_s3_request_header(request, "content-md5", request->checksum);
    return floe_s3_md5(request->http.body, request->checksum, err);
}

floe_status floe_s3_request_body(floe_s3_request *request, floe_view body, floe_s3_check check,
                                 floe_error *err) {
    static const char unsigned_payload[] = "UNSIGNED-PAYLOAD";
    floe_status s = FLOE_OK;
    request->http.body = body;
    request->http.slow = request->http.slow || body.len > FLOE_MIB;
    if (check == FLOE_S3_CHECK_CRC32_ONLY) {
        memcpy(request->payload_hash, unsigned_payload, sizeof unsigned_payload);
        floe_s3_crc32(body, request->checksum);
        floe_s3_request_header(request, "x-amz-checksum-crc32", request->checksum);
        return FLOE_OK;
    }
    bool demanded =
        ((floe_s3_client *)request->http.client)->demands_md5 && !strcmp(request->http.method, "PUT");
    floe_http_libraries_enter();
    if (check == FLOE_S3_CHECK_WITH_MD5 || demanded) s = floe_s3_request_add_md5(request, err);
    if (!s) s = floe_s3_sha256(body, request->payload_hash, err);
    floe_http_libraries_leave();
    return s;
}

static floe_status ask_for_head(floe_s3_client *client, const char *method, const char *name,
                                floe_s3_request *request, floe_error *err) {
    FLOE_TRY(floe_s3_request_init(request, client, method, "look up", name, err));
    request->http.head_only = true;
    if (!strcmp(method, "GET")) floe_s3_request_header(request, "range", "bytes=0-0");
    return floe_http_run(&request->http, err);
}

/* A refused HEAD does not say why, be it a missing bucket or expired keys. So this gets one byte, and uses
 * HEAD only for an object that has none to give. */
floe_status floe_s3_head(floe_s3_client *client, const char *name, floe_s3_request *request,
                         floe_error *err) {
    floe_status s = ask_for_head(client, "GET", name, request, err);
    if (request->http.reply.status != 416 && !floe_s3_request_got(request, "InvalidObjectState")) return s;
    floe_s3_request_release(request);
    return ask_for_head(client, "HEAD", name, request, err);
}

floe_status floe_s3_authorize(floe_http_request *http, floe_buf *url, floe_http_headers *headers,
                              floe_error *err) {
    floe_s3_request *request = (floe_s3_request *)http;
    const floe_s3_client *client = (floe_s3_client *)http->client;
    floe_s3_document_release(&request->document);
    FLOE_TRY(floe_buf_status(&request->query, err));
    memcpy(request->region, client->region, sizeof request->region);
    floe_s3_config_host(&client->config, request->region, http->attempt.host, sizeof http->attempt.host);
    floe_s3_message message = {.method = http->method,
                               .host = http->attempt.host,
                               .path = floe_buf_string(&request->path),
                               .query = floe_buf_string(&request->query),
                               .region = request->region,
                               .service = "s3",
                               .payload_hash = request->payload_hash,
                               .now_us = floe_now_us(NULL)};
    floe_buf_printf(url, "http%s://%s%s%s%s", client->config.endpoint.tls ? "s" : "", message.host,
                    message.path, *message.query ? "?" : "", message.query);
    if (http->conditional) floe_http_headers_add(headers, "if-none-match", "*");
    return floe_s3_sign((floe_s3_keys *)client->http.keyring.current, &message, headers, err);
}

bool floe_s3_parse(floe_http_request *http, floe_error *problem) {
    floe_s3_request *request = (floe_s3_request *)http;
    floe_s3_document *document = &request->document;
    const char *region = http->reply.extras[FLOE_S3_BUCKET_REGION];
    if (floe_s3_region_is_valid(region)) memcpy(document->region, region, strlen(region) + 1);
    if (http->reply.body.len || request->root)
        floe_s3_document_parse(document, floe_buf_view(&http->reply.body), request->root, request->page,
                               request->root ? problem : NULL);
    return *document->code;
}
