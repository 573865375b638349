/* Parses error documents and listings. */
#include "io/s3/document.h"

#include "io/http/reply.h"
#include "io/s3/xml.h"
#include "util/iso_time.h"

#include <stdio.h>
#include <stdlib.h>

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
    floe_s3_document *out;
    const char *root;
    bool root_seen, error_settled;
    floe_s3_page *page;
    floe_s3_entry entry;
    unsigned entry_fields;
    bool encoded, truncated, truncation_stated, next_is_key, bad_entry;
} parser;

static void copy_cut(char *to, size_t size, floe_view text) {
    snprintf(to, size, "%.*s", (int)floe_min(text.len, size), (const char *)text.data);
}

static void copy_region(floe_s3_document *out, floe_view text) {
    floe_http_copy_word(out->region, sizeof out->region, text);
    if (!floe_s3_region_is_valid(out->region)) *out->region = 0;
}

bool floe_s3_code_is_absence(const char *code) {
    return !strcmp(code, "NoSuchKey") || !strcmp(code, "NoSuchVersion") || !strcmp(code, "NoSuchUpload");
}

/* Only the message need tell it: "The af-south-1 location constraint is incompatible ...". */
static void find_region_in_message(floe_s3_document *out) {
    floe_view rest = floe_view_of(out->message), article, name;
    if (!floe_view_split(&rest, ' ', &article) || !floe_view_split(&rest, ' ', &name) ||
        !floe_view_starts(rest, floe_view_of("location constraint")))
        return;
    /* The two oldest regions have constraints that are not their names. */
    copy_region(out, floe_http_word_is(name, "unspecified") ? floe_view_of("us-east-1")
                     : floe_http_word_is(name, "EU")        ? floe_view_of("eu-west-1")
                                                            : name);
}

/* `field` is what follows "Error" in the path. The first error counts. */
static void visit_error(parser *p, const char *field, floe_view text, bool about_one_key) {
    floe_s3_document *out = p->out;
    if (p->error_settled) return;
    if (!strcmp(field, "/Code")) copy_cut(out->code, sizeof out->code, text);
    if (!strcmp(field, "/Message")) copy_cut(out->message, sizeof out->message, text);
    if (!strcmp(field, "/Region") && !*out->region) copy_region(out, text);
    if (!strcmp(field, "/Key") && about_one_key) floe_buf_set(&out->failed_key, text, NULL);
    if (*field) return;
    if (!*out->region && !strcmp(out->code, FLOE_S3_WRONG_REGION)) find_region_in_message(out);
    /* A key that is already gone is no error. */
    p->error_settled = !about_one_key || !floe_s3_code_is_absence(out->code);
    if (!p->error_settled)
        *out->code = *out->message = 0;
    else if (!*out->code)
        copy_cut(out->code, sizeof out->code, floe_view_of("UnnamedError"));
}

static size_t keep(floe_s3_page *page, floe_view text) {
    size_t at = page->text.len;
    floe_buf_view_append(&page->text, text);
    floe_buf_byte(&page->text, 0);
    return at;
}

static void finish_entry(parser *p, unsigned required) {
    floe_s3_page *page = p->page;
    if ((p->entry_fields & required) != required)
        p->bad_entry = true;
    else if (floe_array_reserve(page->entries, page->cap, page->count + 1))
        page->entries[page->count++] = p->entry;
    else
        page->text.failed = true;
    p->entry = (floe_s3_entry){0};
    p->entry_fields = 0;
}

static void visit_entry(parser *p, const char *field, floe_view text) {
    if (!strcmp(field, "/Key")) {
        p->entry.key = keep(p->page, text);
        p->entry.key_length = text.len;
        p->entry_fields |= HAS_KEY;
    } else if (!strcmp(field, "/Size")) {
        if (floe_http_parse_size(text, &p->entry.size)) p->entry_fields |= HAS_SIZE;
    } else if (!strcmp(field, "/LastModified") || !strcmp(field, "/Initiated")) {
        if (floe_time_parse(text, &p->entry.modified_us)) p->entry_fields |= HAS_TIME;
    } else if (!strcmp(field, "/ETag")) {
        char tag[FLOE_HTTP_TAG_SIZE];
        floe_http_copy_tag(tag, text);
        p->entry.tag = keep(p->page, floe_view_of(tag));
    } else if (!strcmp(field, "/VersionId") || !strcmp(field, "/UploadId")) {
        p->entry.id = keep(p->page, text);
        if (text.len) p->entry_fields |= HAS_ID;
    } else if (!strcmp(field, "/IsLatest")) {
        p->entry.is_latest = floe_http_word_is(text, "true");
        if (p->entry.is_latest || floe_http_word_is(text, "false")) p->entry_fields |= HAS_LATEST;
    }
}

