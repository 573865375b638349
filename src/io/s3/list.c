/* Lists objects page by page, fetching the next page while the caller visits this one. */
#include "io/s3/operations.h"

#include <stdio.h>

enum { PAGE_KEYS = 1000 };

typedef struct {
    floe_s3_request request;
    floe_s3_page page;
} fetch;

typedef struct {
    floe_s3_client *client;
    floe_buf prefix, after; /* as keys */
    floe_buf last;          /* the last key so far */
    size_t root_length;     /* of the part of a key that is not the name */
    uint64_t left;
    floe_object_visitor visit;
    void *context;
    fetch fetches[2];
} listing;

static floe_status start_page(listing *l, fetch *f, floe_view token, uint64_t wanted, floe_error *err) {
    floe_s3_request *request = &f->request;
    char count[24];
    snprintf(count, sizeof count, "%" PRIu64, floe_min(wanted, PAGE_KEYS));
    floe_s3_request_release(request);
    FLOE_TRY(floe_s3_request_init(request, l->client, "GET", "list", NULL, err));
    request->root = "ListBucketResult";
    request->page = &f->page;
    if (token.len) floe_http_query_add(&request->query, "continuation-token", token);
    floe_http_query_add(&request->query, "encoding-type", floe_view_of("url"));
    floe_http_query_add(&request->query, "list-type", floe_view_of("2"));
    floe_http_query_add(&request->query, "max-keys", floe_view_of(count));
    floe_http_query_add(&request->query, "prefix", floe_buf_view(&l->prefix));
    /* MinIO refuses a start that does not have the prefix. */
    if (!token.len && l->after.len && floe_view_starts(floe_buf_view(&l->after), floe_buf_view(&l->prefix)))
        floe_http_query_add(&request->query, "start-after", floe_buf_view(&l->after));
    return floe_http_start(&request->http, err);
}

static floe_status visit_entry(listing *l, const floe_s3_page *page, const floe_s3_entry *entry,
                               floe_error *err) {
    const char *text = (const char *)page->text.data;
    floe_view key = floe_view_at(text + entry->key, entry->key_length);
    if (!floe_view_starts(key, floe_buf_view(&l->prefix)) || memchr(key.data, 0, key.len))
        return floe_fail(err, FLOE_UNSUPPORTED, "the listing of %s has the impossible key %s",
                         floe_quote(l->client->config.location), floe_quote_view(key));
    /* Consoles make a folder as an empty object whose key ends in a slash. */
    if (key.len == l->root_length || (key.data[key.len - 1] == '/' && !entry->size)) return FLOE_OK;
    if (floe_view_compare(key, floe_buf_view(&l->last)) <= 0)
        return floe_fail(err, FLOE_UNSUPPORTED, "the server does not list keys in order: %s follows %s",
                         floe_quote_view(key), floe_quote_view(floe_buf_view(&l->last)));
    FLOE_TRY(floe_buf_set(&l->last, key, err));
    if (floe_view_compare(key, floe_buf_view(&l->after)) <= 0) return FLOE_OK;
    l->left--;
    floe_object object = {.name = text + entry->key + l->root_length,
                          .size = entry->size,
                          .modified_us = entry->modified_us,
                          .tag = text[entry->tag] ? text + entry->tag : NULL};
    return l->visit(l->context, &object, err);
}

static floe_status visit_pages(listing *l, floe_error *err) {
    FLOE_TRY(start_page(l, &l->fetches[0], floe_view_of(""), l->left, err));
    for (unsigned turn = 0;; turn ^= 1) {
        fetch *this = &l->fetches[turn], *other = &l->fetches[turn ^ 1];
        FLOE_TRY(floe_http_wait(&this->request.http, err));
        floe_view token = floe_buf_view(&this->page.next);
        if (token.len && floe_view_equal(token, floe_buf_view(&other->page.next)))
            return floe_fail(err, FLOE_IO, "the listing of %s does not advance: the server repeats its token",
                             floe_quote(this->request.http.url));
        bool ahead = token.len && this->page.count < l->left;
        if (ahead) FLOE_TRY(start_page(l, other, token, l->left - this->page.count, err));
        for (size_t i = 0; i < this->page.count && l->left; i++)
            FLOE_TRY(visit_entry(l, &this->page, &this->page.entries[i], err));
        if (!token.len || !l->left) return FLOE_OK;
        FLOE_TRY(floe_check_interrupt(&l->client->http.env, err));
        if (!ahead) FLOE_TRY(start_page(l, other, token, l->left, err));
    }
}

floe_status floe_s3_list(void *self, const floe_list_options *options, floe_object_visitor visit,
                         void *context, floe_error *err) {
    listing l = {.client = self,
                 .left = options->limit ? options->limit : UINT64_MAX,
                 .visit = visit,
                 .context = context};
    floe_s3_config_key(&l.client->config, options->prefix, &l.prefix);
    l.root_length = l.prefix.len - strlen(options->prefix);
    if (*options->after) floe_s3_config_key(&l.client->config, options->after, &l.after);
    floe_status s = l.prefix.failed || l.after.failed ? floe_no_memory(err) : visit_pages(&l, err);
    for (size_t i = 0; i < FLOE_COUNT(l.fetches); i++) {
        floe_s3_request_release(&l.fetches[i].request);
        floe_s3_page_release(&l.fetches[i].page);
    }
    floe_buf_release(&l.prefix);
    floe_buf_release(&l.after);
    floe_buf_release(&l.last);
    return s;
}
