/* The S3 backend: its table of calls, reads, and questions about one object. */
#include "io/s3/backend.h"

#include "io/s3/operations.h"

#include <stdlib.h>

enum { COMPARED_BYTES = 256 };

typedef struct {
    floe_s3_request request;
    floe_s3_download download;
} reading;

static void reading_free(reading *r) {
    floe_s3_download_forget(&r->download);
    floe_s3_request_release(&r->request);
    free(r);
}

static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    floe_s3_client *client = self;
    reading *r = read->state = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    floe_status s = floe_s3_request_init(&r->request, &client->config, "GET", "read", read->name, err);
    r->request.download = &r->download;
    if (read->version) floe_s3_query_add(&r->request.query, "versionId", floe_view_of(read->version));
    if (!s) s = floe_s3_download_init(&r->download, read, r->request.url, err);
    if (!s) s = floe_s3_start(client, &r->request, err);
    if (s) reading_free(r);
    return s;
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    reading *r = read->state;
    floe_status s = floe_s3_wait(self, &r->request, err);
    if (!s) floe_s3_download_deliver(&r->download, read);
    reading_free(r);
    return s;
}

static void read_cancel(void *self, floe_read *read) {
    reading *r = read->state;
    floe_s3_cancel(self, &r->request);
    reading_free(r);
}

static floe_status ask_for_head(floe_s3_client *client, const char *method, const char *name,
                                floe_s3_request *request, floe_error *err) {
    FLOE_TRY(floe_s3_request_init(request, &client->config, method, "look up", name, err));
    request->head_only = true;
    if (!strcmp(method, "GET")) floe_s3_request_header(request, "range", "bytes=0-0");
    return floe_s3_run(client, request, err);
}

/* A refused HEAD does not say why, be it a missing bucket or expired keys. So this gets one byte, and uses
 * HEAD only for an object that has none to give. */
floe_status floe_s3_head(floe_s3_client *client, const char *name, floe_s3_request *request,
                         floe_error *err) {
    floe_status s = ask_for_head(client, "GET", name, request, err);
    if (request->reply.status != 416 && !floe_s3_request_got(request, "InvalidObjectState")) return s;
    floe_s3_request_release(request);
    return ask_for_head(client, "HEAD", name, request, err);
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    floe_s3_request request;
    const floe_s3_reply *reply = &request.reply;
    floe_status s = floe_s3_head(self, name, &request, err);
    if (!s && !(reply->modified_us && (reply->has_total || (reply->status == 200 && reply->has_length))))
        s = floe_fail(err, FLOE_IO, "the server tells no size or time of %s", floe_quote(request.url));
    out->size = reply->has_total ? reply->total : reply->length;
    out->modified_us = reply->modified_us;
    floe_s3_request_release(&request);
    return s;
}

/* The test is a write, which must neither make an object that is gone nor replace one that has changed. */
static floe_status check_if_absent(void *self, const char *existing, floe_view content, floe_error *err) {
    const floe_s3_client *client = self;
    if (client->config.amazon || client->honours_if_absent) return FLOE_OK;
    uint8_t start[COMPARED_BYTES];
    floe_read read = {.name = existing, .length = (size_t)floe_min(content.len, sizeof start), .data = start};
    floe_status s =
        read.length ? read_start(self, &read, err) : stat_object(self, existing, &(floe_object){0}, err);
    if (!s && read.length) s = read_wait(self, &read, err);
    if (s == FLOE_CORRUPT || (!s && !floe_view_starts(content, floe_view_at(start, read.length))))
        return floe_fail(err, FLOE_CONFLICT, "%s has changed", floe_quote(existing));
    return s ? s : floe_s3_check_if_absent(self, existing, content, err);
}

static bool know_date(floe_s3_client *client, int64_t *now_us) {
    floe_s3_client_enter(client);
    bool known = floe_s3_link_date(&client->link, floe_monotonic_us(), now_us);
    floe_s3_client_leave(client);
    return known;
}

static floe_status now(void *self, int64_t *now_us, floe_error *err) {
    floe_s3_client *client = self;
    if (know_date(client, now_us)) return FLOE_OK;
    floe_s3_request request;
    floe_status s = floe_s3_request_init(&request, &client->config, "HEAD", "get the time of", NULL, err);
    if (!s) s = floe_s3_run(client, &request, err);
    floe_s3_request_release(&request);
    if (know_date(client, now_us)) return FLOE_OK; /* a refusal has a date too */
    if (s) return s;
    return floe_fail(err, FLOE_UNSUPPORTED, "the server of %s does not tell its time",
                     floe_quote(client->config.location));
}

static floe_io_stats stats(void *self) {
    floe_s3_client *client = self;
    floe_s3_client_enter(client);
    floe_io_stats so_far = client->stats;
    floe_s3_client_leave(client);
    return so_far;
}

static uint64_t merge_gap(void *self) {
    floe_s3_client *client = self;
    floe_s3_client_enter(client);
    uint64_t gap = floe_s3_link_merge_gap(&client->link);
    floe_s3_client_leave(client);
    return gap;
}

static void close_client(void *self) { floe_s3_client_free(self); }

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
                                         .stats = stats,
                                         .merge_gap = merge_gap,
                                         .upload_expect = floe_s3_upload_expect,
                                         .list_remnants = floe_s3_list_remnants,
                                         .remove_remnants = floe_s3_remove_remnants};
    floe_s3_options complete;
    floe_s3_client *client;
    floe_sized_copy(&complete, options);
    *out = NULL;
    FLOE_TRY(floe_s3_client_new(url, &complete, &client, err));
    return floe_backend_new(&ops, client, client->config.location, floe_s3_abilities, out, err);
}
