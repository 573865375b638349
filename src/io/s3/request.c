/* Describes requests. */
#include "io/s3/request.h"

#include "io/s3/http.h"
#include "util/text.h"

#include <assert.h>
#include <stdlib.h>

#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

floe_status floe_s3_request_init(floe_s3_request *request, const floe_s3_config *config, const char *method,
                                 const char *verb, const char *name, floe_error *err) {
    *request = (floe_s3_request){
        .method = method, .verb = verb, .body = floe_view_of(""), .payload_hash = SHA256_OF_NOTHING};
    if (name) FLOE_TRY(floe_s3_config_check_name(config, name, err));
    request->url = floe_format("%s%s%s", config->location, name ? "/" : "", name ? name : "");
    floe_s3_config_path(config, name, &request->path);
    return request->url ? floe_buf_status(&request->path, err) : floe_no_memory(err);
}

void floe_s3_request_release(floe_s3_request *request) {
    free(request->url);
    floe_buf_release(&request->path);
    floe_buf_release(&request->query);
    floe_s3_reply_release(&request->reply);
    *request = (floe_s3_request){0};
}

void floe_s3_request_header(floe_s3_request *request, const char *name, const char *value) {
    assert(request->header_count < FLOE_S3_OWN_HEADERS);
    request->headers[request->header_count++] = (floe_s3_header){name, value};
}

floe_status floe_s3_request_add_md5(floe_s3_request *request, floe_error *err) {
    floe_s3_request_header(request, "content-md5", request->checksum);
    return floe_s3_md5(request->body, request->checksum, err);
}

floe_status floe_s3_request_body(floe_s3_request *request, floe_view body, floe_s3_check check,
                                 floe_error *err) {
    static const char unsigned_payload[] = "UNSIGNED-PAYLOAD";
    floe_status s = FLOE_OK;
    request->body = body;
    request->slow = request->slow || body.len > FLOE_MIB;
    if (check == FLOE_S3_CHECK_CRC32_ONLY) {
        memcpy(request->payload_hash, unsigned_payload, sizeof unsigned_payload);
        floe_s3_crc32(body, request->checksum);
        floe_s3_request_header(request, "x-amz-checksum-crc32", request->checksum);
        return FLOE_OK;
    }
    floe_s3_libraries_enter();
    if (check == FLOE_S3_CHECK_WITH_MD5) s = floe_s3_request_add_md5(request, err);
    if (!s) s = floe_s3_sha256(body, request->payload_hash, err);
    floe_s3_libraries_leave();
    return s;
}
