/* Lists multipart uploads, old versions and delete markers. */
#include "io/s3/operations.h"

typedef struct listing listing;
struct listing {
    floe_s3_client *client;
    bool uploads;
    floe_view root;   /* the part of a key that is not the name */
    floe_view prefix; /* what is asked for */
    floe_status (*found)(const listing *l, floe_view key, const floe_remnant *remnant, floe_error *err);
    const floe_remnant *suspect;
    floe_remnant_visitor visit;
    void *context;
};

static floe_status fetch_page(const listing *l, floe_view key, floe_view id, floe_s3_page *page,
                              floe_error *err) {
    floe_s3_request request;
    floe_buf *query = &request.query;
    const char *verb = l->uploads ? "list the partial uploads of" : "list the old versions of";
    floe_status s = floe_s3_request_init(&request, l->client, "GET", verb, NULL, err);
    request.root = l->uploads ? "ListMultipartUploadsResult" : "ListVersionsResult";
    request.page = page;
    floe_http_query_add(query, "encoding-type", floe_view_of("url"));
    if (key.len) floe_http_query_add(query, "key-marker", key);
    if (l->prefix.len) floe_http_query_add(query, "prefix", l->prefix);
    if (id.len) floe_http_query_add(query, l->uploads ? "upload-id-marker" : "version-id-marker", id);
    floe_http_query_add(query, l->uploads ? "uploads" : "versions", floe_view_of(""));
    if (!s) s = floe_http_run(&request.http, err);
    /* A server without versioning has no old versions. */
    if (s == FLOE_UNSUPPORTED && request.http.reply.status == 501 && !l->uploads && !key.len) s = FLOE_OK;
    floe_s3_request_release(&request);
    return s;
}

static floe_status visit_page(const listing *l, const floe_s3_page *page, floe_error *err) {
    const char *text = (const char *)page->text.data;
    for (size_t i = 0; i < page->count; i++) {
        const floe_s3_entry *entry = &page->entries[i];
        floe_view key = floe_view_at(text + entry->key, entry->key_length);
        if (key.len <= l->root.len || !floe_view_starts(key, l->root) || memchr(key.data, 0, key.len) ||
            (entry->is_latest && !entry->is_marker))
            continue;
        floe_remnant remnant = {.kind = l->uploads         ? FLOE_REMNANT_PARTIAL_UPLOAD
                                        : entry->is_marker ? FLOE_REMNANT_DELETE_MARKER
                                                           : FLOE_REMNANT_OLD_VERSION,
                                .name = text + entry->key + l->root.len,
                                .id = text + entry->id,
                                .size = entry->size,
                                .modified_us = entry->modified_us};
        FLOE_TRY(l->found(l, key, &remnant, err));
    }
    return FLOE_OK;
}

static floe_status visit_pages(const listing *l, floe_error *err) {
    floe_s3_page pages[2] = {0};
    floe_status s = FLOE_OK;
    for (unsigned turn = 0; !s; turn ^= 1) {
        floe_s3_page *page = &pages[turn];
        floe_view key = floe_buf_view(&pages[turn ^ 1].next), id = floe_buf_view(&pages[turn ^ 1].next_id);
        s = fetch_page(l, key, id, page, err);
        if (!s) s = visit_page(l, page, err);
        if (s || !page->next.len) break;
        if (floe_view_equal(key, floe_buf_view(&page->next)) &&
            floe_view_equal(id, floe_buf_view(&page->next_id)))
            s = floe_fail(err, FLOE_IO, "the listing of %s does not advance: the server repeats its marker",
                          floe_quote(l->client->config.location));
        if (!s) s = floe_check_interrupt(&l->client->http.env, err);
    }
    floe_s3_page_release(&pages[0]);
    floe_s3_page_release(&pages[1]);
    return s;
}

static floe_status pass_on(const listing *l, floe_view key, const floe_remnant *remnant, floe_error *err) {
    (void)key;
    if (l->suspect && (strcmp(l->suspect->name, remnant->name) || strcmp(l->suspect->id, remnant->id)))
        return FLOE_OK;
    return l->visit(l->context, remnant, err);
}

static floe_status confirm(const listing *l, floe_view key, const floe_remnant *remnant, floe_error *err) {
    listing exact = *l;
    exact.prefix = key;
    exact.found = pass_on;
    exact.suspect = remnant;
    return visit_pages(&exact, err);
}

floe_status floe_s3_list_remnants(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                  void *context, floe_error *err) {
    floe_buf root = {0};
    listing l = {self, kind == FLOE_REMNANT_PARTIAL_UPLOAD, .found = pass_on, .visit = visit,
                 .context = context};
    floe_s3_config_key(&l.client->config, "", &root);
    l.root = l.prefix = floe_buf_view(&root);
    /* MinIO takes a prefix for a whole key. Without one, it lists the uploads of all its buckets. */
    if (l.uploads && !l.client->config.amazon) {
        l.prefix = floe_view_of("");
        l.found = confirm;
    }
    floe_status s = floe_buf_status(&root, err);
    if (!s) s = visit_pages(&l, err);
    floe_buf_release(&root);
    return s;
}
