/* The S3 backend: its table of calls, reads, and questions about one object. */
#include "io/s3/backend.h"

#include "io/s3/credentials.h"
#include "io/s3/operations.h"

#include <stdio.h>
#include <stdlib.h>

enum { COMPARED_BYTES = 256 };

typedef struct {
    floe_s3_request request;
    floe_http_download download;
} reading;

static void reading_free(reading *r) {
    floe_s3_request_release(&r->request);
    floe_http_download_forget(&r->download);
    free(r);
}

static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    reading *r = read->state = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    floe_status s = floe_s3_request_init(&r->request, self, "GET", "read", read->name, err);
    r->request.http.download = &r->download;
    if (read->version) floe_http_query_add(&r->request.query, "versionId", floe_view_of(read->version));
    if (!s) s = floe_http_download_init(&r->download, read, r->request.http.url, floe_s3_cloud.name, err);
    if (!s) s = floe_http_start(&r->request.http, err);
    if (s) reading_free(r);
    return s;
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    (void)self;
    reading *r = read->state;
    floe_status s = floe_http_wait(&r->request.http, err);
    if (!s) floe_http_download_deliver(&r->download, read);
    reading_free(r);
    return s;
}

static void read_cancel(void *self, floe_read *read) {
    (void)self;
    reading_free(read->state);
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    floe_s3_request request;
    const floe_http_reply *reply = &request.http.reply;
    floe_status s = floe_s3_head(self, name, &request, err);
    if (!s && !(reply->modified_us && (reply->has_total || (reply->status == 200 && reply->has_length))))
        s = floe_fail(err, FLOE_IO, "the server tells no size or time of %s", floe_quote(request.http.url));
    out->size = reply->has_total ? reply->total : reply->length;
    out->modified_us = reply->modified_us;
    floe_s3_request_release(&request);
    return s;
}

/* The test is a write, which must neither make an object that is gone nor replace one that has changed. */
static floe_status check_if_absent(void *self, const char *existing, floe_view content, floe_error *err) {
    floe_s3_client *client = self;
    if (client->config.amazon || client->honours_if_absent) return FLOE_OK;
    uint8_t start[COMPARED_BYTES];
    floe_read read = {.name = existing, .length = (size_t)floe_min(content.len, sizeof start), .data = start};
    floe_status s =
        read.length ? read_start(self, &read, err) : stat_object(self, existing, &(floe_object){0}, err);
    if (!s && read.length) s = read_wait(self, &read, err);
    if (s == FLOE_CORRUPT || (!s && !floe_view_starts(content, floe_view_at(start, read.length))))
        return floe_fail(err, FLOE_CONFLICT, "%s has changed", floe_quote(existing));
    if (s) return s;

    floe_s3_request request;
    s = floe_s3_request_init(&request, client, "PUT", "write", existing, err);
    request.http.conditional = true;
    floe_s3_request_header(&request, "content-type", FLOE_S3_CONTENT_TYPE);
    if (!s) s = floe_s3_request_body(&request, content, FLOE_S3_CHECK_SHA256, err);
    if (!s) s = floe_http_run(&request.http, err);
    floe_s3_request_release(&request);
    if (s == FLOE_EXISTS) client->honours_if_absent = true;
    if (s) return s == FLOE_EXISTS ? FLOE_OK : s;
    return floe_fail(
        err, FLOE_UNSUPPORTED,
        "the server of %s ignores If-None-Match, so two writers could overwrite each other's commits",
        floe_quote(client->config.location));
}

static floe_status now(void *self, int64_t *now_us, floe_error *err) {
    floe_s3_client *client = self;
    if (floe_http_client_date(&client->http, now_us)) return FLOE_OK;
    floe_s3_request request;
    floe_status s = floe_s3_request_init(&request, client, "HEAD", "get the time of", NULL, err);
    if (!s) s = floe_http_run(&request.http, err);
    floe_s3_request_release(&request);
    if (floe_http_client_date(&client->http, now_us)) return FLOE_OK; /* a refusal has a date too */
    if (s) return s;
    return floe_fail(err, FLOE_UNSUPPORTED, "the server of %s does not tell its time",
                     floe_quote(client->config.location));
}

static void close_client(void *self) {
    floe_s3_client *client = self;
    floe_http_client_release(&client->http);
    floe_s3_config_release(&client->config);
    free(client);
}

static floe_status find_keys(void *self, const atomic_bool *stop, floe_http_credentials **out,
                             floe_error *err) {
    floe_s3_keys *keys = calloc(1, sizeof *keys);
    *out = (floe_http_credentials *)keys;
    return keys ? floe_s3_find_keys(&((floe_s3_client *)self)->config, stop, keys, err) : floe_no_memory(err);
}

const floe_http_cloud floe_s3_cloud = {
    .find_credentials = find_keys,
    .authorize = floe_s3_authorize,
    .parse = floe_s3_parse,
    .judge_refusal = floe_s3_judge_refusal,
    .extra_headers = {[FLOE_S3_BUCKET_REGION] = "x-amz-bucket-region",
                      [FLOE_S3_CHECKSUM_ALGORITHM] = "x-amz-checksum-algorithm",
                      [FLOE_S3_MARK] = FLOE_S3_MARK_HEADER},
    .name = "S3",
    .endpoint_variable = "AWS_ENDPOINT_URL",
    .bundle_variable = "AWS_CA_BUNDLE",
    .timeout_variable = "FLOEBERG_S3_TIMEOUT_MS"};

const floe_abilities floe_s3_abilities = {.remote = true, .wants_hot_tier = true, .hides_absence = true};

floe_status floe_backend_open_s3(const char *url, const floe_s3_options *options, floe_backend **out,
                                 floe_error *err) {
    static const floe_backend_ops ops = {.size = sizeof ops,
                                         .read_start = read_start,
                                         .read_wait = read_wait,
                                         .read_cancel = read_cancel,
                                         .create = floe_s3_create,
                                         .upload_write = floe_s3_upload_write,
                                         .upload_finish = floe_s3_upload_finish,
                                         .upload_free = floe_s3_upload_free,
                                         .stat = stat_object,
                                         .list = floe_s3_list,
                                         .remove = floe_s3_remove,
                                         .now = now,
                                         .close = close_client,
                                         .check_if_absent = check_if_absent,
                                         .stats = floe_http_client_stats,
                                         .merge_gap = floe_http_client_merge_gap,
                                         .upload_expect = floe_s3_upload_expect,
                                         .list_remnants = floe_s3_list_remnants,
                                         .remove_remnants = floe_s3_remove_remnants};
    floe_s3_options complete;
    floe_sized_copy(&complete, options);
    floe_env env = {.interrupted = complete.interrupted, .interrupted_context = complete.interrupted_context};
    floe_s3_client *client = calloc(1, sizeof *client);
    *out = NULL;
    if (!client) return floe_no_memory(err);
    floe_status s = floe_s3_config_load(&client->config, url, &complete, err);
    if (!s) s = floe_http_client_init(&client->http, &floe_s3_cloud, &client->config.http, env, err);
    if (s) {
        close_client(client);
        return s;
    }
    snprintf(client->region, sizeof client->region, "%s", client->config.region);
    return floe_backend_new(&ops, client, client->config.location, floe_s3_abilities, out, err);
}
