/* Parses reply headers, error documents and listings. */
#include "io/s3/reply.h"

#include "io/s3/xml.h"
#include "util/iso_time.h"
#include "util/text.h"

#include <curl/curl.h>

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

/* ---- Small values ---- */

static bool is(floe_view text, const char *word) {
    return text.len == strlen(word) && !strncasecmp((const char *)text.data, word, text.len);
}

/* Takes what precedes `separator` off `*text`, with the separator. */
static bool split(floe_view *text, char separator, floe_view *before) {
    const uint8_t *at = memchr(text->data, separator, text->len);
    if (!at) return false;
    *before = floe_view_at(text->data, (size_t)(at - text->data));
    *text = floe_view_from(*text, before->len + 1);
    return true;
}

bool floe_s3_copy_word(char *to, size_t size, floe_view text) {
    *to = 0;
    if (text.len >= size) return false;
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] == 0x7f) return false;
    memcpy(to, text.data, text.len);
    to[text.len] = 0;
    return true;
}

void floe_s3_copy_tag(char to[FLOE_S3_TAG_SIZE], floe_view text) {
    if (text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"')
        text = floe_view_at(text.data + 1, text.len - 2);
    if (!floe_s3_copy_word(to, FLOE_S3_TAG_SIZE, text) || strchr(to, '"')) *to = 0;
}

static void copy_region(floe_s3_reply *reply, floe_view text) {
    floe_s3_copy_word(reply->region, sizeof reply->region, text);
    if (!floe_s3_region_is_valid(reply->region)) *reply->region = 0;
}

/* ---- Headers ---- */

static int64_t parse_http_time(floe_view text) {
    char copy[64];
    time_t seconds = floe_s3_copy_word(copy, sizeof copy, text) ? curl_getdate(copy, NULL) : -1;
    return seconds < 0 || seconds > INT64_MAX / 4000000 ? 0 : (int64_t)seconds * 1000000;
}

static bool parse_size(floe_view text, uint64_t *out) {
    return floe_parse_decimal(text, out) && *out <= INT64_MAX;
}

static void parse_content_range(floe_s3_reply *reply, floe_view text) {
    floe_view unit, range, first;
    reply->has_total = split(&text, ' ', &unit) && is(unit, "bytes") && split(&text, '/', &range) &&
                       parse_size(text, &reply->total);
    reply->has_range = reply->has_total && split(&range, '-', &first) &&
                       parse_size(first, &reply->range_first) && parse_size(range, &reply->range_last) &&
                       reply->range_first <= reply->range_last && reply->range_last < reply->total;
}

static void parse_status_line(floe_s3_reply *reply, floe_view line) {
    floe_view version;
    floe_s3_reply_release(reply);
    uint64_t status;
    if (split(&line, ' ', &version) && line.len >= 3 &&
        floe_parse_decimal(floe_view_at(line.data, 3), &status))
        reply->status = (int)status;
}

void floe_s3_reply_header(floe_s3_reply *reply, floe_view line) {
    floe_view name;
    if (reply->head_complete) return; /* a trailer */
    line = floe_s3_trim(line);
    if (!line.len) reply->head_complete = reply->status >= 200;
    if (floe_view_starts(line, floe_view_of("HTTP/"))) {
        parse_status_line(reply, line);
        return;
    }
    if (!split(&line, ':', &name)) return;
    floe_view value = floe_s3_trim(line);
    if (is(name, "content-length")) reply->has_length = parse_size(value, &reply->length);
    if (is(name, "content-range")) parse_content_range(reply, value);
    if (is(name, "date")) reply->date_us = parse_http_time(value);
    if (is(name, "last-modified")) reply->modified_us = parse_http_time(value);
    if (is(name, "etag")) floe_s3_copy_tag(reply->tag, value);
    if (is(name, "x-amz-bucket-region")) copy_region(reply, value);
    if (is(name, "x-amz-checksum-algorithm")) reply->checks_crc32 = is(value, "CRC32");
    if (is(name, FLOE_S3_MARK_HEADER)) floe_s3_copy_word(reply->mark, sizeof reply->mark, value);
}

void floe_s3_reply_release(floe_s3_reply *reply) {
    floe_buf_release(&reply->body);
    floe_buf_release(&reply->failed_key);
    floe_buf_release(&reply->upload_id);
    *reply = (floe_s3_reply){0};
}

/* ---- Documents ---- */

enum { HAS_KEY = 1, HAS_SIZE = 2, HAS_TIME = 4, HAS_ID = 8, HAS_LATEST = 16 };

/* The elements that a listing is made of, and what each must have. */
static const struct {
    const char *name;
    unsigned fields;
} entry_kinds[] = {{"/Contents", HAS_KEY | HAS_TIME | HAS_SIZE},
                   {"/Version", HAS_KEY | HAS_TIME | HAS_ID | HAS_LATEST | HAS_SIZE},
                   {"/DeleteMarker", HAS_KEY | HAS_TIME | HAS_ID},
                   {"/Upload", HAS_KEY | HAS_TIME | HAS_ID}};

typedef struct {
    floe_s3_reply *reply;
    const char *root;
    bool root_seen, error_settled;
    floe_s3_page *page;
    floe_s3_entry entry;
    unsigned entry_fields;
    bool encoded, truncated, truncation_stated, next_is_key, bad_entry;
} document;

static void copy_cut(char *to, size_t size, floe_view text) {
    snprintf(to, size, "%.*s", (int)floe_min(text.len, size), (const char *)text.data);
}

bool floe_s3_code_is_absence(const char *code) {
    return !strcmp(code, "NoSuchKey") || !strcmp(code, "NoSuchVersion") || !strcmp(code, "NoSuchUpload");
}

/* Only the message need tell it: "The af-south-1 location constraint is incompatible ...". */
static void find_region_in_message(floe_s3_reply *reply) {
    floe_view rest = floe_view_of(reply->message), article, name;
    if (!split(&rest, ' ', &article) || !split(&rest, ' ', &name) ||
        !floe_view_starts(rest, floe_view_of("location constraint")))
        return;
    /* The two oldest regions have constraints that are not their names. */
    copy_region(reply, is(name, "unspecified") ? floe_view_of("us-east-1")
                       : is(name, "EU")        ? floe_view_of("eu-west-1")
                                               : name);
}

/* `field` is what follows "Error" in the path. The first error counts. */
static void visit_error(document *d, const char *field, floe_view text, bool about_one_key) {
    floe_s3_reply *reply = d->reply;
    if (d->error_settled) return;
    if (!strcmp(field, "/Code")) copy_cut(reply->code, sizeof reply->code, text);
    if (!strcmp(field, "/Message")) copy_cut(reply->message, sizeof reply->message, text);
    if (!strcmp(field, "/Region") && !*reply->region) copy_region(reply, text);
    if (!strcmp(field, "/Key") && about_one_key) floe_buf_set(&reply->failed_key, text, NULL);
    if (*field) return;
    if (!*reply->region && !strcmp(reply->code, FLOE_S3_WRONG_REGION)) find_region_in_message(reply);
    /* A key that is already gone is no error. */
    d->error_settled = !about_one_key || !floe_s3_code_is_absence(reply->code);
    if (!d->error_settled)
        *reply->code = *reply->message = 0;
    else if (!*reply->code)
        copy_cut(reply->code, sizeof reply->code, floe_view_of("UnnamedError"));
}

static size_t keep(floe_s3_page *page, floe_view text) {
    size_t at = page->text.len;
    floe_buf_view_append(&page->text, text);
    floe_buf_byte(&page->text, 0);
    return at;
}

static void finish_entry(document *d, unsigned required) {
    floe_s3_page *page = d->page;
    if ((d->entry_fields & required) != required)
        d->bad_entry = true;
    else if (floe_array_reserve(page->entries, page->cap, page->count + 1))
        page->entries[page->count++] = d->entry;
    else
        page->text.failed = true;
    d->entry = (floe_s3_entry){0};
    d->entry_fields = 0;
}

static void visit_entry(document *d, const char *field, floe_view text) {
    if (!strcmp(field, "/Key")) {
        d->entry.key = keep(d->page, text);
        d->entry.key_length = text.len;
        d->entry_fields |= HAS_KEY;
    } else if (!strcmp(field, "/Size")) {
        if (parse_size(text, &d->entry.size)) d->entry_fields |= HAS_SIZE;
    } else if (!strcmp(field, "/LastModified") || !strcmp(field, "/Initiated")) {
        if (floe_time_parse(text, &d->entry.modified_us)) d->entry_fields |= HAS_TIME;
    } else if (!strcmp(field, "/ETag")) {
        char tag[FLOE_S3_TAG_SIZE];
        floe_s3_copy_tag(tag, text);
        d->entry.tag = keep(d->page, floe_view_of(tag));
    } else if (!strcmp(field, "/VersionId") || !strcmp(field, "/UploadId")) {
        d->entry.id = keep(d->page, text);
        if (text.len) d->entry_fields |= HAS_ID;
    } else if (!strcmp(field, "/IsLatest")) {
        d->entry.is_latest = is(text, "true");
        if (d->entry.is_latest || is(text, "false")) d->entry_fields |= HAS_LATEST;
    }
}

/* What follows `start` in `path`, if that is one or more whole names. */
static const char *below(const char *path, const char *start) {
    size_t n = strlen(start);
    return !strncmp(path, start, n) && (!path[n] || path[n] == '/') ? path + n : NULL;
}

static void visit_listing(document *d, const char *field, floe_view text) {
    for (size_t i = 0; i < FLOE_COUNT(entry_kinds); i++) {
        const char *inner = below(field, entry_kinds[i].name);
        if (!inner) continue;
        d->entry.is_marker = !strcmp(field, "/DeleteMarker");
        if (*inner)
            visit_entry(d, inner, text);
        else
            finish_entry(d, entry_kinds[i].fields);
        return;
    }
    if (!strcmp(field, "/IsTruncated")) {
        d->truncated = is(text, "true");
        d->truncation_stated = d->truncated || is(text, "false");
    } else if (!strcmp(field, "/NextContinuationToken") || !strcmp(field, "/NextKeyMarker")) {
        d->next_is_key = !strcmp(field, "/NextKeyMarker");
        floe_buf_set(&d->page->next, text, NULL);
    } else if (!strcmp(field, "/NextVersionIdMarker") || !strcmp(field, "/NextUploadIdMarker")) {
        floe_buf_set(&d->page->next_id, text, NULL);
    } else if (!strcmp(field, "/EncodingType")) {
        d->encoded = is(text, "url");
    }
}

static void visit(void *context, const char *path, floe_view text) {
    document *d = context;
    const char *field;
    if ((field = below(path, "Error")) || (field = below(path, "ErrorResponse/Error"))) {
        visit_error(d, field, text, false);
    } else if ((field = below(path, "DeleteResult/Error"))) {
        visit_error(d, field, text, true);
    } else if (d->root && (field = below(path, d->root))) {
        if (!*field) d->root_seen = true;
        if (!strcmp(field, "/UploadId")) floe_buf_set(&d->reply->upload_id, text, NULL);
        if (d->page) visit_listing(d, field, text);
    }
}

/* In place. S3 writes a space as `+`. */
static size_t decode_key(uint8_t *key, size_t length) {
    size_t to = 0;
    for (size_t at = 0; at < length; at++) {
        uint64_t byte = key[at] == '+' ? ' ' : key[at];
        if (byte == '%' && length - at > 2) {
            uint8_t lower[2] = {key[at + 1] | 0x20, key[at + 2] | 0x20};
            if (floe_parse_hex(floe_view_at(lower, 2), &byte))
                at += 2;
            else
                byte = '%';
        }
        key[to++] = (uint8_t)byte;
    }
    key[to] = 0;
    return to;
}

static floe_status finish_page(const document *d, floe_error *err) {
    floe_s3_page *page = d->page;
    if (page->text.failed || page->next.failed || page->next_id.failed) return floe_no_memory(err);
    if (d->bad_entry) return floe_fail(err, FLOE_CORRUPT, "a listed object lacks its key, size or time");
    if (d->truncated && !page->next.len)
        return floe_fail(
            err, FLOE_UNSUPPORTED,
            "the listing has more pages but no continuation token; the server lacks ListObjectsV2");
    if (d->truncation_stated && !d->truncated) floe_buf_clear(&page->next);
    /* A server that ignores encoding-type does not echo it, and may say so after the keys. */
    for (size_t i = 0; d->encoded && i < page->count; i++) {
        floe_s3_entry *entry = &page->entries[i];
        entry->key_length = decode_key(page->text.data + entry->key, entry->key_length);
    }
    if (d->encoded && d->next_is_key && page->next.len)
        page->next.len = decode_key(page->next.data, page->next.len);
    return FLOE_OK;
}

floe_status floe_s3_reply_parse(floe_s3_reply *reply, const char *root, floe_s3_page *page, floe_error *err) {
    document d = {.reply = reply, .root = root, .page = page};
    if (page) {
        page->count = 0;
        floe_buf_clear(&page->next);
        floe_buf_clear(&page->next_id);
        floe_buf_clear(&page->text);
        keep(page, floe_view_of("")); /* the tag of entries without one */
    }
    floe_status s = floe_s3_xml_parse(floe_buf_view(&reply->body), visit, &d, err);
    if (s) *reply->code = *reply->message = 0;
    if (s || *reply->code) return s;
    if (!d.root_seen) return floe_fail(err, FLOE_CORRUPT, "the reply is not the document that was asked for");
    return page ? finish_page(&d, err) : floe_buf_status(&reply->upload_id, err);
}

void floe_s3_page_release(floe_s3_page *page) {
    free(page->entries);
    floe_buf_release(&page->text);
    floe_buf_release(&page->next);
    floe_buf_release(&page->next_id);
}