/* What follows `start` in `path`, if that is one or more whole names. */
static const char *below(const char *path, const char *start) {
    size_t n = strlen(start);
    return !strncmp(path, start, n) && (!path[n] || path[n] == '/') ? path + n : NULL;
}

static void visit_listing(parser *p, const char *field, floe_view text) {
    for (size_t i = 0; i < FLOE_COUNT(entry_kinds); i++) {
        const char *inner = below(field, entry_kinds[i].name);
        if (!inner) continue;
        p->entry.is_marker = !strcmp(field, "/DeleteMarker");
        if (*inner)
            visit_entry(p, inner, text);
        else
            finish_entry(p, entry_kinds[i].fields);
        return;
    }
    if (!strcmp(field, "/IsTruncated")) {
        p->truncated = floe_http_word_is(text, "true");
        p->truncation_stated = p->truncated || floe_http_word_is(text, "false");
    } else if (!strcmp(field, "/NextContinuationToken") || !strcmp(field, "/NextKeyMarker")) {
        p->next_is_key = !strcmp(field, "/NextKeyMarker");
        floe_buf_set(&p->page->next, text, NULL);
    } else if (!strcmp(field, "/NextVersionIdMarker") || !strcmp(field, "/NextUploadIdMarker")) {
        floe_buf_set(&p->page->next_id, text, NULL);
    } else if (!strcmp(field, "/EncodingType")) {
        p->encoded = floe_http_word_is(text, "url");
    }
}

static void visit(void *context, const char *path, floe_view text) {
    parser *p = context;
    const char *field;
    if ((field = below(path, "Error")) || (field = below(path, "ErrorResponse/Error"))) {
        visit_error(p, field, text, false);
    } else if ((field = below(path, "DeleteResult/Error"))) {
        visit_error(p, field, text, true);
    } else if (p->root && (field = below(path, p->root))) {
        if (!*field) p->root_seen = true;
        if (!strcmp(field, "/UploadId")) floe_buf_set(&p->out->upload_id, text, NULL);
        if (p->page) visit_listing(p, field, text);
    }
}

/* In place. S3 writes a space as `+`. */
static size_t decode_key(uint8_t *key, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (key[i] == '+') key[i] = ' ';
    return floe_http_decode(key, length);
}

static floe_status finish_page(const parser *p, floe_error *err) {
    floe_s3_page *page = p->page;
    if (page->text.failed || page->next.failed || page->next_id.failed) return floe_no_memory(err);
    if (p->bad_entry) return floe_fail(err, FLOE_CORRUPT, "a listed object lacks its key, size or time");
    if (p->truncated && !page->next.len)
        return floe_fail(
            err, FLOE_UNSUPPORTED,
            "the listing has more pages but no continuation token; the server lacks ListObjectsV2");
    if (p->truncation_stated && !p->truncated) floe_buf_clear(&page->next);
    /* A server that ignores encoding-type does not echo it, and may say so after the keys. */
    for (size_t i = 0; p->encoded && i < page->count; i++) {
        floe_s3_entry *entry = &page->entries[i];
        entry->key_length = decode_key(page->text.data + entry->key, entry->key_length);
    }
    if (p->encoded && p->next_is_key && page->next.len)
        page->next.len = decode_key(page->next.data, page->next.len);
    return FLOE_OK;
}

floe_status floe_s3_document_parse(floe_s3_document *out, floe_view body, const char *root,
                                   floe_s3_page *page, floe_error *err) {
    parser p = {.out = out, .root = root, .page = page};
    if (page) {
        page->count = 0;
        floe_buf_clear(&page->next);
        floe_buf_clear(&page->next_id);
        floe_buf_clear(&page->text);
        keep(page, floe_view_of("")); /* the tag of entries without one */
    }
    floe_status s = floe_s3_xml_parse(body, visit, &p, err);
    if (s) *out->code = *out->message = 0;
    if (s || *out->code) return s;
    if (!p.root_seen) return floe_fail(err, FLOE_CORRUPT, "the reply is not the document that was asked for");
    return page ? finish_page(&p, err) : floe_buf_status(&out->upload_id, err);
}

void floe_s3_document_release(floe_s3_document *document) {
    floe_buf_release(&document->failed_key);
    floe_buf_release(&document->upload_id);
    *document = (floe_s3_document){0};
}

void floe_s3_page_release(floe_s3_page *page) {
    free(page->entries);
    floe_buf_release(&page->text);
    floe_buf_release(&page->next);
    floe_buf_release(&page->next_id);
}
