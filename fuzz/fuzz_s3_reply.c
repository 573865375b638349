/* Fuzzes all that the S3 backend reads from outside. The first byte picks what the rest is: replies to a
 * request (lines of a head, an empty line and a body, parted by NULs), credentials, or a configuration file.
 */
#include "io/http/retry.h"
#include "io/s3/backend.h"
#include "io/s3/credentials.h"
#include "io/s3/request.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { RANGE, TAIL, WHOLE, LISTING, REMOVAL, OPENING, JSON_KEYS, STS_KEYS, CONFIG_FILE, TARGETS };
enum { READ_OFFSET = 3, READ_LENGTH = 7 };

/* Takes `*text` up to and with `end`, or all of it. */
static floe_view take_until(floe_view *text, uint8_t end) {
    const uint8_t *at = memchr(text->data, end, text->len);
    floe_view taken = {text->data, at ? (size_t)(at - text->data) + 1 : text->len};
    *text = floe_view_from(*text, taken.len);
    return taken;
}

/* Does with a reply what an attempt does. */
static void receive(floe_http_request *request, floe_view bytes) {
    floe_http_reply *reply = &request->reply;
    floe_http_download *download = request->download;
    floe_http_reply_release(reply);
    request->error.status = FLOE_OK;
    if (download) floe_http_download_ask(download, &(floe_http_conditions){0});
    if (download) request->attempt.received_before = download->received;
    while (bytes.len && !reply->head_complete)
        floe_http_reply_header(reply, take_until(&bytes, '\n'), floe_s3_cloud.extra_headers);
    if (!reply->head_complete) return;
    if (floe_http_download_wants(download, reply) &&
        floe_http_download_begin(download, reply, &request->error))
        return;
    if (floe_http_download_wants(download, reply) && reply->status != 416)
        floe_http_download_take(download, bytes);
    else
        floe_buf_view_append(&reply->body, bytes);
}

static void check_page(const floe_s3_page *page) {
    for (size_t i = 0; i < page->count; i++) {
        const floe_s3_entry *entry = &page->entries[i];
        if (entry->key + entry->key_length >= page->text.len ||
            page->text.data[entry->key + entry->key_length] || entry->tag >= page->text.len ||
            entry->id >= page->text.len)
            abort();
    }
}

static void check_read(const floe_read *read) {
    if (read->length > READ_LENGTH || !floe_fits(read->offset, read->length, read->object_size)) abort();
    if (read->kind == FLOE_READ_RANGE && (read->offset != READ_OFFSET || read->length != READ_LENGTH))
        abort();
}

static void fuzz_replies(unsigned target, floe_view input) {
    static const char *const roots[TARGETS] = {[LISTING] = "ListBucketResult",
                                               [REMOVAL] = "DeleteResult",
                                               [OPENING] = "InitiateMultipartUploadResult"};
    static floe_s3_keys keys = {{.source = "a fuzzer"}, .id = "id", .secret = "the-secret-key"};
    floe_s3_client client = {{&floe_s3_cloud,
                              {.max_attempts = 4, .timeout_us = 1},
                              .keyring.current = &keys.http,
                              .reached = true},
                             .config = {.location = "s3://b", .prefix = "", .bucket = "b"}};
    floe_s3_request request;
    floe_s3_page page = {0};
    floe_http_download download = {0};
    floe_read read = {"k", (floe_read_kind)target, .offset = target == RANGE ? READ_OFFSET : 0,
                      .length = READ_LENGTH, .data = (uint8_t[READ_LENGTH]){0}};
    if (floe_s3_request_init(&request, &client, "GET", "read", "k", NULL)) abort();
    request.root = roots[target];
    if (target == LISTING) request.page = &page;
    if (target <= WHOLE &&
        floe_http_download_init(request.http.download = &download, &read, request.http.url, "S3", NULL))
        abort();

    floe_http_step step;
    do {
        floe_view bytes = take_until(&input, 0);
        if (bytes.len && !bytes.data[bytes.len - 1]) bytes.len--;
        floe_s3_document_release(&request.document);
        receive(&request.http, bytes);
        step = floe_http_judge(&request.http, CURLE_OK, 0);
    } while (step != FLOE_HTTP_END);

    if (!request.http.error.status) check_page(&page);
    if (!request.http.error.status && request.http.download) {
        if (!floe_http_download_done(&download)) abort();
        check_read(&download.read);
    }
    floe_http_download_forget(&download);
    floe_s3_page_release(&page);
    floe_s3_request_release(&request);
}

static void fuzz_keys(unsigned target, floe_view input) {
    static floe_s3_keys keys;
    floe_error error;
    floe_status s = target == STS_KEYS ? floe_s3_keys_parse_sts(&keys, input, &error)
                                       : floe_s3_keys_parse_json(&keys, input, input.len % 2, &error);
    if (!s && (!*keys.id || strpbrk(keys.id, "\r\n") || strpbrk(keys.token, "\r\n"))) abort();
}

static void fuzz_config_file(floe_view input) {
    floe_s3_settings settings = {0};
    if (!floe_s3_settings_parse(&settings, FLOE_S3_FROM_CONFIG, input, "config", NULL)) {
        const char *url = floe_s3_configured_endpoint(&settings, "s3", "AWS_ENDPOINT_URL_S3");
        if (url) floe_http_endpoint_parse(url, "the endpoint", &(floe_http_endpoint){0}, NULL);
    }
    floe_s3_settings_release(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    unsigned target = data[0] % TARGETS;
    floe_view input = {data + 1, size - 1};
    if (target == CONFIG_FILE)
        fuzz_config_file(input);
    else if (target >= JSON_KEYS)
        fuzz_keys(target, input);
    else
        fuzz_replies(target, input);
    return 0;
}
