/* Removes objects and remnants: a thousand to a request, and several requests at once. */
#include "io/s3/operations.h"

#include "io/s3/xml.h"

#include <stdlib.h>

/* Amazon allows 3,500 deletions a second under one prefix. */
enum { BATCH_KEYS = 1000, BATCHES_AT_ONCE = 3, SINGLES_AT_ONCE = 32 };

typedef struct {
    floe_s3_request request;
    floe_buf body;
} removal;

/* What is still to be removed. */
typedef struct {
    const char *const *names;
    const char *const *ids; /* of versions or uploads, or NULL */
    size_t count;
    bool uploads;
} targets;

static floe_status describe_single(floe_s3_client *client, targets t, removal *r, floe_error *err) {
    const char *verb = !t.ids ? "remove" : t.uploads ? "abort the upload of" : "remove an old version of";
    FLOE_TRY(floe_s3_request_init(&r->request, client, "DELETE", verb, *t.names, err));
    if (t.ids)
        floe_http_query_add(&r->request.query, t.uploads ? "uploadId" : "versionId", floe_view_of(*t.ids));
    return floe_buf_status(&r->request.query, err);
}

static floe_status describe_batch(floe_s3_client *client, targets t, size_t count, removal *r,
                                  floe_error *err) {
    FLOE_TRY(floe_s3_request_init(&r->request, client, "POST", "remove objects from", NULL, err));
    r->request.root = "DeleteResult";
    r->request.http.slow = true;
    floe_http_query_add(&r->request.query, "delete", floe_view_of(""));
    floe_s3_request_header(&r->request, "content-type", "application/xml");
    floe_buf key = {0};
    floe_buf_clear(&r->body);
    floe_buf_text(&r->body, "<Delete " FLOE_S3_XML_NAMESPACE "><Quiet>true</Quiet>");
    for (size_t i = 0; i < count; i++) {
        key.len = 0;
        floe_s3_config_key(&client->config, t.names[i], &key);
        floe_buf_text(&r->body, "<Object>");
        floe_s3_xml_element(&r->body, "Key", floe_buf_view(&key));
        if (t.ids) floe_s3_xml_element(&r->body, "VersionId", floe_view_of(t.ids[i]));
        floe_buf_text(&r->body, "</Object>");
    }
    floe_buf_text(&r->body, "</Delete>");
    bool failed = key.failed || r->body.failed;
    floe_buf_release(&key);
    if (failed) return floe_no_memory(err);
    return floe_s3_request_body(&r->request, floe_buf_view(&r->body), FLOE_S3_CHECK_WITH_MD5, err);
}

/* How many names from the first on can go into one document. */
static size_t batch_length(const char *const *names, size_t count) {
    size_t n = 0;
    while (n < count && n < BATCH_KEYS && floe_s3_xml_can_carry(floe_view_of(names[n]))) n++;
    return n;
}

static floe_status remove_all(floe_s3_client *client, targets t, bool in_batches, floe_error *err) {
    size_t width = in_batches ? BATCHES_AT_ONCE : SINGLES_AT_ONCE, started = 0, ended = 0;
    removal *window = calloc(width, sizeof *window);
    if (!window) return floe_no_memory(err);
    floe_status s = FLOE_OK;
    while (!s && (t.count || ended < started)) {
        if (t.count && started - ended < width) {
            removal *r = &window[started++ % width];
            size_t n = in_batches ? (size_t)floe_max(batch_length(t.names, t.count), 1) : 1;
            floe_s3_request_release(&r->request);
            s = n > 1 ? describe_batch(client, t, n, r, err) : describe_single(client, t, r, err);
            if (!s) s = floe_http_start(&r->request.http, err);
            t.names += n, t.count -= n;
            if (t.ids) t.ids += n;
        } else {
            s = floe_http_wait(&window[ended++ % width].request.http, err);
            if (s == FLOE_NOT_FOUND) s = FLOE_OK;
        }
    }
    for (size_t i = 0; i < width; i++) {
        floe_s3_request_release(&window[i].request);
        floe_buf_release(&window[i].body);
    }
    free(window);
    return s;
}

static floe_status remove_targets(floe_s3_client *client, targets t, floe_error *err) {
    for (size_t i = 0; i < t.count; i++)
        FLOE_TRY(floe_s3_config_check_name(&client->config, t.names[i], err));
    bool in_batches = t.count > 1 && !t.uploads && floe_s3_xml_can_carry(floe_view_of(client->config.prefix));
    floe_status s = remove_all(client, t, in_batches, err);
    /* Not every server has the bulk call. */
    return s == FLOE_UNSUPPORTED && in_batches ? remove_all(client, t, false, err) : s;
}

floe_status floe_s3_remove(void *self, const char *const *names, size_t count, floe_error *err) {
    return remove_targets(self, (targets){names, .count = count}, err);
}

floe_status floe_s3_remove_remnants(void *self, floe_remnant_kind kind, const char *const *names,
                                    const char *const *ids, size_t count, floe_error *err) {
    return remove_targets(self, (targets){names, ids, count, kind == FLOE_REMNANT_PARTIAL_UPLOAD}, err);
}
